"""The statistics that a predictive check compares, each for every cell of the rows at once."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from accom_bayes.bayes.lengths import LENGTHS, is_long
from accom_bayes.errors import InputError

MEAN, ZEROS = "mean", "share exactly 0"
# What the statistics of shape show: each by moments, and then by quantiles.
SHAPES = {
    "skew": ("skew", "quantile skew"),
    "tails": ("excess kurtosis", "quantile tails"),
    "spread by turn length": ("sd long / sd short", "IQR long / IQR short"),
}

type OwnStatistic = Callable[[np.ndarray], float]
type Stat = str | OwnStatistic | Sequence[str | OwnStatistic] | None
type Statistic = Callable[[np.ndarray], np.ndarray]  # (row,) values -> (cell,)


class Cells:
    """Rows in groups. `labels` has a row for each cell, and `cell` is (row,) its number."""

    def __init__(self, keys: pd.DataFrame) -> None:
        grouped = keys.groupby(list(keys), observed=True, dropna=False)
        self.cell, sizes = grouped.ngroup().to_numpy(), grouped.size()
        self.labels, self.size = sizes.index.to_frame(index=False), sizes.to_numpy()

    def mean(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.cell, values) / self.size

    def centred(self, values: np.ndarray) -> np.ndarray:
        return values - self.mean(values)[self.cell]

    def sd(self, values: np.ndarray) -> np.ndarray:
        return np.sqrt(self.mean(self.centred(values) ** 2))

    def skew(self, values: np.ndarray) -> np.ndarray:
        """m3 / m2^1.5, where mk is the kth central moment."""
        centred = self.centred(values)
        return self.mean(centred**2 * centred) / self.mean(centred**2) ** 1.5

    def excess_kurtosis(self, values: np.ndarray) -> np.ndarray:
        """m4 / m2^2 - 3, which is above 0 where the tails are heavier than a Gaussian's."""
        squares = self.centred(values) ** 2
        return self.mean(squares**2) / self.mean(squares) ** 2 - 3

    def sd_ratio(self, long: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The sd of the rows that are `long`, over that of the others."""
        half, size = 2 * self.cell + long, 2 * len(self.size)
        count = np.bincount(half, minlength=size)
        centred = values - (np.bincount(half, values, size) / count)[half]
        variance = np.bincount(half, centred**2, size) / count
        return np.sqrt(variance[1::2] / variance[::2])

    def quantile_skew(self, values: np.ndarray) -> np.ndarray:
        """(q95 + q5 - 2 q50) / (q95 - q5)"""
        low, median, high = _quantiles(values, self.cell, len(self.size), [0.05, 0.5, 0.95])
        return (high + low - 2 * median) / (high - low)

    def quantile_tails(self, values: np.ndarray) -> np.ndarray:
        """(q99 - q1) / (q75 - q25), which is 3.45 for a Gaussian."""
        q1, q25, q75, q99 = _quantiles(values, self.cell, len(self.size), [0.01, 0.25, 0.75, 0.99])
        return (q99 - q1) / (q75 - q25)

    def iqr_ratio(self, long: np.ndarray, values: np.ndarray) -> np.ndarray:
        """`sd_ratio`, for the interquartile range."""
        q25, q75 = _quantiles(values, 2 * self.cell + long, 2 * len(self.size), [0.25, 0.75])
        return (q75 - q25)[1::2] / (q75 - q25)[::2]

    def apply(self, function: OwnStatistic, values: np.ndarray) -> np.ndarray:
        parts = np.split(values[np.argsort(self.cell, kind="stable")], np.cumsum(self.size)[:-1])
        results = [np.asarray(function(part)) for part in parts]
        if any(each.ndim or each.dtype.kind not in "biuf" for each in results):
            raise InputError("A function given as `stat` must return one number for an array.")
        return np.array(results, dtype=float)


def _quantiles(values: np.ndarray, group: np.ndarray, groups: int, at: list[float]) -> np.ndarray:
    """(quantile, group) values; NaN for a group without rows."""
    table = pd.Series(values).groupby(group).quantile(np.array(at)).unstack()
    return table.reindex(range(groups)).to_numpy().T


def chosen_statistics(
    stat: Stat, cells: Cells, frame: pd.DataFrame, family: str
) -> dict[str, Statistic]:
    """By name, those asked for; or the default ones that the rows allow.

    By default shape is judged by moments, but under Student's t by quantiles. Its higher moments
    need not exist, and then they vary so much between replicates that any data would pass.
    """
    named: dict[str, Statistic] = {
        MEAN: cells.mean,
        "sd": cells.sd,
        "skew": cells.skew,
        "excess kurtosis": cells.excess_kurtosis,
        "quantile skew": cells.quantile_skew,
        "quantile tails": cells.quantile_tails,
        ZEROS: lambda values: cells.mean(values == 0),
    }
    if set(LENGTHS) <= set(frame) and (long := is_long(frame, cells.cell)).any():
        named["sd long / sd short"] = partial(cells.sd_ratio, long.to_numpy())
        named["IQR long / IQR short"] = partial(cells.iqr_ratio, long.to_numpy())
    if stat is None:
        unused = {moments if family == "t" else quantiles for moments, quantiles in SHAPES.values()}
        return {name: each for name, each in named.items() if name not in unused}

    chosen: dict[str, Statistic] = {}
    for each in (stat if isinstance(stat, list | tuple) else [stat]) or [stat]:
        if callable(each):
            name = getattr(each, "__name__", "statistic").strip("<>")
            chosen[f"{name} {len(chosen) + 1}" if name in chosen else name] = partial(
                cells.apply, each
            )
        elif isinstance(each, str) and each in named:
            chosen[each] = named[each]
        else:
            raise InputError(
                f"No statistic {each!r} for these rows. Give a function of an array, or one of: "
                f"{', '.join(map(repr, named))}."
            )
    return chosen


def adjusted_p_values(observed: np.ndarray, replicated: np.ndarray) -> np.ndarray:
    """(statistic,) two-sided predictive p-values, adjusted for their number by the max-T method.

    `observed` is (statistic,) and `replicated` is (replicate, statistic). Each statistic is
    standardised over all n + 1 data sets, as z. Then

        p[j] = the share of the data sets whose max over k of |z[k]| is at least the observed |z[j]|

    So if the data are exchangeable with the replicates, min(p) <= a with probability at most a,
    however the statistics depend on each other. One that the data leave undefined has NaN.
    """
    every = np.ma.masked_invalid(np.vstack([observed, replicated]))
    distance = np.ma.filled(abs(every - every.mean(axis=0)) / every.std(axis=0), 0)
    p = (distance.max(axis=1)[:, None] >= distance[0]).mean(axis=0)
    return np.where(np.isfinite(observed), p, np.nan)
