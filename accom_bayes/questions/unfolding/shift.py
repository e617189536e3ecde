"""Whether a side moves, for good, toward the style with which its own partner opened.

It works on plain rates, since similarities rise whenever turns lengthen. Where talk opens in set
phrases and each pair's style only then comes through, later turns grow like *both* openings. So
any rise toward the speaker's own early turns is taken off.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from accom_bayes.errors import TooLittleData
from accom_bayes.findings import claim, find
from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.inference.fixed_effects import cleared, demeaned
from accom_bayes.inference.verdict import POSITIVE, UNCLEAR
from accom_bayes.pairs.clustered import Joint
from accom_bayes.pairs.gaps import directions
from accom_bayes.questions.unfolding.course import Course, in_slope
from accom_bayes.results import Result, interval
from accom_bayes.sentences import capital, side
from accom_bayes.statement import Statement
from accom_bayes.verdict import verdict

# The speaker's own come after the partner's, so they show at least as much of the pair's style.
_OPENING, _EARLY, _LATER = (0, 1), (1, 2), 3
_POSITIONS = 12  # turns that each have a mean of their own
_MEANING = (
    "`shift` is the rise, over the turns named, in the weight that the partner's first two turns "
    "have in a side's rates, less any rise in that of its own early turns. It cannot see a move "
    "that is made at once, or toward what the opening does not show, and a drifting topic hides it."
)


def later_turns(course: Course) -> pd.DataFrame:
    """Those that have a partner's opening to be compared with, and their products with it."""
    turns, rows = course.turns, course.rows
    later = rows[(rows["turn"] >= _LATER) & (turns.partner[rows.index] >= 0)]
    later = in_slope(later.assign(partner=turns.voice[turns.partner[later.index]]))
    products = _products(course, later) if len(later) and not course.few else later.assign(weight=0)
    used = products[products["weight"] > 0]
    used = used[used.groupby("direction")["unit"].transform("nunique") >= MIN_CLUSTERS]
    if used.empty:
        raise TooLittleData(
            f"It needs {MIN_CLUSTERS} independent conversations with six turns a side or more."
        )
    return used


def shift(course: Course) -> Result:
    rows, used = course.rows, later_turns(course)
    found = []
    said: list[str] = []
    for direction, part in (sides := list(directions(used))):
        row = _slopes(part)
        # A drifting topic makes it negative, so only a rise is a finding.
        clear = verdict(row, len(sides) - 1) == POSITIVE
        row |= {"direction": direction, "term": "shift", "verdict": POSITIVE if clear else UNCLEAR}
        found.append(row)
        figures = f"over turns {part['turn'].min()}-{part['turn'].max()} (shift {interval(row)})"
        if shown := find([row], ["shifts"]):
            said.append(Statement(f"{capital(claim(*shown))} {figures}.", *shown))
        else:
            said.append(
                f"No move by {side(direction)} toward the partner's opening is shown {figures}. "
                "That does not show that there is none."
            )
    left_out = {"turns from shift (early, last, late, or with no opening)": len(rows) - len(used)}
    estimates = pd.DataFrame(found)
    return Result("Shift", {"estimates": estimates}, said, [_MEANING], left_out)


def _products(course: Course, later: pd.DataFrame) -> pd.DataFrame:
    """Each later turn's product with the partner's opening and its own, and the first's square."""
    turns, rare, rows = course.turns, course.rates.rare, later.index.to_numpy()
    common, trust = _centred(course), turns.own.trust * turns.usable
    for name, voice, window in (("toward", "partner", _OPENING), ("own", "voice", _EARLY)):
        early = np.flatnonzero(np.isin(turns.turn, window))
        shape = (turns.voice.max() + 1, len(trust))
        total = np.bincount(turns.voice[early], trust[early], shape[0])
        share = trust[early] / np.maximum(total, 1e-12)[turns.voice[early]]
        mean, who = sparse.csr_array((share, (turns.voice[early], early)), shape), later[voice]
        opening = (mean @ common)[who]
        product, square = (opening * common[rows]).sum(axis=1), (opening**2).sum(axis=1)
        if rare is not None:
            opening = (mean @ rare)[who.to_numpy()]
            product += (opening * rare[rows]).sum(axis=1) - rare[rows] @ opening.mean(axis=0)
            square += (opening * opening).sum(axis=1)
        later = later.assign(**{name: product})
        if name == "toward":
            later = later.assign(square=square, weight=trust[rows] * total[who])
    return later


def _centred(course: Course) -> np.ndarray:
    """Rates less what is usual at that position and length, on that side."""
    turns, found = course.turns, np.zeros(course.rates.common.shape)
    every = pd.DataFrame({"direction": turns.direction, "turn": np.minimum(turns.turn, _POSITIONS)})
    every["stratum"] = turns.strata(course.plan.within, "matched")[0]
    for _, rows in directions(every[turns.usable]):
        weight, cell = turns.own.trust[rows.index], rows.groupby(["stratum", "turn"]).ngroup()
        found[rows.index] = cleared(
            course.rates.common[rows.index], cell, course.lengths(rows), weight
        )
    return found


def _slopes(rows: pd.DataFrame) -> dict[str, Any]:
    """The less clear of the rise toward the partner, and that rise less the one toward oneself."""
    weight, turn = rows["weight"].to_numpy(), rows[["turn"]].to_numpy(float)
    x = demeaned(turn / max(np.ptp(turn), 1), rows.groupby(["voice", "partner"]).ngroup(), weight)
    y = rows[["toward", "own"]].to_numpy() / max(np.average(rows["square"], weights=weight), 1e-30)
    both = Joint.of(
        y.T.ravel(), np.kron(np.eye(2), x), np.tile(rows["unit"], 2), np.tile(weight, 2)
    )
    return min(both.row([1, 0]), both.row([1, -1]), key=lambda row: row["lower"])
