"""The integrated effects given the other parameters, for many draws at once.

The notation is the kernel's: a group's effects are Normal(Pb, P), with P = L M^-1 L'. Every array
here starts with the axes (draw, group).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from accom_bayes.bayes.engines.kernel import INNER, OUTER
from accom_bayes.bayes.engines.statistics import Statistics

_VALUES_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Level:
    """One level's conditional covariance."""

    covariance_root: np.ndarray  # (draw, group, q, effect) R, with P = RR'
    log_determinant: np.ndarray  # (draw, group) log|M|

    @classmethod
    def of(cls, a: np.ndarray, root: np.ndarray) -> "Level":
        """From A, which is (draw, group, q, q), and L, which is (draw, q, effect)."""
        root = root[:, None]
        lower = np.linalg.cholesky(np.eye(root.shape[-1]) + root.mT @ a @ root)
        diagonal = np.diagonal(lower, axis1=-2, axis2=-1)
        return cls(root @ np.linalg.inv(lower).mT, 2 * np.log(diagonal).sum(axis=-1))

    def whitened(self, b: np.ndarray) -> np.ndarray:
        """R'b."""
        return np.einsum("dgij,dgi->dgj", self.covariance_root, b)

    def log_gain(self, b: np.ndarray) -> np.ndarray:
        """(b'Pb - log|M|) / 2: what the effects add to the log likelihood."""
        return ((self.whitened(b) ** 2).sum(axis=-1) - self.log_determinant) / 2

    def draw(self, b: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """R (R'b + standard normals)."""
        whitened = self.whitened(b)
        return _times(self.covariance_root, whitened + rng.normal(size=whitened.shape))


@dataclass(frozen=True)
class Batch:
    """As many groups as fit in memory at once. With two levels, they fill whole larger groups."""

    groups: np.ndarray  # their numbers
    outer_starts: np.ndarray  # where in `groups` each larger group starts
    a: np.ndarray  # (draw, group, q, q)
    b: np.ndarray  # (draw, group, q)
    inner: Level
    outer_root: np.ndarray | None  # the larger groups' L, if there are two levels

    def log_gain(self) -> np.ndarray:
        """(draw, largest group) what the effects of all levels add to the log likelihood."""
        if self.outer_root is None:
            return self.inner.log_gain(self.b)
        outer, outer_b = self._outer_level(self.outer_root)
        return self._by_outer_group(self.inner.log_gain(self.b)) + outer.log_gain(outer_b)

    def draw(self, rng: np.random.Generator) -> list[np.ndarray]:
        """For each level, (draw, group, q) effects. The inner are drawn given the outer."""
        if self.outer_root is None:
            return [self.inner.draw(self.b, rng)]
        outer, outer_b = self._outer_level(self.outer_root)
        n_members = np.diff(self.outer_starts, append=len(self.groups))
        shared = outer.draw(outer_b, rng).repeat(n_members, axis=1)
        return [self.inner.draw(self.b - _times(self.a, shared), rng), shared]

    def _by_outer_group(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.outer_starts, axis=1)

    def _outer_level(self, root: np.ndarray) -> tuple[Level, np.ndarray]:
        """The larger groups' level and b. Their A sums A - APA, and their b sums b - APb."""
        ar = self.a @ self.inner.covariance_root
        a = self.a - ar @ ar.mT
        b = self.b - _times(ar, self.inner.whitened(self.b))
        return Level.of(self._by_outer_group(a), root), self._by_outer_group(b)


def batches(
    data: Statistics,
    zc: list[sparse.csr_array],
    c: np.ndarray,
    u: np.ndarray,
    w: np.ndarray,
    root: np.ndarray,
    wanted: np.ndarray | None = None,
) -> Iterator[Batch]:
    """Every group once, a batch at a time.

    Parameters
    ----------
    zc : each class's Z'C.
    c, u : (draw, p + 1) and (draw, sampled effect), such that the residual is [X y] c - Cu.
    w : (draw, class) weights in the noise's precision.
    root : (draw, effect, effect) square root of the effects' covariance.
    wanted : numbers of groups. Batches that have none of them are passed over.
    """
    q = data.zz.shape[-1]
    in_column = np.arange(q)[:, None] == data.effect_column
    inner_root, outer_root = (
        (in_column * (data.effect_level == level)) @ root for level in (INNER, OUTER)
    )
    larger = np.arange(len(data.pattern)) if data.outer_group is None else data.outer_group
    order = np.argsort(larger, kind="stable")
    batch_size = max(_VALUES_AT_ONCE // max(root.size, 1), 1)
    cuts = np.unique(np.searchsorted(larger[order], larger[order[::batch_size]]))
    for groups in np.split(order, cuts[1:]):
        if wanted is not None and not np.isin(groups, wanted).any():
            continue
        patterns, pattern = np.unique(data.pattern[groups], return_inverse=True)
        a = np.tensordot(w, data.zz[patterns], (1, 1))
        b = np.tensordot(w[:, :, None] * c[:, None, :], data.zxy[groups], ((1, 2), (1, 3)))
        if u.size:
            rows = (groups[:, None] * q + np.arange(q)).ravel()
            for weight, of_class in zip(w.T, zc, strict=True):
                b -= (weight[:, None] * u @ of_class[rows].T).reshape(b.shape)
        level = Level.of(a, inner_root)
        yield Batch(
            groups=groups,
            outer_starts=np.flatnonzero(np.diff(larger[groups], prepend=-1)),
            a=a[:, pattern],
            b=b,
            inner=Level(level.covariance_root[:, pattern], level.log_determinant[:, pattern]),
            outer_root=None if data.outer_group is None else outer_root,
        )


def _times(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    return np.einsum("dgij,dgj->dgi", matrix, vector)
