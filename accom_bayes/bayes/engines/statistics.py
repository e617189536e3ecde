"""All that a Gaussian model with nested groups needs to know of its data."""

import numpy as np
import pandas as pd
from scipy import sparse

from accom_bayes.bayes.design import Design
from accom_bayes.bayes.engines.kernel import CROSSED, PLAIN, SQUARED

MAX_CLASSES = 64


def residual_classes(design: Design) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows of the residual sd's design, and which one each distinct row has."""
    if "sigma" not in design.predictors:
        return np.ones((1, 1)), np.zeros(len(design.weight), dtype=int)
    return np.unique(design.predictors["sigma"].x, axis=0, return_inverse=True)


class Statistics:
    """Cross products for each class k of rows with one residual sd.

    `y` has its least-squares fit `offset` taken off, which keeps the sums well conditioned.

    rows[k]                 number of rows
    squares[k]              [X y]'[X y]
    zz[pattern, k]          Z'Z, shared by the `size[pattern]` groups with that `pattern`
    zxy[group, k]           Z'[X y]
    role[k]                 PLAIN, or for `exchanges` SQUARED or CROSSED
    outer[group]            the larger group that it lies in, if the model has two levels
    level, column           of each group effect: 0 for a group's own, and its column of Z
    """

    def __init__(self, design: Design, exchanges: np.ndarray) -> None:
        self.design, self.exchanges = design, exchanges
        self.group, self.outer = design.smallest_group, None
        factors = design.nested or []
        self.level = np.array([factors.index(factor) for factor in design.mean.factors], int)
        self.column = np.arange(len(self.level))
        self._x, self._z = design.mean.x, design.mean.z
        if len(factors) == 2:
            self.outer = np.empty(self.group.max() + 1, int)
            self.outer[self.group] = design.groups[factors[1]]
            self._share_columns()
        self.sigma_design, self.kind = residual_classes(design)
        self.role = np.full(len(self.sigma_design), PLAIN)
        information = (self._x.T * design.weight) @ self._x
        totals = self._x.T @ np.bincount(design.row, design.y)
        self.offset = np.linalg.lstsq(information, totals)[0]
        self.y = design.y - (self._x @ self.offset)[design.row]
        self._moments = self._by_group(self.group, design.row, self.y, len(self._x))
        if exchanges.size:
            self._add_exchanges()

        counts, sums, _ = self._moments
        rows, squares = self.squares_by(np.ones((1, counts.shape[0])))
        self.rows, self.squares = rows[0], squares[0]
        x, z, one = self._x, self._z, np.ones((len(self._z), 1))
        self.zxy = np.concatenate([self._cross(counts, z, x), self._cross(sums, z, one)], axis=-1)
        zz = self._cross(counts, z, z)
        first, self.pattern = _distinct(zz.reshape(len(zz), zz[0].size))
        self.zz, self.size = zz[first], np.bincount(self.pattern).astype(float)

    def _share_columns(self) -> None:
        """An effect that both levels have takes one column, since cost grows with their cube."""
        free = set(np.flatnonzero(self.level == 0))
        for i in np.flatnonzero(self.level == 1):
            if twins := [j for j in free if np.array_equal(self._z[:, i], self._z[:, j])]:
                self.column[i] = min(twins)
                free.remove(min(twins))
        used, self.column = np.unique(self.column, return_inverse=True)
        self._z = self._z[:, used]

    def _add_exchanges(self) -> None:
        """Add each exchange's two rows again, and their product as (sum^2 - difference^2) / 2."""
        rows, size = self.design.row[self.exchanges], len(self._x)
        code, both = pd.factorize(rows[0] * size + rows[1])
        ends = np.stack(np.divmod(both, size))
        kinds, kind = np.unique(self.kind[ends].T, axis=0, return_inverse=True)
        first, second = self.sigma_design[kinds.T]
        group, y = self.group[self.exchanges[0]], self.y[self.exchanges]
        x, z, parts = self._x[ends], self._z[ends], [self._moments]
        for place, mix, weight in (
            (0, (1, 0), 1),
            (1, (0, 1), 1),
            (2, (1, 1), 0.5),
            (2, (1, -1), -0.5),
        ):
            self._x = np.concatenate([self._x, np.tensordot(mix, x, 1)])
            self._z = np.concatenate([self._z, np.tensordot(mix, z, 1)])
            self.kind = np.concatenate([self.kind, len(self.role) + place * len(kinds) + kind])
            parts.append([weight * m for m in self._by_group(group, code, mix @ y, len(both))])
        self._moments = [sparse.hstack(each, format="csr") for each in zip(*parts, strict=True)]
        self.sigma_design = np.concatenate([self.sigma_design, first, second, (first + second) / 2])
        self.role = np.concatenate([self.role, np.repeat([SQUARED, SQUARED, CROSSED], len(kinds))])

    def _by_group(
        self, group: np.ndarray, row: np.ndarray, y: np.ndarray, rows: int
    ) -> list[sparse.csr_array]:
        """(group, distinct row) counts, sums of y, and sums of its square."""
        shape = (self.group.max() + 1, rows)
        at = (group.astype(np.int32), row.astype(np.int32))  # which halves the indices' memory
        return [sparse.csr_array((v, at), shape) for v in (np.ones(len(y)), y, y**2)]

    def squares_by(self, sets: np.ndarray | sparse.sparray) -> tuple[np.ndarray, np.ndarray]:
        """Row counts and [X y]'[X y] by class, for each row of `sets`, which selects groups."""
        x, one = self._x, np.ones((len(self.kind), 1))
        counts, sums, squared = (sparse.csr_array(sets @ m) for m in self._moments)
        xy = self._cross(sums, x, one)
        blocks = [
            [self._cross(counts, x, x), xy],
            [xy.swapaxes(-1, -2), self._cross(squared, one, one)],
        ]
        return self._cross(counts, one, one)[..., 0, 0], np.block(blocks)

    def _cross(self, weights: sparse.csr_array, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """(group, class, column of a, column of b) weighted sums of products."""
        out = np.zeros((weights.shape[0], len(self.sigma_design), a.shape[1], b.shape[1]))
        for k in range(out.shape[1]):
            own = np.flatnonzero(self.kind == k)
            part = weights[:, own]
            for i in np.flatnonzero(a[own].any(axis=0)):
                out[:, k, i] = part @ (a[own, i, None] * b[own])
        return out


def _distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Indices of the distinct rows, and each row's code, ignoring rounding error in the sums."""
    if not values.shape[1]:
        return np.zeros(1, dtype=int), np.zeros(len(values), dtype=int)
    scale = np.abs(values).max(axis=0, initial=1e-300)
    whole = np.ascontiguousarray(np.rint(values / scale * 1e12), dtype=np.int64)
    keys = whole.view(np.dtype((np.void, whole.itemsize * whole.shape[1]))).ravel()
    _, first, code = np.unique(keys, return_index=True, return_inverse=True)
    return first, code
