"""The log posterior of a Gaussian model whose group effects are integrated out, and its gradient.

One compiled function serves every such model, and Numba keeps it on disk, so the wait for
compilation comes once. For a group, with W its residual precisions and r = y - X beta:

    A = Z'WZ    b = Z'Wr    Sigma = L L'    M = I + L'AL    P = L M^-1 L'
    -2 log p(y) = n log(2 pi) - log|W| + r'Wr + log|M| - b'Pb

Groups with the same Z'Z form one pattern and share M. Small matrices carry the pattern as their
last axis, so the innermost loops run over patterns and vectorise.

Where groups lie within larger ones, those add log|M| - b'Pb of their own. With G = I - PA, a larger
group's A is the sum of its members' AG, and its b the sum of their G'b.

The effects u of any further factors are sampled, and r is then y - X beta - Cu: see `crossed`.
All of it is in one file, since Numba renews its cache only when the file of a function changes.
"""

import math
from typing import Any

import numpy as np

from accom_bayes.bayes.engines.native import (
    compiled,
    floats,
    floats2,
    floats4,
    ints,
    ints2,
    received,
    returned,
)

# Columns of the table that has one row for each parameter other than a correlation.
TRANSFORM, OFFSET, SCALE, FAMILY, FIRST, SECOND, THIRD = range(7)
LINEAR, SOFTPLUS, EXP = range(3)
NORMAL, STUDENT, GAMMA = range(3)
PLAIN, SQUARED, CROSSED = range(3)  # a class of rows; see `residuals`


@compiled
def _softplus(x: float) -> float:
    return max(x, 0.0) + math.log1p(math.exp(-abs(x)))


@compiled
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


@compiled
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


@compiled
def _level(
    a: np.ndarray, b: np.ndarray, root: np.ndarray, size: np.ndarray, pattern: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """One level's (b'Pb - log|M|) / 2, then P, Pb, and the derivatives in A (times -2) and in L."""
    q, _, patterns = a.shape
    each = np.zeros((q, q, patterns))
    for i in range(q):
        for j in range(q):
            for g in range(patterns):
                each[i, j, g] = root[i, j]
    zero: Any = np.int64(0)  # one compiled `_product`, where literals would make three
    inverse = _product(each, _product(a, each, zero), zero + 1)
    total = -0.5 * _invert(inverse, size)
    h = _product(each, inverse, zero)
    covariance = _product(h, each, zero + 2)
    effect, scatter = np.zeros(b.shape), np.zeros((q, q, patterns))
    for i in range(q):
        for j in range(q):
            for n in range(len(pattern)):
                effect[i, n] += covariance[i, j, pattern[n]] * b[j, n]
                scatter[i, j, pattern[n]] += b[i, n] * b[j, n]
        for n in range(len(pattern)):
            total += 0.5 * b[i, n] * effect[i, n]

    # With V = sum(b b') L M^-1 and E = n L M^-1 + P V:  d/dL = V - A E  and  d/dA = -E L' / 2.
    v = _product(scatter, h, zero)
    e = _product(covariance, v, zero)
    for i in range(q):
        for j in range(q):
            for g in range(patterns):
                e[i, j, g] += size[g] * h[i, j, g]
    ae, d_root = _product(a, e, zero), np.zeros((q, q))
    for i in range(q):
        for j in range(q):
            for g in range(patterns):
                d_root[i, j] += v[i, j, g] - ae[i, j, g]
    return total, covariance, effect, _product(e, each, zero + 2), d_root


@compiled
def _outer_level(
    a: np.ndarray,
    b: np.ndarray,
    covariance: np.ndarray,
    roots: np.ndarray,
    pattern: np.ndarray,
    links: np.ndarray,
    size: np.ndarray,
    owner: np.ndarray,
    outer_pattern: np.ndarray,
    el: np.ndarray,
    d_roots: np.ndarray,
) -> tuple[float, np.ndarray]:
    """What the larger groups add, and its derivative in `b`. It adds to `el` and `d_roots`."""
    q, _, patterns = a.shape
    zero: Any = np.int64(0)
    g = _product(covariance, a, zero)
    for i in range(q):
        for j in range(q):
            for n in range(patterns):
                g[i, j, n] = (i == j) - g[i, j, n]
    ag = _product(a, g, zero)
    outer_a, outer_b = np.zeros((q, q, len(size))), np.zeros((q, len(outer_pattern)))
    for i in range(q):
        for j in range(q):
            for n in range(links.shape[1]):
                outer_a[i, j, links[1, n]] += links[2, n] * ag[i, j, links[0, n]]
            for n in range(len(owner)):
                outer_b[i, owner[n]] += g[j, i, pattern[n]] * b[j, n]
    total, _, effect, outer_el, d_root = _level(outer_a, outer_b, roots[1], size, outer_pattern)

    # With E the larger groups' -2 d/dA and H the sum of their effects times b', by pattern:
    # -2 d/dA = G (E G' + 2 H P)  and  d/dSigma = AG (E AG / 2 - H G), both made symmetric.
    e, h, d_b = np.zeros(a.shape), np.zeros(a.shape), np.zeros(b.shape)
    for i in range(q):
        for j in range(q):
            d_roots[1, i, j] = d_root[i, j]
            for n in range(links.shape[1]):
                e[i, j, links[0, n]] += links[2, n] * outer_el[i, j, links[1, n]]
            for n in range(len(owner)):
                h[i, j, pattern[n]] += 2 * effect[i, owner[n]] * b[j, n]
                d_b[i, n] += g[i, j, pattern[n]] * effect[j, owner[n]]
    for_a, hp = _product(e, g, zero + 2), _product(h, covariance, zero)
    for_sigma, hg = _product(e, ag, zero), _product(h, g, zero)
    for i in range(q):
        for j in range(q):
            for n in range(patterns):
                for_a[i, j, n] += hp[i, j, n]
                for_sigma[i, j, n] -= hg[i, j, n]
    for_a, for_sigma = _product(g, for_a, zero), _product(ag, for_sigma, zero)
    for i in range(q):
        for j in range(q):
            d_sigma = 0.0
            for n in range(patterns):
                el[i, j, n] += for_a[i, j, n]
                d_sigma += 0.5 * (for_sigma[i, j, n] + for_sigma[j, i, n])
            for k in range(q):
                d_roots[0, i, k] += d_sigma * roots[0, j, k]
    return total, d_b


@compiled
def _sampled_effects(
    z: np.ndarray, sd: np.ndarray, unit: np.ndarray, places: np.ndarray, data: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """The log prior of `z`, the effects u, the standard normals behind them, and z's scale."""
    starts, evidence, turn, share = ints(data[0]), floats(data[1]), ints2(data[2]), floats(data[3])
    total, u, normal, scale = 0.0, np.zeros(len(z)), np.zeros(len(z)), np.zeros(len(z))
    for i in range(len(places)):
        for e in range(starts[i], starts[i + 1]):
            scale[e] = 1 / math.sqrt(1 + sd[i] ** 2 * evidence[e])
            total += math.log(scale[e]) - 0.5 * (scale[e] * z[e]) ** 2
    for n in range(len(share)):
        normal[turn[n, 0]] += share[n] * scale[turn[n, 1]] * z[turn[n, 1]]
    for i in range(len(places)):
        for j in range(places[i, 2] + 1):
            for g in range(starts[i + 1] - starts[i]):
                u[starts[i] + g] += sd[i] * unit[i, j] * normal[starts[i - places[i, 2] + j] + g]
    return total, u, normal, scale


@compiled
def _sampled_gradient(
    z: np.ndarray,
    sd: np.ndarray,
    unit: np.ndarray,
    places: np.ndarray,
    data: np.ndarray,
    normal: np.ndarray,
    scale: np.ndarray,
    d_u: np.ndarray,
    d_rows: np.ndarray,
    d_sd: np.ndarray,
    d_z: np.ndarray,
) -> None:
    """Back through `_sampled_effects`, adding to the last three."""
    starts, evidence, turn, share = ints(data[0]), floats(data[1]), ints2(data[2]), floats(data[3])
    d_normal = np.zeros(len(z))
    for i in range(len(places)):
        for j in range(places[i, 2] + 1):
            first = starts[i - places[i, 2] + j]
            for g in range(starts[i + 1] - starts[i]):
                d_rows[i, j] += d_u[starts[i] + g] * normal[first + g]
                d_normal[first + g] += d_u[starts[i] + g] * sd[i] * unit[i, j]
    for n in range(len(share)):
        d_z[turn[n, 1]] += share[n] * d_normal[turn[n, 0]]
    for i in range(len(places)):
        for e in range(starts[i], starts[i + 1]):
            d_z[e] = (d_z[e] - scale[e] * z[e]) * scale[e]
            d_sd[i] -= (d_z[e] * z[e] + 1) * sd[i] * evidence[e] * scale[e] ** 2


@compiled
def _sampled_likelihood(
    u: np.ndarray, c: np.ndarray, w: np.ndarray, d_b: np.ndarray, data: np.ndarray, d_w: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """What u adds to -r'Wr / 2, and the derivatives in u and c. It adds to `d_w`."""
    zc_at, zc, zc_ends = ints2(data[6]).view(np.uint64), floats(data[7]), ints(data[8])
    cc_at, cc, cc_ends = ints2(data[9]).view(np.uint64), floats(data[10]), ints(data[11])
    xc, flat = floats2(data[5]), d_b.reshape(d_b.size)
    total, d_u, d_c = 0.0, np.zeros(len(u)), np.zeros(len(c))
    for k in range(len(w) if len(u) else 0):  # unsigned places spare Numba's test for negative ones
        own, with_groups, weight = 0.0, 0.0, w[k]
        for j in range(len(c)):
            row, product, both = xc[k * len(c) + j], 0.0, weight * c[j]
            for e in range(len(u)):
                product += row[e] * u[e]
            for e in range(len(u)):
                d_u[e] += both * row[e]
            own += c[j] * product
            d_c[j] += weight * product
        for n in range(np.uint64(cc_ends[k]), np.uint64(cc_ends[k + 1])):
            product = cc[n] * u[cc_at[n, 0]]
            own -= 0.5 * u[cc_at[n, 1]] * product
            d_u[cc_at[n, 1]] -= weight * product
        for n in range(np.uint64(zc_ends[k]), np.uint64(zc_ends[k + 1])):
            product = zc[n] * flat[zc_at[n, 0]]
            with_groups -= u[zc_at[n, 1]] * product
            d_u[zc_at[n, 1]] -= weight * product
        total += weight * own
        d_w[k] += own + with_groups
    return total, d_u, d_c


@compiled
def log_posterior(x: np.ndarray, data: np.ndarray) -> tuple[float, np.ndarray]:
    """Up to the priors' constants. `data` is the header of what `Density` packs.

    `x` is unconstrained: coefficients, the residual sd's terms, group sds, any partial
    correlations on the atanh scale, row by row, then the residuals', and last any sampled effects.
    `places` has each sd's level, its column of Z, its rank in that level, and the level's width.
    """
    table, lkj, exchanges = floats2(data[0]), floats(data[1])[0], floats(data[2])
    places, role, angle_of = ints2(data[3]), ints(data[4]), ints(data[5])
    sigma_design, rows, squares = floats2(data[6]), floats(data[7]), floats4(data[8])
    zz, size, items, pattern = floats4(data[9]), floats(data[10]), floats4(data[11]), ints(data[12])
    links, outer_size = ints2(data[13]), floats(data[14])
    owner, outer_pattern, crossing = ints(data[15]), ints(data[16]), data[17:]
    shear, zc_at = floats2(crossing[4]), ints2(crossing[6]).view(np.uint64)
    zc, zc_ends = floats(crossing[7]), ints(crossing[8])

    classes, q, _, patterns = zz.shape
    p, s, count = squares.shape[1] - 1, sigma_design.shape[1], items.shape[-1]
    plain, sampled = p + s + len(places), len(x) - shear.shape[1]
    gradient = np.zeros(len(x))
    value, slope, d_value = np.zeros(plain), np.zeros(plain), np.zeros(plain)

    total = 0.0
    for i in range(plain):
        scale = table[i, SCALE]
        value[i], slope[i] = table[i, OFFSET] + scale * x[i], scale
        if table[i, TRANSFORM] == SOFTPLUS:
            # Of x - softplus(-x)^2, so that a prior that peaks at 0 has no long left tail.
            below = _softplus(-x[i])
            left, bent = math.exp(-x[i] - below), x[i] - below * below
            soft, steep = _softplus(bent), 1 + 2 * below * left
            value[i], slope[i] = scale * soft, scale * math.exp(bent - soft) * steep
            total += bent - soft + math.log(steep)
            gradient[i] = math.exp(-soft) * steep - 2 * left * (left + below * (1 - left)) / steep
        elif table[i, TRANSFORM] == EXP:
            total += value[i]
            gradient[i] = scale
            value[i] = math.exp(value[i])
            slope[i] = scale * value[i]

    # The correlations' Cholesky factor. Under LKJ the partial correlations are independent betas.
    correlated, shape2 = sampled > plain + len(exchanges), (len(places), len(places))
    unit, d_unit, d_rows = np.zeros(shape2), np.zeros(shape2), np.zeros(shape2)
    roots, d_roots = np.zeros((2, q, q)), np.zeros((2, q, q))
    at = plain
    for i in range(len(places)):
        level, column, rank, width = places[i, 0], places[i, 1], places[i, 2], places[i, 3]
        rest = 1.0
        for j in range(rank if correlated else 0):
            z, shape = math.tanh(x[at]), lkj + 0.5 * (width - 2 - j)
            sech = 1.0 / math.cosh(x[at])
            total += 2 * shape * math.log(sech)
            gradient[at] = -2 * shape * z
            unit[i, j], d_unit[i, j] = z * rest, sech * sech * rest
            rest *= sech
            at += 1
        unit[i, rank] = rest
        for j in range(rank + 1 if level < 2 else 0):
            roots[level, column, j] = value[p + s + i] * unit[i, j]

    sds = value[p + s :]
    gained, u, normal, spread = _sampled_effects(x[sampled:], sds, unit, places, crossing)
    total += gained
    for i in range(p):
        for e in range(len(u)):
            value[i] -= shear[i, e] * u[e]

    for i in range(plain):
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

    # Each correlation of residuals is the tanh of an angle, with the LKJ prior too.
    angles = np.zeros((3, len(exchanges)))
    step, sinh, cosh = angles[0], angles[1], angles[2]
    for i in range(len(exchanges)):
        step[i] = 1.0 / math.sqrt(exchanges[i] + 1.0)
        sinh[i], cosh[i] = math.sinh(step[i] * x[at + i]), math.cosh(step[i] * x[at + i])
        total += (exchanges[i] - 2 * lkj) * math.log(cosh[i])
        gradient[at + i] = step[i] * (exchanges[i] - 2 * lkj) * sinh[i] / cosh[i]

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
        if role[k] != PLAIN:
            sh, ch = sinh[angle_of[k]], cosh[angle_of[k]]
            w_angle[k] = w[k] * (2 * sh * ch if role[k] == SQUARED else -sh * sh - ch * ch)
            w[k] *= sh * sh if role[k] == SQUARED else -sh * ch
        total -= rows[k] * (log_sigma + 0.5 * math.log(2 * math.pi))
        for i in range(q):
            for j in range(q):
                for g in range(patterns):
                    a[i, j, g] += w[k] * zz[k, i, j, g]
            for j in range(p + 1):
                weight = w[k] * c[j]
                for n in range(count):
                    b[i, n] += weight * items[k, j, i, n]
        flat, weight = b.reshape(b.size), w[k]
        for m in range(np.uint64(zc_ends[k]), np.uint64(zc_ends[k + 1])):
            flat[zc_at[m, 0]] -= weight * zc[m] * u[zc_at[m, 1]]

    gained, covariance, effect, el, d_root = _level(a, b, roots[0], size, pattern)
    total += gained
    for i in range(q):
        for j in range(q):
            d_roots[0, i, j] = d_root[i, j]
    if len(outer_size):
        gained, d_b = _outer_level(
            a, b, covariance, roots, pattern, links, outer_size, owner, outer_pattern, el, d_roots
        )
        total += gained
        for i in range(q):
            for n in range(count):
                effect[i, n] += d_b[i, n]

    d_weights = np.zeros(classes)
    gained, d_u, d_c = _sampled_likelihood(u, c, w, effect, crossing, d_weights)
    total += gained
    for k in range(classes):
        d_w = d_weights[k]
        for j in range(p + 1):
            fitted, explained = 0.0, 0.0
            for i in range(p + 1):
                fitted += squares[k, j, i, 0] * c[i]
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
        if role[k] != PLAIN:
            gradient[at + angle_of[k]] += step[angle_of[k]] * w_angle[k] * d_w
        d_log_sigma = -rows[k] - 2 * w[k] * d_w
        for j in range(s):
            d_value[p + j] += d_log_sigma * (1 / value[p] if constant_sigma else sigma_design[k, j])

    for i in range(p):
        d_value[i] -= d_c[i]
        for e in range(len(u)):
            d_u[e] -= shear[i, e] * d_value[i]
    d_sds, d_z = d_value[p + s :], gradient[sampled:]
    _sampled_gradient(
        x[sampled:], sds, unit, places, crossing, normal, spread, d_u, d_rows, d_sds, d_z
    )

    at = plain
    for i in range(len(places)):
        level, column, rank = places[i, 0], places[i, 1], places[i, 2]
        sd, later = value[p + s + i], 0.0
        for j in range(rank, -1, -1):
            d = d_roots[level, column, j] if level < 2 else d_rows[i, j]
            if correlated and j < rank:
                gradient[at + j] += sd * (d * d_unit[i, j] - math.tanh(x[at + j]) * later)
            later += d * unit[i, j]
        d_value[p + s + i] += later
        at += rank

    for i in range(plain):
        gradient[i] += d_value[i] * slope[i]
    return total, gradient


def entry(size: int, position: Any, gradient: Any, value: Any, data: Any) -> int:
    x, header = received(size, position, data)
    return returned(log_posterior(x, header), gradient, value, data)
