"""The expected response at any values of the predictors, under any family."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import xarray as xr

from accom_bayes.bayes import bounded
from accom_bayes.bayes import formula as text
from accom_bayes.bayes.engines.families import INVERSES, LINKS
from accom_bayes.bayes.matrices import MEAN, ModelMatrices, stacked
from accom_bayes.bayes.priors import ON_DATA_SCALE
from accom_bayes.bayes.spec import Spec

_NODES = 15  # of the Gauss-Hermite rule over group effects

# From a parameter's name and its z: what known groups add, by (draw, row), and the z that remains.
type KnownGroups = Callable[[str, np.ndarray], tuple[np.ndarray | float, np.ndarray]]


def is_linear(spec: Spec) -> bool:
    """Whether the expected response is the mean's own design matrix times its coefficients."""
    return spec.family in ON_DATA_SCALE


def predictors_of_mean(spec: Spec) -> set[str]:
    """The columns on which the expected response depends."""
    shaping = ("zoi", "coi") if spec.family == bounded.NAME else ()
    formulas = [f for f in spec.auxiliary if f.partition("~")[0].strip() in shaping]
    return {name for f in (spec.formula, *formulas) for name in text.predictors(f)}


def expected_response(
    spec: Spec,
    matrices: ModelMatrices,
    posterior: xr.Dataset,
    rows: pd.DataFrame,
    known: KnownGroups,
) -> np.ndarray:
    """(draw, row) mean response, averaged over new groups where none is `known`."""
    names = (MEAN, "zoi", "coi") if spec.family == bounded.NAME else (MEAN,)
    means = [_parameter(spec, matrices, posterior, name, rows, known) for name in names]
    return bounded.mean(*means) if spec.family == bounded.NAME else means[0]


def _parameter(
    spec: Spec,
    matrices: ModelMatrices,
    posterior: xr.Dataset,
    name: str,
    rows: pd.DataFrame,
    known: KnownGroups,
) -> np.ndarray:
    if name not in matrices.predictors:
        return posterior[name].values.reshape(-1, 1)
    predictor = matrices.predictors[name]
    (x, z), root = predictor.at(rows), predictor.root(posterior)
    added, z = known(name, z)
    centre = stacked(posterior, predictor.common) @ x.T + added
    outer = (z[:, :, None] * z[:, None, :]).reshape(len(z), -1)
    spread = np.sqrt(np.maximum((root @ root.mT).reshape(len(root), -1) @ outer.T, 0))
    nodes, weights = np.polynomial.hermite_e.hermegauss(_NODES if predictor.group else 1)
    inverse = INVERSES[LINKS[spec.family][name]]
    each = zip(nodes, weights / weights.sum(), strict=True)
    return np.asarray(sum(weight * inverse(centre + spread * node) for node, weight in each))
