"""The one rule that turns an estimate into a finding. Sentences are made from its verdicts."""

from collections.abc import Mapping
from statistics import NormalDist
from typing import Any

import pandas as pd

POSITIVE, NEGATIVE, NEGLIGIBLE, UNCLEAR = "positive", "negative", "negligible", "unclear"
CLEAR = (POSITIVE, NEGATIVE)


def verdict(row: Mapping[Any, Any], comparisons: float = 1) -> str:
    """Judge a row with an `estimate` and its interval, and perhaps a `placebo` and a `rope`.

    It is negligible if the interval lies within `rope` of the placebo, or of zero without one. It
    is positive or negative if the interval is clear of both. For one of several `comparisons`, the
    interval is first widened as Bonferroni's correction would widen a normal one.
    """
    placebo, rope = (0 if pd.isna(row.get(name)) else row[name] for name in ("placebo", "rope"))
    wider = NormalDist().inv_cdf(0.025 / max(comparisons, 1)) / NormalDist().inv_cdf(0.025)
    centre = row["estimate"]
    lower, upper = (centre + wider * (row[end] - centre) for end in ("lower", "upper"))
    if placebo - rope < lower <= upper < placebo + rope:
        return NEGLIGIBLE
    if lower > max(placebo, 0):
        return POSITIVE
    return NEGATIVE if upper < min(placebo, 0) else UNCLEAR


def judged(table: pd.DataFrame, comparisons: float = 1) -> pd.DataFrame:
    """The table with each row's `verdict`, as its last column."""
    found = [verdict(row, comparisons) for row in table.to_dict("records")]
    return table.drop(columns="verdict", errors="ignore").assign(verdict=found)


def stricter(table: pd.DataFrame, comparisons: float) -> pd.DataFrame:
    """`judged` again, as one of more comparisons. What was unclear stays so."""
    found = judged(table, comparisons)
    return found.assign(verdict=found["verdict"].mask(table["verdict"] == UNCLEAR, UNCLEAR))


def grades(estimates: pd.DataFrame) -> pd.DataFrame:
    """For each direction, which claims its verdicts support."""
    verdicts = estimates.pivot(index="direction", columns="term", values="verdict")
    order = estimates["direction"].unique()
    shown = verdicts.reindex(index=order, columns=["beta1", "uptake", "net_uptake"]) == POSITIVE
    follows = shown["uptake"] & shown["net_uptake"]
    return pd.DataFrame({"alike": shown["beta1"], "tracks": shown["uptake"], "follows": follows})
