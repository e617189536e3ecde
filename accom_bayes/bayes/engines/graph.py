"""The model in PyMC. Bambi builds the common terms, and this adds group effects and the likelihood.

For each parameter of the family that has a formula, the linear predictor is

    eta = X beta + sum over factors of z' u[group]
    u[group] = diag(sd) cholesky(correlation) e[group]        e ~ Normal(0, I)

The correlations of the mean's effects, and those of residuals, have LKJ priors. `families` has the
likelihood. Bambi's own group effects would be independent, in a dense matrix of rows by groups.

A variable whose name starts with `_` is a means to another, and is not kept in a posterior.
Nor are Bambi's variables for the parameters that have a formula, such as `mu`, which hold X beta.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor import sparse as pt_sparse
from scipy import sparse

from accom_bayes.bayes.engines import families
from accom_bayes.bayes.engines.engine import Engine
from accom_bayes.bayes.matrices import (
    CORRELATION,
    CORRELATION_DIM,
    MEAN,
    Predictor,
    Term,
    group_design,
)
from accom_bayes.bayes.priors import Prior


@dataclass(frozen=True)
class FactorEffects:
    """One factor's effects on one parameter, before they have values."""

    parameter: str
    factor: str
    z: np.ndarray  # (row, effect)
    group: np.ndarray  # (row,)
    sd: Any  # (effect,)
    root: Any  # (effect, effect) Cholesky factor of their covariance
    eta: Any  # (row,) the common terms and the larger factors' effects

    @property
    def name(self) -> str:
        return f"_{self.parameter}|{self.factor}"

    @property
    def shape(self) -> tuple[int, int]:
        """(group, effect)"""
        return self.group.max() + 1, self.z.shape[1]


type StandardNormals = Callable[[FactorEffects], Any]


def plain_normals(effects: FactorEffects) -> Any:
    """The e of the equation, as it stands. `whitening` has the coordinates that are sampled."""
    return pm.Normal(effects.name, 0, 1, shape=effects.shape)


def add_response(
    engine: Engine, name: str, common: dict[str, Any], standard_normals: StandardNormals
) -> Any:
    """`common` has each parameter's X beta, or the parameter itself if it has no formula."""
    spec, matrices, eta = engine.spec, engine.matrices, {}
    for parameter, link in families.LINKS[spec.family].items():
        if parameter not in matrices.predictors:
            eta[parameter] = families.linked(pt, link, common[parameter])
        elif matrices.predictors[parameter].group:
            eta[parameter] = _with_effects(engine, parameter, common[parameter], standard_normals)
        else:
            eta[parameter] = common[parameter]
    correlations = [  # in two dimensions, LKJ is a beta on (-1, 1)
        pm.Deterministic(each, 2 * pm.Beta(f"_{each}", spec.lkj, spec.lkj) - 1)
        for each in engine.residuals.names
    ]
    terms = families.log_densities(pt, spec.family, matrices.y, eta, engine.residuals, correlations)
    return pm.Potential(name, sum(values.sum() for rows, values in terms if len(rows)))


def _with_effects(
    engine: Engine, parameter: str, eta: Any, standard_normals: StandardNormals
) -> Any:
    """`eta` plus each factor's effects. The factor with the smallest groups comes last."""
    spec, matrices = engine.spec, engine.matrices
    predictor = matrices.predictors[parameter]
    sd = pt.concatenate([_sd(term, spec.priors[term.name]["sigma"]) for term in predictor.group])
    root = pt.diag(sd)
    if spec.correlated and parameter == MEAN and len(predictor.correlated[0]):
        root = sd[:, None] * _correlation_cholesky(predictor, spec.lkj)
    finest = matrices.finest_factor(parameter)
    for factor in sorted(dict.fromkeys(predictor.factors), key=lambda f: f == finest):
        own = np.flatnonzero(predictor.factors == factor)
        z, group = predictor.z[matrices.row][:, own], matrices.groups[factor]
        effects = FactorEffects(parameter, factor, z, group, sd[own], root[np.ix_(own, own)], eta)
        u = standard_normals(effects) @ effects.root.T
        for term in predictor.group:
            if term.factor == factor:
                pm.modelcontext(None).add_coord(term.group_dim, matrices.labels(factor))
                at = np.searchsorted(own, np.r_[term.columns] if term.dim else term.columns.start)
                pm.Deterministic(term.name, u[:, at].T, dims=[*term.coords, term.group_dim])
        eta = eta + sparse_dot(group_design(z, group), u.ravel())
    return eta


def sparse_dot(matrix: sparse.sparray, vector: Any) -> Any:
    constant = pt_sparse.as_sparse_variable(sparse.csr_matrix(matrix))
    return pt_sparse.structured_dot(constant, vector[:, None])[:, 0]


def _sd(term: Term, prior: Prior) -> Any:
    """(column,) sds of a group term."""
    pm.modelcontext(None).add_coords(term.coords)
    arguments = {key: np.asarray(value, float) for key, value in prior.items() if key != "dist"}
    return getattr(pm, prior["dist"])(term.variable, **arguments, dims=term.dim).ravel()


def _correlation_cholesky(predictor: Predictor, lkj: float) -> Any:
    """(effect, effect) Cholesky factor of the correlations, with an LKJ prior for each factor.

    Under LKJ the partial correlations rho are independent. In column j of a factor with k effects,
    counting from 0, (rho + 1) / 2 is Beta(s, s) with s = lkj + (k - 2 - j) / 2. Then

        cholesky[i, j] = rho[i, j] prod_{m < j} sqrt(1 - rho[i, m]^2)        rho = 1 on the diagonal
    """
    same_factor = predictor.factors[:, None] == predictor.factors
    size, (rows, columns) = len(same_factor), predictor.correlated
    k, j = same_factor.sum(axis=1)[columns], np.tril(same_factor, -1).sum(axis=1)[columns]
    shape = lkj + (k - 2 - j) / 2
    partial = 2 * pm.Beta(f"_partial_{CORRELATION}", shape, shape) - 1
    rho = pt.zeros((size, size))[rows, columns].set(partial)
    earlier_columns = np.triu(np.ones((size, size)), 1)
    cholesky = (rho + np.eye(size)) * pt.exp(pt.log1p(-(rho**2)) @ earlier_columns / 2)
    pm.modelcontext(None).add_coord(CORRELATION_DIM, predictor.correlation_labels)
    pm.Deterministic(CORRELATION, (cholesky @ cholesky.T)[rows, columns], dims=CORRELATION_DIM)
    return cholesky
