"""Factors that cross the integrated ones. Their effects u are sampled, at a cost linear in rows.

The mean gains the term Cu, where C has a column for each group of each such effect.
"""

import numpy as np
from scipy import sparse

from accom_bayes.bayes.engines.kernel import SAMPLED
from accom_bayes.bayes.engines.statistics import Statistics
from accom_bayes.bayes.matrices import group_design

_MOST_ROTATED = 64  # groups, up to which an effect is rotated
_ICC = 0.1  # a guess at the intraclass correlation; only the sampler's speed depends on it


class CrossedProducts:
    """C, and its cross products for each class of `Statistics`.

    groups      for each sampled effect, in order of level, each row's group
    blocks      for each sampled effect, its (row, group) columns of C
    size        the length of u
    zc          for each class, Z'C, whose rows are (group, q) flattened
    cc          for each class, C'C
    xyc         (class, p + 1, u) [X y]'C
    """

    def __init__(self, data: Statistics) -> None:
        matrices, level = data.matrices, data.effect_level
        effects = [i for i in np.argsort(level, kind="stable") if level[i] >= SAMPLED]
        self.groups = [matrices.groups[matrices.mean.factors[i]] for i in effects]
        self.blocks = [
            group_design(data.effect_design[:, [i]][data.row], group)
            for i, group in zip(effects, self.groups, strict=True)
        ]
        self.size = sum(block.shape[1] for block in self.blocks)
        if not effects:
            n_groups, n_classes, q, xy_width = data.zxy.shape
            self.zc = [sparse.csr_array((n_groups * q, 0))] * n_classes
            self.cc = [sparse.csr_array((0, 0))] * n_classes
            self.xyc = np.zeros((n_classes, xy_width, 0))
            return
        c, z = sparse.hstack(self.blocks, format="csr"), group_design(data.z[data.row], data.group)
        xy = np.column_stack([data.x[data.row], data.y])
        weighted = [w @ c for w in _class_matrices(data)]
        self.zc = [sparse.csr_array(z.T @ wc) for wc in weighted]
        self.cc = [sparse.csr_array(c.T @ wc) for wc in weighted]
        self.xyc = np.stack([xy.T @ wc for wc in weighted])


class CrossedCoordinates:
    """The coordinates z in which u is sampled. They ease sampling, and do not change the model.

        u = sd * rotation @ (z / sqrt(1 + sd^2 information))        beta = coordinate - shear @ u

    information     (u,) about how precisely the data fix each effect. The effect is centred where
                    this is large and non-centred where it is small, so neither has a funnel.
    rotation        (u, u) for an effect with few groups, to the eigenvectors of its information
    shear           (p, u) the regression of C on X, so that the coefficients' coordinates take up
                    the effects' mean and are nearly independent of them
    """

    def __init__(self, data: Statistics, products: CrossedProducts, sigma: float) -> None:
        self.sizes = [block.shape[1] for block in products.blocks]
        if not self.sizes:
            self.shear, self.information = np.zeros((len(data.offset), 0)), np.zeros(0)
            self.rotation = sparse.coo_array((0, 0))
            return
        x, shears, rotations, informations = data.x[data.row] / sigma, [], [], []
        for block, group in zip(products.blocks, products.groups, strict=True):
            # Rows that share both this group and an integrated one count for less.
            _, cell, cell_size = np.unique(
                group * len(data.zxy) + data.group, return_inverse=True, return_counts=True
            )
            c, weight = block / sigma, sparse.diags_array(1 / (1 + _ICC * cell_size[cell]))
            xc, cc = x.T @ (weight @ c), c.T @ weight @ c
            shear = np.linalg.lstsq(x.T @ (weight @ x), xc)[0]
            information, axes = cc.diagonal(), sparse.eye_array(c.shape[1])
            if c.shape[1] <= _MOST_ROTATED:
                information, axes = np.linalg.eigh(cc.toarray() - xc.T @ shear)
            shears.append(shear)
            informations.append(np.maximum(information, 0))
            rotations.append(sparse.coo_array(axes))
        self.shear, self.information = np.hstack(shears), np.concatenate(informations)
        self.rotation = sparse.block_diag(rotations, format="coo")

    def effects(self, z: np.ndarray, sd: np.ndarray, cholesky: np.ndarray) -> np.ndarray:
        """(draw, u) effects, from the sampled effects' sds and their correlations' factor.

        `z` is (draw, u), `sd` is (draw, effect) and `cholesky` is (draw, effect, effect).
        """
        shrink = 1 / np.sqrt(1 + sd.repeat(self.sizes, axis=1) ** 2 * self.information)
        normals = np.split((shrink * z) @ self.rotation.T, np.cumsum(self.sizes)[:-1], axis=1)
        loadings = sd[:, :, None] * cholesky
        return np.hstack(
            [
                sum(loadings[:, i, j, None] * normals[j] for j in np.flatnonzero(loads_on))
                for i, loads_on in enumerate(cholesky.any(axis=0))
            ]
        )


def _class_matrices(data: Statistics) -> list[sparse.csr_array]:
    """Each class's (row, row) matrix W_k, of ones and zeros."""
    every = np.arange(len(data.y))
    entries = [(data.row_class[data.row], every, every)]
    for (u, v), (of_u, of_v, of_product) in zip(
        data.residuals.exchanges, data.exchange_classes, strict=True
    ):
        entries += [(of_u, u, u), (of_v, v, v), (of_product, u, v), (of_product, v, u)]
    entry_class, row, column = np.hstack(entries)
    masks = (entry_class == k for k in range(len(data.class_part)))
    shape = (len(every), len(every))
    return [sparse.csr_array((np.ones(m.sum()), (row[m], column[m])), shape) for m in masks]
