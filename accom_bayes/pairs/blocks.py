"""Which pairs are compared with each other: those alike in position, and in length.

A *cell* has the pairs at one position, and near the end, at one distance from it. Sorted by the
length of the turn answered, it is cut into *bands*, and neighbouring bands make a *block*. No cut
falls between two turns of the same length.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from accom_bayes.corpus.turns import mixed
from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.pairs.gaps import END_EXCHANGES
from accom_bayes.pairs.pairs import Pairs

_EARLY, _GROWTH = 22, 1.25  # from this position on, those within this ratio are pooled
_PLENTY = 20  # clusters at one position, which then need no pooling
_LAST = 5  # beyond the end of the fifth longest conversation, all are
_BANDS, _NARROWEST, _WIDEST = 30, 5, 32
_PART = 64  # a block of over twice this many is dealt into parts, since its cost is cubic
_CELLS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Blocks:
    """(block, n) `members`, as indices into the pairs, and (block, n, n) whether two are `apart`.

    A cluster's members share a `weight` of 1, so that no one person is most of a baseline.
    """

    members: np.ndarray
    apart: np.ndarray
    band: np.ndarray
    weight: np.ndarray

    @property
    def same_band(self) -> np.ndarray:
        return self.band[:, :, None] == self.band[:, None, :]


def blocks(pairs: Pairs, key: np.ndarray, *, by_length: bool) -> Iterator[Blocks]:
    """Blocks of one size at a time. `key`, by turn, deals out those that are too large."""
    turns, reply, source = pairs.turns, pairs.reply, pairs.source
    unit = np.arange(len(pairs)) if pairs.local else turns.cluster[turns.conversation[reply]]
    cell = _nearby(pairs) if pairs.local else _by_stage(pairs, _at_position(pairs, unit), unit)
    weight = _capped(cell, unit)
    length = turns.features.tokens[source] if by_length else np.zeros_like(source)
    size = np.clip(np.bincount(cell, weight) // _BANDS, _NARROWEST, _WIDEST)
    band = _cut(_codes(cell, length), cell, weight, size)
    block = cell if pairs.local else _cut(band, cell, weight, 2 * size)

    # Salted by position, so that the same conversations do not share a part at every turn.
    order = np.lexsort([mixed(key[reply] + mixed(turns.position[reply])), block])
    by_size: dict[int, list[np.ndarray]] = {}
    for members in np.split(order, np.flatnonzero(np.diff(block[order])) + 1):
        for part in _dealt(members, weight) if len(members) > 2 * _PART else [members]:
            by_size.setdefault(len(part), []).append(part)
    for n, same in by_size.items():
        step = max(_CELLS_AT_ONCE // n**2, 1)
        for start in range(0, len(same), step):
            members = np.stack(same[start : start + step])
            others = members[:, None, :]
            apart = pairs.strangers(members[:, :, None], reply[others], source[others])
            together = (unit[members][:, :, None] == unit[others]).sum(axis=-1)
            yield Blocks(members, apart, band[members], 1 / together)


def _codes(*keys: np.ndarray) -> np.ndarray:
    """A number for each combination of whole numbers from 0, in their order."""
    code = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        code = pd.factorize(code * (int(key.max()) + 1) + key, sort=True)[0]
    return code


def _nearby(pairs: Pairs) -> np.ndarray:
    voice = pairs.turns.voice
    return _codes(
        pairs.stretch, pairs.stratum[pairs.reply], voice[pairs.reply], voice[pairs.source]
    )


def _at_position(pairs: Pairs, cluster: np.ndarray) -> np.ndarray:
    roles, position = pairs.turns.direction.codes, pairs.turns.position[pairs.reply]
    own = pairs.turns.voice[pairs.source] == pairs.turns.voice[pairs.reply]
    kind = _codes(pairs.stratum[pairs.reply], roles[pairs.source], roles[pairs.reply], own)
    if not (late := position >= _EARLY).any():
        return _codes(kind, position)
    step = position.copy()
    step[late] = _EARLY + np.log(position[late] / _EARLY) // np.log(_GROWTH)
    end = _nth_largest(pd.Series(step).groupby([kind, cluster]).max(), _LAST)
    # A script has its words at exact positions, so those are pooled only for want of strangers.
    exact = ~late | (pd.Series(cluster).groupby([kind, position]).transform("nunique") >= _PLENTY)
    return _codes(kind, np.where(exact, position, position.max() + 1 + np.minimum(step, end[kind])))


def _by_stage(pairs: Pairs, cell: np.ndarray, cluster: np.ndarray) -> np.ndarray:
    """Cells cut again by the turns that are left, since partners say their farewells together.

    A stage that too few clusters are at joins the cell's commonest.
    """
    stage = np.minimum(pairs.turns.remaining[pairs.reply], 2 * END_EXCHANGES)
    size = pd.Series(cluster).groupby([cell, stage]).transform("nunique")
    commonest = stage[(size * (2 * END_EXCHANGES + 1) + stage).groupby(cell).transform("idxmax")]
    return _codes(cell, np.where(size >= MIN_CLUSTERS, stage, commonest))


def _nth_largest(values: pd.Series, n: int) -> np.ndarray:
    """For each code in the index's first level; or the least, where there are fewer."""
    return values.sort_values().groupby(level=0).tail(n).groupby(level=0).min().to_numpy()


def _capped(cell: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """What each pair counts toward a band's size. A block needs three clusters, so none may count
    for more than the third largest does."""
    each = pd.Series(cell).groupby([cell, unit])
    return np.minimum(_nth_largest(each.size(), 3)[cell] / each.transform("size").to_numpy(), 1)


def _cut(piece: np.ndarray, cell: np.ndarray, weight: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Join a cell's neighbouring pieces until they have its `size`, and leave no short rest."""
    weights, cells = np.bincount(piece, weight), np.empty(piece.max() + 1, int)
    cells[piece] = cell
    rests = (np.cumsum(np.bincount(cell, weight))[cells] - np.cumsum(weights)).round(4)
    found, number, held = [], 0, 1e-6
    for added, rest, wanted in zip(
        *(a.tolist() for a in (weights, rests, size[cells])), strict=True
    ):
        found.append(number)
        held += added
        if rest <= 0 or (held >= wanted and rest >= 0.8 * wanted):
            number, held = number + 1, 1e-6
    return np.array(found)[piece]


def _dealt(members: np.ndarray, weight: np.ndarray) -> list[np.ndarray]:
    """Where one or two clusters crowd the block, the others serve in several of its parts."""
    crowd, others = members[weight[members] < 1], members[weight[members] == 1]
    shares = np.array_split(others, max(len(others) // _PART, 1))
    parts = np.array_split(crowd, max(len(crowd) // _PART, len(shares)))
    return [np.concatenate([part, shares[i % len(shares)]]) for i, part in enumerate(parts)]
