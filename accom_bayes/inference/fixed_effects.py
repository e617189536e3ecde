"""Taking fixed effects and controls out of columns, before a slope (Frisch, Waugh and Lovell)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

_MOST_SWEEPS = 2000


def demeaned(values: np.ndarray, group: Any, weight: np.ndarray) -> np.ndarray:
    """(row, column) values, less their weighted means in each group."""
    codes = pd.factorize(group)[0]
    totals = sparse.csr_array((weight, (codes, np.arange(len(codes))))) @ values
    return values - (totals / np.maximum(np.bincount(codes, weight), 1e-12)[:, None])[codes]


def cleared(values: np.ndarray, group: Any, controls: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Residuals of (row, column) values from weighted least squares on groups and controls."""
    y, x = demeaned(values, group, weight), demeaned(controls, group, weight)
    return y - x @ (np.linalg.pinv(x.T * weight @ x, hermitian=True) @ (x.T * weight @ y))


def absorbed(values: np.ndarray, factors: Sequence[np.ndarray], weight: np.ndarray) -> np.ndarray:
    """Residuals of (row, column) values from the fixed effects of several crossed factors.

    Each factor is a (row,) number from 0. Their means are taken out in turn until nothing changes,
    which is the method of alternating projections (Gaure, 2013).
    """
    rows = np.arange(len(values))
    averages = []
    for codes in factors:
        total = np.maximum(np.bincount(codes, weight), 1e-12)
        averages.append(sparse.csr_array((weight / total[codes], (codes, rows))))
    size = np.abs(values).max(initial=0)
    for _ in range(_MOST_SWEEPS):
        before = values
        for codes, average in zip(factors, averages, strict=True):
            values = values - (average @ values)[codes]
        if len(factors) == 1 or np.abs(values - before).max() <= 1e-7 * size:
            break
    return values
