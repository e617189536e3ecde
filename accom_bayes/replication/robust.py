"""Equation 1 by least squares: robust errors, the bootstrap and the Bayesian bootstrap."""

import warnings

import numpy as np
import pandas as pd
from scipy import stats

from accom_bayes.intervals import COLUMNS
from accom_bayes.pairs.clustered import jackknife, products_by_group, robust, solve
from accom_bayes.pairs.gaps import directions
from accom_bayes.replication.equation import TERMS, design, wald, with_placebo

RESAMPLES = 1000


def clusters(rows: pd.DataFrame, *, people: bool = False) -> np.ndarray:
    """Conversations numbered from 0. With `people`, those that share a person count as one."""
    return pd.factorize(rows["cluster" if people and "cluster" in rows else "conversation"])[0]


def cluster_sums(rows: pd.DataFrame, *, people: bool = False) -> np.ndarray:
    """X'[X y] of each cluster of one direction."""
    x, group = design(rows), clusters(rows, people=people)
    return products_by_group(x, np.column_stack([x, rows["similarity"]]), group)


def clustered_p(table: pd.DataFrame) -> np.ndarray:
    """P-values of each direction's terms that assume only that different people are independent."""
    found = []
    for _, rows in directions(table):
        sums = cluster_sums(rows, people=True)
        beta, sd = jackknife(sums)
        found.append(2 * stats.t.sf(np.abs(beta) / np.where(sd > 0, sd, np.nan), len(sums) - 1))
    return np.concatenate(found)


def robust_ols(table: pd.DataFrame) -> pd.DataFrame:
    """Errors robust by conversation, with the small-sample correction of Stata and statsmodels."""
    found = []
    for direction, rows in directions(table):
        beta, sd = robust(rows["similarity"].to_numpy(), design(rows), clusters(rows))
        found.append(wald(direction, beta, sd * np.sqrt((len(rows) - 1) / (len(rows) - len(sd)))))
    return with_placebo(pd.concat(found), table)


def bootstrap(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Resample conversations, and give 95% BCa intervals. Turn keeps the sample's centre."""
    found = [_bca(cluster_sums(rows), rng).assign(direction=d) for d, rows in directions(table)]
    return with_placebo(pd.concat(found)[["direction", "term", *COLUMNS]], table)


def _bca(sums: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    with warnings.catch_warnings(action="ignore"):  # a term that cannot vary gets NaN
        found = stats.bootstrap(
            (np.arange(len(sums)),),
            lambda drawn: solve(np.tensordot(np.bincount(drawn, minlength=len(sums)), sums, 1)),
            n_resamples=RESAMPLES,
            batch=100,
            rng=rng,
        )
    values = (solve(sums.sum(axis=0)), found.standard_error, *found.confidence_interval)
    return pd.DataFrame(dict(zip(COLUMNS, values, strict=True))).assign(term=TERMS[: sums.shape[1]])


def reweighted(sums: np.ndarray, rng: np.random.Generator, draws: int = 4000) -> np.ndarray:
    """The Bayesian bootstrap: totals of `sums` under flat Dirichlet weights on its clusters."""
    flat = sums.reshape(len(sums), -1)
    totals = [rng.exponential(size=len(sums)) @ flat for _ in range(draws)]
    return np.reshape(totals, (draws, *sums.shape[1:]))
