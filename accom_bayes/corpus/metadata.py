"""Conversations' metadata: the columns that are constant in each."""

import re
import string

import polars as pl

from accom_bayes.corpus.columns import literal, plain
from accom_bayes.corpus.context import Context

_RESERVED = {"key", "direction", "turn", "pair", "measure", "is_within", "similarity"}
_CANONICAL = {"language": "language", "lang": "language", "model": "model", "source": "source"}
_NUMBER = r"^[+-]?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)([eE][+-]?\d+)?$"  # not 007, nor a long id
_NUMBER_LIKE = r"^[+-]?(\d+([,.\s]\d{3})*[,.]\d+|\d+([,.]\d+)? ?%)$"
_CODE = r"^[A-Z]{2,5}$"  # among such as EU and APAC, NA is a place
MISSING = ["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "#NULL!", "\\N", "."]
_STATA = [f".{letter}" for letter in string.ascii_lowercase]  # its other kinds of missing number
_KEY = pl.col("conversation")


def canonical(name: str) -> str:
    name = literal(name.strip())
    return _CANONICAL.get(plain(name), name + "_" if name in _RESERVED | {"conversation"} else name)


class Metadata:
    def __init__(self) -> None:
        self._parts: list[pl.DataFrame] = []
        self._untyped: set[str] = set()
        self._varying: set[str] = set()

    def add(self, table: pl.DataFrame, untyped: bool) -> None:
        table = table.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
        if untyped:
            self._untyped.update(table.columns)
        self._parts.append(self._constant(table))

    def _constant(self, table: pl.DataFrame) -> pl.DataFrame:
        table = table.drop(self._varying, strict=False)
        if table.width == 1:
            return table.unique()
        values = pl.exclude("conversation").drop_nulls()
        counts = table.group_by(_KEY).agg(values.n_unique()).drop("conversation")
        self._varying.update(column.name for column in counts if (column > 1).any())
        return table.group_by(_KEY).agg(values.first()).drop(self._varying, strict=False)

    def split(self, was: pl.Series, fields: pl.DataFrame) -> None:
        """Each new conversation has the facts of the one it `was`, and those now constant."""
        if not self._parts:
            return
        whole = self._constant(pl.concat(self._parts, how="diagonal_relaxed"))
        numbers = pl.DataFrame({"conversation": was, "new": pl.int_range(len(was), eager=True)})
        inherited = numbers.join(whole, on="conversation").with_columns(conversation="new")
        self._parts = [inherited.drop("new").cast({"conversation": pl.Int32})]
        varied, self._varying = [name for name in fields.columns if name in self._varying], set()
        self.add(fields.select("conversation", *varied), untyped=False)

    def table(self, merged: pl.Series | None, context: Context) -> pl.DataFrame:
        """One row a conversation. `merged` renumbers conversations that were joined."""
        if not self._parts:
            return pl.DataFrame(schema={"conversation": pl.Int32})
        table = pl.concat(self._parts, how="diagonal_relaxed")
        if merged is not None:
            table = table.with_columns(conversation=merged.gather(table["conversation"]))
        table = self._constant(table)
        table = pl.DataFrame(
            typed(column) if column.name in self._untyped or _has_marks(column) else column
            for column in table
            if column.null_count() < len(column) or column.name == "conversation"
        )
        for column in table.select(pl.col(pl.String)):
            if column.str.contains(_NUMBER_LIKE).any():
                context.hint(
                    f"The column {column.name} was kept as text, though it holds numbers. To use "
                    "it as a number, write every value as in 1234.5, without quotes or units."
                )
        return table


def flattened(record: dict, prefix: str = "") -> dict:
    """The plain values in a record, those of nested ones as `outer_inner`."""
    flat: dict = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= flattened(value, prefix if key in ("meta", "metadata") else f"{prefix}{key}_")
        elif not isinstance(value, list):
            flat[f"{prefix}{key}"] = value
    return flat


def from_names(ids: pl.Series) -> list[pl.Series]:
    """The numbers in files' names, if all are written alike, as ALIGN's `time191-cond1` are."""
    stems = ids.str.replace(r"^.*/", "")
    shapes = stems.str.replace_all(r"\d+", "#").unique()
    if len(ids) < 2 or len(shapes) > 1:
        return []
    names = re.findall(r"([^\W\d_]*)[-_ ]?#", shapes[0])
    numbers = stems.str.extract_all(r"\d+")
    found = {canonical(name): typed(numbers.list.get(i)) for i, name in enumerate(names) if name}
    return [column.alias(name) for name, column in found.items() if column.n_unique() > 1]


def typed(column: pl.Series) -> pl.Series:
    """A column of text as numbers or booleans, if that is all it holds. `NA` is missing."""
    if column.dtype != pl.String:
        return column
    known = without_missing(column)
    if known.null_count() == len(known):
        return column
    if known.str.contains(_NUMBER).all():
        whole = known.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == known.null_count() else known.cast(pl.Float64)
    lowered = known.str.to_lowercase()
    if lowered.is_in(["true", "false"]).all():
        return lowered == "true"
    return known


def without_missing(column: pl.Series) -> pl.Series:
    """A column of text, with null for what R, Stata, SPSS and Excel write for a missing value."""
    marks = column.is_in(MISSING + _STATA).fill_null(False)
    if not marks.any():
        return column
    others = column.filter(~marks).drop_nulls()
    if others.str.contains(_CODE).all() and not others.is_in(["YES", "NO", "TRUE", "FALSE"]).any():
        marks &= (column != "NA").fill_null(False)
    return column.set(marks, None)


def _has_marks(column: pl.Series) -> bool:
    return column.dtype == pl.String and without_missing(column).null_count() > column.null_count()
