"""All that a Gaussian model with nested groups needs to know of its data."""

import numpy as np
import pandas as pd
from scipy import sparse

from accom_bayes.bayes.engines.kernel import CROSSED, PLAIN, SQUARED
from accom_bayes.bayes.engines.residuals import Residuals
from accom_bayes.bayes.matrices import ModelMatrices

MAX_CLASSES = 64


def residual_classes(matrices: ModelMatrices) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows of the residual sd's design, and which one each distinct row has."""
    if "sigma" not in matrices.predictors:
        return np.ones((1, 1)), np.zeros(len(matrices.weight), dtype=int)
    return np.unique(matrices.predictors["sigma"].x, axis=0, return_inverse=True)


class Statistics:
    """Cross products for each class k of rows with one residual sd.

    `y` has its least-squares fit `offset` taken off, which keeps the sums well conditioned.

    rows[k]                 number of rows
    squares[k]              [X y]'[X y]
    zz[pattern, k]          Z'Z, shared by the `size[pattern]` groups with that `pattern`
    zxy[group, k]           Z'[X y]
    role[k], angle[k]       PLAIN; or SQUARED or CROSSED, and for which of the `exchanges`
    outer[group]            the larger group that it lies in, if the model has two levels
    level, column           of each group effect: 0 for a group's own, 1 for a larger one's,
                            more if it is sampled; and its column of Z
    """

    def __init__(self, matrices: ModelMatrices, residuals: Residuals) -> None:
        self.matrices, self.residuals = matrices, residuals
        self.group, self.outer = matrices.smallest_group, None
        levels = {f: 2 + i for i, f in enumerate(matrices.crossed)}
        levels |= {f: i for i, f in enumerate(matrices.nested)}
        self.level = np.array([levels[factor] for factor in matrices.mean.factors], int)
        self.sigma_design, self.kind = residual_classes(matrices)
        self.role, self.angle = np.full(len(self.sigma_design), PLAIN), [0] * len(self.sigma_design)
        self.row, self.x, self.effects = matrices.row, matrices.mean.x, matrices.mean.z
        if residuals.paired:
            self._take_pairs_apart()
        if len(matrices.nested) == 2:
            self.outer = np.empty(self.group.max() + 1, int)
            self.outer[self.group] = matrices.groups[matrices.nested[1]]
        self._share_columns()
        y, weight = residuals.apart(matrices.y), np.bincount(self.row)
        totals = self.x.T @ np.bincount(self.row, y)
        self.offset = np.linalg.lstsq((self.x.T * weight) @ self.x, totals)[0]
        self.y = y - (self.x @ self.offset)[self.row]
        self._moments = self._by_group(self.group, self.row, self.y, len(self.x))
        self.exchange_classes = [self._add(*each) for each in enumerate(residuals.exchanges)]

        counts, sums, _ = self._moments
        x, z, one = self.x, self.z, np.ones((len(self.z), 1))
        self.rows, self.squares = self._squares()
        self.zxy = np.concatenate([self._cross(counts, z, x), self._cross(sums, z, one)], axis=-1)
        zz = self._cross(counts, z, z)
        first, self.pattern = _distinct(zz.reshape(len(zz), zz[0].size))
        self.zz, self.size = zz[first], np.bincount(self.pattern).astype(float)
        del self._moments

    def _take_pairs_apart(self) -> None:
        row, other, mix = self.row, self.row[self.residuals.other], self.residuals.mix
        _, first, self.row = np.unique(
            row * len(self.x) + other, return_index=True, return_inverse=True
        )
        self.x, self.effects = (
            mix[0, first, None] * m[row[first]] + mix[1, first, None] * m[other[first]]
            for m in (self.x, self.effects)
        )
        self.kind = self.kind[row[first]]

    def _share_columns(self) -> None:
        """An effect that both levels have takes one column, since cost grows with their cube."""
        z, inside = self.effects, self.level < 2
        self.column, free = (
            np.arange(len(self.level)) * inside,
            set(np.flatnonzero(self.level == 0)),
        )
        for i in np.flatnonzero(self.level == 1):
            if twins := [j for j in free if np.array_equal(z[:, i], z[:, j])]:
                self.column[i] = min(twins)
                free.remove(min(twins))
        used, self.column[inside] = np.unique(self.column[inside], return_inverse=True)
        self.z = z[:, used]

    def _add(self, angle: int, exchanges: np.ndarray) -> np.ndarray:
        """Add each exchange's two rows again, and their product as (sum^2 - difference^2) / 2.

        Returns the (3, exchange) classes of those.
        """
        rows, size = self.row[exchanges], len(self.x)
        code, both = pd.factorize(rows[0] * size + rows[1])
        ends = np.stack(np.divmod(both, size))
        kinds, kind = np.unique(self.kind[ends].T, axis=0, return_inverse=True)
        classes = len(self.role) + np.arange(3)[:, None] * len(kinds) + kind
        first, second = self.sigma_design[kinds.T]
        group, y = self.group[exchanges[0]], self.y[exchanges]
        x, z, parts = self.x[ends], self.z[ends], [self._moments]
        for place, mix, weight in (
            (0, (1, 0), 1),
            (1, (0, 1), 1),
            (2, (1, 1), 0.5),
            (2, (1, -1), -0.5),
        ):
            self.x = np.concatenate([self.x, np.tensordot(mix, x, 1)])
            self.z = np.concatenate([self.z, np.tensordot(mix, z, 1)])
            self.kind = np.concatenate([self.kind, classes[place]])
            parts.append([weight * m for m in self._by_group(group, code, mix @ y, len(both))])
        self._moments = [sparse.hstack(each, format="csr") for each in zip(*parts, strict=True)]
        self.sigma_design = np.concatenate([self.sigma_design, first, second, (first + second) / 2])
        self.role = np.concatenate([self.role, np.repeat([SQUARED, SQUARED, CROSSED], len(kinds))])
        self.angle += [angle] * (3 * len(kinds))
        return classes.astype(np.int16)[:, code]

    def _by_group(
        self, group: np.ndarray, row: np.ndarray, y: np.ndarray, rows: int
    ) -> list[sparse.csr_array]:
        """(group, distinct row) counts, sums of y, and sums of its square."""
        shape = (self.group.max() + 1, rows)
        at = (group.astype(np.int32), row.astype(np.int32))  # which halves the indices' memory
        return [sparse.csr_array((v, at), shape) for v in (np.ones(len(y)), y, y**2)]

    def _squares(self) -> tuple[np.ndarray, np.ndarray]:
        x, one = self.x, np.ones((len(self.kind), 1))
        counts, sums, squared = (sparse.csr_array(m.sum(axis=0)[None]) for m in self._moments)
        xy = self._cross(sums, x, one)
        blocks = [
            [self._cross(counts, x, x), xy],
            [xy.swapaxes(-1, -2), self._cross(squared, one, one)],
        ]
        return self._cross(counts, one, one)[0, :, 0, 0], np.block(blocks)[0]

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
