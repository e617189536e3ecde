"""The points of a figure: a column's mean in each cell, with its interval."""

import numpy as np
import pandas as pd

from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.estimate import BOOTSTRAP, COLUMNS, Estimate
from accom_bayes.inference.regression import Regression

_FEWEST_CLUSTERS = 3  # which give the two degrees of freedom that the bootstrap needs


def cell_means(
    rows: pd.DataFrame, column: str, by: str, bootstrap: Bootstrap, weights: str | None = None
) -> pd.DataFrame:
    """A row for each value of `by`, in order. A cell with too few clusters has no interval."""
    mean, points = Regression("mean", column, weights=weights), {}
    for cell, part in rows.groupby(by, observed=True):
        if (draws := mean.draws(part, bootstrap, _FEWEST_CLUSTERS)) is None:
            points[cell] = {"estimate": np.average(part[column], weights=part.get(weights))}
        else:
            points[cell] = Estimate(draws, BOOTSTRAP).row()
    columns = [*COLUMNS, "method"]
    return pd.DataFrame(list(points.values()), list(points)).reindex(columns=columns)
