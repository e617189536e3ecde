"""Families in which the response is `mu` plus noise that is skewed, or has heavy tails.

    laplace             b (E - E')                      mean 0
    asymmetriclaplace   (E / kappa - kappa E') / b      mean (1 / kappa - kappa) / b
    exgaussian          sigma Z + nu E                  mean nu

E and E' are Exponential(1), and Z is Normal(0, 1). The parameters are PyMC's and Bambi's.
`eta` has the log of each, but for `mu`.
"""

from typing import Any

import numpy as np

from accom_bayes.bayes.matrices import MEAN


def log_density(xp: Any, family: str, y: np.ndarray, eta: dict[str, Any]) -> Any:
    """(row,) values."""
    noise = y - eta[MEAN]
    # Not by abs(), whose gradient makes PyTensor log an error where there are group effects.
    above, below = noise * (noise > 0), -noise * (noise < 0)
    if family == "laplace":
        return -(above + below) * xp.exp(-eta["b"]) - eta["b"] - np.log(2)
    if family == "asymmetriclaplace":
        b, kappa = xp.exp(eta["b"]), xp.exp(eta["kappa"])
        return xp.log(b / (kappa + 1 / kappa)) - b * (above * kappa + below / kappa)
    z, ratio = noise * xp.exp(-eta["sigma"]), xp.exp(eta["sigma"] - eta["nu"])
    return ratio**2 / 2 - ratio * z - eta["nu"] + xp.log_ndtr(z - ratio)


def draw(family: str, values: dict[str, Any], rng: np.random.Generator) -> np.ndarray:
    """One (row,) response, from the parameters themselves."""
    mu = values[MEAN]
    up, down = rng.exponential(size=(2, len(mu)))
    if family == "laplace":
        return mu + values["b"] * (up - down)
    if family == "asymmetriclaplace":
        return mu + (up / values["kappa"] - values["kappa"] * down) / values["b"]
    return mu + values["sigma"] * rng.normal(size=len(mu)) + values["nu"] * up
