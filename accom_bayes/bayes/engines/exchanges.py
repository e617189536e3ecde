"""The two gaps of one exchange share a turn, so their residuals are correlated.

With sds s and t, correlation tanh(a), and residuals u and v, the precision's quadratic form is

    u^2/s^2 + v^2/t^2  +  sinh(a)^2 (u^2/s^2 + v^2/t^2)  -  sinh(a) cosh(a) 2uv/(st)

The last two parts join the model as further classes of rows, each with its own factor.
"""

import numpy as np
import pandas as pd

from accom_bayes.bayes.design import Design
from accom_bayes.pairs.people import MIN_CLUSTERS

RESIDUAL_CORRELATION = "residual_correlation"
NONE = np.empty((2, 0), dtype=int)


def find(design: Design) -> np.ndarray:
    """(2, exchange) rows of the two directions' gaps at one turn of one conversation.

    There are none unless the conversations are dialogues, long enough to tell this correlation
    from that of the group effects.
    """
    direction = design.distinct["direction"].cat
    if len(direction.categories) != 2:
        return NONE
    turn, turns = pd.factorize(design.distinct["turn"])
    key = design.conversation.astype(np.int64) * len(turns) + turn[design.row]
    slots = np.full((2, key.max() + 1), -1)
    slots[direction.codes.to_numpy()[design.row], key] = np.arange(len(key))
    if (slots >= 0).sum() < len(key):
        return NONE
    rows = slots[:, (slots >= 0).all(axis=0)]
    group = design.smallest_group[rows]
    rows = rows[:, group[0] == group[1]]
    several = (np.bincount(design.smallest_group[rows[0]]) > 1).sum() >= MIN_CLUSTERS
    return rows if several else NONE


def factors(correlation: np.ndarray) -> np.ndarray:
    """(draw, 3) what multiplies the precision of plain, squared and crossed classes."""
    rest = 1 - correlation**2
    return np.column_stack([np.ones_like(rest), correlation**2 / rest, -correlation / rest])
