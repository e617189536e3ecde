"""How an outcome goes with each conversation's true alignment, which is known only roughly.

The outcome is regressed on the alignment expected from what was measured (regression calibration).
That depends on how much conversations truly differ, so it is repeated over that posterior.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import ndtr, ndtri

from accom_bayes.errors import TooLittleData

_ROUNDS, _EACH = 60, 60  # draws of the true covariance, and of the association for each
_SPREADS = 600


@dataclass(frozen=True)
class Measured:
    """By conversation and side: a `mean`, from `size` replies, which is 0 where there are none.

    `noise` is an unbiased (side, side) estimate of that mean's error, which counts with `weight`.
    """

    mean: np.ndarray
    size: np.ndarray
    noise: np.ndarray
    weight: np.ndarray
    cluster: np.ndarray

    def spreads(self, rng: np.random.Generator) -> np.ndarray:
        """Draws of the covariance of true alignment, by a Bayesian bootstrap of clusters."""
        products = self.mean[:, :, None] * self.mean[:, None, :] - self.noise
        shares = rng.exponential(size=(_SPREADS, self.cluster.max() + 1))
        total, count = (
            shares @ _by_cluster(part.reshape(len(part), -1), self.cluster)
            for part in (self.weight * products, self.weight)
        )
        return (total / np.maximum(count, 1e-12)).reshape(-1, *products.shape[1:])

    @cached_property
    def unit_noise(self) -> np.ndarray:
        """The error of a mean of one reply a side."""
        both = np.sqrt(self.size[:, :, None] * self.size[:, None, :])
        found = (self.weight * self.noise * both).sum(axis=0) / self.weight.sum(axis=0).clip(1e-12)
        return _positive(found, 0.02 * found.diagonal().min())

    def expected(self, spread: np.ndarray) -> np.ndarray:
        root = np.sqrt(np.maximum(self.size, 1e-9))
        error = self.unit_noise / (root[:, :, None] * root[:, None, :])
        return np.linalg.solve(spread + error, self.mean[..., None])[..., 0] @ spread


def associations(
    measured: Measured,
    spreads: np.ndarray,
    y: np.ndarray,
    controls: np.ndarray,
    ordered: bool,
    rng: np.random.Generator,
) -> np.ndarray:
    """(draw, side) sds of the outcome for one sd of alignment; then that of the sides' mean.

    An `ordered` outcome has codes from 0, and its sds are those of a normal variable behind it.
    Blank outcomes are passed over. Each association has a standard normal prior.
    """
    known, found = ~np.isnan(y), []
    cluster = np.unique(measured.cluster[known], return_inverse=True)[1]
    sizes = np.bincount(cluster)
    freedom = max(sizes.sum() ** 2 / (sizes**2).sum() - 1, 2)
    for spread in spreads[:_ROUNDS]:
        spread = _positive(spread, 1e-6 * measured.unit_noise.diagonal().min())
        scale, expected = np.sqrt(spread.diagonal()), measured.expected(spread)[known]
        both = expected.sum(axis=1, keepdims=True) / np.sqrt(spread.sum())
        parts = []
        for x, sds in ((expected / scale, scale), (both, np.ones(1))):
            mean, covariance = regression(y[known], x, controls[known], cluster, ordered)
            for side, sd in enumerate(sds):
                # Or a side that hardly varies could take the credit for the other's association.
                prior = np.diag(np.minimum(sds / sd, 1) ** 2)
                gain = prior @ np.linalg.inv(prior + covariance)
                error = np.sqrt(max((gain @ covariance)[side, side], 0))
                parts.append((gain @ mean)[side] + error * rng.standard_t(freedom, _EACH))
        found.append(np.column_stack(parts))
    return np.concatenate(found)


def regression(
    y: np.ndarray, x: np.ndarray, controls: np.ndarray, cluster: np.ndarray, ordered: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients of `x` over the outcome's sd, and their clustered covariance."""
    # Orthonormal columns, since the sides' expected values can be all but proportional.
    x = x - x.mean(axis=0)
    basis, back = np.linalg.qr(np.column_stack([controls - controls.mean(axis=0), x]))
    basis, back = basis * np.sqrt(len(y)), np.linalg.inv(back)[-x.shape[1] :] * np.sqrt(len(y))
    if ordered:
        beta, scores, information = probit(y.astype(int), basis)
        spread = np.sqrt(1 + (beta[: basis.shape[1]] ** 2).sum())
    else:
        beta, spread = basis.T @ y / len(y), y.std()
        scores = basis * (y - y.mean() - basis @ beta)[:, None]
        information = len(y) * np.eye(len(beta))
    leverage = ((basis**2).sum(axis=1) + 1) / len(y)
    moves = _by_cluster(scores / (1 - leverage[:, None]).clip(0.1), cluster)
    moves = (moves @ np.linalg.pinv(information))[:, : basis.shape[1]] @ back.T / spread
    return back @ beta[: basis.shape[1]] / spread, moves.T @ moves


def probit(y: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Ordered probit by Fisher scoring: slopes then thresholds, each row's score, and information.

    The slopes have a Normal(0, 2.5) prior, so that a perfect predictor still has an estimate.
    """
    n, width = x.shape
    theta = np.r_[np.zeros(width), ndtri(np.bincount(y).cumsum()[:-1] / n)]
    prior = np.diag(np.r_[np.full(width, 2.5**-2), np.zeros(y.max())])
    # How each threshold's distance from the linear predictor changes with each parameter.
    slope = np.dstack(
        [np.repeat(-x[:, None], y.max(), axis=1), np.tile(np.eye(y.max()), (n, 1, 1))]
    )
    for _ in range(100):
        distance = slope @ theta
        chance = np.diff(ndtr(distance), prepend=0, append=1).clip(1e-12)
        density = np.exp(-(distance**2) / 2)[..., None] / np.sqrt(2 * np.pi)
        change = np.diff(density * slope, axis=1, prepend=0, append=0)
        scores = change[np.arange(n), y] / chance[np.arange(n), y, None]
        scaled = (change / np.sqrt(chance)[..., None]).reshape(-1, len(theta))
        information = scaled.T @ scaled + prior
        step = np.linalg.solve(information, scores.sum(axis=0) - prior @ theta)
        theta += step / max(np.abs(step).max(), 1)
        if np.abs(step).max() < 1e-4:
            return theta, scores, information
    raise TooLittleData("The outcome's model did not settle. Merge its rarest values.")


def _by_cluster(values: np.ndarray, cluster: np.ndarray) -> np.ndarray:
    return sparse.csr_array((np.ones(len(cluster)), (cluster, np.arange(len(cluster))))) @ values


def _positive(matrix: np.ndarray, least: float) -> np.ndarray:
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
    return vectors * np.maximum(values, max(least, 1e-4 * values[-1], 1e-300)) @ vectors.T
