"""Least squares with errors that assume only that clusters are independent."""

import numpy as np
import pandas as pd
from scipy import sparse

from accom_bayes.intervals import t_interval
from accom_bayes.pairs.gaps import directions
from accom_bayes.pairs.uptake import SCORES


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
