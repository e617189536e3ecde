"""A complete trace: every group that ArviZ and `bambi.interpret` look for."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import xarray as xr

from accom_bayes.bayes.definition import Definition
from accom_bayes.bayes.engines.engine import Engine
from accom_bayes.bayes.loo import integrated_factors, log_likelihood, unit_of
from accom_bayes.bayes.matrices import MEAN, ModelMatrices
from accom_bayes.bayes.posterior import Posterior
from accom_bayes.bayes.predictive import ROWS
from accom_bayes.bayes.sensitivity import log_prior

_PRIOR_DRAWS = 1000


def completed(model: Definition, posterior: Posterior) -> xr.DataTree:
    """The posterior's tree with group effects, the prior, both log densities and replicates.

    The log likelihood is by unit, such as the conversation. So that LOO-PIT can weigh one by the
    other, the data and the replicates are each unit's mean response, with a replicate for every
    draw. Effects that the log likelihood integrates out are drawn anew for each replicate.
    """
    rng, draws, response = (
        np.random.default_rng(posterior.seed),
        posterior.draws,
        model.spec.response,
    )
    unit_name, unit = unit_of(model)
    size, units = np.bincount(unit), {unit_name: np.arange(unit.max() + 1)}

    def replicates(parameters: xr.Dataset, anew: Collection[str]) -> xr.Dataset:
        again = _PartlyNew(model, anew).predict(parameters, rng, new_groups=False)
        means = np.array([np.bincount(unit, y) / size for y in again], dtype=np.float32)
        coords = {dim: parameters[dim].values for dim in ("chain", "draw")} | units
        shape = [len(labels) for labels in coords.values()]
        return xr.Dataset({response: (list(coords), means.reshape(shape))}, coords)

    prior, y = _prior(model, draws, rng), model.matrices.y
    groups = {
        "posterior": _with_effects(model, draws, rng),
        "sample_stats": posterior.idata["sample_stats"].to_dataset(),
        "prior": prior,
        "prior_predictive": replicates(
            prior, set(model.matrices.groups) - set(model.matrices.crossed)
        ),
        "log_prior": log_prior(model, draws),
        "log_likelihood": log_likelihood(model, draws),
        "posterior_predictive": replicates(draws, integrated_factors(model)),
        "observed_data": xr.Dataset({response: (unit_name, np.bincount(unit, y) / size)}, units),
        "data": xr.Dataset({response: (ROWS, y)}, {ROWS: np.arange(len(y))}),  # Bambi's name
    }
    return xr.DataTree.from_dict(groups)


class _PartlyNew(Engine):
    """Replicates with new groups of some factors, and for the others the effects in the draws."""

    def __init__(self, model: Definition, anew: Collection[str]) -> None:
        super().__init__(model.spec, model.matrices)
        self._anew = anew

    def effects(
        self, posterior: xr.Dataset, parameter: str, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        new = self._new_effects(posterior, parameter, rng) if self._anew else {}
        return {
            factor: new[factor]
            if factor in self._anew
            else self.matrices.effects(posterior, factor, parameter)
            for factor in dict.fromkeys(self.matrices.predictors[parameter].factors)
        }


def _prior(model: Definition, posterior: xr.Dataset, rng: np.random.Generator) -> xr.Dataset:
    """Draws of the parameters, of the effects of crossed factors, and of the model's own terms."""
    prior, matrices = model.backend.prior(_PRIOR_DRAWS, rng), model.matrices
    labels = {dim: posterior[dim].values for dim in prior.dims if dim in posterior.coords}
    prior = prior.assign_coords(labels | {"chain": [0], "draw": np.arange(_PRIOR_DRAWS)})
    engine = _PartlyNew(model, matrices.groups)
    for parameter in matrices.predictors if matrices.crossed else ():
        effects = engine.effects(prior, parameter, rng)
        crossed = {factor: u for factor, u in effects.items() if factor in matrices.crossed}
        prior = prior.assign(_as_variables(matrices, parameter, crossed, prior))
    return prior.assign(model.estimands.variables(prior))


def _with_effects(model: Definition, draws: xr.Dataset, rng: np.random.Generator) -> xr.Dataset:
    """With every group's effects, in Bambi's order of groups: it reads them by position."""
    matrices = model.matrices
    if any(term.name not in draws for term in matrices.mean.group):
        effects = model.backend.effects(draws, MEAN, rng)
        nested = {factor: effects[factor] for factor in matrices.nested}
        draws = draws.assign(_as_variables(matrices, MEAN, nested, draws))
    order = {
        t.group_dim: _bambis_groups(matrices.frame, t.factor) for t in matrices.terms if t.factor
    }
    return draws.reindex(order, fill_value=0)


def _bambis_groups(frame: pd.DataFrame, factor: str) -> list[str]:
    """Sorted, unless the column has an order. For `a:b` it has every pair, with rows or without."""
    levels = [
        column.cat.categories if getattr(column.dtype, "ordered", False) else sorted(set(column))
        for _, column in frame[factor.split(":")].items()
    ]
    return [":".join(map(str, group)) for group in pd.MultiIndex.from_product(levels)]


def _as_variables(
    matrices: ModelMatrices, parameter: str, effects: dict[str, np.ndarray], draws: xr.Dataset
) -> dict[str, xr.DataArray]:
    """By factor, (draw, group, column) effects, as a variable for each of the factor's terms."""
    predictor, variables = matrices.predictors[parameter], {}
    for term in predictor.group:
        if term.factor in effects:
            own = np.flatnonzero(predictor.factors == term.factor)
            values = effects[term.factor][..., np.searchsorted(own, np.r_[term.columns])].mT
            coords = {dim: draws[dim].values for dim in ("chain", "draw")} | term.coords
            coords |= {term.group_dim: matrices.labels(term.factor)}
            shape = [len(labels) for labels in coords.values()]
            variables[term.name] = xr.DataArray(
                values.reshape(shape).astype(np.float32), coords, list(coords)
            )
    return variables
