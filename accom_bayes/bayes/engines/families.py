"""Each family's log density and random draws, from the linear predictors of its parameters.

`xp` is NumPy's functions or PyTensor's, so that what is sampled is also what `az.loo` is given.
"""

import math
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import special

from accom_bayes.bayes import bounded
from accom_bayes.bayes.engines.residuals import Residuals
from accom_bayes.bayes.matrices import MEAN

# Those of Bambi's that suit a continuous response and whose `mu` is its mean, and one of ours.
LINKS = {
    "gaussian": {MEAN: "identity", "sigma": "log"},
    "t": {MEAN: "identity", "sigma": "log", "nu": "log"},
    "beta": {MEAN: "logit", "kappa": "log"},
    bounded.NAME: {MEAN: "logit", "kappa": "log", "zoi": "logit", "coi": "logit"},
}
INVERSES: dict[str, Any] = {"identity": lambda x: x, "log": np.exp, "logit": special.expit}
NUMPY = SimpleNamespace(
    **{"exp": np.exp, "log": np.log, "log1p": np.log1p, "sigmoid": special.expit},
    **{"gammaln": special.gammaln, "softplus": lambda x: np.logaddexp(0, x)},
)
_SHIFT = 6  # from which three terms of Stirling's series are right to 2e-9

type Pieces = list[tuple[np.ndarray, Any]]


def linked(xp: Any, link: str, value: Any) -> Any:
    """A parameter without a formula, on the scale of those with one."""
    return xp.log(value) - (xp.log1p(-value) if link == "logit" else 0)


def log_densities(
    xp: Any, family: str, y: np.ndarray, eta: dict[str, Any], residuals: Residuals, r: Any
) -> Pieces:
    """Rows, each with a part of its log density. An exchange's goes to the first of its two."""
    every = np.arange(len(y))

    def at(name: str, rows: np.ndarray) -> Any:
        return eta[name][rows] if np.ndim(eta[name]) and len(rows) < len(y) else eta[name]

    if "kappa" in eta:
        edge, inside = np.flatnonzero((y == 0) | (y == 1)), np.flatnonzero((y > 0) & (y < 1))
        kappa = xp.exp(at("kappa", inside))
        pieces = [(inside, _beta(xp, y[inside], xp.sigmoid(at(MEAN, inside)) * kappa, kappa))]
        if family == bounded.NAME:
            pieces.append((every, -xp.softplus(np.where((y == 0) | (y == 1), -1, 1) * eta["zoi"])))
            pieces.append((edge, -xp.softplus((1 - 2 * y[edge]) * at("coi", edge))))
        return pieces

    z = residuals.apart(y - eta[MEAN]) * xp.exp(-eta["sigma"])
    alone = np.delete(every, np.hstack([every[:0], *map(np.ravel, residuals.exchanges)]))
    squares = [(alone, 1, z[alone] ** 2)]
    pieces = [(every, np.zeros(len(y)) - eta["sigma"])]
    for (first, second), each in zip(residuals.exchanges, r, strict=True):
        rest = 1 - each**2
        squares.append((first, 2, z[first] ** 2 + (z[second] - each * z[first]) ** 2 / rest))
        pieces.append((first, np.zeros(len(first)) - xp.log(rest) / 2))
    for rows, k, square in squares:
        if family == "gaussian":
            pieces.append((rows, -(square + k * math.log(2 * math.pi)) / 2))
            continue
        nu = xp.exp(at("nu", rows))
        constant = xp.gammaln((nu + k) / 2) - xp.gammaln(nu / 2) - k / 2 * xp.log(nu * math.pi)
        pieces.append((rows, constant - (nu + k) / 2 * xp.log1p(square / nu)))
    return pieces


def _beta(xp: Any, y: np.ndarray, a: Any, kappa: Any) -> Any:
    """Stirling's series, whose gradient is several times quicker than that of `gammaln`."""
    total, ratio = (a - 1) * np.log(y) + (kappa - a - 1) * np.log1p(-y), 1.0
    for x, sign in ((a, -1), (kappa - a, -1), (kappa, 1)):
        far = x + _SHIFT
        series = (1 / 12 - (1 / 360 - 1 / 1260 / far**2) / far**2) / far
        total += sign * ((far - 0.5) * xp.log(far) - far + series + math.log(2 * math.pi) / 2)
        rising = math.prod(x + i for i in range(_SHIFT))
        ratio = ratio * rising if sign < 0 else ratio / rising
    return total + xp.log(ratio)


def draw(
    family: str, eta: dict[str, Any], residuals: Residuals, r: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    values = {name: INVERSES[link](eta[name]) for name, link in LINKS[family].items()}
    if "kappa" in values:
        return bounded.random(**{"zoi": 0, "coi": 0} | values, rng=rng)
    noise = residuals.noise(len(values[MEAN]), r, rng)
    if family == "t":
        scale = np.sqrt(values["nu"] / rng.chisquare(values["nu"], len(noise)))
        for first, second in residuals.exchanges:
            scale[second] = scale[first]
        noise *= scale
    return values[MEAN] + residuals.together(noise * values["sigma"])
