"""What both engines do with their draws, row by row: replicate the data, and score it."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from accom_bayes.bayes.engines import families
from accom_bayes.bayes.engines.residuals import Residuals
from accom_bayes.bayes.matrices import MEAN, ModelMatrices, stacked
from accom_bayes.bayes.spec import Spec

_DRAWS_AT_ONCE = 50


class Engine:
    def __init__(self, spec: Spec, matrices: ModelMatrices) -> None:
        self.spec, self.matrices = spec, matrices

    @cached_property
    def residuals(self) -> Residuals:
        return Residuals(self.spec, self.matrices)

    def prior(self, draws: int, rng: np.random.Generator) -> xr.Dataset:
        raise NotImplementedError

    def effects(
        self, posterior: xr.Dataset, parameter: str, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        """By factor, (draw, group, column) effects of the groups that were seen."""
        factors = dict.fromkeys(self.matrices.predictors[parameter].factors)
        return {f: self.matrices.effects(posterior, f, parameter) for f in factors}

    def predict(
        self, posterior: xr.Dataset, rng: np.random.Generator, *, new_groups: bool
    ) -> Iterator[np.ndarray]:
        """One replicate of the response for each draw."""
        effects = self._new_effects if new_groups else self.effects
        for eta, r in self._draws(posterior, effects, rng):
            yield families.draw(self.spec.family, eta, self.residuals, r, rng)

    def predict_prior(self, draws: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        return self.predict(self.prior(draws, rng), rng, new_groups=True)

    def log_density(self, posterior: xr.Dataset, unit: np.ndarray, effects: Any) -> np.ndarray:
        """(draw, unit) log density of the rows, given those of the effects that `effects` gives."""
        family, y, found = self.spec.family, self.matrices.y, []
        for eta, r in self._draws(posterior, effects, None):
            pieces = families.log_densities(families.NUMPY, family, y, eta, self.residuals, r)
            found.append(sum(np.bincount(unit[i], v, unit.max() + 1) for i, v in pieces))
        return np.array(found)

    def correlations(self, posterior: xr.Dataset) -> np.ndarray:
        """(draw, kind of exchange) correlations of residuals. Trace format 1 has none."""
        size = posterior.sizes["chain"] * posterior.sizes["draw"]
        values = [np.ravel(posterior.get(name, np.zeros(size))) for name in self.residuals.names]
        return np.reshape(values, (-1, size)).T

    def _new_effects(
        self, posterior: xr.Dataset, parameter: str, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        predictor, found = self.matrices.predictors[parameter], {}
        root = predictor.root(posterior)
        for factor in dict.fromkeys(predictor.factors):
            shape = (len(root), self.matrices.groups[factor].max() + 1, root.shape[-1])
            found[factor] = rng.normal(size=shape) @ root[:, predictor.factors == factor].mT
        return found

    def _draws(
        self, posterior: xr.Dataset, effects: Any, rng: np.random.Generator | None
    ) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
        """By draw, each parameter's linear predictor, and the residuals' correlations."""
        groups = max((group.max() for group in self.matrices.groups.values()), default=0)
        step = int(np.clip(1_000_000 // (groups + 1), 1, _DRAWS_AT_ONCE))
        for chain in range(posterior.sizes["chain"]):
            for start in range(0, posterior.sizes["draw"], step):
                part = posterior.isel(chain=[chain], draw=slice(start, start + step))
                links = families.LINKS[self.spec.family]
                each = [self._linear(part, *item, effects, rng) for item in links.items()]
                for r, *values in zip(self.correlations(part), *each, strict=True):
                    yield dict(zip(links, values, strict=True)), r

    def _linear(
        self, part: xr.Dataset, name: str, link: str, effects: Any, rng: np.random.Generator | None
    ) -> Iterator[Any]:
        matrices = self.matrices
        if name != MEAN and name not in matrices.predictors:
            yield from families.linked(np, link, part[name].values.ravel())
            return
        predictor, drawn = matrices.predictors[name], effects(part, name, rng)
        for i, beta in enumerate(stacked(part, predictor.common)):
            eta = (predictor.x @ beta)[matrices.row]
            for factor, u in drawn.items():
                for z, own in zip(predictor.z.T[predictor.factors == factor], u[i].T, strict=True):
                    eta += z[matrices.row] * own[matrices.groups[factor]]
            yield eta
