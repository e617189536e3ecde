"""Taking fixed effects and controls out of columns, before a slope (Frisch, Waugh and Lovell)."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse


def demeaned(values: np.ndarray, group: Any, weight: np.ndarray) -> np.ndarray:
    """(row, column) values, less their weighted means in each group."""
    codes = pd.factorize(group)[0]
    totals = sparse.csr_array((weight, (codes, np.arange(len(codes))))) @ values
    return values - (totals / np.maximum(np.bincount(codes, weight), 1e-12)[:, None])[codes]


def cleared(values: np.ndarray, group: Any, controls: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Residuals of (row, column) values from weighted least squares on groups and controls."""
    y, x = demeaned(values, group, weight), demeaned(controls, group, weight)
    return y - x @ (np.linalg.pinv(x.T * weight @ x, hermitian=True) @ (x.T * weight @ y))
