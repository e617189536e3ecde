"""From what is known of each message to what describes conversations, speakers and turns."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import polars as pl

from accom_bayes.corpus import dates
from accom_bayes.corpus.metadata import typed

MIXED = "mixed"
RULE = f"a label becomes “{MIXED}”, and numbers and dates are averaged"
PARTNER = "partner_"
_MISSING = ["", "n/a", "#n/a", "nan", "null"]  # not NA, which may be a place


@dataclass(frozen=True)
class Covariates:
    """`values` has a row a turn, and a column for each fact that varies within conversations.

    Those in `by_turn` vary within a speaker too. `merged` counts turns whose messages disagreed.
    """

    values: pd.DataFrame = field(default_factory=pd.DataFrame)
    by_turn: frozenset[str] = frozenset()
    merged: dict[str, int] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        """Each for the speaker of a reply, and then for the turn that it answers."""
        partners = [PARTNER + name for name in self.values if PARTNER + name not in self.values]
        return [*self.values, *partners]

    def own(self, name: str) -> str:
        return name if name in self.values else name.removeprefix(PARTNER)

    def of(self, name: str, reply: np.ndarray, source: np.ndarray) -> pd.Series:
        rows = reply if name in self.values else source
        return pd.Series(self.values[self.own(name)].array.take(rows, allow_fill=True), name=name)


def arranged(
    fields: list[pl.Series],
    conversation: np.ndarray,
    who: np.ndarray,
    counts: np.ndarray,
    averaged: Collection[str] = (),
) -> tuple[pl.DataFrame, Covariates]:
    """Conversations' columns, and the rest. `fields` are by message, and the arrays by turn.

    The numbers in the columns `averaged` are never taken as labels.
    """
    turn = np.repeat(np.arange(len(counts)), counts)
    keys = pl.DataFrame({"conversation": conversation[turn], "who": who[turn], "turn": turn})
    whole, values, by_turn, merged = [], {}, set(), {}
    value = pl.col("value").drop_nulls()
    for column in fields:
        name, rows = column.name, keys.with_columns(value=_typed(column))
        if name in averaged and rows["value"].dtype == pl.Boolean:
            rows = rows.cast({"value": pl.Int8})
        if rows["value"].null_count() == len(rows):
            continue
        if not _disagree(rows, "conversation"):
            firsts = rows.group_by("conversation", maintain_order=True).agg(value.first())
            whole.append(firsts["value"].alias(name))
            continue
        if _disagree(rows, "conversation", "who"):
            by_turn.add(name)
        else:
            rows = rows.with_columns(value.first().over("conversation", "who"))
        one = value.first()
        if disagreeing := _disagree(rows, "turn"):
            merged[name], one = disagreeing, _merged(rows["value"], name in averaged)
        found = rows.group_by("turn", maintain_order=True).agg(one)["value"].to_pandas()
        values[name] = found if found.dtype.kind in "biufM" else found.astype("category")
    return pl.DataFrame(whole), Covariates(pd.DataFrame(values), frozenset(by_turn), merged)


def _disagree(rows: pl.DataFrame, *keys: str) -> int:
    counts = rows.drop_nulls("value").group_by(keys).agg(pl.col("value").n_unique())
    return int((counts["value"] > 1).sum())


def _merged(column: pl.Series, averaged: bool) -> pl.Expr:
    """Two numbers alone, such as 0 and 1, are labels unless they are to be `averaged`."""
    value = pl.col("value").drop_nulls()
    if column.dtype.is_temporal() or (
        column.dtype.is_numeric() and (averaged or column.drop_nulls().n_unique() > 2)
    ):
        return value.mean()
    label = value.first().cast(pl.String)
    if column.dtype.is_float():
        label = label.str.strip_suffix(".0")
    return pl.when(value.n_unique() > 1).then(pl.lit(MIXED)).otherwise(label).alias("value")


def _typed(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column
    column = column.str.strip_chars()
    column = typed(column.set(column.str.to_lowercase().is_in(_MISSING).fill_null(False), None))
    if column.dtype == pl.String and len(found := dates.sound_readings(column)) == 1:
        return (pl.Series(found[0]).fill_nan(None) * 1000).cast(pl.Int64).cast(pl.Datetime("ms"))
    return column
