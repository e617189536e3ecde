"""What an unclear estimate still shows: the sizes that it excludes, and the data that it lacks.

An estimate from n conversations with the standard error se is as precise as the mean of n
independent values whose standard deviation is

    sd = se * sqrt(n)

A *standardised size* is a size over that sd: Cohen's d, with the conversation as the unit. With
N conversations like these, the error would be sd / sqrt(N). Let z be the normal quantile that a
verdict asks for, which is 1.96 for a single comparison. Then:

    to show an effect of the size estimated:  N = ((z + 0.84) * sd / estimate)^2
    to settle it, whatever its size:          N = ((2 z - 0.51) * sd / negligible)^2

Each gives an 80% chance. The second holds because a verdict is unclear only if the estimate lies
between `negligible - z * se` and `z * se` in size. At that N the band is 0.51 errors wide, and no
truth puts more than 20% of estimates in it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, sqrt

import numpy as np
from scipy.special import ndtri

from accom_bayes.inference.estimate import CI_PROB, Estimate

POWER = 0.8


@dataclass(frozen=True)
class Precision:
    """Sizes are distances from 0, or from the placebo where there is one, in either direction.

    Attributes
    ----------
    excludes : the size of the farther end of the 95% interval. Larger ones are excluded, as by two
        one-sided tests at 2.5% (Schuirmann, 1987).
    standardised : the same, in sds for one conversation.
    to_show, to_settle : numbers of conversations in all. The second is infinite if no size counts
        as none.
    """

    excludes: float
    standardised: float
    to_show: float
    to_settle: float


def precision(estimate: Estimate, conversations: int, sd: float | None = None) -> Precision:
    """For an estimate that rests on so many conversations.

    A difference between groups is standardised by the groups' own `sd` for one conversation.
    """
    summary, null = estimate.summary, estimate.placebo or 0
    excludes = max(abs(summary[end] - null) for end in ("lower", "upper"))
    own_sd = conversation_sd(estimate, conversations)
    # A verdict allows for its family, and for Monte Carlo error.
    z = ndtri(1 - (1 - CI_PROB) / 2 / estimate.family) * (1 + _margin(estimate))
    unclear_band = 2 * ndtri(1 - POWER / 2)

    def needed(errors: float, size: float | None) -> float:
        return float((errors * own_sd / size) ** 2) if size else inf

    return Precision(
        excludes,
        excludes / max(sd or own_sd, 1e-300),
        needed(z + ndtri(POWER), beyond_null(estimate)),
        needed(2 * z - unclear_band, estimate.negligible),
    )


def conversation_sd(estimate: Estimate, conversations: int) -> float:
    """The denominator of a standardised size."""
    return estimate.summary["sd"] * sqrt(conversations)


def pooling_factor(sds: Sequence[float], sizes: Sequence[int]) -> float:
    """Student's error for the difference of two groups, over Welch's. It is 1 for equal sizes.

    `sds` are the groups' own standard errors.
    """
    variances, n = np.square(sds), np.asarray(sizes)
    pooled = np.average(variances * n, weights=np.maximum(n - 1, 1))
    return sqrt(pooled * (1 / n).sum() / max(variances.sum(), 1e-300))


def beyond_null(estimate: Estimate) -> float:
    """How far it lies outside the span from 0 to its placebo, both of which it has to clear."""
    low, high = sorted((0, estimate.placebo or 0))
    return max(estimate.mean - high, low - estimate.mean, 0)


def _margin(estimate: Estimate) -> float:
    """The share by which `Estimate.verdict` widens the interval."""
    summary = estimate.summary
    return 4 * summary["mcse"] / max(summary["upper"] - summary["lower"], 1e-300)
