"""Partial pooling of any number of estimates: a normal prior, applied to their draws.

On a scale where the effects are comparable,

    estimate[k] ~ Normal(effect[k], sd[k])
    effect[k]   ~ Normal(mean, spread),    mean ~ Normal(0, 1),    spread ~ HalfNormal(0.5)

The spread is drawn from its posterior over a grid. Given that, the posterior mean is a linear map M
of the estimates. With u a draw from the prior and d a draw of the estimates, u + M (d - u) is a
draw from the posterior (Matheron's rule), and it keeps whatever correlation the estimates have.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from accom_bayes.inference.estimate import Estimate, on_one_axis

MEAN_SD, SPREAD_SD = 1.0, 0.5
_SPREADS = np.geomspace(1e-6, 5, 2000)


def pooled(
    estimates: Sequence[Estimate], scale: Sequence[float] | float, rng: np.random.Generator
) -> list[Estimate]:
    """The estimates, each pulled toward the rest. `scale` is the size of a standardised 1.

    Each keeps its own mean as the detail `unpooled`.
    """
    scales = np.broadcast_to(scale, len(estimates))
    draws = on_one_axis(each.draws for each in estimates) / scales  # (draw, estimate)
    variance = np.maximum(draws.var(axis=0), 1e-24)
    spread = rng.choice(_SPREADS, (len(draws), 1), p=_posterior(draws.mean(axis=0), variance))
    weight = 1 / (variance + spread**2)

    def shrunk(values: np.ndarray) -> np.ndarray:
        total = (weight * values).sum(axis=1, keepdims=True)
        mean = total / (weight.sum(axis=1, keepdims=True) + MEAN_SD**-2)
        return mean + spread**2 * weight * (values - mean)

    prior = rng.normal(rng.normal(0, MEAN_SD, spread.shape), spread, draws.shape)
    effects = scales * (prior + shrunk(draws - prior))
    # Placebos are shrunk as the estimates are, or shrinking alone would move them apart.
    placebos = scales * shrunk([each.placebo or 0 for each in estimates] / scales).mean(axis=0)
    return as_pooled(estimates, effects, placebos)


def as_pooled(
    estimates: Sequence[Estimate], effects: np.ndarray, placebos: np.ndarray
) -> list[Estimate]:
    """The estimates, with these (draw, estimate) effects and these placebos for their own."""
    return [
        replace(
            own,
            draws=effect,
            method=f"{own.method}, pooled",
            placebo=None if own.placebo is None else placebo,
            details=own.details | {"unpooled": own.mean},
        )
        for own, effect, placebo in zip(estimates, effects.T, placebos, strict=True)
    ]


def pooled_and_confirmed(
    estimates: Sequence[Estimate], scale: Sequence[float] | float, rng: np.random.Generator
) -> list[Estimate]:
    """`pooled`, where a claim is about one cell: its own data must agree, or it could borrow the
    effect of all the others."""
    return [
        replace(each, confirmed_by=(replace(own, family=1, negligible=None),))
        for each, own in zip(pooled(estimates, scale, rng), estimates, strict=True)
    ]


def _posterior(estimate: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The probability of each of `_SPREADS`, with the effects and their mean integrated out."""
    weight = 1 / (variance + _SPREADS[:, None] ** 2)
    precision = weight.sum(axis=1) + MEAN_SD**-2
    misfit = weight @ estimate**2 - (weight @ estimate) ** 2 / precision
    log_density = (np.log(weight).sum(axis=1) - np.log(precision) - misfit) / 2
    log_density -= (_SPREADS / SPREAD_SD) ** 2 / 2
    chance = _SPREADS * np.exp(log_density - log_density.max())  # the grid is even in the log
    return chance / chance.sum()
