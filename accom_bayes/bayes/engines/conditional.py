"""Group effects given the other parameters, in the kernel's notation, by draw and group."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from accom_bayes.bayes.engines.statistics import Statistics

_VALUES_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Level:
    """`spread` is a root of P: the effects are P b plus `spread` times standard normals."""

    spread: np.ndarray
    log_determinant: np.ndarray

    @classmethod
    def of(cls, a: np.ndarray, root: np.ndarray) -> "Level":
        root = root[:, None]
        lower = np.linalg.cholesky(np.eye(root.shape[-1]) + root.mT @ a @ root)
        diagonal = np.diagonal(lower, axis1=-2, axis2=-1)
        return cls(root @ np.linalg.inv(lower).mT, 2 * np.log(diagonal).sum(axis=-1))

    def whitened(self, b: np.ndarray) -> np.ndarray:
        return np.einsum("dgij,dgi->dgj", self.spread, b)

    def gain(self, b: np.ndarray) -> np.ndarray:
        """What the effects add to the log likelihood."""
        return ((self.whitened(b) ** 2).sum(axis=-1) - self.log_determinant) / 2

    def draw(self, b: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        whitened = self.whitened(b)
        return _times(self.spread, whitened + rng.normal(size=whitened.shape))


@dataclass(frozen=True)
class Part:
    """Some `groups`, and with two levels the larger ones that they fill, from their `starts`."""

    groups: np.ndarray
    starts: np.ndarray
    a: np.ndarray
    b: np.ndarray
    inner: Level
    outer_root: np.ndarray | None

    def log_gain(self) -> np.ndarray:
        """By draw and largest group."""
        if self.outer_root is None:
            return self.inner.gain(self.b)
        outer, b = self._outer(self.outer_root)
        return self.summed(self.inner.gain(self.b)) + outer.gain(b)

    def draw(self, rng: np.random.Generator) -> list[np.ndarray]:
        """For each level, every group's effects on the columns of Z."""
        if self.outer_root is None:
            return [self.inner.draw(self.b, rng)]
        outer, b = self._outer(self.outer_root)
        shared = outer.draw(b, rng).repeat(np.diff(self.starts, append=len(self.groups)), axis=1)
        return [self.inner.draw(self.b - _times(self.a, shared), rng), shared]

    def summed(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts, axis=1)

    def _outer(self, root: np.ndarray) -> tuple[Level, np.ndarray]:
        weighted = self.a @ self.inner.spread
        a = self.a - weighted @ weighted.mT
        b = self.b - _times(weighted, self.inner.whitened(self.b))
        return Level.of(self.summed(a), root), self.summed(b)


def parts(
    data: Statistics,
    c: np.ndarray,
    precision: np.ndarray,
    root: np.ndarray,
    zc: list[sparse.csr_array],
    u: np.ndarray,
) -> Iterator[Part]:
    """Every group once, a few at a time. By draw, the residual is [X y] c - Cu."""
    q = data.zz.shape[-1]
    columns = np.arange(q)[:, None] == data.column
    inner_root, outer_root = ((columns * (data.level == level)) @ root for level in (0, 1))
    outer = np.arange(len(data.pattern)) if data.outer is None else data.outer
    order = np.argsort(outer, kind="stable")
    step = max(_VALUES_AT_ONCE // max(root.size, 1), 1)
    cuts = np.unique(np.searchsorted(outer[order], outer[order[::step]]))
    for groups in np.split(order, cuts[1:]):
        patterns, index = np.unique(data.pattern[groups], return_inverse=True)
        a = np.tensordot(precision, data.zz[patterns], (1, 1))
        b = np.tensordot(precision[:, :, None] * c[:, None, :], data.zxy[groups], ((1, 2), (1, 3)))
        for weight, each in zip(precision.T, zc if u.size else [], strict=False):
            own = each[(groups[:, None] * q + np.arange(q)).ravel()]
            b -= (weight[:, None] * u @ own.T).reshape(b.shape)
        level = Level.of(a, inner_root)
        yield Part(
            groups,
            np.flatnonzero(np.diff(outer[groups], prepend=-1)),
            a[:, index],
            b,
            Level(level.spread[:, index], level.log_determinant[:, index]),
            None if data.outer is None else outer_root,
        )


def _times(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    return np.einsum("dgij,dgj->dgi", matrix, vector)
