"""Equation 1 by least squares: the paper's robust errors and bootstrap, and then ours."""

import warnings

import numpy as np
import pandas as pd
from scipy import stats

from accom_bayes.bayes.contrasts import GAP_TERMS
from accom_bayes.inference.bootstrap import Bootstrap, crossed_covariances, jackknife
from accom_bayes.inference.classical import cluster_robust
from accom_bayes.inference.clusters import PEOPLE, Sums, products_by_group
from accom_bayes.inference.estimate import BOOTSTRAP, COLUMNS, Estimate
from accom_bayes.inference.regression import Regression, least_squares
from accom_bayes.pairs.designs import design_of
from accom_bayes.pairs.gaps import directions
from accom_bayes.replication.equation import TERMS, design, wald, with_placebo

RESAMPLES = 1000


def by_conversation(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with conversations as their clusters, as the paper takes them."""
    unlinked = rows.drop(columns=PEOPLE, errors="ignore")
    return unlinked.assign(cluster=pd.factorize(rows["conversation"])[0])


def resampled(table: pd.DataFrame, bootstrap: Bootstrap) -> list[Estimate]:
    """Each direction's beta1 and beta3, under the Bayesian bootstrap of conversations."""
    estimates = []
    for direction, rows in directions(table):
        slopes = dict(zip(TERMS[1:], design(rows).T[1:], strict=False))
        for term in (name for name in slopes if name in GAP_TERMS):
            regression = Regression(term, "similarity", [term, *sorted(set(slopes) - {term})])
            draws = regression.draws(by_conversation(rows).assign(**slopes), bootstrap)
            if draws is not None:
                estimates.append(Estimate(draws, BOOTSTRAP, {"direction": direction, "term": term}))
    return estimates


def clustered_p(table: pd.DataFrame) -> np.ndarray:
    """P-values of each direction's terms that take only different people to be independent."""
    p_values = []
    for _, rows in directions(table):
        sums = _sums(design_of("paper").clustered(rows))
        variance = jackknife(least_squares, sums.total, sums.by_cluster).diagonal()
        variance = variance + sum(
            v.diagonal().clip(0) for v in crossed_covariances(least_squares, sums)
        )
        t = least_squares(sums.total) / np.sqrt(np.where(variance > 0, variance, np.nan))
        p_values.append(2 * stats.t.sf(np.abs(t), np.count_nonzero(sums.by_cluster[:, 0, 0]) - 1))
    return np.concatenate(p_values)


def _sums(rows: pd.DataFrame) -> Sums:
    """X'[X y] of one direction."""
    x = design(rows)
    return Sums.of(rows, x, np.column_stack([x, rows["similarity"]]))


def robust_ols(table: pd.DataFrame) -> pd.DataFrame:
    """Errors robust by conversation, with the small-sample correction of Stata and statsmodels."""
    tables = []
    for direction, rows in directions(table):
        beta, sd = cluster_robust(
            rows["similarity"].to_numpy(), design(rows), pd.factorize(rows["conversation"])[0]
        )
        tables.append(wald(direction, beta, sd * np.sqrt((len(rows) - 1) / (len(rows) - len(sd)))))
    return with_placebo(pd.concat(tables).assign(method="cluster-robust OLS"), table)


def bootstrap(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Resample conversations, and give 95% BCa intervals. Turn keeps the sample's centre."""
    tables = [_bca(rows, rng).assign(direction=d) for d, rows in directions(table)]
    return with_placebo(pd.concat(tables)[["direction", "term", *COLUMNS, "method"]], table)


def _bca(rows: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    x = design(rows)
    conversation = pd.factorize(rows["conversation"])[0]
    sums = products_by_group(x, np.column_stack([x, rows["similarity"]]), conversation)
    with warnings.catch_warnings(action="ignore"):  # a term that cannot vary gets NaN
        resampling = stats.bootstrap(
            (np.arange(len(sums)),),
            lambda drawn: least_squares(
                np.tensordot(np.bincount(drawn, minlength=len(sums)), sums, 1)
            ),
            n_resamples=RESAMPLES,
            batch=100,
            rng=rng,
        )
    values = (
        least_squares(sums.sum(axis=0)),
        resampling.standard_error,
        *resampling.confidence_interval,
    )
    return pd.DataFrame(dict(zip(COLUMNS, values, strict=True))).assign(
        term=TERMS[: sums.shape[1]], method="BCa bootstrap"
    )
