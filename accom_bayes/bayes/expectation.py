"""The expected response at any values of the predictors, under any family."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from accom_bayes.bayes import bounded
from accom_bayes.bayes import formula as text
from accom_bayes.bayes.engines import ordinal
from accom_bayes.bayes.engines.families import INVERSES, LINKS
from accom_bayes.bayes.matrices import MEAN, ModelMatrices, stacked
from accom_bayes.bayes.spec import THRESHOLD, Spec

_NODES = 15  # of the Gauss-Hermite rule over group effects
# The parameters besides `mu` on which a family's mean depends.
_SHAPING = {
    bounded.NAME: ("zoi", "coi"),
    "asymmetriclaplace": ("b", "kappa"),
    "exgaussian": ("nu",),
}

# From a parameter's name and its z: what known groups add, by (draw, row), and the z that remains.
type KnownGroups = Callable[[str, np.ndarray], tuple[np.ndarray | float, np.ndarray]]


def is_linear(spec: Spec) -> bool:
    """Whether the expected response is the mean's own design matrix times its coefficients.

    An `hsgp` term does not change that: its basis functions are columns of that matrix.
    """
    return spec.family in ("gaussian", "t", "laplace")


def predictors_of_mean(spec: Spec) -> set[str]:
    """The columns on which the expected response depends."""
    shaping = [f for f in spec.auxiliary if text.response(f) in _SHAPING.get(spec.family, ())]
    return {name for f in (spec.formula, *shaping) for name in spec.scope.columns(f)}


def expected_response(
    spec: Spec,
    matrices: ModelMatrices,
    posterior: xr.Dataset,
    rows: pd.DataFrame,
    known: KnownGroups | None = None,
) -> np.ndarray:
    """(draw, row) mean response, averaged over new groups where none is `known`.

    Different parameters' group effects are independent, so the mean of a product of functions of
    them is the product of their means.
    """
    mean = partial(_mean_over_groups, spec, matrices, posterior, rows, known)
    match spec.family:
        case bounded.NAME:
            return bounded.mean(mean(MEAN), mean("zoi"), mean("coi"))
        case "asymmetriclaplace":
            skew = mean("kappa", lambda kappa: 1 / kappa - kappa)
            return mean(MEAN) + skew * mean("b", lambda b: 1 / b)
        case "exgaussian":
            return mean(MEAN) + mean("nu")
        case "cumulative":
            values = np.unique(matrices.y)
            threshold = posterior[THRESHOLD].values.reshape(-1, len(values) - 1)
            return mean(MEAN, lambda eta: ordinal.mean(eta, threshold, values))
    return mean(MEAN)


def _mean_over_groups(
    spec: Spec,
    matrices: ModelMatrices,
    posterior: xr.Dataset,
    rows: pd.DataFrame,
    known: KnownGroups | None,
    name: str,
    function: Callable[[np.ndarray], np.ndarray] | None = None,
) -> np.ndarray:
    """(draw, row) mean of a parameter, or of a function of it, over its group effects."""
    link, of = LINKS[spec.family][name], function or np.asarray
    if name not in matrices.predictors:
        return of(posterior[name].values.reshape(-1, 1))
    predictor = matrices.predictors[name]
    x, z = predictor.at(rows)
    added, z = known(name, z) if known else (0.0, z)
    centre = stacked(posterior, predictor.common) @ x.T + added
    if not predictor.group or (link == "identity" and function is None):
        return of(INVERSES[link](centre))
    root = predictor.root(posterior)
    outer = (z[:, :, None] * z[:, None, :]).reshape(len(z), -1)
    spread = np.sqrt(np.maximum((root @ root.mT).reshape(len(root), -1) @ outer.T, 0))
    nodes, weights = np.polynomial.hermite_e.hermegauss(_NODES)
    each = zip(nodes, weights / weights.sum(), strict=True)
    return np.asarray(sum(w * of(INVERSES[link](centre + spread * node)) for node, w in each))
