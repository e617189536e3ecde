"""Estimates as rows of a table."""

import numpy as np
from scipy.special import ndtri, stdtrit

CI_PROB = 0.95
COLUMNS = ["estimate", "sd", "lower", "upper"]


def describe(draws: np.ndarray, ci_prob: float = CI_PROB) -> dict[str, float]:
    """Mean, sd, equal-tailed interval and probability of direction of one quantity.

    `mcse` is the Monte Carlo standard error of an end of that interval.
    """
    flat = np.ravel(draws)
    lower, upper = np.quantile(flat, [(1 - ci_prob) / 2, (1 + ci_prob) / 2])
    return {
        "estimate": float(flat.mean()),
        "sd": float(flat.std(ddof=1)),
        "lower": float(lower),
        "upper": float(upper),
        "p_direction": float(max((flat > 0).mean(), (flat < 0).mean())),
        "mcse": _quantile_error(flat, (1 - ci_prob) / 2),
    }


def _quantile_error(draws: np.ndarray, tail: float) -> float:
    """sd * sqrt(p (1 - p) / ESS) / phi(z_p), as for a normal posterior.

    The ESS is that of a first-order autoregression in the draws' distance from their mean.
    """
    distance = np.abs(draws - draws.mean())
    distance -= distance.mean()
    alike = max(distance[1:] @ distance[:-1] / max(distance @ distance, 1e-300), 0)
    effective = len(draws) * (1 - alike) / (1 + alike)
    density = np.exp(-(ndtri(tail) ** 2) / 2) / np.sqrt(2 * np.pi)
    return float(draws.std() * np.sqrt(tail * (1 - tail) / effective) / density)


def t_interval(estimate: float, sd: float, freedom: float) -> dict[str, float]:
    half = stdtrit(freedom, (1 + CI_PROB) / 2) * sd
    return dict(zip(COLUMNS, (estimate, sd, estimate - half, estimate + half), strict=True))
