"""Factors that cross the integrated ones. Their effects u are sampled, at a cost linear in rows.

Three changes of variable make that easy, and none changes the model. An effect is centred as far
as its `evidence` pins it down. A factor with few groups is turned to the axes along which the data
inform it. And the coefficients are sheared, so that they take up the effects' mean.
"""

import numpy as np
from scipy import sparse

from accom_bayes.bayes.engines.statistics import Statistics

_FEW = 64  # groups, up to which a factor is turned
_ICC = 0.1  # about; only the sampler's speed depends on it


class Crossed:
    """C has a column for each group of each sampled effect, from that effect's `starts` on.

    By class of rows: `zc` is Z'C with a row for each group and column, `xc` [X y]'C and `cc` C'C.
    """

    def __init__(self, data: Statistics, sigma: float) -> None:
        matrices, (classes, q, width) = data.matrices, data.zxy.shape[1:]
        effects = np.flatnonzero(data.level >= 2)
        effects = effects[np.argsort(data.level[effects], kind="stable")]
        groups = [matrices.groups[factor] for factor in matrices.mean.factors[effects]]
        sizes = [0] * (len(data.level) - len(effects)) + [g.max() + 1 for g in groups]
        self.effects, self.starts = effects, np.cumsum([0, *sizes])
        total = self.starts[-1]
        self.zc = [sparse.csr_array((len(data.zxy) * q, total))] * classes
        self.cc = [sparse.csr_array((total, total))] * classes
        self.xc, self.shear = np.zeros((classes, width, total)), np.zeros((width - 1, total))
        self.evidence, self.turn = np.zeros(total), sparse.coo_array((total, total))
        if not total:
            return
        parts = [
            spread(data.effects[data.row][:, [i]], g) for i, g in zip(effects, groups, strict=True)
        ]
        c, z = sparse.hstack(parts, format="csr"), spread(data.z[data.row], data.group)
        xy = np.column_stack([data.x[data.row], data.y])
        weighted = [w @ c for w in _classes(data)]
        self.zc, self.cc = ([sparse.csr_array(m.T @ wc) for wc in weighted] for m in (z, c))
        self.xc = np.stack([xy.T @ wc for wc in weighted])
        self._ease(data, xy[:, :-1] / sigma, [part / sigma for part in parts], groups)

    def _ease(
        self,
        data: Statistics,
        x: np.ndarray,
        parts: list[sparse.csr_array],
        groups: list[np.ndarray],
    ) -> None:
        shears, turns, evidence = [], [], []
        for c, group in zip(parts, groups, strict=True):
            _, cell, size = np.unique(
                group * len(data.zxy) + data.group, return_inverse=True, return_counts=True
            )
            weight = sparse.diags_array(1 / (1 + _ICC * size[cell]))
            xc, cc = x.T @ (weight @ c), c.T @ weight @ c
            shears.append(np.linalg.lstsq(x.T @ (weight @ x), xc)[0])
            told, axes = cc.diagonal(), sparse.eye_array(c.shape[1])
            if c.shape[1] <= _FEW:
                told, axes = np.linalg.eigh(cc.toarray() - xc.T @ shears[-1])
            evidence.append(np.maximum(told, 0))
            turns.append(sparse.coo_array(axes))
        self.shear, self.evidence = np.hstack(shears), np.concatenate(evidence)
        self.turn = sparse.block_diag(turns, format="coo")

    def arrays(self, item: np.ndarray, q: int) -> list[np.ndarray]:
        """For the kernel, where `item` is each group's place among its items."""
        zc, cc = _entries(self.zc), _entries(self.cc)
        group, column = np.divmod(zc[0][:, 0], max(q, 1))
        zc[0][:, 0] = column * len(item) + item[group]
        turn = [np.column_stack(self.turn.coords), self.turn.data]
        return [self.starts, self.evidence, *turn, self.shear, np.concatenate(self.xc), *zc, *cc]

    def values(self, z: np.ndarray, sd: np.ndarray, unit: np.ndarray) -> np.ndarray:
        """(draw, effect) u, from the last sds and the Cholesky factor of their correlations."""
        sizes = np.diff(self.starts)[-len(self.effects) :]
        normal = (z / np.sqrt(1 + sd.repeat(sizes, axis=1) ** 2 * self.evidence)) @ self.turn.T
        normals = np.split(normal, np.cumsum(sizes)[:-1], axis=1)
        return np.hstack(
            [
                sum((sd[:, i] * unit[:, i, j])[:, None] * normals[j] for j in np.flatnonzero(row))
                for i, row in enumerate(unit.any(axis=0))
            ]
        )


def spread(values: np.ndarray, group: np.ndarray) -> sparse.csr_array:
    """Each row's values in the columns of its own group."""
    rows, columns = np.nonzero(values)
    at, shape = group[rows] * values.shape[1] + columns, (group.max() + 1) * values.shape[1]
    return sparse.csr_array((values[rows, columns], (rows, at)), (len(values), shape))


def _classes(data: Statistics) -> list[sparse.csr_array]:
    """What each class adds to the (row, row) precision, before its weight."""
    every = np.arange(len(data.y))
    parts = [(data.kind[data.row], every, every)]
    for (a, b), k in zip(data.residuals.exchanges, data.exchange_classes, strict=True):
        parts += [(k[0], a, a), (k[1], b, b), (k[2], a, b), (k[2], b, a)]
    kind, *at = np.hstack(parts)
    return [
        sparse.csr_array(
            (np.ones(np.sum(kind == k)), [i[kind == k] for i in at]), (len(every),) * 2
        )
        for k in range(len(data.role))
    ]


def _entries(by_class: list[sparse.csr_array]) -> list[np.ndarray]:
    """(entry, 2) rows and columns; the values; and where each class's end."""
    each = [matrix.tocoo() for matrix in by_class]
    at = np.hstack([np.array(m.coords, np.int64) for m in each]).T
    return [at, np.hstack([m.data for m in each]), np.cumsum([0, *(m.nnz for m in each)])]
