"""Form choice: how much likelier a speaker's first choice is to be a form if the partner chose it.

A first choice has no priming by oneself in it. Topic decides whether children come up, but hardly
whether one says "kids".
"""

import numpy as np
import pandas as pd

from accom_bayes.pairs.turns import Turns
from accom_bayes.plan import Plan


def first_choices(turns: Turns, choices: np.ndarray, plan: Plan) -> pd.DataFrame:
    """A row for each first choice in a set that follows one by someone else.

    `chosen` and `heard` are the two choices, less their means by set, side, stratum and position.
    """
    turn, which = np.nonzero(choices[:, 0] * turns.usable[:, None])
    rows = pd.DataFrame(
        {
            "row": turn,
            "set": which,
            "conversation": turns.conversation[turn],
            "voice": turns.voice[turn],
            "chosen": choices[turn, 0, which].astype(float),
        }
    )
    last = pd.Series(choices[turn, 1, which].astype(float))
    rows["heard"] = last.groupby([rows["conversation"], rows["set"]]).shift()
    rows = rows.drop_duplicates(["voice", "set"]).dropna()
    rows = rows.assign(direction=turns.direction[rows["row"]], turn=turns.turn[rows["row"]])
    rows = rows[rows["turn"].between(*plan.window)]
    rows = rows.iloc[np.argsort(turns.fingerprint[rows["row"]], kind="stable")]
    stratum = turns.strata(plan.within, "matched")[0][rows["row"]]
    doubling = np.log2(turns.position[rows["row"]]).astype(int)
    cells = rows.groupby(["set", "direction", stratum, doubling], observed=True)[
        ["chosen", "heard"]
    ]
    rows[["chosen", "heard"]] -= cells.transform("mean")
    rows["size"] = cells.transform("size")
    return rows[rows["size"] > 1].assign(cluster=lambda t: turns.cluster[t["conversation"]])


def scores(rows: pd.DataFrame) -> pd.Series:
    """The slope of `chosen` on `heard`, plus each row's influence on it; NaN if none varies."""
    chosen, heard = rows["chosen"], rows["heard"]
    if min(scale := (heard**2).mean(), (chosen**2).mean()) < 1e-12:
        return chosen * np.nan
    slope = (chosen * heard).mean() / scale
    influence = heard * (chosen - slope * heard) / scale / np.sqrt(1 - 1 / rows["size"])
    return slope + influence - influence.mean()
