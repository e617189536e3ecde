"""Conversations' metadata: the columns that are constant in each, less anything private."""

import re

import polars as pl

from accom_bayes.corpus.columns import plain
from accom_bayes.corpus.context import Context

# Metadata is copied into tables and traces that get shared, so text and ids of people stay out.
_PRIVATE = re.compile(
    r"(^|_)(title|summary|text|content|message|prompt|instructions?|transcript|ip|e?mail|phone|url"
    r"|ip_?address|address|header|user_?agent|user_?name|nickname|(first|last|full|screen)_?name)$"
    r"|^(name|system|account)$"
    r"|(^|_)(user|person|participant|worker|subject|author|speaker|sender|customer|client|patient"
    r"|student|partner|account|prolific|mturk|respondent|owner)"
    r"(s|_?(p?ids?|uuid|name|hash|code))?(_?[12ab])?(_id)?$"
)
_LONGEST = 100
_RESERVED = {"key", "direction", "turn", "pair", "measure", "is_within", "similarity"}
_CANONICAL = {"language": "language", "lang": "language", "model": "model", "source": "source"}
_NUMBER = r"^[+-]?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)([eE][+-]?\d+)?$"  # not 007, nor a long id
_NUMBER_LIKE = r"^[+-]?(\d+([,.\s]\d{3})*[,.]\d+|\d+([,.]\d+)? ?%)$"
_MISSING = ["NA", "N/A", "#N/A", "NaN", "nan", "null", "NULL"]
_KEY = pl.col("conversation")


def canonical(name: str) -> str:
    name = name.strip()
    return _CANONICAL.get(plain(name), name + "_" if name in _RESERVED | {"conversation"} else name)


class Metadata:
    def __init__(self) -> None:
        self._parts: list[pl.DataFrame] = []
        self._untyped: set[str] = set()
        self._varying: set[str] = set()
        self._private: set[str] = set()

    def add(self, table: pl.DataFrame, untyped: bool) -> None:
        table = table.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
        for column in table.drop("conversation"):
            words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", column.name).lower()
            long = column.dtype == pl.String and (column.str.len_chars() > _LONGEST).any()
            if long or _PRIVATE.search(words):
                self._private.add(column.name)
        if untyped:
            self._untyped.update(table.columns)
        self._parts.append(self._constant(table))

    def _constant(self, table: pl.DataFrame) -> pl.DataFrame:
        table = table.drop(self._varying | self._private, strict=False)
        if table.width == 1:
            return table.unique()
        values = pl.exclude("conversation").drop_nulls()
        counts = table.group_by(_KEY).agg(values.n_unique()).drop("conversation")
        self._varying.update(column.name for column in counts if (column > 1).any())
        return table.group_by(_KEY).agg(values.first()).drop(self._varying, strict=False)

    def table(self, merged: pl.Series | None, context: Context) -> pl.DataFrame:
        """One row a conversation. `merged` renumbers conversations that were joined."""
        if not self._parts:
            return pl.DataFrame(schema={"conversation": pl.Int32})
        table = pl.concat(self._parts, how="diagonal_relaxed")
        if merged is not None:
            table = table.with_columns(conversation=merged.gather(table["conversation"]))
        table = self._constant(table)
        for names, why in (
            (self._private, "may hold text or identify people"),
            (self._varying - self._private, "vary within a conversation"),
        ):
            if names:
                listed = ", ".join(sorted(names))
                context.hints.append(f"Not kept as metadata, as they {why}: {listed}.")
        table = pl.DataFrame(
            typed(column) if column.name in self._untyped else column
            for column in table
            if column.null_count() < len(column) or column.name == "conversation"
        )
        for column in table.select(pl.col(pl.String)):
            if column.str.contains(_NUMBER_LIKE).any():
                context.note(
                    f"The column {column.name} was kept as text, though it holds numbers. To use "
                    "it as a number, write every value as in 1234.5, without quotes or units."
                )
        return table


def typed(column: pl.Series) -> pl.Series:
    """A column of text as numbers or booleans, if that is all it holds."""
    if column.dtype != pl.String:
        return column
    known = column.replace(_MISSING, None)
    if known.null_count() == len(known):
        return column
    if known.str.contains(_NUMBER).all():
        whole = known.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == known.null_count() else known.cast(pl.Float64)
    lowered = known.str.to_lowercase()
    return lowered == "true" if lowered.is_in(["true", "false"]).all() else column
