"""The `cumulative` family: an ordered logit, for a response with a few values v_0 < ... < v_K.

    P(y <= v_k) = sigmoid(threshold[k] - eta)

The thresholds take the place of an intercept. The expected response is sum_k v_k P(y = v_k), so
beta1 and beta3 are in the response's own units.
"""

from typing import Any

import numpy as np
from scipy import special


def log_terms(xp: Any, y: np.ndarray, eta: Any, threshold: Any) -> list[tuple[np.ndarray, Any]]:
    """Rows, and what each adds to the log likelihood. For a row between thresholds a and b,

    sigmoid(b - eta) - sigmoid(a - eta) = sigmoid(b - eta) sigmoid(eta - a) (1 - exp(a - b))
    """
    level = np.unique(y, return_inverse=True)[1]
    has_upper, has_lower = level < level.max(), level > 0
    upper, lower, both = map(np.flatnonzero, (has_upper, has_lower, has_upper & has_lower))
    return [
        (upper, -xp.softplus(eta[upper] - threshold[level[upper]])),
        (lower, -xp.softplus(threshold[level[lower] - 1] - eta[lower])),
        (both, xp.log1p(-xp.exp(threshold[level[both] - 1] - threshold[level[both]]))),
    ]


def draw(
    eta: np.ndarray, threshold: np.ndarray, values: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """(row,) the value whose number is that of the thresholds below a latent logistic."""
    return values[(rng.logistic(eta)[:, None] > threshold).sum(axis=1)]


def mean(eta: np.ndarray, threshold: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(draw, row) v_0 + sum_k (v_{k+1} - v_k) P(y > v_k), from (draw, K) thresholds."""
    steps = zip(np.diff(values), threshold.T, strict=True)
    return np.asarray(values[0] + sum(s * special.expit(eta - t[:, None]) for s, t in steps))
