"""The instrumental-variable slope of one response on one predictor, under the cluster bootstrap.

With the response y, the predictor x and the instrument z all cleared of the controls,

    reduced form = sum(w z y) / sum(w z z)
    first stage  = sum(w z x) / sum(w z z)
    slope        = reduced form / first stage

The slope's draws are ratios of joint draws, so a weak first stage widens its interval as in
Fieller's, and the slope is clear of zero just where the reduced form is. If z is x, it is the
least-squares slope.
"""

import numpy as np
import pandas as pd

from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.clusters import MIN_CLUSTERS, Sums

_TAIL = 0.002  # a ratio has no variance, so its most extreme draws are drawn in; intervals stay


def instrumental_draws(
    rows: pd.DataFrame, products: np.ndarray, bootstrap: Bootstrap
) -> np.ndarray | None:
    """(draw,) values of the slope, from each row's (row, 3) w z y, w z x and w z z.

    `rows` have a `cluster`, as for `Sums`. There is no slope if the instrument varies in too few
    clusters, or is not clearly related to the predictor.
    """
    information = np.bincount(rows["cluster"], products[:, 2])
    if (information > max(1e-9 * information.sum(), 1e-20)).sum() < MIN_CLUSTERS:
        return None
    reduced_form, first_stage = bootstrap.draws(
        lambda totals: totals[..., 0, :2] / totals[..., 0, 2:],
        Sums.of(rows, np.ones((len(rows), 1)), products),
        lambda parts: parts[..., 0, [2, 2]],
    ).T
    if np.quantile(first_stage, 0.025) <= 0:
        return None
    slope = reduced_form / first_stage
    return slope.clip(*np.quantile(slope, [_TAIL, 1 - _TAIL]))
