"""From collected messages to a `Corpus`."""

import re

import numpy as np
import pandas as pd
import polars as pl

from accom_bayes.corpus import (
    branches,
    calls,
    draws,
    ids,
    numbers,
    people,
    recordings,
    rewritten,
    roles,
    seats,
    turns,
)
from accom_bayes.corpus import column_kinds as kinds
from accom_bayes.corpus.collect import Collector, Origin
from accom_bayes.corpus.columns import find, match
from accom_bayes.corpus.context import Context, Filters
from accom_bayes.corpus.corpus import Corpus
from accom_bayes.corpus.covariates import arranged
from accom_bayes.corpus.formats.frame import to_polars
from accom_bayes.corpus.joining import Joined, check_people, join
from accom_bayes.corpus.labels import LONGEST, private_labels
from accom_bayes.corpus.logged import as_logged
from accom_bayes.corpus.metadata import canonical, from_names
from accom_bayes.corpus.order import in_order, timed
from accom_bayes.corpus.sequences import Sequences
from accom_bayes.corpus.speakers import attribute_table, roles_from_attributes
from accom_bayes.corpus.store import TurnTexts
from accom_bayes.errors import InputError

_TEAMS = 5


def assemble(
    collector: Collector, context: Context, name: str, sample: int | None, seed: int
) -> Corpus:
    if not collector.ids:
        raise _nothing(name, context)
    messages = roles.system_as_side(timed(collector.messages(), collector), context)
    messages, merged, joins = messages.with_columns(voice=roles.voices(messages)), None, []
    if not context.trust_ids:
        messages = ids.split(messages, collector, context)
    for where, given in context.tables.items():
        joined, messages = join(given, where, messages, collector, context)
        joins.append(joined)
    check_people(messages, context)
    for phrase in sorted(collector.cleaner.unmatched):
        context.note("Some text given to --drop-text occurs nowhere.")
        context.hints.append(f"Not found, as a phrase or a whole sentence: {phrase!r}.")
    if "reply_to" in messages.columns:
        messages = turns.resolve_links(messages, collector)
        # Others may answer it, so in a thread a dropped message keeps its place, as a blank one.
        linked = pl.col("dropped") & pl.col("reply_to").is_not_null().any().over("origin")
        messages = messages.with_columns(
            blank=pl.col("blank") | linked, dropped=pl.col("dropped") & ~linked
        )
        if any(origin.threads for origin in collector.origins):
            merged = turns.threads(messages, collector.ids)
            messages = messages.with_columns(conversation=merged.gather(messages["conversation"]))
    if copies := recordings.copies(messages, collector, context):  # they lend their metadata
        messages = messages.filter(~pl.col("conversation").is_in(list(copies)))
        itself = pl.int_range(len(collector.ids), dtype=pl.Int32, eager=True)
        merged = (itself if merged is None else merged).replace(copies)
    messages = roles_from_attributes(in_order(messages, collector, context), context)
    described = _described(collector, merged, context)
    messages = people.identified(messages, described, collector, context)
    messages = _each_once(messages, described, joins, collector, context)
    every = messages
    before = messages["conversation"].n_unique()
    if (messages := messages.filter(~pl.col("dropped"))).is_empty():
        raise _nothing(name, context)
    described, of_calls = calls.regrouped(described, messages)
    settings = seats.settings(described, messages["conversation"].unique(), context)
    messages = roles.assign(messages, collector.origins, settings, context)
    context.left_out["conversations without messages"] += (
        before - messages["conversation"].n_unique()
    )
    if messages.is_empty():
        raise _nothing(name, context)
    if wanted := context.filters.language:  # where the data names none, the option does
        marked = "language" in described.columns or bool(context.offered["language"])
        named = (
            pl.col("language").cast(pl.String)
            if "language" in described.columns
            else pl.lit(None, pl.String)
        )
        described = described.with_columns(language=named.fill_null("" if marked else wanted))
    fields = collector.fields(messages["stored"], []) if context.score else []
    scores = [column for column in fields if match([column.name], context.score or "")]
    summary = turns.summarise(turns.number_turns(messages), scores)
    kept = _chosen(summary, described, context, sample, seed)
    if kept.is_empty():
        raise _nothing(name, context)
    messages = messages.filter(pl.col("conversation").is_in(kept["conversation"].implode()))
    table, counts = turns.make_turns(messages, context)
    if not (table["partner"] >= 0).any():
        advice = (
            "If replies come more slowly, raise --silence HOURS, or keep each chat whole with "
            "--silence inf."
            if context.chats and len(kept) > len(context.chats)
            else "Check the columns of speaker and conversation (--column speaker=NAME, "
            "--column conversation=NAME)."
        )
        raise InputError(
            f"{name}: no one answers anyone else: each conversation has only one speaker with "
            f"something to say.{_account(context)} {advice}"
        )
    frame = pd.DataFrame({column.name: _for_pandas(column) for column in table})
    conversations = _conversations(kept, described, collector, context)
    speakers = attribute_table(frame["speaker"].cat.categories, context)
    spoken_by = np.repeat(frame["speaker"].cat.codes.to_numpy(int), counts)
    of_speakers = [column.gather(spoken_by) for column in to_polars(speakers).rename(canonical)]
    fields = [
        *(column.gather(messages["call"]) for column in of_calls if _brief(column)),
        *_own_fields(messages, collector, conversations.columns, context),
        *(column for column in of_speakers if column.name not in conversations and _brief(column)),
        *_joined_fields(messages, joins, collector.ids, context),
    ]
    who = messages["who"].fill_null(-1).to_numpy()[np.cumsum(counts) - 1]
    whole, covariates = arranged(
        list({column.name: column for column in fields}.values()),
        *(table["conversation"].to_numpy(), who, counts),
        averaged=[column.name for column in scores],
        merge=context.merge,
    )
    conversations = conversations.drop(list(covariates.values), strict=False).with_columns(whole)
    teams = _teams(facts := conversations.to_pandas(), kept["conversation"], context)
    _say_how_read(context)
    other_draws = draws.by_turn(collector.draws, messages["stored"], counts, context.left_out)
    return Corpus(
        turns=frame,
        conversations=facts,
        speakers=speakers,
        covariates=covariates,
        draws=other_draws,
        logged=as_logged(every, messages, counts, collector),
        teams=teams,
        people=messages["person"].drop_nulls().unique().sort().hash().to_numpy(),
        format="+".join(collector.formats),
        encodings=sorted(context.encodings),
        silence=context.silence if context.chats else None,
        left_out=dict(+context.left_out),
        notes=context.notes,
        hints=context.hints,
        constant=turns.constant_sides(messages) if collector.has_text else [],
        private=private_labels(
            frame,
            facts,
            speakers,
            covariates,
            {each.source for each in collector.origins},
            _named_after_files(facts["conversation"], collector.origins),
        ),
        generated_ids=context.numbered_ids or bool(context.chats),
        score=context.score,
        has_text=collector.has_text,
        _texts=TurnTexts(collector.store, messages["stored"].to_numpy().astype(np.int64), counts),
    )


def _each_once(
    messages: pl.DataFrame,
    described: pl.DataFrame,
    joins: list[Joined],
    collector: Collector,
    context: Context,
) -> pl.DataFrame:
    """Without resent histories, and with the opening that branches share only once."""
    if context.trust_ids or not collector.has_text:
        return messages
    sequences = None
    for check in (rewritten.as_in_history, calls.joined, branches.once):
        sequences = sequences or Sequences.of(messages, collector)
        first = sequences.messages["stored"].gather(sequences.conversations["start"])
        facts = described[sequences.conversations["conversation"]].with_columns(
            {each.name: each for joined in joins for each in joined.fields(first)}.values()
        )
        if (checked := check(messages, sequences, facts, collector, context)) is not messages:
            messages, sequences = checked, None
    return messages


def _named_after_files(given: pd.Series, origins: list[Origin]) -> bool:
    """Whether any id is a file's name, alone or before a `:` or `#`."""
    names = {name for origin in origins for name in (origin.stem, origin.short)}
    ends = (
        (each, found.start()) for each in given.tolist() for found in re.finditer(r"[:#]|$", each)
    )
    return any(each[:end] in names for each, end in ends)


def _own_fields(
    messages: pl.DataFrame, collector: Collector, known: list[str], context: Context
) -> list[pl.Series]:
    """What the input itself says of each message, but for the `known` columns."""

    def place(row: int) -> str:
        return f"at {collector.place(messages.row(row, named=True))}"

    columns = collector.fields(messages["stored"], known)
    return [numbers.checked(column, place, context) for column in columns if _brief(column)]


def _joined_fields(
    messages: pl.DataFrame, joins: list[Joined], given: list[str], context: Context
) -> list[pl.Series]:
    """What the tables of metadata say of each message."""

    def place(row: int) -> str:
        return f"in the metadata of the conversation {given[messages['conversation'][row]]!r}"

    columns = [column for joined in joins for column in joined.fields(messages["stored"])]
    return [numbers.checked(column, place, context) for column in columns]


def _say_how_read(context: Context) -> None:
    if context.chats:
        listed = "; ".join(f"chat {n} is {name}" for n, name in enumerate(context.chats[:10], 1))
        context.hints.append(f"In ids, {listed}{'; and so on' if context.chats[10:] else ''}.")
    if context.encodings:
        context.hints.append(f"Encoding: {', '.join(sorted(context.encodings))}.")


def _brief(column: pl.Series) -> bool:
    """Whether a column is a fact about messages, and not more text."""
    return column.dtype != pl.String or not (column.str.len_chars() > LONGEST).any()


def _teams(conversations: pd.DataFrame, numbered: pl.Series, context: Context) -> np.ndarray:
    """A number for the conversations that the same people hold, or -1."""
    names = list(conversations.columns[2:])
    found = find(names, context.named, ["team"]).get("team")
    if context.named.get("team") and not found:
        raise InputError(
            f"--column team= must name a column that describes whole conversations. These do: "
            f"{', '.join(names) or 'none'}."
        )
    # With few values, a column of that name is more likely a condition.
    if not found or ("team" not in context.named and conversations[found[0]].nunique() < _TEAMS):
        return pd.factorize(pd.Series(numbered.to_numpy()).map(context.groups), sort=True)[0]
    context.hints.append(f"Conversations with the same {found[0]} are by the same people.")
    return pd.factorize(conversations[found[0]], sort=True)[0]


def _for_pandas(column: pl.Series) -> np.ndarray | pd.Categorical:
    if column.dtype != pl.String:
        return column.to_numpy()
    names = column.unique().sort()
    codes = column.cast(pl.Enum(names)).to_physical().to_numpy()
    return pd.Categorical.from_codes(codes, names.to_list())


def _described(collector: Collector, merged: pl.Series | None, context: Context) -> pl.DataFrame:
    """Metadata with one row for every conversation collected, in order of their numbers."""
    table = collector.facts(merged, context)
    sources = pl.Series([origin.source for origin in collector.origins])
    if sources.n_unique() > 1:
        source = sources.gather(collector.origin_of)
        both = table.with_columns(file=source).drop_nulls("source") if "source" in table else None
        if both is not None and both.n_unique(["source", "file"]) > both["source"].n_unique():
            context.note(
                "The inputs share values of a field `source` of their own. It is now `source_`, "
                "and `source` is the input. Strangers share both."
            )
            table = table.rename({"source": "source_"})
        elif both is not None:
            source = table["source"].cast(pl.String).fill_null(source)
        table = table.with_columns(source=source)
    return table


def _chosen(
    summary: pl.DataFrame, described: pl.DataFrame, context: Context, sample: int | None, seed: int
) -> pl.DataFrame:
    """Apply the filters, count duplicates once, then draw the sample."""
    if context.filters != Filters():
        rows = described[summary["conversation"]]
        language, model = (
            rows[name] if name in rows.columns else [None] * len(rows)
            for name in ("language", "model")
        )
        facts = zip(language, model, summary["turns"], strict=True)
        summary = summary.filter(pl.Series([not context.reject(*each) for each in facts]))
    # Ranked by id and metadata, so that the copy kept does not depend on the order of the file.
    ranks = described[summary["conversation"]].select(pl.arg_sort_by(described.columns)).to_series()
    distinct = summary[ranks].unique(["key", "people"], keep="first", maintain_order=True)
    context.left_out["conversations that exactly duplicate another"] += len(summary) - len(distinct)
    if sample is not None and sample < len(distinct):
        context.left_out["conversations outside the sample"] += len(distinct) - sample
        draw = turns.shuffled(distinct["key"].to_numpy(), seed)
        distinct = distinct[np.argsort(draw, kind="stable")[:sample]]
    return distinct.sort("conversation")


def _conversations(
    kept: pl.DataFrame, described: pl.DataFrame, collector: Collector, context: Context
) -> pl.DataFrame:
    table = described[kept["conversation"]]
    given = table["conversation"]
    table = table.with_columns(
        numbers.checked(column, lambda row: f"in the conversation {given[row]!r}", context)
        for column in table.drop("conversation")
    ).insert_column(1, kept["key"])
    name = pl.col("conversation")
    if len(collector.origins) == len(collector.ids):  # each file is a conversation
        table = table.with_columns(
            c for c in from_names(table["conversation"]) if c.name not in table
        )
    if table["conversation"].is_duplicated().any():
        context.note("Some conversations share an id. They were kept apart, under longer ids.")
        # Ids are saved, so only columns that name no person go into them.
        places = [n for n in table.columns if kinds.is_one_of(n, kinds.IN_IDS)]
        longer = ids.lengthened(table, ids.telling_columns(table, places))
        files = pl.Series([origin.short for origin in collector.origins])
        if not longer.is_duplicated().any():
            table = table.with_columns(longer)
        elif files.n_unique() > 1:
            file = pl.lit(files.gather(collector.origin_of).gather(kept["conversation"]))
            table = table.with_columns(conversation=file + ":" + name)
        copy = pl.col("key").rank("ordinal").over(name).cast(pl.String)
        table = table.with_columns(
            conversation=pl.when(name.is_duplicated()).then(name + "#" + copy).otherwise(name)
        )
    return table


def _account(context: Context) -> str:
    listed = "; ".join(f"{count:,} {reason}" for reason, count in (+context.left_out).items())
    return f" Left out: {listed}." if listed else ""


def _nothing(name: str, context: Context) -> InputError:
    message = f"{name}: no conversations to analyse.{_account(context)}"
    for column, option, asked in (
        ("language", "--language", context.filters.language),
        ("model", "--ai-model", context.filters.models),
    ):
        if asked and (offered := sorted(context.offered[column])):
            message += f" {option} can be: {', '.join(offered[:30])}."
        elif asked:
            message += f" The data gives no {column} for its conversations: leave out {option}."
    return InputError(message if context.left_out.total() else f"{message} It is empty.")
