"""Long pairs and short ones. A similarity is noisier where either turn has few words."""

import numpy as np
import pandas as pd

LENGTHS = ["focal_tokens", "partner_tokens"]


def is_long(rows: pd.DataFrame, group: np.ndarray | pd.Series) -> pd.Series:
    """Whether the shorter of a row's two turns is above the median of that in the row's group."""
    shorter = rows[LENGTHS].min(axis=1)
    return shorter > shorter.groupby(group).transform("median")
