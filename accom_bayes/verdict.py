"""The one rule that turns an estimate into a finding. Sentences are made from its verdicts."""

from collections.abc import Mapping
from statistics import NormalDist
from typing import Any

import pandas as pd

from accom_bayes.inference.verdict import NEGATIVE, NEGLIGIBLE, POSITIVE, UNCLEAR


def verdict(row: Mapping[Any, Any], comparisons: float = 1) -> str:
    """Judge a row with an `estimate` and its interval, and perhaps a `placebo` and a `rope`.

    It is negligible if the interval lies within `rope` of the placebo, or of zero without one. It
    is positive or negative if the interval is clear of both. For one of several `comparisons`, the
    interval is first widened as Bonferroni's correction would widen a normal one. Each end is
    also moved out by twice its Monte Carlo error, `mcse`, so that no verdict is the seed's doing.
    """
    placebo, rope, mcse = (
        0 if pd.isna(row.get(name)) else row[name] for name in ("placebo", "rope", "mcse")
    )
    wider = NormalDist().inv_cdf(0.025 / max(comparisons, 1)) / NormalDist().inv_cdf(0.025)
    centre = row["estimate"]
    lower = centre + wider * (row["lower"] - 2 * mcse - centre)
    upper = centre + wider * (row["upper"] + 2 * mcse - centre)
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
