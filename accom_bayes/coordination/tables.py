"""The labels that the tables share, and tables in which some rows have no interval."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.inference.estimate import COLUMNS, Estimate

ALL_CATEGORIES = "all categories"  # the `category` of all of them together
EVERYONE = "all"  # the `direction` of all pairs together
TOO_FEW_DYADS = f"an interval takes {MIN_CLUSTERS} dyads"

type Row = dict[str, Any]


def main_category(categories: Sequence[str]) -> str:
    """The category of the headline: all together, or the only one."""
    return categories[0] if len(categories) == 1 else ALL_CATEGORIES


def estimates_table(
    estimates: Iterable[Estimate],
    labels: Sequence[str],
    rows: Iterable[Row] = (),
    details: Sequence[str] = (),
) -> pd.DataFrame:
    """A table of estimates, which has the same columns even if there are none.

    Parameters
    ----------
    labels : the columns that tell rows apart.
    rows : all that was asked for, in order. Each is joined by the estimate that has its labels, and
        keeps its place if there is none.
    details : further columns of `rows`, such as a `note` that says why there is none.
    """
    joined: dict[tuple[Any, ...], Row] = {}
    for row in [*rows, *(estimate.row() for estimate in estimates)]:
        joined.setdefault(tuple(row[label] for label in labels), {}).update(row)
    columns = [*labels, *COLUMNS, "p_direction", "mcse", *details, "method", "verdict"]
    return pd.DataFrame(joined.values(), columns=columns)
