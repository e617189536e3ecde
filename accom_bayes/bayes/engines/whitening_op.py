"""The algebra of `whitening` for all groups at once, as a PyTensor operation with its gradient.

For a normal with precision M = CC' and mean M^-1 t, standard normals z become the effects

    C'^-1 (C^-1 t + z)

M is (group, width, width), and t and z are (group, width). PyTensor's own batched Cholesky factors
take four times as long as all the rest of a gradient's algebra.
"""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import register_funcify_default_op_cache_key

from accom_bayes.bayes.engines.native import compiled


@compiled
def _forward(m: np.ndarray, t: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, ...]:
    """The effects, each group's log|C|, and for the gradient C^-1 and C^-1 t."""
    groups, width = t.shape
    effects, log_det, solved_t = np.zeros(t.shape), np.ones(groups), np.zeros(t.shape)
    c, inverse = np.zeros((width, width)), np.zeros(m.shape)
    for g in range(groups):
        for i in range(width):
            for j in range(i + 1):
                remainder = m[g, i, j]
                for k in range(j):
                    remainder -= c[i, k] * c[j, k]
                c[i, j] = np.sqrt(remainder) if i == j else remainder * inverse[g, j, j]
            log_det[g] *= c[i, i]
            inverse[g, i, i] = 1 / c[i, i]
            for j in range(i + 1):
                for k in range(j, i):
                    inverse[g, i, j] -= c[i, k] * inverse[g, k, j] * inverse[g, i, i]
                solved_t[g, i] += inverse[g, i, j] * t[g, j]
            for j in range(i + 1):
                effects[g, j] += inverse[g, i, j] * (solved_t[g, i] + z[g, i])
        log_det[g] = np.log(log_det[g])
    return effects, log_det, inverse, solved_t


@compiled
def _backward(
    inverse: np.ndarray,
    solved_t: np.ndarray,
    z: np.ndarray,
    d_effects: np.ndarray,
    d_log_det: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """The derivatives in M, t and z."""
    groups, width = z.shape
    d_m, d_t, d_z = np.zeros(inverse.shape), np.zeros(z.shape), np.zeros(z.shape)
    row = np.zeros(width)
    for g in range(groups):
        for i in range(width):
            for j in range(i + 1):
                d_z[g, i] += inverse[g, i, j] * d_effects[g, j]
            for j in range(i + 1):
                d_t[g, j] += inverse[g, i, j] * d_z[g, i]
            # Row i of C' d/dC, below the diagonal and half on it, times C^-1.
            for k in range(width):
                row[k] = 0.0
            for j in range(i + 1):
                entry = -(solved_t[g, i] + z[g, i]) * d_z[g, j] - d_z[g, i] * solved_t[g, j]
                entry = (entry + d_log_det[g]) / 2 if i == j else entry
                for k in range(j + 1):
                    row[k] += entry * inverse[g, j, k]
            for j in range(i + 1):
                for k in range(i + 1):
                    d_m[g, j, k] += inverse[g, i, j] * row[k]
    return d_m, d_t, d_z


class _WhiteningOp(Op):
    """`_forward`, or with `backward` its gradient."""

    __props__ = ("backward",)

    def __init__(self, backward: bool) -> None:
        self.backward = backward

    def make_node(self, *inputs: Any) -> Apply:
        axes = (3, 2, 2) if self.backward else (2, 1, 3, 2)
        outputs = [pt.tensor(shape=(None,) * n) for n in axes]
        return Apply(self, [*map(pt.as_tensor, inputs)], outputs)

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        for cell, value in zip(outputs, _implementation(self)(*inputs), strict=True):
            cell[0] = value

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> Any:
        """M's is right only up to symmetry, which is enough where M is built symmetric."""
        return _WhiteningOp(backward=True)(*outputs[2:], inputs[2], *cotangents[:2])


def _implementation(op: _WhiteningOp, **_: Any) -> Any:
    return _backward if op.backward else _forward


register_funcify_default_op_cache_key(_WhiteningOp)(_implementation)


def whitened(m: Any, t: Any, z: Any) -> tuple[Any, Any]:
    """The effects, and each group's log|C|."""
    effects, log_det, *_ = _WhiteningOp(backward=False).make_node(m, t, z).outputs
    return effects, log_det
