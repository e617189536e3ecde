"""A quick normal approximation to what each row says of each linear predictor.

It only places the sampler's coordinates. A poor one costs time, and never accuracy.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from accom_bayes.bayes.engines import families
from accom_bayes.bayes.engines.residuals import Residuals
from accom_bayes.bayes.matrices import MEAN, ModelMatrices, group_design
from accom_bayes.bayes.priors import ON_DATA_SCALE
from accom_bayes.bayes.spec import ORDINAL, SHIFTED, Spec

_ROUNDS = 25
_DAMPING = 0.7


class PseudoData(NamedTuple):
    """As in iteratively reweighted least squares: `response` is about Normal(eta, 1 / `weight`)."""

    weight: np.ndarray  # (row,) -l'', where l is the row's log density in eta
    response: np.ndarray  # (row,) the working response, eta + l' / weight


def pseudo_data(spec: Spec, matrices: ModelMatrices, residuals: Residuals) -> dict[str, PseudoData]:
    """For each parameter but `nu`, by damped rounds of penalised quasi-likelihood."""
    if spec.family == ORDINAL:  # whose effects are then sampled as plain standard normals
        return {}
    if spec.family in SHIFTED:  # a Laplace density has no curvature, so take a normal's
        weight = np.full(len(matrices.y), 1 / matrices.y.var())
        return {MEAN: PseudoData(weight, matrices.y - matrices.y.mean() + np.median(matrices.y))}
    y, independent = residuals.apart(matrices.y), Residuals(spec.but(correlated=False), matrices)
    y_scale = y.std() if spec.family in ON_DATA_SCALE else 1.0
    start = {MEAN: y.mean() * (spec.family in ON_DATA_SCALE), "sigma": np.log(y_scale), "nu": 2.0}
    eta = {name: np.full(len(y), start.get(name, 0.0)) for name in families.LINKS[spec.family]}
    scale = {name: y_scale if name == MEAN else 1 for name in eta if name != "nu"}
    variances: dict[str, Any] = {name: (0.3 * scale[name]) ** 2 for name in scale}
    by_parameter = {}

    def log_density(name: str, shift: float) -> np.ndarray:
        moved = eta | {name: eta[name] + shift}
        terms = families.log_densities(
            families.NUMPY, spec.family, y, moved, independent, [], matrices.case_weights
        )
        return np.asarray(sum(np.bincount(rows, values, len(y)) for rows, values in terms))

    for _ in range(_ROUNDS):
        for name in scale:
            step = 1e-3 * scale[name]
            low, middle, high = (log_density(name, shift) for shift in (-step, 0, step))
            slope, curvature = (high - low) / (2 * step), (2 * middle - low - high) / step**2
            # Positive even where the density is not concave, as in the tails of Student's t.
            weight = np.maximum(curvature, 0.1 * abs(curvature).mean() * (high != low)) + 1e-9
            by_parameter[name] = PseudoData(weight, eta[name] + slope / weight)
            fitted, variances[name] = _mixed_fit(
                matrices, residuals, name, by_parameter[name], variances[name]
            )
            eta[name] += _DAMPING * np.clip(fitted - eta[name], -scale[name], scale[name])
    return by_parameter


def as_modelled(columns: Any, parameter: str, residuals: Residuals) -> Any:
    """The mean's rows with each pair's two made independent, as the pseudo-data are."""
    return residuals.apart(columns.T).T if parameter == MEAN else columns


def diagonal_blocks(z: sparse.csr_array, weight: np.ndarray, width: int) -> np.ndarray:
    """(group, width, width) diagonal blocks of Z'WZ."""
    square = sparse.coo_array(z.T @ sparse.diags_array(weight) @ z)
    blocks = np.zeros((z.shape[1] // width, width, width))
    blocks[square.row // width, square.row % width, square.col % width] = square.data
    return blocks


def _mixed_fit(
    matrices: ModelMatrices,
    residuals: Residuals,
    name: str,
    data: PseudoData,
    variance: Any,
) -> tuple[np.ndarray, Any]:
    """The fit of the common terms and the smallest groups, and an EM step for their variances."""
    (weight, response), predictor = data, matrices.predictors.get(name)
    x = predictor.x[matrices.row] if predictor else np.ones((len(response), 1))
    x = as_modelled(x, name, residuals)
    xy = np.column_stack([x, response])
    if not (predictor and predictor.group):
        sums = (x.T * weight) @ xy
        return x @ np.linalg.lstsq(sums[:, :-1], sums[:, -1])[0], variance
    factor = matrices.finest_factor(name)
    columns = as_modelled(
        predictor.z[matrices.row][:, predictor.factors == factor], name, residuals
    )
    z, width = group_design(columns, matrices.groups[factor]), columns.shape[1]
    covariance = np.linalg.inv(diagonal_blocks(z, weight, width) + np.eye(width) / variance)
    u = covariance @ (z.T @ (weight[:, None] * xy)).reshape(len(covariance), width, -1)
    sums = (x.T * weight) @ (xy - z @ u.reshape(z.shape[1], -1))
    beta = np.linalg.lstsq(sums[:, :-1], sums[:, -1])[0]
    u = u @ np.r_[-beta, 1]
    return x @ beta + z @ u.ravel(), (u**2 + covariance.diagonal(0, 1, 2)).mean(axis=0)
