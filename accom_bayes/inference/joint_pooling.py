"""One model of a few effects whose errors are correlated, and of which some may stand apart.

On a scale where the K effects are comparable,

    estimates ~ MultivariateNormal(effects, errors)
    effect[k] ~ Normal(mean, sqrt(spread^2 + apart[k] * 0.25^2))
    mean ~ Normal(0, 1),    spread ~ HalfNormal(0.5)

`apart[k]` is 1 for none, one or two of the effects, with probabilities 1/2, 1/3 and 1/6. Without
it, many effects near 0 make the spread small, and a lone effect is pulled to them. Where more than
two differ from the rest, the spread takes that up.

Given the spread and `apart`, all is normal. So their posterior is exact on a grid, and the effects
are drawn by Matheron's rule, as in `pooling`.
"""

from collections.abc import Sequence
from itertools import combinations
from math import comb

import numpy as np

from accom_bayes.inference.estimate import Estimate, on_one_axis
from accom_bayes.inference.pooling import MEAN_SD, SPREAD_SD, as_pooled

_APART_SD = 0.25
_HOW_MANY_APART = (1 / 2, 1 / 3, 1 / 6)
_SPREADS = np.geomspace(1e-4, 2.5, 40)


def pooled_jointly(
    estimates: Sequence[Estimate],
    scale: Sequence[float] | float,
    clusters: int,
    rng: np.random.Generator,
) -> list[Estimate]:
    """The estimates' posterior under that model. The errors' covariance is that of their draws.

    Parameters
    ----------
    scale : the size of a standardised 1.
    clusters : how many the estimates rest on. Few give noisy correlations, which are shrunk.
    """
    count = len(estimates)
    scales = np.broadcast_to(scale, count)
    draws = on_one_axis(each.draws for each in estimates) / scales  # (draw, effect)
    errors = _error_covariance(draws, clusters)
    variances, log_prior = _grid(count)
    priors = MEAN_SD**2 + variances[:, :, None] * np.eye(count)  # (point, effect, effect)
    chance = _posterior(draws.mean(axis=0), priors + errors, log_prior)
    points, point = np.unique(rng.choice(len(chance), len(draws), p=chance), return_inverse=True)
    shrinking = np.linalg.solve(priors[points] + errors, priors[points]).mT[point]

    prior = rng.normal(rng.normal(0, MEAN_SD, (len(draws), 1)), np.sqrt(variances[points][point]))
    effects = prior + np.einsum("djk,dk->dj", shrinking, draws - prior)
    placebos = shrinking.mean(axis=0) @ ([each.placebo or 0 for each in estimates] / scales)
    return as_pooled(estimates, scales * effects, scales * placebos)


def _error_covariance(draws: np.ndarray, clusters: int) -> np.ndarray:
    """The draws' covariance, with correlations shrunk as if by one more cluster for each effect."""
    covariance = np.atleast_2d(np.cov(draws, rowvar=False))
    kept = clusters / (clusters + len(covariance))
    return kept * covariance + (1 - kept) * np.diag(np.maximum(covariance.diagonal(), 1e-12))


def _grid(count: int) -> tuple[np.ndarray, np.ndarray]:
    """(point, effect) variances about the mean, and each point's log prior."""
    chosen = [
        (np.isin(range(count), which), np.log(chance / comb(count, size)))
        for size, chance in enumerate(_HOW_MANY_APART)
        for which in combinations(range(count), size)
    ]
    apart, log_apart = map(np.array, zip(*chosen, strict=True))
    log_spread = np.log(_SPREADS) - (_SPREADS / SPREAD_SD) ** 2 / 2  # the grid is even in the log
    variances = _SPREADS[:, None, None] ** 2 + _APART_SD**2 * apart
    return variances.reshape(-1, count), (log_spread[:, None] + log_apart).ravel()


def _posterior(estimate: np.ndarray, covariances: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
    """Each point's probability, from the (point, effect, effect) covariance of the estimates."""
    misfit = np.linalg.solve(covariances, estimate) @ estimate
    log_density = log_prior - (np.linalg.slogdet(covariances).logabsdet + misfit) / 2
    chance = np.exp(log_density - log_density.max())
    return chance / chance.sum()
