"""Least squares with errors that assume only that clusters are independent."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from accom_bayes.intervals import t_interval
from accom_bayes.pairs.gaps import directions
from accom_bayes.pairs.uptake import SCORES

_MOST_CLUSTERS = 1000  # more are left out several at a time


def robust(y: np.ndarray, x: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients and their sandwich errors, corrected for the number of groups."""
    from statsmodels.regression.linear_model import OLS

    if not group.max():
        return OLS(y, x).fit().params, np.full(np.size(x[0]), np.nan)
    fit = OLS(y, x).fit(cov_type="cluster", cov_kwds={"groups": group, "use_correction": False})
    return fit.params, fit.bse * np.sqrt((group.max() + 1) / group.max())


def clustered(pairs: pd.DataFrame, column: str = "gap") -> pd.DataFrame:
    """Beta1 and beta3 with 95% intervals, or the mean of a score such as `uptake`."""
    found = []
    for direction, rows in directions(pairs.dropna(subset=column)):
        turn, group = rows["turn_c"] - rows["turn_c"].mean(), pd.factorize(rows["cluster"])[0]
        x = np.column_stack([np.ones(len(rows)), turn])[:, : 1 + turn.any()]
        terms = [column] if column in SCORES else ["beta1", "beta3"]
        for term, beta, sd in zip(terms, *robust(rows[column].to_numpy(), x, group), strict=False):
            found.append(
                {"direction": direction, "term": term, **t_interval(beta, sd, group.max())}
            )
    return pd.DataFrame(found)


def products_by_group(a: np.ndarray, b: np.ndarray, group: np.ndarray) -> np.ndarray:
    """(group, column of a, column of b) sums of products. Groups are numbered from 0."""
    rows = np.arange(len(group))
    return np.stack([sparse.csr_array((column, (group, rows))) @ b for column in a.T], axis=1)


def solve(sums: np.ndarray) -> np.ndarray:
    """Least-squares coefficients from X'[X y], which may be stacked."""
    return (np.linalg.pinv(sums[..., :-1], hermitian=True) @ sums[..., -1:])[..., 0]


def jackknife(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From each cluster's X'[X y], coefficients and leave-one-cluster-out errors.

    Clusters of people can be very unequal, and sandwich errors then collapse.
    """
    total, size = sums.sum(axis=0), len(sums)
    beta = solve(total)
    return beta, np.sqrt(((solve(total - sums) - beta) ** 2).sum(axis=0) * (size - 1) / size)


@dataclass(frozen=True)
class Joint:
    """Weighted least-squares coefficients, with their leave-one-cluster-out covariance.

    Under a flat prior their posterior is a t with so many degrees of `freedom`, which are fewer
    where clusters are unequal.
    """

    mean: np.ndarray
    covariance: np.ndarray
    freedom: float

    @classmethod
    def of(cls, y: np.ndarray, x: np.ndarray, cluster: np.ndarray, weight: np.ndarray) -> "Joint":
        group = pd.factorize(cluster, sort=True)[0] % _MOST_CLUSTERS
        sums = products_by_group(x * weight[:, None], np.column_stack([x, y]), group)
        return cls._from(sums, np.bincount(group, weight))

    @classmethod
    def of_means(
        cls, y: np.ndarray, cell: np.ndarray, cluster: np.ndarray, weight: np.ndarray
    ) -> "Joint":
        """The mean of each cell. Cells are numbered from 0."""
        group = pd.factorize(cluster, sort=True)[0] % _MOST_CLUSTERS
        sizes, totals = (
            sparse.coo_array((v, (group, cell))).toarray() for v in (weight, weight * y)
        )
        sums = np.dstack([sizes[:, :, None] * np.eye(sizes.shape[1]), totals])
        return cls._from(sums, sizes.sum(axis=1))

    @classmethod
    def _from(cls, sums: np.ndarray, sizes: np.ndarray) -> "Joint":
        mean = solve(total := sums.sum(axis=0))
        moved = solve(total - sums) - mean
        freedom = max(sizes.sum() ** 2 / (sizes**2).sum() - 1, 2)
        return cls(mean, moved.T @ moved * (1 - 1 / len(sums)), float(freedom))

    def row(self, weights: Any) -> dict[str, float]:
        """The estimate of a weighted sum of the first coefficients."""
        w = np.r_[weights, np.zeros(len(self.mean) - len(weights))]
        return t_interval(
            float(w @ self.mean), float(np.sqrt(w @ self.covariance @ w)), self.freedom
        )

    def rows(self) -> pd.DataFrame:
        return pd.DataFrame(map(self.row, np.eye(len(self.mean))))
