"""An id means one thing: the rows under it are one conversation, or they are taken apart."""

import polars as pl

from accom_bayes.corpus import column_kinds as kinds
from accom_bayes.corpus.collect import Collector
from accom_bayes.corpus.columns import find, label, match
from accom_bayes.corpus.context import Context
from accom_bayes.corpus.dates import DATED
from accom_bayes.corpus.formats.table import as_text
from accom_bayes.corpus.metadata import without_missing
from accom_bayes.corpus.order import timed
from accom_bayes.corpus.sequences import LONG
from accom_bayes.errors import InputError

_MOSTLY = 0.8
_ROWS = 4  # fewer may be a trial or a burst of messages, and not a conversation
_PAUSE = 200  # times the usual wait for the next message
_DEPTH = 3  # as for a dyad within a class within a school
_PERSON = "\0person"
_SUSPECT = kinds.UNITS | kinds.SITTINGS | kinds.CONDITIONS
_OVERRIDE = "If each id is one conversation, give --trust-ids."

_ID, _PART = "conversation", ("conversation", "part")
_CONTINUES = (pl.col(_ID) == pl.col(_ID).shift()).fill_null(False)


def split(messages: pl.DataFrame, collector: Collector, context: Context) -> pl.DataFrame:
    """The messages, which are `timed` and have a `voice`, with a number for each conversation.

    The collector's `ids` still hold them as they were given, so some then repeat.
    """
    _refuse_missing(messages, collector)
    before = len(collector.ids)
    for _ in range(_DEPTH):
        rows = _rows(messages, collector)
        if rows.is_empty():
            break
        found = _by_column(rows, messages, collector) or _by_restarts(rows, collector)
        if found is None:
            break
        name, parts = found
        messages = timed(_renumbered(messages, parts, name, collector, context), collector)
        cause = {"": "their rows start again", _PERSON: "they recur with other people"}
        otherwise = f"they recur under several values of the column {name}"
        context.hint(f"Ids were taken apart where {cause.get(name, otherwise)}.")
    if len(collector.ids) > before:
        context.note(
            f"Some ids stand for several conversations, so {before:,} were read as "
            f"{len(collector.ids):,}. `accom inspect` says why. {_OVERRIDE}"
        )
    return messages


def _refuse_missing(messages: pl.DataFrame, collector: Collector) -> None:
    """Scattered rows whose id is `NA` have nothing in common but that. One block is one id."""
    lost = without_missing(pl.Series(collector.ids, dtype=pl.String)).is_null().arg_true()
    rows = messages.filter(pl.col(_ID).is_in(lost.implode()))
    scattered = rows.select((pl.col("stored").diff().over(_ID) > 1).any()).item()
    if scattered:
        row = rows.row(0, named=True)
        raise InputError(
            f"{collector.place(row)}: the conversation is {collector.ids[row[_ID]]!r}, which means "
            f"that it is missing. Fill it in on every row. {_OVERRIDE}"
        )


def _rows(messages: pl.DataFrame, collector: Collector) -> pl.DataFrame:
    """The spoken messages that a user's ids hold together, by conversation and then by row.

    `clock` is the turn's number, if it is `numbered`, or else its time, which is `when`. The rest
    mark a message:

    gap : other conversations' rows part it from the one before.
    back, pause : its clock is earlier than that one's, or far later.
    long : it is too long to be said twice by chance.
    again : it was said before under this id, and is long, or so was the next.
    newcomer : it is its speaker's first.
    """
    ours = pl.Series([each.threads or each.messenger for each in collector.origins])
    number, when = (
        pl.col(name) if name in messages.columns else pl.lit(None, pl.Float64)
        for name in ("number", "when")
    )
    rows = messages.filter(~ours.gather(messages["origin"]), pl.col("voice").is_not_null())
    rows = rows.select(
        _ID,
        "stored",
        "said",
        "voice",
        clock=pl.coalesce(number, when),
        numbered=number.is_not_null(),
        when=when,
    )
    rows = rows.with_row_index().sort(_ID, maintain_order=True)
    long = pl.Series(collector.store.sizes(rows["stored"].to_numpy()) > LONG)
    repeated = ~(pl.col(_ID).hash() + pl.col("said")).is_first_distinct()
    step = pl.when(_CONTINUES).then(pl.col("clock").diff())
    return rows.with_columns(
        gap=_CONTINUES & (pl.col("index") != pl.col("index").shift() + 1),
        back=step < 0,
        pause=~pl.col("numbered") & (step > _PAUSE * step.filter(step > 0).median()),
        long=long,
        again=repeated & (long | repeated.shift(-1)),
        newcomer=(pl.col(_ID).hash() + pl.col("voice")).is_first_distinct(),
    ).with_columns(pl.col(pl.Boolean).fill_null(False))


def _by_column(
    rows: pl.DataFrame, messages: pl.DataFrame, collector: Collector
) -> tuple[str, pl.DataFrame] | None:
    """The column that tells most conversations apart, and the rows with its value as `part`."""
    numbered = rows.filter("numbered")
    numbers_repeat = numbered.n_unique([_ID, "clock", "voice"]) < _MOSTLY * len(numbered)
    sign = pl.any_horizontal("gap", "back", "pause", "again", "newcomer")
    inner, found = rows.select(_CONTINUES).to_series(), []
    person = messages["person"].gather(rows["stored"]).alias(_PERSON)
    for column in [person, *collector.fields(rows["stored"], [])]:
        if not (column.ne_missing(column.shift()) & inner).any():
            continue
        parts, name = _with_parts(rows, column), column.name
        named = name == _PERSON or kinds.is_one_of(name, _SUSPECT)
        # Most columns are facts about turns: where they change, nothing else does.
        signs = _openings(parts).select(sign)
        if signs.is_empty() or not (named or numbers_repeat or _mostly(signs.to_series())):
            continue
        affected = parts.filter(pl.col("edge").any().over(_ID))
        if 2 * len(affected) < len(parts):  # a few conversations may be taken up again, and changed
            affected = affected.with_columns(pause=False)
        if _tells_apart(affected, name, complete=not column.has_nulls()):
            merit = parts.n_unique(list(_PART)), named, -parts["part"].n_unique()
            found.append((merit, name, parts))
    return max(found, key=lambda each: each[0])[1:] if found else None


def _mostly(marks: pl.Series) -> bool:
    return int(marks.sum()) >= _MOSTLY * len(marks)


def _with_parts(rows: pl.DataFrame, column: pl.Series) -> pl.DataFrame:
    """A blank cell goes with the one above it. `edge` marks where the value changes."""
    part = pl.col("part")
    if column.dtype == pl.String:
        column = without_missing(column.replace("", None))
    rows = rows.with_columns(part=column)
    if column.has_nulls():
        rows = rows.with_columns(part.forward_fill().backward_fill().over(_ID))
    return rows.with_columns(edge=_CONTINUES & part.ne_missing(part.shift()))


def _openings(rows: pl.DataFrame) -> pl.DataFrame:
    """The first row of each part but an id's first."""
    return rows.filter(pl.col("edge") | ~_CONTINUES).unique(_PART, keep="first").filter("edge")


def _tells_apart(rows: pl.DataFrame, name: str, complete: bool) -> bool:
    """Whether a column's values are conversations, and not phases of one or facts about turns.

    `rows` are those of the ids under which it changes.
    """
    if not _are_dialogues(rows):
        return False
    later = _openings(rows)
    parts, is_occasion = len(later) + rows[_ID].n_unique(), kinds.is_one_of(name, kinds.OCCASIONS)
    # As with the calls of a conversation, or two models' runs of one script.
    may_be_runs = len(rows) > 2 * parts or kinds.is_one_of(name, kinds.CONDITIONS | {"model"})
    resent = may_be_runs and _mostly(later["again"]) and not is_occasion
    if is_occasion and len(rows) < _ROWS * parts and not kinds.is_one_of(name, kinds.SITTINGS):
        return False
    resent &= rows.n_unique([*_PART, "said"]) >= len(rows) / 2  # and not a few stock replies
    if resent:
        return True
    if name != _PERSON and not kinds.is_one_of(name, _SUSPECT) and _time_runs_on(rows):
        return False
    if _numbers_each_part(rows):
        return True
    same_speakers = rows.n_unique([*_PART, "voice"]) > rows.n_unique([_ID, "voice"])
    is_place = kinds.is_one_of(name, kinds.PLACES)
    if len(later) < 0.95 * int(rows["edge"].sum()):  # the values alternate
        return same_speakers and (is_place or (name == _PERSON and complete))
    if is_place or name == _PERSON:
        return True
    step = rows.select(pl.col("clock").diff().filter("edge")).to_series()
    if rows["numbered"].any() and _mostly((step > 0) & (step <= 1)):  # the turns count on
        return False
    if kinds.is_one_of(name, kinds.UNITS | kinds.SITTINGS):
        return True
    advances = rows.select((~pl.col("edge") & (pl.col("clock").diff() > 0)).sum()).item()
    if _coincide(rows, "back") and advances > parts:  # and not a file with the newest first
        return True
    if len(rows) < _ROWS * parts or (is_occasion and _mostly(step >= 0)):
        return False
    if _coincide(rows, "gap") or _coincide(rows, "pause") or not same_speakers:
        return True
    if kinds.is_one_of(name, kinds.CONDITIONS) and rows["clock"].is_null().all():
        raise InputError(
            f"The column {name} changes under one conversation's id. If each of its values is "
            f"another conversation, name both: --column conversation={name} --column "
            f"conversation=YOUR_ID. {_OVERRIDE}"
        )
    return False


def _are_dialogues(rows: pl.DataFrame) -> bool:
    """Whether most rows lie in parts with two speakers: a file may hold each speaker's in turn."""
    parts = rows.group_by(_PART).agg(pl.len(), speakers=pl.col("voice").n_unique())
    return parts.filter(pl.col("speakers") > 1)["len"].sum() >= _MOSTLY * len(rows) > 0


def _time_runs_on(rows: pl.DataFrame) -> bool:
    """Whether, by their times, the same speakers go from part to part as fast as they talk.

    Parts may then take turns only if the times are dates: others may start again in each.
    """
    if rows["when"].has_nulls() or rows.n_unique([*_PART, "voice"]) == rows.n_unique(
        [_ID, "voice"]
    ):
        return False
    steps = rows.sort(_ID, "when").select(
        step=pl.when(_CONTINUES).then(pl.col("when").diff()),
        seam=_CONTINUES & pl.col("part").ne_missing(pl.col("part").shift()),
    )
    between, within = steps.filter("seam")["step"], steps.filter(~pl.col("seam"))["step"]
    take_turns = len(between) > rows.n_unique(list(_PART)) - rows[_ID].n_unique()
    if take_turns and not ((rows["when"] > DATED).all() and _mostly(between > 0)):
        return False
    slowest = within.quantile(0.95) or 0  # 0 if the times are only days
    return slowest > 0 and (between.quantile(0.5) or 0) <= slowest


def _coincide(rows: pl.DataFrame, mark: str) -> bool:
    edges, marked = rows["edge"].to_numpy(), rows[mark].to_numpy()
    return (edges & marked).sum() >= _MOSTLY * max(edges.sum(), marked.sum())


def _numbers_each_part(rows: pl.DataFrame) -> bool:
    """Whether turns' numbers repeat under an id but not in a part, however the rows are sorted."""
    if not rows["numbered"].all():
        return False
    clock = pl.col("clock")
    from_the_start = (clock.min().over(_PART) <= clock.min().over(_ID) + 1).all()
    distinct = rows.n_unique([*_PART, "clock", "voice"])
    repeated = rows.n_unique([_ID, "clock", "voice"]) < _MOSTLY * len(rows)
    return repeated and distinct == len(rows) and rows.select(from_the_start).item()


def _by_restarts(rows: pl.DataFrame, collector: Collector) -> tuple[str, pl.DataFrame] | None:
    """Where no column tells conversations apart, the rows themselves may."""
    for mark, find_parts in (("back", _clock_restarts), ("again", _text_restarts)):
        if rows[mark].any() and (parts := find_parts(rows)) is not None:
            return "", parts
    if not rows["gap"].any() or rows["clock"].is_not_null().any() or not _is_cycle(rows):
        return None
    parts = _cut(rows, pl.col("gap"))
    if parts.n_unique([*_PART, "voice"]) == parts.n_unique(
        [_ID, "voice"]
    ):  # other speakers each time
        return "", parts
    again = rows.filter("gap").sort("stored").row(0, named=True)
    origin = collector.origins[collector.origin_of[again[_ID]]]
    raise InputError(
        f"{origin.name}: the conversations' ids start again, from {collector.ids[again[_ID]]!r}, "
        "and no column says why. If these are other conversations, add a column that tells them "
        f"apart, such as `site`. {_OVERRIDE}"
    )


def _cut(rows: pl.DataFrame, edge: pl.Expr) -> pl.DataFrame:
    rows = rows.with_columns(edge=edge.fill_null(False))
    return rows.with_columns(part=pl.col("edge").cum_sum())


def _clock_restarts(rows: pl.DataFrame) -> pl.DataFrame | None:
    """The clock falls back to near its start, and runs over the same times again.

    A mistyped time does not, since the next row is late again; nor does a file out of order.
    """
    clock = pl.col("clock")
    start, reached = clock.first().over(_ID), clock.shift()
    falls = pl.col("back") & (clock <= start + (reached - start) / 4)
    parts = _cut(rows, falls & _CONTINUES.shift(-1) & (clock.shift(-1) <= reached))
    parts = _cut(parts, pl.col("edge") & (clock.max().over(_PART) > start))
    affected = parts.filter(pl.col("edge").any().over(_ID))
    count = affected.n_unique(list(_PART))
    # Short parts are chance if they are timed, and are trials if an id has many.
    many = count > _ROWS * affected[_ID].n_unique()
    short = len(affected) < _ROWS * count and (many or not rows["numbered"].any())
    if short or not _coincide(parts, "back") or not _are_dialogues(affected):
        return None
    return parts if _say_it_again(affected) or not _time_runs_on(affected) else None


def _text_restarts(rows: pl.DataFrame) -> pl.DataFrame | None:
    """Most conversations open again in the same words, as in resent histories and reruns."""
    said = pl.col("said")
    rows = rows.with_columns(two=said - said.shift(-1))  # 0 if the two are the same
    first, opening = (pl.when(~_CONTINUES).then(name).forward_fill() for name in ("said", "two"))
    same = (pl.col("long") & (said == first)) | (pl.col("two") == opening)
    parts = _cut(rows, pl.col("again") & same & (opening != 0))
    if 2 * parts["edge"].sum() <= rows[_ID].n_unique():
        return None
    affected = parts.filter(pl.col("edge").any().over(_ID) & (said.n_unique().over(_ID) > 2))
    if 2 * affected[_ID].n_unique() <= rows[_ID].n_unique():
        return None
    if len(affected) <= 2 * affected.n_unique(list(_PART)):  # one prompt, on every row
        return None
    return parts if _say_it_again(affected) or _coincide(affected, "gap") else None


def _say_it_again(parts: pl.DataFrame) -> bool:
    """Whether half of the later parts is old. Each trial of a game may open alike, and go on."""
    later = parts.filter(pl.col("edge").cum_sum().over(_ID) > 0)
    return 2 * later["again"].sum() >= len(later)


def _is_cycle(rows: pl.DataFrame) -> bool:
    """Whether the file runs through its ids in the same order again, with a dialogue for each."""
    parts = _cut(rows, pl.col("gap"))
    blocks = parts.group_by(_PART).agg(pl.col("stored").min(), pl.len()).sort("stored")
    steps = blocks.select(_ID, following=pl.col(_ID).shift(-1)).n_unique()
    ids = rows[_ID].n_unique()
    regular = ids >= 3 and len(blocks) >= 1.5 * ids and steps <= 1.5 * ids
    return regular and (blocks["len"] >= _ROWS).sum() >= 0.9 * len(blocks) and _are_dialogues(parts)


def _renumbered(
    messages: pl.DataFrame, parts: pl.DataFrame, name: str, collector: Collector, context: Context
) -> pl.DataFrame:
    """Conversations are numbered as they first appear, as the collector numbers them."""
    marked = messages.select(_ID, "stored").join(
        parts.select("stored", "part"), on="stored", how="left", maintain_order="left"
    )
    # Instructions and tools go with the next message that is spoken.
    marked = marked.with_columns(pl.col("part").backward_fill().forward_fill().over(_ID))
    number = (pl.col("stored").min().over(_PART).rank("dense") - 1).cast(pl.Int32)
    marked = marked.with_columns(number=number)
    was = marked.unique("number").sort("number")[_ID]
    groups = {new: context.groups[old] for new, old in enumerate(was) if old in context.groups}
    # Unless the column says otherwise, what follows on directly may be by the same people.
    other_people = name == _PERSON or kinds.is_one_of(name, kinds.OTHER_PEOPLE | kinds.CALLS)
    adjoining = not parts["gap"].any() and was.n_unique() > 1
    if kinds.is_one_of(name, kinds.OCCASIONS) or (adjoining and not other_people):
        groups = {new: f"id {was[new]}" for new in was.is_duplicated().arg_true()} | groups
        context.note("Conversations that shared an id were taken to be by the same people.")
    context.groups = groups
    collector.renumber(was, marked["number"])
    return messages.with_columns(conversation=marked["number"])


def telling_columns(facts: pl.DataFrame, offered: list[str]) -> list[str]:
    """Those of the `offered` columns of `facts` that it takes to tell equal ids apart."""
    chosen: list[str] = []
    for name in sorted(offered, key=lambda name: not kinds.is_one_of(name, kinds.UNITS)):
        if facts.n_unique([_ID, *chosen, name]) > facts.n_unique([_ID, *chosen]):
            chosen.append(name)
    return chosen


def lengthened(facts: pl.DataFrame, names: list[str]) -> pl.Series:
    """Ids as a key of several columns gives them: `P/1` is dyad 1 of school P."""
    parts = [label(pl.lit(as_text(facts[name]))).fill_null("") for name in [*names, _ID]]
    return pl.select(pl.concat_str(parts, separator="/").alias(_ID)).to_series()


def keyed_alike(
    table: pl.DataFrame, collector: Collector, context: Context
) -> tuple[pl.DataFrame, list[str]]:
    """A table of metadata and our ids, both lengthened by its columns that tell ids apart."""
    keys = find(table.columns, context.named, [_ID]) or find(table.columns, {}, [_ID])
    if len(keys.get(_ID, ())) != 1 or not table[key := keys[_ID][0]].is_duplicated().any():
        return table, collector.ids
    ours = collector.facts(None, context)
    both = {name: found[0] for name in ours.columns[1:] if (found := match(table.columns, name))}
    theirs = pl.DataFrame({name: table[both[name]] for name in both} | {_ID: table[key]})
    units = [name for name in both if kinds.is_one_of(name, kinds.UNITS | kinds.OCCASIONS)]
    # The table may also describe conversations that were not read.
    names = telling_columns(ours, list(both)) or telling_columns(theirs, units)
    longer = table.with_columns(lengthened(theirs, names).alias(key))
    return (longer, lengthened(ours, names).to_list()) if names else (table, collector.ids)
