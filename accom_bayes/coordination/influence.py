"""Who follows more than they are followed, whatever the lengths of their messages.

Let a replier take a share s of their words from the prompt, let V be the variance of the prompts'
rates, which is far larger in short prompts, and let c >= 0 be the covariance that a topic adds:

    slope = s + c / V               covariance = s * V + c

Take two opposite directions with the same s and c. The one with the smaller V has the larger slope
and the smaller covariance. So either difference alone may be verbosity, but if both favour the same
direction, its s is the larger, whatever c is.
"""

import numpy as np

from accom_bayes.coordination.published import Row
from accom_bayes.coordination.scores import Scores
from accom_bayes.findings.forums import COVARIANCE_DIFFERENCE, SLOPE_DIFFERENCE
from accom_bayes.intervals import t_interval

MIN_INFORMATION = 25  # a slope's standard error is then 0.2


def differences(variances: np.ndarray) -> dict[str, np.ndarray]:
    """By term, the weights that turn the slopes of two opposite directions into their difference.

    `variances` are those of the two directions' prompts. Covariances are divided by the mean of the
    two, which puts both terms on the scale of a slope.
    """
    signs = np.array([1.0, -1.0])
    return {SLOPE_DIFFERENCE: signs, COVARIANCE_DIFFERENCE: signs * variances / variances.mean()}


def by_person(scores: Scores, ends: np.ndarray) -> list[Row]:
    """Both differences between a person's replies to their partners and the partners' replies.

    Only dyads with evidence both ways count, so that the two directions have the same topics. The
    slopes are least squares, with normal intervals. Posterior ones would be drawn toward the
    person's group, whose lengths are not the person's.
    """
    mutual = (scores.information > 0).all(axis=1)
    replier, prompter = ends[mutual, ::-1].ravel(), ends[mutual].ravel()

    def totals(sums: np.ndarray) -> np.ndarray:
        """(person, replying and then being answered)."""
        values = sums[mutual].ravel()
        return np.column_stack([np.bincount(who, values) for who in (replier, prompter)])

    products, squares, weight = map(totals, (scores.products, scores.squares, scores.weight))
    noise = totals(scores.dispersion * scores.squares)
    rows = []
    for person in np.unique(replier):
        slopes = products[person] / squares[person]
        slope_variances = noise[person] / squares[person] ** 2
        if slope_variances.max() > 1 / MIN_INFORMATION:
            continue
        for term, weights in differences(squares[person] / weight[person]).items():
            sd = np.sqrt(weights**2 @ slope_variances)
            summary = t_interval(weights @ slopes, sd, np.inf)
            rows.append({"person": person, "term": term, **summary})
    return rows
