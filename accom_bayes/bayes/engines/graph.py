"""What we add to a Bambi model of the common terms: its group effects, and its likelihood.

Bambi's own group effects are independent, and take a dense matrix of rows by groups.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor import sparse as pt_sparse
from scipy import sparse

from accom_bayes.bayes.engines import families, pilot
from accom_bayes.bayes.engines.crossed import spread
from accom_bayes.bayes.engines.engine import Engine
from accom_bayes.bayes.engines.whitening import whitened
from accom_bayes.bayes.matrices import CORRELATION, MEAN, Predictor

_SHARED = 3  # about how far smaller groups' effects dilute what is known of a larger one


def add_response(engine: Engine, name: str, given: dict[str, Any]) -> Any:
    """`given` has each parameter's common part, or the parameter itself if it has no formula."""
    spec, matrices, eta = engine.spec, engine.matrices, {}
    rough = pilot.pseudo_data(spec, matrices, engine.residuals) if matrices.groups else {}
    for parameter, link in families.LINKS[spec.family].items():
        if parameter not in matrices.predictors:
            eta[parameter] = families.linked(pt, link, given[parameter])
        elif matrices.predictors[parameter].group:
            eta[parameter] = _with_groups(
                engine,
                parameter,
                given[parameter],
                *rough.get(parameter, (0 * matrices.y, matrices.y)),
            )
        else:
            eta[parameter] = given[parameter]
    r = [
        pm.Deterministic(each, 2 * pm.Beta(f"_{each}", spec.lkj, spec.lkj) - 1)
        for each in engine.residuals.names
    ]
    pieces = families.log_densities(pt, spec.family, matrices.y, eta, engine.residuals, r)
    return pm.Potential(name, sum(values.sum() for rows, values in pieces if len(rows)))


def _with_groups(
    engine: Engine, parameter: str, eta: Any, weight: np.ndarray, target: np.ndarray
) -> Any:
    """Effects are sampled as departures from about where the rest of the model puts them."""
    spec, matrices = engine.spec, engine.matrices
    predictor, model = matrices.predictors[parameter], pm.modelcontext(None)
    sd = pt.concatenate([_sd(term, spec.priors[term.name]["sigma"]) for term in predictor.group])
    root = pt.diag(sd)
    if spec.correlated and parameter == MEAN and len(predictor.correlated[0]):
        root = sd[:, None] * _cholesky(predictor, spec.lkj)
    smallest = pilot.smallest(matrices, parameter)
    for factor in sorted(dict.fromkeys(predictor.factors), key=lambda f: f == smallest):
        own = np.flatnonzero(predictor.factors == factor)
        columns, group = predictor.z[matrices.row][:, own], matrices.groups[factor]
        z = spread(pilot.as_modelled(columns, parameter, engine.residuals), group)
        a, part = pilot.blocks(z, weight, len(own)), root[np.ix_(own, own)]
        free = pm.Flat(f"_{parameter}|{factor}", shape=a.shape[:2])
        if factor == smallest:
            rest = target - pilot.as_modelled(eta, parameter, engine.residuals)
            b = _times(z.T * weight, rest).reshape(a.shape[:2])
            square = a.reshape(len(a), -1) @ pt.linalg.kron(part, part) + np.eye(len(own)).ravel()
            normal, volume = whitened(square.reshape(a.shape), b @ part, free)
        else:
            scale = pt.sqrt(1 + sd[own] ** 2 * a.diagonal(0, 1, 2) / _SHARED)
            normal, volume = free / scale, pt.log(scale)
        pm.Potential(f"_{free.name}", -(normal**2).sum() / 2 - volume.sum())
        u = normal @ part.T
        for term in (term for term in predictor.group if term.factor == factor):
            model.add_coord(term.group_dim, matrices.labels(factor))
            at = np.searchsorted(own, np.r_[term.columns] if term.dim else term.columns.start)
            pm.Deterministic(
                term.name, u[:, at].T, dims=[*filter(None, [term.dim]), term.group_dim]
            )
        eta = eta + _times(spread(columns, group), u.ravel())
    return eta


def _times(matrix: sparse.sparray, vector: Any) -> Any:
    constant = pt_sparse.as_sparse_variable(sparse.csr_matrix(matrix))
    return pt_sparse.structured_dot(constant, vector[:, None])[:, 0]


def _sd(term: Any, prior: dict[str, Any]) -> Any:
    if term.dim:
        pm.modelcontext(None).add_coord(term.dim, term.labels)
    arguments = {key: np.asarray(value, float) for key, value in prior.items() if key != "dist"}
    return getattr(pm, prior["dist"])(term.variable, **arguments, dims=term.dim).ravel()


def _cholesky(predictor: Predictor, lkj: float) -> Any:
    """Of each factor's correlations. Under LKJ the partial correlations are independent betas."""
    same, (rows, columns) = predictor.factors[:, None] == predictor.factors, predictor.correlated
    shape = lkj + (same.sum(axis=1) - 2 - np.tril(same, -1).sum(axis=1))[columns] / 2
    size, partial = len(same), 2 * pm.Beta(f"_{CORRELATION}", shape, shape) - 1
    below = pt.zeros((size, size))[rows, columns].set(partial)
    rest = pt.exp(pt.log1p(-(below**2)) @ np.triu(np.ones((size, size)), 1) / 2)
    unit = (below + np.eye(size)) * rest
    pm.modelcontext(None).add_coord(dim := f"{CORRELATION}_dim", predictor.correlation_labels)
    pm.Deterministic(CORRELATION, (unit @ unit.T)[rows, columns], dims=dim)
    return unit
