"""The Mantel-Haenszel ratio of two rates of first uses, for each word that is said.

In a cell, exposed turns have `a` first uses and a share `s` of the words. The rest have `b`.

    ratio = R / S,    R = sum over cells of a (1 - s),    S = sum over cells of b s
"""

import numpy as np
import pandas as pd

from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.linearised import linearised_draws


def log_rate_ratio(
    rows: pd.DataFrame, exposed: pd.Series, unexposed: pd.Series, bootstrap: Bootstrap
) -> np.ndarray | None:
    """(draw,) values; or None, if too few clusters have turns that can be compared.

    `rows` are turns, each with its `cell`, its `tokens`, and whether it is a `first` use. Uses are
    rare, so the error is never taken to be below the Poisson one (Greenland and Robins, 1985).
    """
    rows = rows.assign(exposed=exposed)[exposed | unexposed]
    cell = rows.groupby("cell")
    compared = cell["first"].transform("any") & (cell["exposed"].transform("nunique") == 2)
    if (rows := rows[compared]).empty:
        return None
    numerator, denominator, share = _contributions(rows).T
    at_uses = share[rows["first"]]
    # Half a use is added on each side of a typical cell, so that the log is finite (Haldane).
    typical = at_uses.mean()
    r, s = numerator.sum() + (1 - typical) / 2, denominator.sum() + typical / 2
    poisson_sd = np.sqrt((at_uses @ (1 - at_uses) + typical * (1 - typical)) / (r * s))
    influence = numerator / r - denominator / s
    return linearised_draws(np.log(r / s), influence, rows, bootstrap, poisson_sd)


def _contributions(rows: pd.DataFrame) -> np.ndarray:
    """(row, 3): the derivatives of R and of S in the row's weight, and its cell's share `s`.

    The derivatives add up to R and S. A row moves them by its own use, and by its words' part in s.
    """
    cell, exposed = pd.factorize(rows["cell"])[0], rows["exposed"].to_numpy(bool)
    first, tokens = rows["first"].to_numpy(float), rows["tokens"].to_numpy(float)
    a, b, exposed_words, words = (
        np.bincount(cell, each)[cell]
        for each in (first * exposed, first * ~exposed, tokens * exposed, tokens)
    )
    share = exposed_words / words
    share_change = (exposed - share) * tokens / words
    numerator = first * exposed * (1 - share) - a * share_change
    denominator = first * ~exposed * share + b * share_change
    return np.column_stack([numerator, denominator, share])
