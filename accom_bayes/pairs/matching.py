"""Which pairs may be compared with each other. A *matching* puts those that may into one *cell*.

A design has several, from the closest. A reply takes the first whose cell has enough others.
In every one, all the replies or all the turns answered come from the same side. Differences among
the rest then add up, and `expectation.additive_expectation` takes them out.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.pairs.pairs import Pairs
from accom_bayes.pairs.turns import Turns

END_EXCHANGES = 2  # at each end of a conversation, that are taken for greetings and farewells
_EARLY, _GROWTH = 22, 1.25  # from this position on, those within this ratio are pooled
_PLENTY = 20  # clusters at one position, which then need no pooling
_LAST = 5  # beyond the end of the fifth longest conversation, all positions are pooled


@dataclass(frozen=True)
class Matching:
    """
    Attributes
    ----------
    cells : (pair,) numbers of cells, from 0.
    nearby : whether a cell is part of one conversation, and so holds no strangers.
    words : what a reply is then compared with.
    """

    cells: Callable[[Pairs], np.ndarray]
    nearby: bool
    words: str


def combined(*keys: np.ndarray) -> np.ndarray:
    """A number for each combination of whole numbers from 0, in their order."""
    code = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        code = pd.factorize(code * (int(key.max()) + 1) + key, sort=True)[0]
    return code


def nth_largest(values: pd.Series, n: int) -> np.ndarray:
    """For each code in the index's first level; or the least, where there are fewer."""
    return values.sort_values().groupby(level=0).tail(n).groupby(level=0).min().to_numpy()


def _same_position(pairs: Pairs) -> np.ndarray:
    turns, cluster = pairs.turns, pairs.cluster
    roles, position = turns.direction.codes, turns.position[pairs.reply]
    kind = combined(
        pairs.strata.code[pairs.reply], roles[pairs.source], roles[pairs.reply], _own_turn(pairs)
    )
    if (late := position >= _EARLY).any():
        step = position.copy()
        step[late] = _EARLY + np.log(position[late] / _EARLY) // np.log(_GROWTH)
        end = nth_largest(pd.Series(step).groupby([kind, cluster]).max(), _LAST)
        # A script has its words at exact positions, so those are pooled only for want of strangers.
        reached_by = pd.Series(cluster).groupby([kind, position]).transform("nunique")
        pooled = position.max() + 1 + np.minimum(step, end[kind])
        position = np.where(~late | (reached_by >= _PLENTY), position, pooled)
    return _by_turns_left(pairs, combined(kind, position))


def _same_role(pairs: Pairs) -> np.ndarray:
    turns = pairs.turns
    cell = combined(
        pairs.strata.whoever_is_given[pairs.reply],
        _shared_role(turns)[pairs.reply],
        _own_turn(pairs),
        np.minimum(turns.position[pairs.reply], _EARLY),
    )
    return _by_turns_left(pairs, cell)


def _shared_role(turns: Turns) -> np.ndarray:
    """By turn, a number for its role. Those that are just one person's label count as one role."""
    holders = pd.Series(turns.person).groupby(turns.direction.codes)
    personal = (holders.transform("nunique") == 1) & (turns.person >= 0)
    return np.where(personal, 0, turns.direction.codes + 1)


def _own_turn(pairs: Pairs) -> np.ndarray:
    """Whether the source is the replier's own earlier turn, as at even lags."""
    return pairs.turns.voice[pairs.source] == pairs.turns.voice[pairs.reply]


def _by_turns_left(pairs: Pairs, cell: np.ndarray) -> np.ndarray:
    """Cells cut again by the turns that are left, since partners say their farewells together.

    A stage that too few clusters are at joins the cell's commonest.
    """
    stage = np.minimum(pairs.turns.remaining[pairs.reply], 2 * END_EXCHANGES)
    size = pd.Series(pairs.cluster).groupby([cell, stage]).transform("nunique")
    commonest = stage[(size * (2 * END_EXCHANGES + 1) + stage).groupby(cell).transform("idxmax")]
    return combined(cell, np.where(size >= MIN_CLUSTERS, stage, commonest))


def _in_stretch(pairs: Pairs, *ends: np.ndarray) -> np.ndarray:
    """Pairs of one stretch that have the same speakers at these ends."""
    speakers = [pairs.turns.voice[rows] for rows in ends]
    return combined(pairs.stretch, pairs.strata.code[pairs.reply], *speakers, _own_turn(pairs))


SAME_POSITION = Matching(_same_position, False, "strangers in the same roles, at the same position")
SAME_ROLE = Matching(
    _same_role, False, "what strangers in the same role answered, at a similar position"
)
SAME_SPEAKERS = Matching(
    lambda pairs: _in_stretch(pairs, pairs.reply, pairs.source),
    True,
    "the same partner's other turns nearby",
)
SAME_REPLIER = Matching(
    lambda pairs: _in_stretch(pairs, pairs.reply),
    True,
    "the other turns nearby that the same speaker answered",
)
SAME_PARTNER = Matching(
    lambda pairs: _in_stretch(pairs, pairs.source),
    True,
    "the same partner's turns nearby that others answered",
)
