"""Effects on one scale, whatever the measure."""

import numpy as np
import pandas as pd

from accom_bayes.pairs.gaps import directions, pooled_sd
from accom_bayes.plan import Window


def unit_sizes(table: pd.DataFrame, turns: Window | None = None) -> dict[tuple[str, str], float]:
    """By direction and term, the beta1 and the beta3 whose standardised size `d` is 1.

    For beta3 that is over its `turns`, or else over all the table's.
    """
    sizes = {}
    for direction, rows in directions(table):
        sd = sizes[direction, "beta1"] = max(pooled_sd(rows), 1e-12)
        sizes[direction, "beta3"] = sd / max(np.ptp(turns or rows["turn"]), 1)
    return sizes
