"""A quick normal approximation to what each row says of each linear predictor.

It only places the sampler's coordinates. A poor one costs time, and never accuracy.
"""

from typing import Any

import numpy as np
from scipy import sparse

from accom_bayes.bayes.engines import families
from accom_bayes.bayes.engines.crossed import spread
from accom_bayes.bayes.engines.residuals import Residuals
from accom_bayes.bayes.matrices import MEAN, ModelMatrices
from accom_bayes.bayes.priors import ON_DATA_SCALE
from accom_bayes.bayes.spec import Spec

_ROUNDS = 25


def pseudo_data(
    spec: Spec, matrices: ModelMatrices, residuals: Residuals
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """By parameter, each row's weight and working response, by penalised quasi-likelihood."""
    y, alone = residuals.apart(matrices.y), Residuals(spec.but(correlated=False), matrices)
    unit = y.std() if spec.family in ON_DATA_SCALE else 1.0
    start = {MEAN: y.mean() * (spec.family in ON_DATA_SCALE), "sigma": np.log(unit), "nu": 2.0}
    eta = {name: np.full(len(y), start.get(name, 0.0)) for name in families.LINKS[spec.family]}
    variances: dict[str, Any] = {name: (0.3 * (unit if name == MEAN else 1)) ** 2 for name in eta}
    found = {}

    def density(name: str, shift: float) -> np.ndarray:
        moved = eta | {name: eta[name] + shift}
        pieces = families.log_densities(families.NUMPY, spec.family, y, moved, alone, [])
        return np.asarray(sum(np.bincount(rows, values, len(y)) for rows, values in pieces))

    for _ in range(_ROUNDS):
        for name in (name for name in eta if name != "nu"):
            step = 1e-3 * (unit if name == MEAN else 1)
            low, middle, high = (density(name, shift) for shift in (-step, 0, step))
            curve = (2 * middle - low - high) / step**2
            weight = np.maximum(curve, 0.1 * abs(curve).mean() * (high != low)) + 1e-9
            found[name] = weight, eta[name] + (high - low) / (2 * step) / weight
            fitted, variances[name] = _smoothed(
                matrices, residuals, name, *found[name], variances[name]
            )
            eta[name] += np.clip(fitted - eta[name], -1e3 * step, 1e3 * step) * 0.7
    return found


def as_modelled(columns: Any, parameter: str, residuals: Residuals) -> Any:
    """The mean's rows with each pair's two made independent, as the pseudo-data are."""
    return residuals.apart(columns.T).T if parameter == MEAN else columns


def blocks(z: sparse.csr_array, weight: np.ndarray, width: int) -> np.ndarray:
    """(group, width, width) diagonal blocks of Z'WZ."""
    square = sparse.coo_array(z.T @ sparse.diags_array(weight) @ z)
    found = np.zeros((z.shape[1] // width, width, width))
    found[square.row // width, square.row % width, square.col % width] = square.data
    return found


def _smoothed(
    matrices: ModelMatrices,
    residuals: Residuals,
    name: str,
    weight: np.ndarray,
    target: np.ndarray,
    variance: Any,
) -> tuple[np.ndarray, Any]:
    """The fit of the common terms and the smallest groups, and an EM step for their variances."""
    predictor = matrices.predictors.get(name)
    x = predictor.x[matrices.row] if predictor else np.ones((len(target), 1))
    x = as_modelled(x, name, residuals)
    both = np.column_stack([x, target])
    if not (predictor and predictor.group):
        sums = (x.T * weight) @ both
        return x @ np.linalg.lstsq(sums[:, :-1], sums[:, -1])[0], variance
    factor = smallest(matrices, name)
    columns = as_modelled(
        predictor.z[matrices.row][:, predictor.factors == factor], name, residuals
    )
    z, width = spread(columns, matrices.groups[factor]), columns.shape[1]
    covariance = np.linalg.inv(blocks(z, weight, width) + np.eye(width) / variance)
    u = covariance @ (z.T @ (weight[:, None] * both)).reshape(len(covariance), width, -1)
    sums = (x.T * weight) @ (both - z @ u.reshape(z.shape[1], -1))
    beta = np.linalg.lstsq(sums[:, :-1], sums[:, -1])[0]
    u = u @ np.r_[-beta, 1]
    return x @ beta + z @ u.ravel(), (u**2 + covariance.diagonal(0, 1, 2)).mean(axis=0)


def smallest(matrices: ModelMatrices, parameter: str) -> str:
    sizes = {factor: group.max() for factor, group in matrices.groups.items()}
    return str(max(dict.fromkeys(matrices.predictors[parameter].factors), key=sizes.__getitem__))
