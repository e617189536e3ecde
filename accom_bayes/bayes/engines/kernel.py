"""The log posterior of a Gaussian model whose group effects are integrated out, and its gradient.

One compiled function serves every such model, and Numba keeps it on disk, so the wait for
compilation comes once. For a group, with W its residual precisions and r = y - X beta:

    A = Z'WZ    b = Z'Wr    Sigma = L L'    M = I + L'AL    P = L M^-1 L'
    -2 log p(y) = n log(2 pi) - log|W| + r'Wr + log|M| - b'Pb

Groups with the same Z'Z form one pattern and share M. Small matrices carry the pattern as their
last axis, so the innermost loops run over patterns and vectorise.
"""

import math
from typing import Any

import numpy as np
from numba import njit

# Columns of the table that has one row for each parameter other than a correlation.
TRANSFORM, OFFSET, SCALE, FAMILY, FIRST, SECOND, THIRD = range(7)
LINEAR, SOFTPLUS, EXP = range(3)
NORMAL, STUDENT, GAMMA = range(3)
PLAIN, SQUARED, CROSSED = range(3)  # a class of rows; see `exchanges`

_compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})


@_compiled
def _product(a: np.ndarray, b: np.ndarray, flip: int) -> np.ndarray:
    """For each pattern: a b if `flip` is 0, a' b if it is 1, a b' if it is 2."""
    q, _, patterns = a.shape
    out = np.zeros((q, q, patterns))
    for i in range(q):
        for j in range(q):
            for k in range(q):
                a0, a1 = (k, i) if flip == 1 else (i, k)
                b0, b1 = (j, k) if flip == 2 else (k, j)
                for g in range(patterns):
                    out[i, j, g] += a[a0, a1, g] * b[b0, b1, g]
    return out


@_compiled
def _invert(m: np.ndarray, size: np.ndarray) -> float:
    """Replace each m by (I + m)^-1, and return the sum of `size` times log|I + m|.

    Gauss-Jordan needs no pivoting here: every eigenvalue is at least 1.
    """
    q, _, patterns = m.shape
    determinant, factor = np.zeros(patterns) + 1.0, np.zeros(patterns)
    for k in range(q):
        for g in range(patterns):
            pivot = m[k, k, g] + 1.0
            determinant[g] *= pivot
            factor[g] = 1.0 / pivot
            m[k, k, g] = 1.0
        for j in range(q):
            for g in range(patterns):
                m[k, j, g] *= factor[g]
        for i in range(q):
            if i != k:
                for g in range(patterns):
                    factor[g] = m[i, k, g]
                    m[i, k, g] = 0.0
                for j in range(q):
                    for g in range(patterns):
                        m[i, j, g] -= factor[g] * m[k, j, g]
    total = 0.0
    for g in range(patterns):
        total += size[g] * math.log(determinant[g])
    return total


@_compiled
def log_posterior(
    x: np.ndarray,
    table: np.ndarray,
    lkj: float,
    exchanges: int,
    role: np.ndarray,
    sigma_design: np.ndarray,
    rows: np.ndarray,
    squares: np.ndarray,
    zz: np.ndarray,
    size: np.ndarray,
    items: np.ndarray,
    pattern: np.ndarray,
) -> tuple[float, np.ndarray]:
    """Up to the priors' constants. See `Statistics` for the data arguments.

    `x` is unconstrained: coefficients, the residual sd's terms, group sds, and then any partial
    correlations on the atanh scale, row by row, and last the residuals' if there are `exchanges`.
    """
    classes, q, _, patterns = zz.shape
    p, s, count = squares.shape[1] - 1, sigma_design.shape[1], len(pattern)
    plain = p + s + q
    gradient = np.zeros(len(x))
    value, slope, d_value = np.zeros(plain), np.zeros(plain), np.zeros(plain)

    total = 0.0
    for i in range(plain):
        scale = table[i, SCALE]
        value[i], slope[i] = table[i, OFFSET] + scale * x[i], scale
        if table[i, TRANSFORM] == SOFTPLUS:
            soft = max(x[i], 0.0) + math.log1p(math.exp(-abs(x[i])))
            value[i], slope[i] = scale * soft, scale * math.exp(x[i] - soft)
            total += x[i] - soft
            gradient[i] = math.exp(-soft)
        elif table[i, TRANSFORM] == EXP:
            total += value[i]
            gradient[i] = scale
            value[i] = math.exp(value[i])
            slope[i] = scale * value[i]
        first, second, nu = table[i, FIRST], table[i, SECOND], table[i, THIRD]
        t = (value[i] - first) / second
        if table[i, FAMILY] == NORMAL:
            total -= 0.5 * t * t
            d_value[i] = -t / second
        elif table[i, FAMILY] == STUDENT:
            total -= 0.5 * (nu + 1) * math.log1p(t * t / nu)
            d_value[i] = -(nu + 1) * t / (nu + t * t) / second
        else:
            total += (first - 1) * math.log(value[i]) - second * value[i]
            d_value[i] = (first - 1) / value[i] - second

    # The correlations' Cholesky factor. Under LKJ the partial correlations are independent betas.
    correlated = len(x) > plain + min(exchanges, 1)
    unit, d_unit = np.zeros((q, q)), np.zeros((q, q))
    root = np.zeros((q, q, patterns))
    at = plain
    for i in range(q):
        rest = 1.0
        for j in range(i if correlated else 0):
            z, shape = math.tanh(x[at]), lkj + 0.5 * (q - 2 - j)
            sech = 1.0 / math.cosh(x[at])
            total += 2 * shape * math.log(sech)
            gradient[at] = -2 * shape * z
            unit[i, j], d_unit[i, j] = z * rest, sech * sech * rest
            rest *= sech
            at += 1
        unit[i, i] = rest
        for j in range(i + 1):
            for g in range(patterns):
                root[i, j, g] = value[p + s + i] * unit[i, j]

    # The residuals' correlation is tanh(angle), with the LKJ prior too.
    step = 1.0 / math.sqrt(exchanges + 1.0)
    angle = step * x[len(x) - 1] if exchanges else 0.0
    sinh, cosh = math.sinh(angle), math.cosh(angle)
    total += (exchanges - 2 * lkj) * math.log(cosh)
    d_angle = (exchanges - 2 * lkj) * sinh / cosh

    # The residual is [X y] c.
    c, w, w_angle = np.zeros(p + 1), np.zeros(classes), np.zeros(classes)
    for i in range(p + 1):
        c[i] = table[i, OFFSET] - value[i] if i < p else 1.0
    constant_sigma = table[p, TRANSFORM] == EXP
    a, b = np.zeros((q, q, patterns)), np.zeros((q, count))
    for k in range(classes):
        log_sigma = 0.0
        for j in range(s):
            log_sigma += math.log(value[p]) if constant_sigma else sigma_design[k, j] * value[p + j]
        w[k] = math.exp(-2 * log_sigma)
        if role[k] == SQUARED:
            w[k], w_angle[k] = w[k] * sinh * sinh, w[k] * 2 * sinh * cosh
        elif role[k] == CROSSED:
            w[k], w_angle[k] = -w[k] * sinh * cosh, -w[k] * (sinh * sinh + cosh * cosh)
        total -= rows[k] * (log_sigma + 0.5 * math.log(2 * math.pi))
        for i in range(q):
            for j in range(q):
                for g in range(patterns):
                    a[i, j, g] += w[k] * zz[k, i, j, g]
            for j in range(p + 1):
                weight = w[k] * c[j]
                for n in range(count):
                    b[i, n] += weight * items[k, j, i, n]

    zero: Any = np.int64(0)  # one compiled `_product`, where literals would make three
    inverse = _product(root, _product(a, root, zero), zero + 1)
    total -= 0.5 * _invert(inverse, size)
    h = _product(root, inverse, zero)
    covariance = _product(h, root, zero + 2)
    effect, scatter = np.zeros((q, count)), np.zeros((q, q, patterns))
    for i in range(q):
        for j in range(q):
            for n in range(count):
                effect[i, n] += covariance[i, j, pattern[n]] * b[j, n]
                scatter[i, j, pattern[n]] += b[i, n] * b[j, n]
        for n in range(count):
            total += 0.5 * b[i, n] * effect[i, n]

    # With V = sum(b b') L M^-1 and E = n L M^-1 + P V:  d/dL = V - A E  and  d/dA = -E L' / 2.
    v = _product(scatter, h, zero)
    e = _product(covariance, v, zero)
    for i in range(q):
        for j in range(q):
            for g in range(patterns):
                e[i, j, g] += size[g] * h[i, j, g]
    ae, el = _product(a, e, zero), _product(e, root, zero + 2)

    for k in range(classes):
        d_w = 0.0
        for j in range(p + 1):
            fitted, explained = 0.0, 0.0
            for i in range(p + 1):
                fitted += squares[k, j, i] * c[i]
            for i in range(q):
                for n in range(count):
                    explained += items[k, j, i, n] * effect[i, n]
            total -= 0.5 * w[k] * c[j] * fitted
            d_w += c[j] * (explained - 0.5 * fitted)
            if j < p:
                d_value[j] += w[k] * (fitted - explained)
        for i in range(q):
            for j in range(q):
                for g in range(patterns):
                    d_w -= 0.5 * el[i, j, g] * zz[k, i, j, g]
        d_angle += w_angle[k] * d_w
        d_log_sigma = -rows[k] - 2 * w[k] * d_w
        for j in range(s):
            d_value[p + j] += d_log_sigma * (1 / value[p] if constant_sigma else sigma_design[k, j])

    for i in range(q):
        sd, later = value[p + s + i], 0.0
        for j in range(i, -1, -1):
            d_root = 0.0
            for g in range(patterns):
                d_root += v[i, j, g] - ae[i, j, g]
            if correlated and j < i:
                at = plain + i * (i - 1) // 2 + j
                gradient[at] += sd * (d_root * d_unit[i, j] - math.tanh(x[at]) * later)
            later += d_root * unit[i, j]
        d_value[p + s + i] += later

    for i in range(plain):
        gradient[i] += d_value[i] * slope[i]
    if exchanges:
        gradient[len(x) - 1] = step * d_angle
    return total, gradient
