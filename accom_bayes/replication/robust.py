"""Equation 1 by least squares: the paper's robust errors and bootstrap, and then ours."""

import warnings

import numpy as np
import pandas as pd
from scipy import stats

from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.classical import cluster_robust
from accom_bayes.inference.clusters import PEOPLE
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


def resampled(table: pd.DataFrame, bootstrap: Bootstrap, *, people: bool) -> list[Estimate]:
    """Each direction's terms under the Bayesian bootstrap: of conversations, or of `people`."""
    estimates = []
    for direction, rows in directions(table):
        rows = design_of("paper").clustered(rows) if people else by_conversation(rows)
        x = pd.DataFrame(design(rows), rows.index).rename(columns=dict(enumerate(TERMS)))
        rows = rows.assign(**x).assign(between=rows["similarity"].where(rows["is_within"] == 0))
        for term in x:
            others = [name for name in TERMS[1 : x.shape[1]] if name != term]
            regression = Regression(term, "similarity", [term, *others])
            if term == "beta0":  # the strangers' mean, since the turn is centred
                regression = Regression(term, "between")
            if (draws := regression.draws(rows, bootstrap, fewest=2)) is not None:
                estimates.append(Estimate(draws, BOOTSTRAP, {"direction": direction, "term": term}))
    return estimates


def clustered_p(table: pd.DataFrame, bootstrap: Bootstrap) -> dict[tuple[str, str], float]:
    """By direction and term, a two-sided p-value that takes only different people to be
    independent. It is never less than one draw can show."""
    return {
        (each["direction"], each["term"]): max(
            2 * (1 - each.summary["p_direction"]), 1 / bootstrap.size
        )
        for each in resampled(table, bootstrap, people=True)
    }


def robust_ols(table: pd.DataFrame) -> pd.DataFrame:
    """Errors robust by conversation, with the small-sample correction of Stata and statsmodels."""
    found = []
    for direction, rows in directions(table):
        beta, sd = cluster_robust(
            rows["similarity"].to_numpy(), design(rows), pd.factorize(rows["conversation"])[0]
        )
        found.append(wald(direction, beta, sd * np.sqrt((len(rows) - 1) / (len(rows) - len(sd)))))
    return with_placebo(pd.concat(found).assign(method="cluster-robust OLS"), table)


def bootstrap(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Resample conversations, and give 95% BCa intervals. Turn keeps the sample's centre."""
    found = [_bca(rows, rng).assign(direction=d) for d, rows in directions(table)]
    return with_placebo(pd.concat(found)[["direction", "term", *COLUMNS, "method"]], table)


def _bca(rows: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    x = design(rows)
    products = x[:, :, None] * np.column_stack([x, rows["similarity"]])[:, None, :]
    by_row = pd.DataFrame(products.reshape(len(x), -1))
    sums = by_row.groupby(pd.factorize(rows["conversation"])[0]).sum().to_numpy()
    sums = sums.reshape(-1, *products.shape[1:])  # X'[X y] of each conversation
    with warnings.catch_warnings(action="ignore"):  # a term that cannot vary gets NaN
        found = stats.bootstrap(
            (np.arange(len(sums)),),
            lambda drawn: least_squares(
                np.tensordot(np.bincount(drawn, minlength=len(sums)), sums, 1)
            ),
            n_resamples=RESAMPLES,
            batch=100,
            rng=rng,
        )
    values = (least_squares(sums.sum(axis=0)), found.standard_error, *found.confidence_interval)
    return pd.DataFrame(dict(zip(COLUMNS, values, strict=True))).assign(
        term=TERMS[: sums.shape[1]], method="BCa bootstrap"
    )
