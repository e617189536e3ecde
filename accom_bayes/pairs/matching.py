"""The `matched`, `turn`, `local` and `drawn` baselines: other pairs of the same block."""

import numpy as np

from accom_bayes.measures.measure import Similarity
from accom_bayes.pairs.blocks import Blocks, blocks
from accom_bayes.pairs.pairs import Pairs

_OPENING, _SHORT = 4, 10  # turns and words, over which style and similarity change most
_SWEEPS = 6  # an even number


def expected_between(pairs: Pairs, measures: list[Similarity], *, by_length: bool) -> np.ndarray:
    """(2, measure, pair) similarity expected of strangers, NaN where a pair has too few; and for
    a `rare` measure, the variance of the gap that chance alone would give."""
    total, count = np.zeros((2, len(measures), len(pairs))), np.zeros(len(pairs))
    courses = _courses(pairs, by_length)
    for block in blocks(pairs, pairs.turns.fingerprint, by_length=by_length):
        reply, source = pairs.reply[block.members], pairs.source[block.members]
        for out, chance, measure in zip(*total, measures, strict=True):
            s = measure.crossed(reply, source)
            explained = _fitted(s, courses, block) if len(courses) else np.zeros(s.shape)
            between = additive_expectation(s - explained, block.apart, block.weight)
            found = ~np.isnan(between)
            between += _shift(s - explained, between, block) + explained.diagonal(0, 1, 2)
            np.add.at(out, block.members[found], between[found])
            if measure.measure.rare:
                np.add.at(chance, block.members[found], _chance_variance(s, block)[found])
        np.add.at(count, block.members[found], 1)
    with np.errstate(invalid="ignore"):
        return total / count


def additive_expectation(s: np.ndarray, apart: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """What s[j, j] would be if a reply's and a partner's own resemblance to anyone just added up.

    It is the weighted mean of s[j, k] + s[m, j] - s[m, k] over all mutual strangers j, k, m. No
    pair's own-partner similarity enters, so one pair's effect never leaks into another's gap.
    """
    apart = apart.astype(float)
    strangers = apart * weight[..., None, :]
    triples = strangers * (strangers @ apart)
    across = (triples * (s + s.mT)).sum(axis=-1)
    others = ((strangers @ (apart * s)) * strangers).sum(axis=-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(triples.any(axis=-1), (across - others) / triples.sum(axis=-1), np.nan)


def _shift(s: np.ndarray, between: np.ndarray, block: Blocks) -> np.ndarray | float:
    """How much more alike strangers are within each pair's band than its block leads one to expect.

    An expectation from the band alone has the same mean. But its noise largely cancels within the
    band, which a model cannot see, so intervals would be too wide.
    """
    if not (several := np.ptp(block.band, axis=-1, keepdims=True) > 0).any():
        return 0.0
    weight, between, same = (
        block.weight * ~np.isnan(between),
        np.nan_to_num(between),
        block.same_band,
    )
    both = (block.apart & same) * weight[:, :, None] * weight[:, None, :]
    excess = (both * (s - (between[:, :, None] + between[:, None, :]) / 2)).sum(axis=-1)
    total, size = (np.einsum("bjk,bk->bj", same, part) for part in (excess, both.sum(axis=-1)))
    return several * total / np.maximum(size, 1e-12)


def _courses(pairs: Pairs, by_length: bool) -> np.ndarray:
    """(course, 2, pair) numbers that a reply and its source share more finely than blocks match.

    In a stretch, both speakers may move the same way, fastest as a conversation opens, and long
    turns draw long replies. In a range of ages, both may have the style of their own age.
    """
    turns = pairs.turns
    found = [[x.fillna(0).to_numpy()[pairs.reply]] * 2 for x in turns.near(pairs.within).values()]
    if pairs.local:
        found.append([np.log(turns.position[pairs.reply] + _OPENING)] * 2)
    if pairs.local and by_length:
        tokens = turns.features.tokens[np.stack([pairs.reply, pairs.source])]
        found.append(list(tokens / (tokens + _SHORT)))
    return np.array(found)


def _fitted(s: np.ndarray, courses: np.ndarray, block: Blocks) -> np.ndarray:
    """The part of s that the courses' products explain, by least squares over pairs apart."""
    courses = courses[..., block.members]
    courses = courses - courses.mean(axis=-1, keepdims=True)
    courses /= np.maximum(courses.std(axis=-1, keepdims=True), 1e-6)
    courses = courses[:, 0, :, :, None] * courses[:, 1, :, None, :]
    every = _residuals(np.concatenate([courses, s[None]]), block)
    sums = np.einsum("cbjk,dbjk->bcd", every[:-1] * block.apart, every)
    slopes = np.linalg.solve(sums[..., :-1] + np.eye(len(courses)), sums[..., -1:])[..., 0]
    return np.einsum("bc,cbjk->bjk", slopes, courses)


def _residuals(s: np.ndarray, block: Blocks) -> np.ndarray:
    """Less each reply's mean over its strangers, and each source's."""
    apart = block.apart / np.maximum(block.apart.sum(axis=-1, keepdims=True), 1)
    for _ in range(_SWEEPS):
        s = (s - (s * apart).sum(axis=-1, keepdims=True)).mT
    return s


def _chance_variance(s: np.ndarray, block: Blocks) -> np.ndarray:
    """From the strangers, of whom there are enough to show coincidences that partners may lack."""
    others = np.maximum(block.apart.sum(axis=-1), 2.5)
    square = (block.apart * _residuals(s, block) ** 2).sum(axis=-1) / (others - 2)
    return square * (1 + 1 / others)


def draw_neighbours(
    pairs: Pairs, rng: np.random.Generator, *, by_length: bool, times: int = 1
) -> np.ndarray:
    """(times, pair) source turn of a random stranger in the pair's band, or -1."""
    drawn = np.full((times, len(pairs)), -1)
    for block in blocks(pairs, pairs.turns.key, by_length=by_length):
        apart = block.apart & block.same_band
        available = apart.sum(axis=-1)
        strangers_first = np.argsort(~apart, axis=-1, kind="stable")
        for out in drawn:
            rank = rng.integers(np.maximum(available, 1))
            pick = np.take_along_axis(strangers_first, rank[..., None], axis=-1)[..., 0]
            chosen = pairs.source[np.take_along_axis(block.members, pick, axis=1)]
            out[block.members] = np.where(available > 0, chosen, -1)
    return drawn
