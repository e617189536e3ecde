"""The `paper` baseline: one stranger's turn from any position, and what that alone produces."""

import numpy as np

from accom_bayes.pairs.matching import draw_neighbours
from accom_bayes.pairs.measures import Measure
from accom_bayes.pairs.turns import Turns

_TRIES = 200
_PLACEBO_DRAWS = 20


def draw_anywhere(
    turns: Turns, replies: np.ndarray, stratum: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """For each pair, pick another conversation, then a turn in it by the partner's side; or -1."""
    drawn = np.full(len(replies), -1)
    side = stratum * len(turns.direction.categories) + turns.direction.codes
    wanted = side[turns.partner[replies]]
    for code in np.unique(wanted):
        pool = np.flatnonzero(turns.usable & (side == code))
        pool = pool[np.argsort(turns.key[pool], kind="stable")]
        starts = np.flatnonzero(np.diff(turns.conversation[pool], prepend=-1))
        sizes = np.diff(starts, append=len(pool))
        waiting = np.flatnonzero(wanted == code)
        for _ in range(_TRIES):
            chosen = rng.integers(len(starts), size=len(waiting))
            rows = pool[starts[chosen] + rng.integers(sizes[chosen])]
            good = turns.strangers(replies[waiting], rows)
            drawn[waiting[good]] = rows[good]
            waiting = waiting[~good]
            if not len(waiting):
                break
    return drawn


def placebo_gaps(
    turns: Turns,
    replies: np.ndarray,
    drawn: np.ndarray,
    stratum: np.ndarray,
    measures: list[Measure],
    rng: np.random.Generator,
) -> np.ndarray:
    """(measure, pair) gap that this baseline gives when the partner is a stranger too.

    The strangers already drawn are dealt out again, so no further turn has to be measured.
    """
    total = np.zeros((len(measures), len(replies)))
    count = np.zeros(len(replies))
    side = stratum[replies] * len(turns.direction.categories) + turns.direction.codes[drawn]
    by_side = np.argsort(side, kind="stable")
    anywhere = np.empty_like(drawn)
    neighbours = draw_neighbours(
        turns, replies, stratum, rng, by_length=False, times=_PLACEBO_DRAWS
    )
    for in_place in neighbours:
        anywhere[by_side] = drawn[np.lexsort([rng.random(len(drawn)), side])]
        good = (in_place >= 0) & turns.strangers(replies, anywhere)
        count += good
        for out, measure in zip(total, measures, strict=True):
            out += good * (measure(replies, in_place) - measure(replies, anywhere))
    with np.errstate(invalid="ignore"):
        return total / count
