"""Form choice: how much likelier a speaker's first choice is to be a form if the partner chose it.

A first choice has no priming by oneself in it. Topic decides whether children come up, but hardly
whether one says "kids". But the partner's choice may echo the speaker's own register, so the
speaker's earlier choices in other sets are held fixed.

A register that the two share gives form choice too, but ties a choice as much to the partner's
next one as to their last. Net form choice is the weight of the last less that of the next.
"""

import numpy as np
import pandas as pd

from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.inference.fixed_effects import cleared
from accom_bayes.pairs.clustered import Joint
from accom_bayes.pairs.turns import Turns
from accom_bayes.plan import Plan

_CHOICES, _REGISTER = ["chosen", "heard"], ["last_lean", "usual_lean"]


def first_choices(turns: Turns, choices: np.ndarray, plan: Plan) -> pd.DataFrame:
    """A row for each first choice in a set that follows one by someone else.

    `chosen` and `heard` are the two choices, less their means by set, side, stratum and position,
    and less what the speaker's own earlier choices predict of them.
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
    rows["later"] = _next_by_another(rows)
    rows = rows.join(_register(rows), on="row").drop_duplicates(["voice", "set"])
    rows = rows.dropna(subset="heard")
    rows = rows.assign(direction=turns.direction[rows["row"]], turn=turns.turn[rows["row"]])
    rows = rows[rows["turn"].between(*plan.window)]
    rows = rows.iloc[np.argsort(turns.fingerprint[rows["row"]], kind="stable")]
    stratum = turns.strata(plan.within, "matched")[0][rows["row"]]
    doubling = np.log2(turns.position[rows["row"]]).astype(int)
    cell = rows.groupby(["set", "direction", stratum, doubling], observed=True).ngroup()
    rows = rows.assign(cell=cell, raw_chosen=rows["chosen"], raw_heard=rows["heard"])
    for own in rows.groupby("direction", observed=True).groups.values():
        values, register = (rows.loc[own, names].to_numpy() for names in (_CHOICES, _REGISTER))
        rows.loc[own, _CHOICES] = cleared(values, cell[own], register, np.ones(len(own)))
    rows["size"] = cell.groupby(cell).transform("size")
    rows = rows[rows["size"] > 1]
    return rows.assign(cluster=turns.cluster[rows["conversation"]])


def _next_by_another(choices: pd.DataFrame) -> pd.Series:
    """The next choice in that conversation and set by anyone else, or NaN."""
    same_set = [choices["conversation"], choices["set"]]
    takes_over = choices["voice"] != choices["voice"].groupby(same_set).shift()
    return choices["chosen"].where(takes_over).groupby(same_set).shift(-1).groupby(same_set).bfill()


def net_form_choice(rows: pd.DataFrame) -> dict[str, float]:
    """From one side's `first_choices` after which the partner chooses again; empty if too few."""
    rows = rows.dropna(subset="later")
    switched = rows["cluster"][rows["raw_heard"] != rows["later"]]  # only these tell the two apart
    if switched.nunique() < MIN_CLUSTERS:
        return {}
    weight = np.ones(len(rows))
    values = rows[["raw_chosen", "raw_heard", "later"]].to_numpy()
    values = cleared(values, rows["cell"], rows[_REGISTER].to_numpy(), weight)
    return Joint.of(values[:, 0], values[:, 1:], rows["cluster"].to_numpy(), weight).row([1, -1])


def _register(choices: pd.DataFrame) -> pd.DataFrame:
    """By turn, how far the speaker has leaned to sets' second forms: last time, and on average."""
    lean = choices["chosen"] - choices.groupby("set")["chosen"].transform("mean")
    by_turn = lean.groupby([choices["voice"], choices["row"]]).mean()
    last = by_turn.groupby("voice").shift(fill_value=0)
    earlier = by_turn.groupby("voice").cumcount()
    usual = last.groupby("voice").cumsum() / (earlier + 1)  # shrunk as if by one more turn
    return pd.DataFrame(dict(zip(_REGISTER, (last, usual), strict=True))).droplevel("voice")


def scores(rows: pd.DataFrame) -> pd.Series:
    """The slope of `chosen` on `heard`, plus each row's influence on it; NaN if none varies."""
    chosen, heard = rows["chosen"], rows["heard"]
    if min(scale := (heard**2).mean(), (chosen**2).mean()) < 1e-12:
        return chosen * np.nan
    slope = (chosen * heard).mean() / scale
    influence = heard * (chosen - slope * heard) / scale / np.sqrt(1 - 1 / rows["size"])
    return slope + influence - influence.mean()
