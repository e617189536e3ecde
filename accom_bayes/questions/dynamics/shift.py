"""Whether a side moves, for good, toward the style with which its own partner opened.

With r for rates less what is usual at that position and length, each later turn t gives

    toward_partner[t] = r[t] . (the partner's opening r)
    toward_self[t]    = r[t] . (the speaker's own early r)

`shift` is the slope of the first over a speaker's turns, in units of the opening's mean square.
It works on plain rates, since similarities rise whenever turns lengthen. Where talk opens in set
phrases and each pair's style only then comes through, later turns grow like *both* openings. So
the slope of toward_partner - toward_self must be positive too, and the lower is reported.

A side that follows the last turn at a steady rate also grows like the partner's opening, if the
partner returns to it. So the same product, for the turn answered, is held fixed.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from accom_bayes.errors import TooLittleData
from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.inference.estimate import BOOTSTRAP, Estimate, as_table
from accom_bayes.inference.fixed_effects import cleared
from accom_bayes.inference.regression import Regression
from accom_bayes.inference.verdict import POSITIVE
from accom_bayes.pairs.gaps import directions
from accom_bayes.questions.dynamics.confirming import as_confirmed_family, less_clear
from accom_bayes.questions.dynamics.sample import LeftOut, TurnSample, turns_for_slope
from accom_bayes.results import Result
from accom_bayes.sentences import worded

# The speaker's own come after the partner's, so they show at least as much of the pair's style.
_OPENING, _EARLY, _LATER = (0, 1), (1, 2), 3
_POSITIONS = 12  # turns that each have a mean of their own
_RISE = Regression(
    "shift",
    "toward_partner",
    ["progress", "heard_toward_partner"],
    fixed_effects=["voice", "partner"],
    weights="weight",
)
_NET_RISE = replace(
    _RISE, response="toward_partner_alone", predictors=["progress", "heard_toward_partner_alone"]
)
_TOO_FEW = f"It needs {MIN_CLUSTERS} independent conversations with six turns a side or more."
_MEANING = (
    "`shift` is the rise, over turns {turns}, in the weight that the partner's first two turns "
    "have in a side's {rates}, less any rise in that of its own early turns. It cannot see a move "
    "that is made at once, or toward what the opening does not show, and a drifting topic hides "
    "it. So an unclear shift does not show that there is none."
)


def shift(sample: TurnSample) -> Result:
    """It has no sentences: a clear shift names the side that moves, in that on convergence."""
    left_out = LeftOut("shift")
    later, estimates = later_turns(sample, left_out), []
    for direction, rows in directions(later):
        if (estimate := _estimate(rows, sample.bootstrap)) is None:
            left_out.add(len(rows), "their side has too few independent conversations")
        else:
            estimates.append(estimate.labelled(direction=direction))
    if not estimates:
        raise TooLittleData(_TOO_FEW)
    table = as_table(as_confirmed_family(estimates, ["direction"]))
    turns = f"{later['turn'].min()}-{later['turn'].max()}"
    notes = [worded(_MEANING, sample.measure.name, turns=turns)]
    return Result("Shift", {"estimates": table}, [], notes, left_out.counts)


def later_turns(sample: TurnSample, left_out: LeftOut) -> pd.DataFrame:
    """The turns after the opening, with `toward_partner`, `toward_self` and a `weight`.

    `opening_square` is the squared length of the partner's opening rates. The columns that begin
    with `heard_` have the same two products for the turn answered.
    """
    turns, rows = sample.turns, sample.rows
    rows = left_out.unless(rows["turn"] >= _LATER, rows, "a speaker's first three")
    rows = left_out.unless(turns.partner[rows.index] >= 0, rows, "they answer no one")
    rows = turns_for_slope(rows.assign(partner=turns.voice[turns.partner[rows.index]]), left_out)
    if rows.empty or sample.few_people:
        raise TooLittleData(_TOO_FEW)
    common = _centred_rates(sample)
    toward_partner, square, opening_weight = _products(sample, common, rows["partner"], _OPENING)
    heard = rows.set_axis(turns.partner[rows.index])
    rows = rows.assign(
        toward_partner=toward_partner,
        heard_toward_partner=_products(sample, common, heard["partner"], _OPENING)[0],
        heard_toward_self=_products(sample, common, heard["voice"], _EARLY)[0],
        toward_self=_products(sample, common, rows["voice"], _EARLY)[0],
        opening_square=square,
        weight=turns.own.trust[rows.index],
    )
    rows = left_out.unless(rows["weight"] > 0, rows, "they have no words of their own")
    rows = rows.assign(weight=rows["weight"] * opening_weight)
    return left_out.unless(rows["weight"] > 0, rows, "the partner's opening was not measured")


def _products(
    sample: TurnSample, common: np.ndarray, voice: pd.Series, window: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray, pd.Series]:
    """Each later turn's product with the mean rates of a speaker's turns in the `window`.

    `voice` is that speaker, indexed by the later turn. Also returned, by later turn: that mean's
    square, and the weight of the turns behind it.
    """
    turns, rare, later = sample.turns, sample.rates.rare, voice.index.to_numpy()
    trust, early = turns.own.trust * turns.usable, np.flatnonzero(np.isin(turns.turn, window))
    shape = (turns.voice.max() + 1, len(trust))
    total = np.bincount(turns.voice[early], trust[early], shape[0])
    share = trust[early] / np.maximum(total, 1e-12)[turns.voice[early]]
    averaging = sparse.csr_array((share, (turns.voice[early], early)), shape)  # (voice, turn)
    mean = (averaging @ common)[voice]
    product, square = (mean * common[later]).sum(axis=1), (mean**2).sum(axis=1)
    if rare is not None:
        mean = (averaging @ rare)[voice.to_numpy()]
        product += (mean * rare[later]).sum(axis=1) - rare[later] @ mean.mean(axis=0)
        square += (mean * mean).sum(axis=1)
    return product, square, pd.Series(total[voice], voice.index)


def _centred_rates(sample: TurnSample) -> np.ndarray:
    """(turn, rate) values less what is usual at that position and length, on that side."""
    turns, centred = sample.turns, np.zeros(sample.rates.common.shape)
    every = pd.DataFrame({"direction": turns.direction, "turn": np.minimum(turns.turn, _POSITIONS)})
    every["stratum"] = turns.strata(sample.plan.within).code
    for _, rows in directions(every[turns.usable]):
        weight, cell = turns.own.trust[rows.index], rows.groupby(["stratum", "turn"]).ngroup()
        lengths = sample.length_terms(rows).to_numpy()
        centred[rows.index] = cleared(sample.rates.common[rows.index], cell, lengths, weight)
    return centred


def _estimate(rows: pd.DataFrame, bootstrap: Bootstrap) -> Estimate | None:
    """One side's shift. A drifting topic makes it negative, so only a rise is a finding."""
    unit = max(np.average(rows["opening_square"], weights=rows["weight"]), 1e-30)
    rows = rows.assign(
        progress=rows["turn"] / max(np.ptp(rows["turn"]), 1),
        toward_partner_alone=rows["toward_partner"] - rows["toward_self"],
        heard_toward_partner_alone=rows["heard_toward_partner"] - rows["heard_toward_self"],
    )
    rises = []
    for regression in (_RISE, _NET_RISE):
        if (draws := regression.draws(rows, bootstrap)) is None:
            return None
        rises.append(Estimate(draws / unit, BOOTSTRAP, {"term": "shift"}, signs=(POSITIVE,)))
    rise, net_rise = rises
    return less_clear(rise, net_rise, lambda row: row["lower"])
