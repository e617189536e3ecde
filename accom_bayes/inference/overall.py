"""One test of whether several groups differ, and the pairwise contrasts that it protects.

The statistic is the largest standardised difference between two groups,

    T = max over pairs of |difference| / its standard error

and p is the share of joint draws whose own largest standardised error is as great. That is Tukey's
range test, with the draws in place of equal and independent errors (Hothorn, Bretz and Westfall,
2008). It inverts no covariance matrix, which few clusters would estimate badly.

No pair is clear unless the overall test is. Once k groups are known not to be all equal, at most
(k - 1)(k - 2) / 2 pairs can be, and that is the pairs' family (Shaffer, 1986). For two or three
groups it leaves them uncorrected, as in Fisher's protected test.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import comb, sqrt

import numpy as np

from accom_bayes.inference.bootstrap import DRAWS
from accom_bayes.inference.estimate import CI_PROB, Estimate, on_one_axis
from accom_bayes.inference.precision import beyond_null
from accom_bayes.inference.verdict import CLEAR


@dataclass(frozen=True)
class OverallTest:
    """`contrasts` are the pairs' differences, with protected verdicts."""

    statistic: float
    p: float
    differs: bool
    contrasts: list[Estimate]

    @classmethod
    def of(cls, differences: Sequence[Estimate], groups: int) -> "OverallTest":
        """From the difference between each two of so many groups."""
        draws = on_one_axis(each.draws for each in differences)  # (draw, pair)
        errors = np.abs(draws - draws.mean(axis=0)) / np.maximum(draws.std(axis=0), 1e-300)
        statistic = max(map(standardised_distance, differences))
        p = float((1 + (errors.max(axis=1) >= statistic).sum()) / (1 + len(draws)))
        contrasts = [replace(each, family=max(comb(groups - 1, 2), 1)) for each in differences]
        # Differences that are all negligible are none, however small p is.
        differs = p < level(len(draws)) and any(each.verdict in CLEAR for each in contrasts)
        if not differs:  # every pair may then be equal
            contrasts = [replace(each, signs=(), family=len(contrasts)) for each in contrasts]
        return cls(statistic, p, differs, contrasts)


def standardised_distance(difference: Estimate) -> float:
    """How many standard errors it lies from both zero and its placebo."""
    return beyond_null(difference) / max(difference.summary["sd"], 1e-300)


def level(draws: int = DRAWS) -> float:
    """5%, less twice the Monte Carlo error of a p of that size, so no verdict is the seed's."""
    return 1 - CI_PROB - 2 * sqrt(CI_PROB * (1 - CI_PROB) / draws)
