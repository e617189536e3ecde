"""Estimates as rows of a table."""

import numpy as np
from scipy.special import stdtrit

CI_PROB = 0.95
COLUMNS = ["estimate", "sd", "lower", "upper"]


def describe(draws: np.ndarray, ci_prob: float = CI_PROB) -> dict[str, float]:
    """Mean, sd, equal-tailed interval and probability of direction of one quantity."""
    flat = np.ravel(draws)
    lower, upper = np.quantile(flat, [(1 - ci_prob) / 2, (1 + ci_prob) / 2])
    return {
        "estimate": float(flat.mean()),
        "sd": float(flat.std(ddof=1)),
        "lower": float(lower),
        "upper": float(upper),
        "p_direction": float(max((flat > 0).mean(), (flat < 0).mean())),
    }


def t_interval(estimate: float, sd: float, freedom: float) -> dict[str, float]:
    half = stdtrit(freedom, (1 + CI_PROB) / 2) * sd
    return dict(zip(COLUMNS, (estimate, sd, estimate - half, estimate + half), strict=True))
