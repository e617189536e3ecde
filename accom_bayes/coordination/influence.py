"""Who follows more than they are followed, whatever the lengths of their messages.

Let a replier take a share s of their words from the prompt, let V be the variance of the prompts'
rates, which is far larger in short prompts, and let c >= 0 be the covariance that a topic adds:

    slope = s + c / V               covariance = s * V + c

Take two opposite directions with the same s and c. The one with the smaller V has the larger slope
and the smaller covariance. So either difference alone may be verbosity, but if both favour the same
direction, its s is the larger, whatever c is.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from accom_bayes.coordination.exchanges import Exchanges, ratio
from accom_bayes.coordination.scores import MIN_INFORMATION, Adjuster
from accom_bayes.coordination.tables import main_category
from accom_bayes.findings.forums import COVARIANCE_DIFFERENCE, SLOPE_DIFFERENCE
from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.clusters import MIN_CLUSTERS, Sums
from accom_bayes.inference.estimate import BOOTSTRAP, Estimate

TERMS = (SLOPE_DIFFERENCE, COVARIANCE_DIFFERENCE)
BLOCK = 10  # consecutive exchanges of a dyad that are resampled together


def differences(slopes: np.ndarray, variances: np.ndarray) -> dict[str, np.ndarray]:
    """By term, the first of two opposite directions less the second.

    Both arguments are (..., 2): the directions' slopes, and the variances V of their prompts.
    Covariances are divided by the mean of the two V, which puts both terms on the scale of a slope.
    """
    covariances = ratio(slopes * variances, variances.mean(axis=-1, keepdims=True))
    return {
        SLOPE_DIFFERENCE: slopes[..., 0] - slopes[..., 1],
        COVARIANCE_DIFFERENCE: covariances[..., 0] - covariances[..., 1],
    }


def by_person(
    adjuster: Adjuster, columns: Sequence[int], bootstrap: Bootstrap
) -> Iterator[Estimate]:
    """Both differences between a person's replies to their partners and the partners' replies.

    The slopes are least squares, in the categories of these `columns` together. Posterior ones
    would be drawn toward the person's group, whose lengths are not the person's. The claim is about
    this person and these partners, so the clusters are blocks of exchanges, and not partners.

    The family is all who are tested. A finding takes both terms, so the two count as one.
    """
    exchanges, scores = adjuster.exchanges, adjuster.scores(columns)
    # Only dyads with evidence both ways count, so that the two directions have the same topics.
    mutual = (scores.information > 0).all(axis=1)
    rows = _sides(exchanges, mutual)
    sums_by_exchange = adjuster.by_exchange(columns)
    tested = _people_with_enough(rows, scores.information.ravel())

    category = main_category(exchanges.messages.categories)
    for person, own in rows[rows["person"].isin(tested)].groupby("person"):
        sums = Sums.of(
            pd.DataFrame({"cluster": pd.factorize(own["block"])[0]}),
            np.column_stack([~own["answered"], own["answered"]]).astype(float),
            sums_by_exchange[own["exchange"]],
        )
        draws = bootstrap.draws(_both_differences, sums, _amounts)
        for term, values in zip(TERMS, draws.T, strict=True):
            labels = {"category": category, "person": person, "term": term}
            yield Estimate(values, BOOTSTRAP, labels, family=len(tested))


def _sides(exchanges: Exchanges, dyads: np.ndarray) -> pd.DataFrame:
    """Two rows for each exchange of the chosen `dyads`: the replier's and the one `answered`."""
    dyad, direction = np.divmod(exchanges.pair, 2)
    rows = pd.DataFrame({"exchange": np.arange(len(dyad)), "pair": exchanges.pair})
    place_in_dyad = rows.groupby(dyad).cumcount()
    rows["block"] = rows.groupby([dyad, place_in_dyad // BLOCK]).ngroup()
    replying = rows.assign(person=exchanges.ends[dyad, 1 - direction], answered=False)
    answered = rows.assign(person=exchanges.ends[dyad, direction], answered=True)
    return pd.concat([replying[dyads[dyad]], answered[dyads[dyad]]], ignore_index=True)


def _people_with_enough(rows: pd.DataFrame, information: np.ndarray) -> pd.Index:
    """Those with enough blocks and (pair,) information, both replying and being answered."""
    sides = ["person", "answered"]
    pairs = rows.drop_duplicates([*sides, "pair"])
    amounts = pairs.assign(amount=information[pairs["pair"]]).groupby(sides)["amount"].sum()
    blocks = rows.groupby(sides)["block"].nunique()
    enough = ((amounts >= MIN_INFORMATION) & (blocks >= MIN_CLUSTERS)).groupby("person").all()
    return enough.index[enough]


def _both_differences(sums: np.ndarray) -> np.ndarray:
    """(..., term) values from (..., 2, 3) sums: `Adjuster.by_exchange`, in each direction."""
    products, squares, weight = np.moveaxis(sums, -1, 0)
    by_term = differences(ratio(products, squares), ratio(squares, weight))
    return np.stack([by_term[term] for term in TERMS], axis=-1)


def _amounts(sums: np.ndarray) -> np.ndarray:
    """(block, 1) information: each block's share of the prompts' squares, in both directions."""
    squares = sums[..., 1]
    return ratio(squares, squares.sum(axis=0)).sum(axis=1, keepdims=True)
