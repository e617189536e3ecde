"""Rows that share a turn, and so have residuals that go together.

A pair's two similarities share their reply. So its own-partner row is replaced by the gap, and the
strangers' row by what the gap leaves unexplained of it. That changes no coefficient's meaning.

An exchange's two directions share a turn too. With sds s and t, correlation tanh(a), and residuals
u and v, the precision's quadratic form is

    u^2/s^2 + v^2/t^2  +  sinh(a)^2 (u^2/s^2 + v^2/t^2)  -  sinh(a) cosh(a) 2uv/(st)

The collapsed engine takes the last two parts as further classes of rows, each with its factor.
"""

from typing import Any

import numpy as np
import pandas as pd

from accom_bayes.bayes.matrices import ModelMatrices
from accom_bayes.bayes.priors import ON_DATA_SCALE
from accom_bayes.bayes.spec import Spec
from accom_bayes.inference.clusters import MIN_CLUSTERS

# Within an exchange: of its gaps, and of its strangers' rows.
RESIDUAL_CORRELATIONS = ("residual_correlation", "baseline_correlation")
_NONE = np.empty((2, 0), dtype=int)


def links_pairs(spec: Spec) -> bool:
    """Whether this model is one that allows for a pair's two rows sharing their reply."""
    allowed = spec.correlated and not spec.published and spec.family in ON_DATA_SCALE
    return allowed and spec.response == "similarity"


class Residuals:
    """`exchanges` has (2, n) rows for each of `names`. With `paired`, a row has its `other`."""

    def __init__(self, spec: Spec, matrices: ModelMatrices) -> None:
        self.paired, self.exchanges = False, list[np.ndarray]()
        if spec.family not in ON_DATA_SCALE or not spec.correlated:
            return
        own = matrices.distinct["is_within"].to_numpy()[matrices.row] == 1
        if matrices.pair is not None and links_pairs(spec):
            self._pair(matrices, matrices.pair, own)
        if matrices.mean.group and (spec.response == "gap" or self.paired):
            found = [
                _exchanges(matrices, np.flatnonzero(rows)) for rows in (own, ~own) if rows.any()
            ]
            self.exchanges = found if all(rows.size for rows in found) else []

    @property
    def names(self) -> tuple[str, ...]:
        return RESIDUAL_CORRELATIONS[: len(self.exchanges)]

    def _pair(self, matrices: ModelMatrices, pair: np.ndarray, own: np.ndarray) -> None:
        slots = np.empty((2, pair.max() + 1), int)
        slots[own.astype(int), pair] = np.arange(len(pair))
        self.other = other = slots[1 - own, pair]
        if any((group != group[other]).any() for group in matrices.groups.values()):
            return
        # By least squares within each direction's conversations: any near value serves as well.
        side = matrices.distinct["direction"].cat.codes.to_numpy()[matrices.row]
        values = pd.DataFrame({"gap": matrices.y - matrices.y[other], "rest": matrices.y[other]})
        voices = values.groupby([own, side, matrices.conversation])
        alone = voices["gap"].transform("size") == 1
        values -= voices.transform("mean").mask(
            alone, values.groupby([own, side]).transform("mean")
        )
        sums = values[own].mul(values["gap"][own], axis=0).groupby(side[own]).sum()
        slope = (sums["rest"] / np.maximum(sums["gap"], 1e-300)).to_numpy()[side]
        self.mix = np.where(own, [[1], [-1]], [1 + slope, -slope])
        self.paired = True

    def apart(self, values: Any) -> Any:
        """Values whose last axis is the rows, with each pair's two made independent."""
        if not self.paired:
            return values
        return self.mix[0] * values + self.mix[1] * values[..., self.other]

    def together(self, values: np.ndarray) -> np.ndarray:
        """The inverse of `apart`."""
        if not self.paired:
            return values
        return self.mix[0, self.other] * values - self.mix[1] * values[self.other]

    def noise(self, size: int, correlations: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Standard normals, correlated within exchanges."""
        noise = rng.normal(size=size)
        for (first, second), r in zip(self.exchanges, correlations, strict=True):
            noise[second] = r * noise[first] + np.sqrt(1 - r**2) * noise[second]
        return noise


def _exchanges(matrices: ModelMatrices, among: np.ndarray) -> np.ndarray:
    """(2, exchange) rows of the two directions at one turn of one conversation.

    There are none unless the conversations are dialogues, long enough to tell this correlation
    from that of the group effects.
    """
    direction, row = matrices.distinct["direction"].cat, matrices.row[among]
    if len(direction.categories) != 2:
        return _NONE
    turn, turns = pd.factorize(matrices.distinct["turn"])
    key = matrices.conversation[among].astype(np.int64) * len(turns) + turn[row]
    if key.max() > 4 * len(key):  # a few long conversations would leave most slots empty
        key = pd.factorize(key, sort=True)[0]
    slots = np.full((2, key.max() + 1), -1)
    slots[direction.codes.to_numpy()[row], key] = among
    if (slots >= 0).sum() < len(key):
        return _NONE
    rows = slots[:, (slots >= 0).all(axis=0)]
    group = matrices.smallest_group[rows]
    rows = rows[:, group[0] == group[1]]
    several = (np.bincount(matrices.smallest_group[rows[0]]) > 1).sum() >= MIN_CLUSTERS
    return rows if several else _NONE


def factors(correlation: np.ndarray) -> np.ndarray:
    """(3, ...) what multiplies the precision of plain, squared and crossed classes."""
    rest = 1 - correlation**2
    return np.stack([np.ones_like(rest), correlation**2 / rest, -correlation / rest])
