"""From what is known of each message to what describes conversations, speakers and turns."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import polars as pl

from accom_bayes.corpus import dates
from accom_bayes.corpus.metadata import typed
from accom_bayes.errors import InputError

MIXED = "mixed"
# The rules for labels. The default comes first: under it, as under `last`, a turn's chance of a
# label does not depend on how many messages it has.
MERGES = ("first", "last", "any", MIXED)
MEAN = "mean"
# What becomes of a turn whose messages disagree.
RULES = {
    "first": "a turn takes the first of their labels (--merge chooses another rule)",
    "last": "a turn takes the last of their labels",
    "any": "a turn takes the rarest of their labels",
    MIXED: f"a label becomes “{MIXED}”, and numbers and dates are averaged",
    MEAN: "they are averaged",
}
PARTNER = "partner_"


@dataclass(frozen=True)
class Covariates:
    """`values` has a row a turn, and a column for each fact that varies within conversations.

    Those in `by_turn` vary within a speaker too. `merged` counts turns whose messages disagreed,
    and `rules` has the key in `RULES` of what was done about it.
    """

    values: pd.DataFrame = field(default_factory=pd.DataFrame)
    by_turn: frozenset[str] = frozenset()
    merged: dict[str, int] = field(default_factory=dict)
    rules: dict[str, str] = field(default_factory=dict)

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
    merge: str | None = None,
) -> tuple[pl.DataFrame, Covariates]:
    """Conversations' columns, and the rest. `fields` are by message, and the arrays by turn.

    The numbers in the columns `averaged` are never taken as labels. `merge` is one of `MERGES`.
    """
    if merge not in (None, *MERGES):
        raise InputError(f"--merge takes one of {', '.join(MERGES)}, not {merge!r}.")
    turn = np.repeat(np.arange(len(counts)), counts)
    keys = pl.DataFrame({"conversation": conversation[turn], "who": who[turn], "turn": turn})
    whole, values, by_turn, merged, rules = [], {}, set(), {}, {}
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
            is_mean = name in averaged or _is_quantity(rows["value"])
            merged[name], rules[name] = disagreeing, MEAN if is_mean else merge or MERGES[0]
            rows, one = _merging(rows, rules[name])
        found = rows.group_by("turn", maintain_order=True).agg(one)["value"].to_pandas()
        values[name] = found if found.dtype.kind in "biufM" else found.astype("category")
    return pl.DataFrame(whole), Covariates(pd.DataFrame(values), frozenset(by_turn), merged, rules)


def _disagree(rows: pl.DataFrame, *keys: str) -> int:
    counts = rows.drop_nulls("value").group_by(keys).agg(pl.col("value").n_unique())
    return int((counts["value"] > 1).sum())


def _is_quantity(column: pl.Series) -> bool:
    """Two numbers alone, such as 0 and 1, are labels."""
    is_numeric = column.dtype.is_numeric() and column.drop_nulls().n_unique() > 2
    return is_numeric or column.dtype.is_temporal()


def _merging(rows: pl.DataFrame, rule: str) -> tuple[pl.DataFrame, pl.Expr]:
    """The messages' rows, and the aggregate of their `value` that gives a turn's.

    Which label marks something, such as a lie, cannot be told from its spelling: True may mean
    "truthful". So `any` keeps the label that the fewest messages have, or of those the last sorted.
    """
    value, dtype = pl.col("value").drop_nulls(), rows["value"].dtype
    if rule == "any":
        rarest_first = pl.col("value").sort_by("uses", "value", descending=[False, True])
        return rows.with_columns(uses=pl.len().over("value")), rarest_first.drop_nulls().first()
    if rule != MIXED:
        return rows, {"first": value.first(), "last": value.last(), MEAN: value.mean()}[rule]
    label = value.first().cast(pl.String)
    if dtype.is_float():
        label = label.str.strip_suffix(".0")
    label = pl.when(value.n_unique() > 1).then(pl.lit(MIXED)).otherwise(label)
    if isinstance(dtype, pl.Enum):
        label = label.cast(pl.Enum([*dict.fromkeys([*dtype.categories, MIXED])]))
    return rows, label.alias("value")


def _typed(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.Enum):  # an ordered scale, less the labels that no one has
        return column.cast(pl.Enum(column.drop_nulls().unique().sort().cast(pl.String)))
    if column.dtype == pl.Boolean and column.any() and column.all():
        return column.fill_null(False)  # a flag that only the flagged messages carry
    if column.dtype != pl.String:
        return column
    column = typed(column.str.strip_chars().replace("", None))
    if column.dtype == pl.String and len(found := dates.sound_readings(column)) == 1:
        return (pl.Series(found[0]).fill_nan(None) * 1000).cast(pl.Int64).cast(pl.Datetime("ms"))
    return column
