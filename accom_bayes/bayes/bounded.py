"""The zero-one-inflated beta distribution."""

from typing import Any

import numpy as np

NAME = "zero_one_inflated_beta"


def logp(value: Any, mu: Any, kappa: Any, zoi: Any, coi: Any) -> Any:
    import pytensor.tensor as pt

    inside = (value > 0) & (value < 1)
    # The branch not taken must stay finite, or its gradient poisons the other.
    y, a, b = pt.switch(inside, value, 0.5), mu * kappa, (1 - mu) * kappa
    beta = (a - 1) * pt.log(y) + (b - 1) * pt.log1p(-y) - pt.special.betaln(a, b)
    edge = pt.switch(value > 0, pt.log(coi), pt.log1p(-coi))
    return pt.switch(inside, pt.log1p(-zoi) + beta, pt.log(zoi) + edge)


def random(
    mu: Any, kappa: Any, zoi: Any, coi: Any, rng: np.random.Generator, size: Any = None
) -> np.ndarray:
    shape = size or np.broadcast(mu, kappa, zoi, coi).shape
    a, b = (np.maximum(share * kappa, 1e-12) for share in (mu, 1 - mu))
    return np.where(rng.random(shape) < zoi, rng.random(shape) < coi, rng.beta(a, b, shape))


def mean(mu: np.ndarray, zoi: np.ndarray, coi: np.ndarray) -> np.ndarray:
    return zoi * coi + (1 - zoi) * mu
