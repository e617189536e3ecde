"""From collected messages to a `Corpus`."""

import numpy as np
import pandas as pd
import polars as pl

from accom_bayes.corpus import calls, checks, draws, facts, roles, seats, selection, turns
from accom_bayes.corpus.collect import Collector
from accom_bayes.corpus.columns import match
from accom_bayes.corpus.context import Context
from accom_bayes.corpus.corpus import Corpus
from accom_bayes.corpus.covariates import arranged
from accom_bayes.corpus.formats.frame import to_polars
from accom_bayes.corpus.labels import private_labels
from accom_bayes.corpus.logged import as_logged
from accom_bayes.corpus.metadata import canonical
from accom_bayes.corpus.speakers import attribute_table
from accom_bayes.corpus.store import TurnTexts


def assemble(
    collector: Collector, context: Context, name: str, sample: int | None, seed: int
) -> Corpus:
    """Check the messages, find who speaks, choose conversations, make turns, and describe them."""
    if not collector.ids:
        raise selection.nothing_left(name, context)
    _say_what_was_not_found(collector, context)
    every, described, joins = checks.checked(collector, context)
    messages, described, of_calls = _spoken(every, described, collector, context, name)

    scores = _scores(messages, collector, context)
    summary = turns.summarise(turns.number_turns(messages), scores)
    kept = selection.chosen(summary, described, context, sample, seed)
    if kept.is_empty():
        raise selection.nothing_left(name, context)
    messages = messages.filter(pl.col("conversation").is_in(kept["conversation"].implode()))

    table, counts = turns.make_turns(messages, context)  # `counts` are each turn's messages
    if not (table["partner"] >= 0).any():
        raise selection.no_replies(name, len(kept), context)
    frame = pd.DataFrame({column.name: _for_pandas(column) for column in table})

    whole = facts.of_conversations(kept, described, collector, context)
    speakers = attribute_table(frame["speaker"].cat.categories, context)
    of_speakers = _by_message(speakers, frame["speaker"], counts)
    fields = facts.of_messages(
        messages, of_calls, of_speakers, joins, whole.columns, collector, context
    )
    who = messages["who"].fill_null(-1).to_numpy()[np.cumsum(counts) - 1]
    constant, covariates = arranged(
        fields,
        *(table["conversation"].to_numpy(), who, counts),
        averaged=[column.name for column in scores],
        merge=context.merge,
    )
    whole = whole.drop(list(covariates.values), strict=False).with_columns(constant)
    conversations = whole.to_pandas()
    teams = facts.teams(conversations, kept["conversation"], context)

    _say_how_read(context)
    other_draws = draws.by_turn(collector.draws, messages["stored"], counts, context.left_out)
    files = {origin.source for origin in collector.origins}
    private_ids = context.private_ids or facts.named_after_files(
        conversations["conversation"], collector.origins
    )
    return Corpus(
        turns=frame,
        conversations=conversations,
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
        private=private_labels(frame, conversations, speakers, covariates, files, private_ids),
        generated_ids=context.numbered_ids or bool(context.chats),
        score=context.score,
        has_text=collector.has_text,
        _texts=TurnTexts(collector.store, messages["stored"].to_numpy().astype(np.int64), counts),
    )


def _spoken(
    every: pl.DataFrame, described: pl.DataFrame, collector: Collector, context: Context, name: str
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """What someone said, with who they are; the facts of conversations; and those of calls."""
    messages = every.filter(~pl.col("dropped"))
    if messages.is_empty():
        raise selection.nothing_left(name, context)
    described, of_calls = calls.regrouped(described, messages)
    settings = seats.settings(described, messages["conversation"].unique(), context)
    messages = roles.assign(messages, collector.origins, settings, context)
    silent = every["conversation"].n_unique() - messages["conversation"].n_unique()
    context.left_out["conversations without messages"] += silent
    if messages.is_empty():
        raise selection.nothing_left(name, context)
    return messages, selection.with_language(described, context), of_calls


def _scores(messages: pl.DataFrame, collector: Collector, context: Context) -> list[pl.Series]:
    """The column that was named as each turn's score, if any."""
    fields = collector.fields(messages["stored"], []) if context.score else []
    return [column for column in fields if match([column.name], context.score or "")]


def _by_message(speakers: pd.DataFrame, by_turn: pd.Series, counts: np.ndarray) -> pl.DataFrame:
    """Speakers' attributes, with a row for each message."""
    spoken_by = np.repeat(by_turn.cat.codes.to_numpy(int), counts)
    return pl.DataFrame(
        column.gather(spoken_by) for column in to_polars(speakers).rename(canonical)
    )


def _for_pandas(column: pl.Series) -> np.ndarray | pd.Categorical:
    if column.dtype != pl.String:
        return column.to_numpy()
    names = column.unique().sort()
    codes = column.cast(pl.Enum(names)).to_physical().to_numpy()
    return pd.Categorical.from_codes(codes, names.to_list())


def _say_what_was_not_found(collector: Collector, context: Context) -> None:
    for phrase in sorted(collector.cleaner.unmatched):
        context.note("Some text given to --drop-text occurs nowhere.")
        context.hints.append(f"Not found, as a phrase or a whole sentence: {phrase!r}.")


def _say_how_read(context: Context) -> None:
    if context.chats:
        listed = "; ".join(f"chat {n} is {name}" for n, name in enumerate(context.chats[:10], 1))
        context.hints.append(f"In ids, {listed}{'; and so on' if context.chats[10:] else ''}.")
    if context.encodings:
        context.hints.append(f"Encoding: {', '.join(sorted(context.encodings))}.")
