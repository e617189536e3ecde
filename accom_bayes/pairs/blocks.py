"""A matching's cells, cut into blocks of pairs that are alike in length.

Sorted by the length of the turn answered, a cell is cut into *bands*, and two neighbouring bands
make a *block*. No cut falls between two turns of the same length.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from accom_bayes.corpus.turns import mixed
from accom_bayes.pairs.matching import combined, nth_largest
from accom_bayes.pairs.pairs import Pairs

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


def blocks(
    pairs: Pairs,
    cell: np.ndarray,
    key: np.ndarray,
    *,
    nearby: bool,
    by_length: bool,
    wanted: np.ndarray | None = None,
) -> Iterator[Blocks]:
    """Blocks of one size at a time.

    Parameters
    ----------
    cell, nearby : as a `Matching` has them.
    key : by turn, a hash that deals out the blocks that are too large.
    wanted : a mask of pairs. Blocks that have none of them are passed over.
    """
    turns, reply, source = pairs.turns, pairs.reply, pairs.source
    unit = np.arange(len(pairs)) if nearby else pairs.cluster
    weight = _capped(cell, unit)
    length = turns.features.tokens[source] if by_length else np.zeros_like(source)
    size = np.clip(np.bincount(cell, weight) // _BANDS, _NARROWEST, _WIDEST)
    band = _cut(combined(cell, length), cell, weight, size)
    block = cell if nearby else _cut(band, cell, weight, 2 * size)

    # Salted by position, so that the same conversations do not share a part at every turn.
    order = np.lexsort([mixed(key[reply] + mixed(turns.position[reply])), block])
    by_size: dict[int, list[np.ndarray]] = {}
    for members in np.split(order, np.flatnonzero(np.diff(block[order])) + 1):
        for part in _dealt(members, weight) if len(members) > 2 * _PART else [members]:
            if wanted is None or wanted[part].any():
                by_size.setdefault(len(part), []).append(part)
    for n, same in by_size.items():
        step = max(_CELLS_AT_ONCE // n**2, 1)
        for start in range(0, len(same), step):
            members = np.stack(same[start : start + step])
            others = members[:, None, :]
            if nearby:
                apart = pairs.not_adjacent(members[:, :, None], reply[others])
            else:
                apart = pairs.strangers(members[:, :, None], reply[others], source[others])
            together = (unit[members][:, :, None] == unit[others]).sum(axis=-1)
            yield Blocks(members, apart, band[members], 1 / together)


def _capped(cell: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """What each pair counts toward a band's size. A block needs three clusters, so none may count
    for more than the third largest does."""
    each = pd.Series(cell).groupby([cell, unit])
    return np.minimum(nth_largest(each.size(), 3)[cell] / each.transform("size").to_numpy(), 1)


def _cut(piece: np.ndarray, cell: np.ndarray, weight: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Join a cell's neighbouring pieces until they have its `size`, and leave no short rest."""
    weights, cells = np.bincount(piece, weight), np.empty(piece.max() + 1, int)
    cells[piece] = cell
    rests = (np.cumsum(np.bincount(cell, weight))[cells] - np.cumsum(weights)).round(4)
    numbers, number, held = [], 0, 1e-6
    for added, rest, wanted in zip(
        *(a.tolist() for a in (weights, rests, size[cells])), strict=True
    ):
        numbers.append(number)
        held += added
        if rest <= 0 or (held >= wanted and rest >= 0.8 * wanted):
            number, held = number + 1, 1e-6
    return np.array(numbers)[piece]


def _dealt(members: np.ndarray, weight: np.ndarray) -> list[np.ndarray]:
    """Where one or two clusters crowd the block, the others serve in several of its parts."""
    crowd, others = members[weight[members] < 1], members[weight[members] == 1]
    shares = np.array_split(others, max(len(others) // _PART, 1))
    parts = np.array_split(crowd, max(len(crowd) // _PART, len(shares)))
    return [np.concatenate([part, shares[i % len(shares)]]) for i, part in enumerate(parts)]
