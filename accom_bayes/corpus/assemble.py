"""From collected messages to a `Corpus`."""

import numpy as np
import pandas as pd
import polars as pl

from accom_bayes.corpus import roles, turns
from accom_bayes.corpus.collect import Collector
from accom_bayes.corpus.context import Context, Filters
from accom_bayes.corpus.corpus import Corpus
from accom_bayes.corpus.labels import private_labels
from accom_bayes.corpus.metadata import Metadata
from accom_bayes.corpus.order import in_order
from accom_bayes.corpus.speakers import attribute_table, roles_from_attributes
from accom_bayes.corpus.store import TurnTexts
from accom_bayes.errors import InputError


def assemble(
    collector: Collector, context: Context, name: str, sample: int | None, seed: int
) -> Corpus:
    if not collector.ids:
        raise _nothing(name, context)
    messages, merged = collector.messages(), None
    if "reply_to" in messages.columns:
        messages = turns.resolve_links(messages, collector)
        if any(origin.threads for origin in collector.origins):
            merged = turns.threads(messages, collector.ids)
            messages = messages.with_columns(conversation=merged.gather(messages["conversation"]))
    messages = roles_from_attributes(in_order(messages, collector, context), context)
    before = messages["conversation"].n_unique()
    messages = roles.assign(messages, collector.origins, context)
    context.left_out["conversations without messages"] += (
        before - messages["conversation"].n_unique()
    )
    if messages.is_empty():
        raise _nothing(name, context)
    described = _described(collector, collector.metadata, merged, context)
    summary = turns.summarise(turns.number_turns(messages))
    kept = _chosen(summary, described, context, sample, seed)
    if kept.is_empty():
        raise _nothing(name, context)
    messages = messages.filter(pl.col("conversation").is_in(kept["conversation"].implode()))
    table, counts = turns.make_turns(messages, context)
    if not (table["partner"] >= 0).any():
        raise InputError(
            f"{name}: no one answers anyone else: each conversation has only one speaker with "
            f"something to say.{_account(context)} Check the columns of speaker and conversation "
            "(--column speaker=NAME, --column conversation=NAME)."
        )
    frame = pd.DataFrame({column.name: _for_pandas(column) for column in table})
    conversations = _conversations(kept, described, collector, context)
    return Corpus(
        turns=frame,
        conversations=conversations,
        speakers=attribute_table(frame["speaker"].cat.categories, context),
        format="+".join(collector.formats),
        left_out=dict(+context.left_out),
        notes=context.notes,
        hints=context.hints,
        private=private_labels(frame, conversations, [each.source for each in collector.origins]),
        _texts=TurnTexts(collector.store, messages["stored"].to_numpy().astype(np.int64), counts),
    )


def _for_pandas(column: pl.Series) -> np.ndarray | pd.Categorical:
    if column.dtype != pl.String:
        return column.to_numpy()
    names = column.unique().sort()
    codes = column.cast(pl.Enum(names)).to_physical().to_numpy()
    return pd.Categorical.from_codes(codes, names.to_list())


def _described(
    collector: Collector, metadata: Metadata, merged: pl.Series | None, context: Context
) -> pl.DataFrame:
    """Metadata with one row for every conversation collected, in order of their numbers."""
    numbers = pl.DataFrame({"conversation": np.arange(len(collector.ids), dtype=np.int32)})
    table = numbers.join(
        metadata.table(merged, context), on="conversation", how="left", maintain_order="left"
    )
    sources = pl.Series([origin.source for origin in collector.origins])
    if sources.n_unique() > 1:
        source = sources.gather(collector.origin_of)
        if "source" in table.columns:
            source = table["source"].cast(pl.String).fill_null(source)
        table = table.with_columns(source=source)
    return table.with_columns(conversation=pl.Series(collector.ids, dtype=pl.String))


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
) -> pd.DataFrame:
    table = described[kept["conversation"]].insert_column(1, kept["key"])
    name = pl.col("conversation")
    if table["conversation"].is_duplicated().any():
        context.note("Some conversations share an id. They were kept apart, under longer ids.")
        files = pl.Series([origin.short for origin in collector.origins])
        if files.n_unique() > 1:
            file = pl.lit(files.gather(collector.origin_of).gather(kept["conversation"]))
            table = table.with_columns(conversation=file + ":" + name)
        copy = pl.col("key").rank("ordinal").over(name).cast(pl.String)
        table = table.with_columns(
            conversation=pl.when(name.is_duplicated()).then(name + "#" + copy).otherwise(name)
        )
    return table.to_pandas()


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
