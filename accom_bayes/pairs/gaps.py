"""One row a pair from the long table, and least-squares betas for when no posterior is needed."""

import numpy as np
import pandas as pd

from accom_bayes.errors import InputError
from accom_bayes.pairs.turns import ordered_directions
from accom_bayes.pairs.uptake import SCORES

REQUIRED = ("conversation", "direction", "turn", "pair", "measure", "is_within", "similarity")


def one_measure(table: pd.DataFrame, measure: str | None = None) -> pd.DataFrame:
    """The checked rows of one measure, with `direction` in its usual order."""
    if not isinstance(table, pd.DataFrame):
        raise InputError("Expected the long table that ab.similarities(corpus) returns.")
    if missing := [name for name in REQUIRED if name not in table]:
        raise InputError(f"The similarity table lacks the columns: {', '.join(missing)}.")
    present = [str(name) for name in table["measure"].unique()]
    if not present:
        raise InputError("The similarity table has no rows.")
    if measure not in present and (measure is not None or len(present) > 1):
        raise InputError(f"Choose one of the table's measures: {', '.join(present)}.")
    if len(present) > 1:
        table = table[table["measure"] == measure]
    for name in REQUIRED:
        if blanks := int(table[name].isna().sum()):
            raise InputError(f"The similarity table has {blanks} blanks in {name!r}.")
    for name in ("turn", "is_within", "similarity"):
        if table[name].dtype.kind not in "biuf" or not np.isfinite(table[name]).all():
            raise InputError(f"The similarity table's {name!r} must hold finite numbers.")
    return table.assign(
        direction=ordered_directions(table["direction"]),
        is_within=table["is_within"].astype("int8"),
    )


def gaps(table: pd.DataFrame) -> pd.DataFrame:
    """The own-partner rows of one measure, with `gap`: their similarity less the strangers'."""
    own = table["is_within"].to_numpy() == 1
    within = table[own]
    between = pd.Series(table["similarity"].to_numpy()[~own], table["pair"].to_numpy()[~own])
    if not between.index.is_unique or within["pair"].duplicated().any():
        raise InputError("Pair numbers repeat. To join tables, read their corpora together.")
    gap = within["similarity"].to_numpy() - between.reindex(within["pair"]).to_numpy()
    if len(between) != len(within) or np.isnan(gap).any():
        raise InputError("Each pair needs two rows, one with is_within 1 and one with 0.")
    return within.assign(gap=gap)


def centre_turns(rows: pd.DataFrame, *, pooled: bool = False) -> pd.DataFrame:
    """Add `turn_c`, whose slope is beta3: the turn less its mean in that side of the conversation.

    Where conversations end at different turns, what was said last may be why. So each last pair
    is then left out of that mean, and gets 0. With `pooled`, it is the first paper's: the turn
    less its direction's mean.
    """
    turn = rows["turn"].astype(float)
    keys = [rows["direction"]] if pooled else [rows["direction"], rows["conversation"]]
    if not pooled:
        last = turn.groupby(keys, observed=True).transform("max")
        uneven = last.groupby(rows["direction"], observed=True).transform("nunique") > 1
        turn = turn.mask(uneven & (turn == last))
    centred = turn - turn.groupby(keys, observed=True).transform("mean")
    return rows.assign(turn_c=centred.fillna(0))


def least_squares(pairs: pd.DataFrame, column: str = "gap") -> pd.Series:
    """Mean (beta1) and slope on `turn_c` (beta3) of a column, indexed by direction and term."""
    found = {}
    for direction, rows in pairs[["direction", "turn_c", column]].dropna().groupby("direction"):
        turn, value = rows["turn_c"] - rows["turn_c"].mean(), rows[column]
        found[direction, "beta1"] = value.mean()
        found[direction, "beta3"] = turn @ value / (turn @ turn) if turn.any() else np.nan
    return pd.Series(found, dtype=float)


def clustered(pairs: pd.DataFrame, column: str = "gap") -> pd.DataFrame:
    """`least_squares` with 95% intervals that are robust to the clusters, as rows of estimates.

    Of a score such as `uptake` it gives the mean alone, under that name.
    """
    from scipy.stats import t

    found = []
    rows = pairs[["direction", "turn_c", "cluster", column]].dropna()
    estimates = least_squares(rows, column)
    for direction, side in rows.groupby("direction"):
        turn = side["turn_c"] - side["turn_c"].mean()
        level, slope = estimates[direction][["beta1", "beta3"]]
        residual = side[column] - level - np.nan_to_num(slope) * turn
        for term, x in (("beta1", np.ones(len(side))), ("beta3", turn.to_numpy())):
            sums = (residual * x).groupby(side["cluster"]).sum()
            if x.any() and len(sums) > 1:
                sd = np.sqrt(sums @ sums * len(sums) / (len(sums) - 1)) / (x @ x)
                value, half = estimates[direction, term], t.ppf(0.975, len(sums) - 1) * sd
                found.append((direction, term, value, sd, value - half, value + half))
    table = pd.DataFrame(found, columns=["direction", "term", "estimate", "sd", "lower", "upper"])
    return table.query("term == 'beta1'").assign(term=column) if column in SCORES else table
