"""The `paper` baseline: one stranger's turn from any position, and what that alone produces."""

import numpy as np

from accom_bayes.measures.measure import Similarity
from accom_bayes.pairs.expectation import draw_neighbours
from accom_bayes.pairs.pairs import Pairs

_TRIES = 200
_PLACEBO_DRAWS = 20


def draw_anywhere(pairs: Pairs, rng: np.random.Generator) -> np.ndarray:
    """For each pair, pick another conversation, then a turn in it by the source's side; or -1."""
    turns, drawn = pairs.turns, np.full(len(pairs), -1)
    side = pairs.strata.code * len(turns.direction.categories) + turns.direction.codes
    wanted = side[pairs.source]
    for code in np.unique(wanted):
        pool = np.flatnonzero(turns.usable & (side == code))
        pool = pool[np.argsort(turns.key[pool], kind="stable")]
        starts = np.flatnonzero(np.diff(turns.conversation[pool], prepend=-1))
        sizes = np.diff(starts, append=len(pool))
        waiting = np.flatnonzero(wanted == code)
        for _ in range(_TRIES):
            chosen = rng.integers(len(starts), size=len(waiting))
            rows = pool[starts[chosen] + rng.integers(sizes[chosen])]
            good = pairs.strangers(waiting, rows, turns.partner[rows])
            drawn[waiting[good]] = rows[good]
            waiting = waiting[~good]
            if not len(waiting):
                break
    return drawn


def placebo_gaps(
    pairs: Pairs, drawn: np.ndarray, measures: list[Similarity], rng: np.random.Generator
) -> np.ndarray:
    """(measure, pair) gap that this baseline gives when the partner is a stranger too.

    The strangers already drawn are dealt out again, so no further turn has to be measured.
    """
    turns, replies, stratum = pairs.turns, pairs.reply, pairs.strata.code
    total = np.zeros((len(measures), len(replies)))
    count = np.zeros(len(replies))
    side = stratum[replies] * len(turns.direction.categories) + turns.direction.codes[drawn]
    by_side = np.argsort(side, kind="stable")
    anywhere = np.empty_like(drawn)
    for in_place in draw_neighbours(pairs, rng, by_length=False, times=_PLACEBO_DRAWS):
        anywhere[by_side] = drawn[np.lexsort([rng.random(len(drawn)), side])]
        good = (in_place >= 0) & pairs.strangers(
            np.arange(len(pairs)), anywhere, turns.partner[anywhere]
        )
        count += good
        for out, measure in zip(total, measures, strict=True):
            reply = replies[good]
            out[good] += measure(reply, in_place[good]) - measure(reply, anywhere[good])
    with np.errstate(invalid="ignore"):
        return total / count
