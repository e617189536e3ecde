"""The bootstrap of an estimator that is too costly to fit again for each draw.

To first order, a smooth estimator moves with the rows' weights w as a sum does:

    theta(w) = theta + sum over rows i of (w[i] - 1) * influence[i]

So its error is that of a mean of the influence values. For maximum likelihood they are the scores
times the inverse information, and this is one Newton step (Kline and Santos, 2012).
"""

import numpy as np
import pandas as pd

from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.regression import Regression


def linearised_draws(
    estimate: float,
    influence: np.ndarray,
    rows: pd.DataFrame,
    bootstrap: Bootstrap,
    least_sd: float = 0,
) -> np.ndarray | None:
    """(draw,) values about the estimate; or None, if the rows are in too few clusters.

    `influence` has a value for each of the `rows`, which have a `cluster`, as for `Regression`.
    """
    rows = rows.assign(influence=len(rows) * influence)
    errors = Regression("error", "influence").draws(rows, bootstrap, least_sd=least_sd)
    return None if errors is None else estimate + errors - errors.mean()
