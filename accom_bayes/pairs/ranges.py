"""Numbers and dates as quantities, and their ranges."""

import numpy as np
import pandas as pd

from accom_bayes.corpus import dates

ABOUT = "~"  # before a column's name in `within`: about the same, rather than the same


def quantity(values: pd.Series) -> pd.Series | None:
    """Numbers, or dates as days. Two values alone are labels."""
    if values.nunique() < 3:
        return None
    return values.astype(float) if values.dtype.kind in "iuf" else dates.days(values)


def ranges(numbers: pd.Series, cluster: pd.Series, size: float, most: int) -> pd.Series:
    """Each row's range, from 0, with about `size` clusters in each. Equal values stay together."""
    # Each cluster has one vote, however long its conversations are.
    votes = (1 / cluster.groupby(cluster).transform("size")).groupby(numbers).sum()
    place = (votes.cumsum() - votes / 2) / votes.sum()
    serves = min(numbers.groupby(cluster).nunique().replace(0, np.nan).median(), 4)  # ranges
    count = np.clip(cluster[numbers.notna()].nunique() * serves // size, 1, most)
    return numbers.map(place * count // 1)
