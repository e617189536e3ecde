"""Equation 1 by least squares, with errors that assume only that clusters are independent."""

import numpy as np
import pandas as pd
from scipy import stats

from accom_bayes.frequentist.equation import TERMS, design, directions, wald, with_placebo
from accom_bayes.frequentist.reml import products_by_group

RESAMPLES = 1000


def clusters(rows: pd.DataFrame, *, people: bool = False) -> np.ndarray:
    """Conversations numbered from 0. With `people`, those that share a person count as one."""
    return pd.factorize(rows["cluster" if people and "cluster" in rows else "conversation"])[0]


def cluster_sums(rows: pd.DataFrame, *, people: bool = False) -> np.ndarray:
    """X'[X y] of each cluster of one direction."""
    x, group = design(rows), clusters(rows, people=people)
    return products_by_group(x, np.column_stack([x, rows["similarity"]]), group)


def jackknife(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients and leave-one-cluster-out errors.

    Clusters of people can be very unequal, and the usual robust errors then collapse.
    """
    total, size = sums.sum(axis=0), len(sums)
    beta = solve(total)
    return beta, np.sqrt(((solve(total - sums) - beta) ** 2).sum(axis=0) * (size - 1) / size)


def clustered_p(table: pd.DataFrame) -> np.ndarray:
    """P-values of each direction's terms that assume only that different people are independent."""
    found = []
    for _, rows in directions(table):
        sums = cluster_sums(rows, people=True)
        beta, sd = jackknife(sums)
        found.append(2 * stats.t.sf(np.abs(beta) / np.where(sd > 0, sd, np.nan), len(sums) - 1))
    return np.concatenate(found)


def solve(sums: np.ndarray) -> np.ndarray:
    """Least-squares coefficients from X'[X y], which may be stacked."""
    return (np.linalg.pinv(sums[..., :-1], hermitian=True) @ sums[..., -1:])[..., 0]


def robust_ols(table: pd.DataFrame) -> pd.DataFrame:
    """Errors robust by conversation, with the small-sample correction of Stata and statsmodels."""
    found = []
    for direction, rows in directions(table):
        sums = cluster_sums(rows)
        beta, (size, p, _), n = solve(sums.sum(axis=0)), sums.shape, len(rows)
        influence = sums @ np.append(-beta, 1) @ np.linalg.inv(sums.sum(axis=0)[:, :-1])
        variance = (influence**2).sum(axis=0) * size / (size - 1) * (n - 1) / (n - p)
        found.append(wald(direction, beta, np.sqrt(variance)))
    return with_placebo(pd.concat(found), table)


def bootstrap(
    table: pd.DataFrame, rng: np.random.Generator, resamples: int = RESAMPLES
) -> pd.DataFrame:
    """Resample conversations, and give 95% BCa intervals. Turn keeps the sample's centre."""
    found = []
    for direction, rows in directions(table):
        sums = cluster_sums(rows)
        total, size = sums.sum(axis=0), len(sums)
        drawn = [sums[rng.integers(size, size=size)].sum(axis=0) for _ in range(resamples)]
        each = zip(TERMS, solve(total), solve(np.array(drawn)).T, solve(total - sums).T)  # noqa: B905
        for term, estimate, again, left_out in each:
            lower, upper = bca(estimate, again, left_out)
            values = {"estimate": estimate, "sd": again.std(ddof=1), "lower": lower, "upper": upper}
            found.append({"direction": direction, "term": term, **values})
    return with_placebo(pd.DataFrame(found), table)


def bca(estimate: float, resampled: np.ndarray, left_out: np.ndarray) -> np.ndarray:
    """Efron's bias-corrected and accelerated 95% interval."""
    bias = stats.norm.ppf(np.mean(resampled < estimate) / 2 + np.mean(resampled <= estimate) / 2)
    away = left_out.mean() - left_out
    if not (np.isfinite(bias) and away.any()):
        return np.full(2, np.nan)
    acceleration = (away**3).sum() / (6 * (away**2).sum() ** 1.5)
    z = bias + stats.norm.ppf([0.025, 0.975])
    return np.quantile(resampled, stats.norm.cdf(bias + z / (1 - acceleration * z)))


def reweighted(sums: np.ndarray, rng: np.random.Generator, draws: int = 4000) -> np.ndarray:
    """The Bayesian bootstrap: totals of `sums` under flat Dirichlet weights on its clusters."""
    flat = sums.reshape(len(sums), -1)
    totals = [rng.exponential(size=len(sums)) @ flat for _ in range(draws)]
    return np.reshape(totals, (draws, *sums.shape[1:]))
