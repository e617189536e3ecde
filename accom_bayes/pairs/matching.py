"""The `matched`, `turn` and `drawn` baselines: strangers at the same position."""

from collections.abc import Iterator

import numpy as np

from accom_bayes.measures.measure import Similarity
from accom_bayes.pairs.pairs import Pairs

_BLOCKS, _SMALLEST, _LARGEST = 30, 4, 64
_CELLS_AT_ONCE = 1_000_000


def blocks(pairs: Pairs, *, by_length: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Cut the pairs at each position into blocks.

    It yields (block, n) indices into `pairs`, and (block, n, n) whether two of them are strangers.
    """
    turns, reply, source = pairs.turns, pairs.reply, pairs.source
    position, codes = turns.position[reply], turns.direction.codes
    cell = np.stack([position, codes[source], codes[reply], pairs.stratum[reply]])
    length = turns.features.tokens[source] if by_length else np.zeros_like(source)
    # Salted by position, so that the same conversations do not share a block at every turn.
    tie = _mix(turns.key[reply] + _mix(position.astype(np.uint64)))
    order = np.lexsort([tie, length, *cell])
    edges = np.flatnonzero(np.diff(cell[:, order]).any(axis=0)) + 1

    by_size: dict[int, list[np.ndarray]] = {}
    for members in np.split(order, edges):
        size = np.clip(len(members) // _BLOCKS, _SMALLEST, _LARGEST) if by_length else _LARGEST
        for block in np.array_split(members, max(len(members) // size, 1)):
            by_size.setdefault(len(block), []).append(block)
    for n, same in by_size.items():
        step = max(_CELLS_AT_ONCE // n**2, 1)
        for start in range(0, len(same), step):
            block = np.stack(same[start : start + step])
            others = block[:, None, :]
            yield block, pairs.strangers(block[:, :, None], reply[others], source[others])


def expected_between(pairs: Pairs, measures: list[Similarity], *, by_length: bool) -> np.ndarray:
    """(measure, pair) similarity expected of strangers; NaN where a pair has too few."""
    between = np.full((len(measures), len(pairs)), np.nan)
    for block, apart in blocks(pairs, by_length=by_length):
        for out, measure in zip(between, measures, strict=True):
            similarity = measure.crossed(pairs.reply[block], pairs.source[block])
            out[block] = additive_expectation(similarity, apart.astype(float))
    return between


def additive_expectation(s: np.ndarray, apart: np.ndarray) -> np.ndarray:
    """What s[j, j] would be if a reply's and a partner's own resemblance to anyone just added up.

    It is the mean of s[j, k] + s[m, j] - s[m, k] over all mutual strangers j, k, m. No pair's
    own-partner similarity enters, so one pair's effect never leaks into another's gap.
    """
    weight = apart * (apart @ apart)
    across = (weight * (s + s.swapaxes(-1, -2))).sum(axis=-1)
    others = ((apart @ (apart * s)) * apart).sum(axis=-1)
    with np.errstate(invalid="ignore"):
        return (across - others) / weight.sum(axis=-1)


def draw_neighbours(
    pairs: Pairs, rng: np.random.Generator, *, by_length: bool, times: int = 1
) -> np.ndarray:
    """(times, pair) source turn of a random stranger in the pair's block, or -1."""
    drawn = np.full((times, len(pairs)), -1)
    for block, apart in blocks(pairs, by_length=by_length):
        available = apart.sum(axis=-1)
        strangers_first = np.argsort(~apart, axis=-1, kind="stable")
        for out in drawn:
            rank = rng.integers(np.maximum(available, 1))
            pick = np.take_along_axis(strangers_first, rank[..., None], axis=-1)[..., 0]
            chosen = pairs.source[np.take_along_axis(block, pick, axis=1)]
            out[block] = np.where(available > 0, chosen, -1)
    return drawn


def _mix(x: np.ndarray) -> np.ndarray:
    """A fixed 64-bit scramble, so that results do not move with a library's hash."""
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        x = (x ^ (x >> np.uint64(31))) * np.uint64(multiplier)
    return x ^ (x >> np.uint64(31))
