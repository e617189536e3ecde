"""A few stand-ins for many groups, so that the likelihood's cost stops growing with their number.

It uses the groups' Z'[X y] only through sums of their outer products, within each pattern.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from accom_bayes.bayes.engines.statistics import Statistics

_GROUPS_AT_ONCE = 2000


@dataclass(frozen=True)
class Items:
    """`values` stand in for `zxy`, each with its `pattern`. The rest are empty with one level.

    owner[item]             the larger item that it is part of
    outer_pattern[owner]    shared by the `outer_size` larger groups whose members' patterns agree
    links[:, n]             a pattern, an outer pattern, and how many of the first one of those has
    """

    values: np.ndarray
    pattern: np.ndarray
    links: np.ndarray
    outer_size: np.ndarray
    owner: np.ndarray
    outer_pattern: np.ndarray
    place: np.ndarray


def items(data: Statistics) -> Items:
    """Where a factor crosses the groups each stays an item, at its `place`."""
    flat = data.zxy.reshape(len(data.zxy), data.zxy[0].size)
    scale = np.abs(flat).max(axis=0, initial=1e-300)
    outer = np.arange(len(flat)) if data.outer is None else data.outer
    values, pattern, links, sizes, owner = [], [], [], [], []
    outer_pattern: list[int] = []
    for number, members in enumerate(alike := _alike(outer, data.pattern)):
        block = flat[members].reshape(len(members), -1)
        if not data.matrices.crossed:
            block = _fewer(block, np.tile(scale, members.shape[1]))
        values.append(block.reshape(len(block) * members.shape[1], *data.zxy.shape[1:]))
        pattern.append(np.tile(data.pattern[members[0]], len(block)))
        if data.outer is not None:
            inner, count = np.unique(data.pattern[members[0]], return_counts=True)
            links += [(i, number, n) for i, n in zip(inner, count, strict=True)]
            owner += np.repeat(len(outer_pattern) + np.arange(len(block)), len(members[0])).tolist()
            outer_pattern += [number] * len(block)
            sizes.append(len(members))
    return Items(
        np.concatenate(values),
        np.concatenate(pattern),
        np.array(links, int).reshape(-1, 3).T.copy(),
        np.array(sizes, float),
        np.array(owner, int),
        np.array(outer_pattern, int),
        np.argsort(np.concatenate([members.ravel() for members in alike])),
    )


def _alike(outer: np.ndarray, pattern: np.ndarray) -> list[np.ndarray]:
    """For each outer pattern, its (larger group, member) groups, members in order of pattern."""
    order, count = np.lexsort([pattern, outer]), np.bincount(outer)
    starts, found = np.cumsum(count) - count, []
    for width in np.unique(count):
        members = order[starts[count == width, None] + np.arange(width)]
        code = np.unique(pattern[members], axis=0, return_inverse=True)[1]
        found += [members[rows] for rows in pd.Series(code).groupby(code).indices.values()]
    return found


def _fewer(block: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """As few rows as have the same sum of outer products."""
    if len(block) == 1 or not block.size:
        return block
    if len(block) > _GROUPS_AT_ONCE:  # triangular factors of slices keep the sum, in little memory
        slices = np.array_split(block, len(block) // _GROUPS_AT_ONCE + 1)
        block = np.concatenate([np.linalg.qr(part, "r") for part in slices])
    _, lengths, axes = np.linalg.svd(block / scale, full_matrices=False)
    return (lengths[:, None] * axes * scale)[lengths > 1e-10 * lengths[0]]
