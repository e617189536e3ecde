"""REML for one grouping factor, from sums by group.

It maximises the same criterion as `statsmodels.mixedlm`, which loops over groups in Python and
would be too slow for the paper's several hundred refits.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from accom_bayes.inference.clusters import products_by_group

# A random effect's sd below this share of the residual's counts as zero.
_BOUNDARY = 1e-3


@dataclass(frozen=True)
class Solution:
    """`covariance` is that of the group effects, and `residual` a variance."""

    beta: np.ndarray
    sd: np.ndarray
    covariance: np.ndarray
    residual: float
    converged: bool

    @property
    def singular(self) -> bool:
        return bool(np.linalg.eigvalsh(self.covariance)[0] < _BOUNDARY**2 * self.residual)


def reml(y: np.ndarray, x: np.ndarray, z: np.ndarray, group: np.ndarray) -> Solution:
    """Fit y = x beta + z u[group] + noise, the entries of u correlated."""
    (n, p), q = x.shape, z.shape[1]
    # Working on least-squares residuals keeps precision when y is close to a constant.
    offset = np.linalg.lstsq(x, y)[0]
    xy = np.column_stack([x, y - x @ offset])
    size = np.sqrt((z**2).mean(axis=0))
    zz, zxy = (products_by_group(z / size, m, group) for m in (z / size, xy))
    # Groups with the same design share one matrix to invert.
    designs, design, counts = np.unique(zz, axis=0, return_inverse=True, return_counts=True)
    flat = zxy.reshape(len(zxy), -1)
    outer = products_by_group(flat, flat, design.ravel()).reshape(-1, q, p + 1, q, p + 1)
    outer = outer.transpose(0, 1, 3, 2, 4).reshape(-1, (p + 1) ** 2)
    total, lower = xy.T @ xy, np.tril_indices(q)

    def profile(theta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        root = np.zeros((q, q))
        root[lower] = theta
        inner = np.eye(q) + root.T @ designs @ root
        shrink = root @ np.linalg.inv(inner) @ root.T
        factor = np.linalg.cholesky(total - (shrink.ravel() @ outer).reshape(total.shape))
        logs = 2 * np.log(np.diag(factor))
        deviance = counts @ np.linalg.slogdet(inner)[1] + logs[:p].sum() + (n - p) * logs[p]
        return deviance, root, factor

    start = 0.5 * np.eye(q)[lower]
    base = profile(start)[0]

    def loss(theta: np.ndarray) -> float:
        return profile(theta)[0] - base

    # Powell alone crawls along the ridge where a correlation nears 1.
    near = optimize.minimize(loss, start, method="BFGS", jac="3-point", options={"gtol": 1e-3}).x
    best = optimize.minimize(loss, near, method="Powell", options={"xtol": 1e-6, "ftol": 1e-7})
    _, root, factor = profile(best.x)
    residual = factor[p, p] ** 2 / (n - p)
    inverse = np.linalg.inv(factor[:p, :p])
    return Solution(
        beta=offset + factor[p, :p] @ inverse,
        sd=np.sqrt(residual * (inverse**2).sum(axis=0)),
        covariance=residual * root @ root.T / np.outer(size, size),
        residual=float(residual),
        converged=bool(best.success),
    )
