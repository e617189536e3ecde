"""Two small posteriors over a grid: a decay to a floor, and a trend through a time series."""

from itertools import product

import numpy as np
from scipy.stats import chi2

from accom_bayes.pairs.clustered import Joint

_DRAWS = 4000
HALF_LIVES = np.geomspace(0.25, 40, 400)  # in turns; the prior is even in their logarithm


def decay(lags: np.ndarray, found: Joint, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Draws of `half_life`, `floor` and the `height` above it at the first lag.

    The last lag's level and the fall to it have flat priors. Where the points clearly miss any
    such curve, their errors are widened until they do not.
    """
    left = 2.0 ** (-(lags - lags[0]) / HALF_LIVES[:, None])
    last = left[:, -1]
    x = np.stack([np.ones_like(left), (left - last[:, None]) / (1 - last[:, None])], axis=-1)
    precision = np.linalg.pinv(found.covariance, hermitian=True)
    spread = np.linalg.inv(x.mT @ precision @ x)
    best = (spread @ x.mT @ precision @ found.mean[:, None])[..., 0]
    miss = found.mean - (x @ best[..., None])[..., 0]
    misfit, spare = np.einsum("hi,ij,hj->h", miss, precision, miss), max(len(lags) - 3, 1)
    if chi2.sf(misfit.min(), spare) < 0.05:
        spread, misfit = spread * misfit.min() / spare, misfit * spare / misfit.min()
    n = found.freedom
    density = (np.linalg.slogdet(spread)[1] - (n - 1) * np.log1p(misfit / n)) / 2
    at = _drawn(density, rng)
    scale = np.sqrt((n + misfit[at]) / rng.chisquare(n - 1, _DRAWS))[:, None]
    noise = (np.linalg.cholesky(spread)[at] @ rng.normal(size=(_DRAWS, 2, 1)))[..., 0]
    level, fall = (best[at] + scale * noise).T
    height = fall / (1 - last[at])
    return {"half_life": HALF_LIVES[at], "floor": level - height * last[at], "height": height}


def trend(
    time: np.ndarray, y: np.ndarray, variance: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draws of a line's slope, and (draw, period) of the true values about it.

    `variance` is each period's own error. Beyond that, periods depart from the line together with
    their neighbours: that sd, and the correlation from one period to the next, have flat priors.
    """
    x = np.column_stack([np.ones(len(y)), time - time.mean()])
    steps = np.abs(time[:, None] - time) / np.median(np.diff(time))
    sds = np.linspace(0.02, 1, 25) ** 2 * 3 * max(y.std(), 1e-9)
    grid = list(product(sds, np.linspace(0.02, 0.98, 17)))
    # The line's flat prior, as a very wide normal one.
    line = np.diag(1e4 * sds[-1] ** 2 / (x**2).mean(axis=0))
    centred, density = y - y.mean(), []
    for sd, alike in grid:
        total = x @ line @ x.T + sd**2 * alike**steps + np.diag(variance)
        misfit = centred @ np.linalg.solve(total, centred)
        density.append((np.log(sd) - np.linalg.slogdet(total)[1] - misfit) / 2)
    slopes, curves = [], []
    for cell, count in zip(
        *np.unique(_drawn(np.array(density), rng), return_counts=True), strict=True
    ):
        sd, alike = grid[cell]
        about = sd**2 * alike**steps
        # Each draw from the prior is corrected by its distance from the data.
        beta = rng.normal(size=(count, 2)) * np.sqrt(line.diagonal())
        true = beta @ x.T + rng.normal(size=(count, len(y))) @ np.linalg.cholesky(about).T
        seen = true + rng.normal(size=true.shape) * np.sqrt(variance)
        prior = x @ line @ x.T + about
        pull = np.linalg.solve(prior + np.diag(variance), (centred - seen).T).T
        slopes.append((beta + pull @ x @ line)[:, 1])
        curves.append(true + pull @ prior + y.mean())
    return np.concatenate(slopes), np.concatenate(curves)


def _drawn(density: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    chance = np.exp(density - density.max())
    return rng.choice(len(chance), _DRAWS, p=chance / chance.sum())
