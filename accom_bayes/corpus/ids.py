"""An id means one thing: the rows under it are one conversation, or they are taken apart."""

import polars as pl

from accom_bayes.corpus import column_kinds as kinds
from accom_bayes.corpus.collect import Collector
from accom_bayes.corpus.columns import find, label, match
from accom_bayes.corpus.context import Context
from accom_bayes.corpus.formats.table import as_text
from accom_bayes.corpus.metadata import without_missing
from accom_bayes.corpus.order import timed
from accom_bayes.errors import InputError

_MOSTLY = 0.8
_ROWS = 4  # fewer may be a trial or a burst of messages, and not a conversation
_LONG = 20  # bytes: a shorter message may come again by chance
_DEPTH = 3  # as for a dyad within a class within a school
_PERSON = "\0person"
_OVERRIDE = "If each id is one conversation, give --trust-ids."

_ID, _PART = "conversation", ("conversation", "part")
_CONTINUES = (pl.col(_ID) == pl.col(_ID).shift()).fill_null(False)


def split(messages: pl.DataFrame, collector: Collector, context: Context) -> pl.DataFrame:
    """The `timed` messages, with a number of its own for each conversation that shared an id.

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
    """Rows whose id is `NA` have nothing in common but that."""
    lost = without_missing(pl.Series(collector.ids, dtype=pl.String)).is_null().arg_true()
    rows = messages.filter(pl.col(_ID).is_in(lost.implode()))
    if len(rows) and (rows["line"].n_unique() > len(lost)):  # a record is whole without an id
        row = rows.row(0, named=True)
        raise InputError(
            f"{collector.place(row)}: the conversation is {collector.ids[row[_ID]]!r}, which means "
            f"that it is missing. Fill it in on every row. {_OVERRIDE}"
        )


def _rows(messages: pl.DataFrame, collector: Collector) -> pl.DataFrame:
    """The messages that a user's ids hold together, by conversation and then as in the file.

    `clock` is the turn's number or else its time. `gap` marks one that other conversations' rows
    part from the one before, `back` one whose clock is earlier, `reopens` one that says the
    conversation's first words again, and `newcomer` each speaker's first.
    """
    ours = pl.Series([each.threads or each.messenger for each in collector.origins])
    clocks = [pl.col(name) for name in ("number", "when") if name in messages.columns]
    clock = [pl.when(each.is_not_null().any().over("origin")).then(each) for each in clocks]
    rows = messages.filter(~ours.gather(messages["origin"])).select(
        _ID,
        "stored",
        "said",
        who=pl.coalesce("speaker", "role"),
        clock=pl.coalesce(*clock, pl.lit(None, pl.Float64)),
        numbered=clocks[0].is_not_null() & ("number" in messages.columns) if clocks else False,
    )
    rows = rows.sort(_ID, maintain_order=True)
    long = pl.Series(collector.store.sizes(rows["stored"].to_numpy()) > _LONG)
    first = pl.when(~_CONTINUES).then("said").forward_fill()
    return rows.with_columns(
        gap=_CONTINUES & (pl.col("stored") != pl.col("stored").shift() + 1),
        back=(_CONTINUES & (pl.col("clock").diff() < 0)).fill_null(False),
        reopens=_CONTINUES & (pl.col("said") == first) & long,
        newcomer=pl.struct(_ID, "who").is_first_distinct(),
    )


def _by_column(
    rows: pl.DataFrame, messages: pl.DataFrame, collector: Collector
) -> tuple[str, pl.DataFrame] | None:
    """The column that tells most conversations apart, and the rows with its value as `part`."""
    numbered = rows.filter("numbered")
    repeats = len(numbered) > 0 and numbered.n_unique([_ID, "clock", "who"]) < len(numbered)
    signs = rows.select(pl.any_horizontal("gap", "back", "reopens").sum()).item()
    inner, found = rows.select(_CONTINUES).to_series(), []
    person = messages["person"].gather(rows["stored"]).alias(_PERSON)
    for column in [person, *collector.fields(rows["stored"], [])]:
        if (
            column.null_count() == len(column)
            or not (column.ne_missing(column.shift()) & inner).any()
        ):
            continue
        parts = _with_parts(rows, column)
        known = column.name == _PERSON or kinds.is_one_of(column.name, kinds.UNITS | kinds.CALLS)
        edges = int(parts["edge"].sum())
        # Most columns are constant, or change too often for anything but a fact about turns.
        if not edges or not (known or repeats or signs >= _MOSTLY * edges or _new_voices(parts)):
            continue
        affected = parts.filter(pl.col("edge").any().over(_ID))
        if _tells_apart(affected, column.name, complete=not column.has_nulls()):
            merit = parts.n_unique(list(_PART)), known, -parts["part"].n_unique()
            found.append((merit, column.name, parts))
    return max(found, key=lambda each: each[0])[1:] if found else None


def _new_voices(parts: pl.DataFrame) -> bool:
    """Whether it is mostly a speaker new to the conversation who opens a part."""
    edges = parts.filter("edge")
    return edges["newcomer"].sum() >= _MOSTLY * len(edges)


def _is_place(name: str) -> bool:
    return name == _PERSON or kinds.is_one_of(name, kinds.PLACES)


def _with_parts(rows: pl.DataFrame, column: pl.Series) -> pl.DataFrame:
    """A blank cell goes with the one above it. `edge` marks where the value changes."""
    part = pl.col("part")
    if column.dtype == pl.String:
        column = without_missing(column.replace("", None))
    rows = rows.with_columns(part=column)
    if column.has_nulls():
        rows = rows.with_columns(part.forward_fill().backward_fill().over(_ID))
    return rows.with_columns(edge=_CONTINUES & part.ne_missing(part.shift()))


def _tells_apart(rows: pl.DataFrame, name: str, complete: bool) -> bool:
    """Whether a column's values are conversations, and not phases of one or facts about turns.

    `rows` are those of the ids under which it changes.
    """
    if not _are_dialogues(rows):
        return False
    parts, edges = rows.n_unique(list(_PART)), rows.filter("edge")
    same_speakers = rows.n_unique([*_PART, "who"]) > rows.n_unique([_ID, "who"])
    if parts - rows[_ID].n_unique() < 0.95 * len(edges):  # the values alternate
        is_place = _is_place(name) and (complete or name != _PERSON)
        return (is_place and same_speakers) or _numbers_each_part(rows)
    if name == _PERSON or kinds.is_one_of(name, kinds.UNITS | kinds.CALLS):
        return True
    if _coincide(rows, "back") or _coincide(rows, "reopens") or _numbers_each_part(rows):
        return True
    if len(rows) < _ROWS * parts:
        return False
    step = rows.select(pl.col("clock").diff().filter("edge")).to_series()
    counts_on = rows["numbered"].any() and (step == 1).sum() >= _MOSTLY * len(step)
    resumed = kinds.is_one_of(name, kinds.OCCASIONS) and (step >= 0).sum() >= _MOSTLY * len(step)
    return not (counts_on or resumed) and (_coincide(rows, "gap") or not same_speakers)


def _are_dialogues(rows: pl.DataFrame) -> bool:
    """Whether most rows lie in parts with two speakers: a file may hold each speaker's in turn."""
    parts = rows.group_by(_PART).agg(pl.len(), speakers=pl.col("who").n_unique())
    return parts.filter(pl.col("speakers") > 1)["len"].sum() >= _MOSTLY * len(rows) > 0


def _coincide(rows: pl.DataFrame, mark: str) -> bool:
    edges, marked = rows["edge"].to_numpy(), rows[mark].to_numpy()
    return (edges & marked).sum() >= _MOSTLY * max(edges.sum(), marked.sum())


def _numbers_each_part(rows: pl.DataFrame) -> bool:
    """Whether turns' numbers repeat under an id but not in a part, however the rows are sorted."""
    if not rows["numbered"].all():
        return False
    clock = pl.col("clock")
    from_the_start = (clock.min().over(_PART) <= clock.min().over(_ID) + 1).all()
    distinct = rows.n_unique([*_PART, "clock", "who"])
    repeated = rows.n_unique([_ID, "clock", "who"]) < _MOSTLY * len(rows)
    return repeated and distinct == len(rows) and rows.select(from_the_start).item()


def _by_restarts(rows: pl.DataFrame, collector: Collector) -> tuple[str, pl.DataFrame] | None:
    """Where no column tells conversations apart, the rows themselves may."""
    for mark, find_parts in (("back", _clock_restarts), ("reopens", _text_restarts)):
        if rows[mark].any() and (parts := find_parts(rows)) is not None:
            return "", parts
    if not rows["gap"].any() or rows["clock"].is_not_null().any() or not _is_cycle(rows):
        return None
    parts = _cut(rows, pl.col("gap"))
    if parts.n_unique([*_PART, "who"]) == parts.n_unique([_ID, "who"]):  # other speakers each time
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
    short = len(affected) < _ROWS * affected.n_unique(list(_PART)) and not rows["numbered"].any()
    return parts if _coincide(parts, "back") and not short and _are_dialogues(affected) else None


def _text_restarts(rows: pl.DataFrame) -> pl.DataFrame | None:
    """Most conversations say their first two messages again, as when histories are resent."""
    said = pl.col("said")
    second = said.shift(-1).first().over(_ID)
    parts = _cut(rows, pl.col("reopens") & (said.shift(-1) == second) & (said != second))
    affected = parts.filter(pl.col("edge").any().over(_ID) & (said.n_unique().over(_ID) > 2))
    return parts if 2 * affected[_ID].n_unique() > rows[_ID].n_unique() else None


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
    number = (pl.col("stored").min().over(_PART).rank("dense") - 1).cast(pl.Int32)
    marked = marked.with_columns(number=number)
    was = marked.unique("number").sort("number")[_ID]
    groups = {new: context.groups[old] for new, old in enumerate(was) if old in context.groups}
    # Unless the column says otherwise, what follows on directly may be by the same people.
    other_people = name == _PERSON or kinds.is_one_of(name, kinds.UNITS | kinds.CALLS)
    adjoining = not parts["gap"].any() and was.n_unique() > 1
    if kinds.is_one_of(name, kinds.OCCASIONS) or (adjoining and not other_people):
        groups = {new: f"id {old}" for new, old in enumerate(was)} | groups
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
