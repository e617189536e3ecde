"""What both engines do with their draws, row by row: replicate the data, and score it."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from accom_bayes.bayes.engines import families
from accom_bayes.bayes.engines.residuals import Residuals
from accom_bayes.bayes.matrices import MEAN, ModelMatrices, stacked
from accom_bayes.bayes.spec import Spec

_DRAWS_AT_ONCE = 50
_GROUP_DRAWS_AT_ONCE = 1_000_000

# (posterior, parameter, generator) -> by factor, the (draw, group, effect) values to use
type EffectSource = Callable[[xr.Dataset, str, Any], dict[str, np.ndarray]]


class Engine:
    """A model's spec and matrices. A subclass adds `sample`, `prior` and `group_effects`."""

    def __init__(self, spec: Spec, matrices: ModelMatrices) -> None:
        self.spec, self.matrices = spec, matrices

    @cached_property
    def residuals(self) -> Residuals:
        return Residuals(self.spec, self.matrices)

    def prior(self, draws: int, rng: np.random.Generator) -> xr.Dataset:
        """One chain of draws from the prior, without the effects of single groups."""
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
        """One (row,) replicate of the response for each draw, for the same groups or new ones."""
        effects = self._new_effects if new_groups else self.effects
        for eta, correlations in self._by_draw(posterior, effects, rng):
            yield families.draw(
                self.spec.family, eta, self.residuals, correlations, rng, self.matrices.y
            )

    def predict_prior(self, draws: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        return self.predict(self.prior(draws, rng), rng, new_groups=True)

    def log_density(
        self, posterior: xr.Dataset, unit: np.ndarray, effects: EffectSource
    ) -> np.ndarray:
        """(draw, unit) log density of the rows, summed within each row's `unit`.

        It is conditional on the `effects`. Any factor that they lack has its effects at 0.
        """
        family, y, by_draw = self.spec.family, self.matrices.y, []
        for eta, correlations in self._by_draw(posterior, effects, None):
            terms = families.log_densities(
                families.NUMPY,
                family,
                y,
                eta,
                self.residuals,
                correlations,
                self.matrices.case_weights,
            )
            by_draw.append(sum(np.bincount(unit[rows], v, unit.max() + 1) for rows, v in terms))
        return np.array(by_draw)

    def correlations(self, posterior: xr.Dataset) -> np.ndarray:
        """(draw, kind of exchange) correlations of residuals. Trace format 1 has none."""
        size = posterior.sizes["chain"] * posterior.sizes["draw"]
        values = [np.ravel(posterior.get(name, np.zeros(size))) for name in self.residuals.names]
        return np.reshape(values, (-1, size)).T

    def _new_effects(
        self, posterior: xr.Dataset, parameter: str, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        """`effects`, for as many new groups, drawn from the population."""
        predictor, by_factor = self.matrices.predictors[parameter], {}
        root = predictor.root(posterior)
        for factor in dict.fromkeys(predictor.factors):
            shape = (len(root), self.matrices.groups[factor].max() + 1, root.shape[-1])
            by_factor[factor] = rng.normal(size=shape) @ root[:, predictor.factors == factor].mT
        return by_factor

    def _by_draw(
        self, posterior: xr.Dataset, effects: EffectSource, rng: np.random.Generator | None
    ) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
        """By draw, each parameter's linear predictor, and the residuals' correlations."""
        groups = max((group.max() for group in self.matrices.groups.values()), default=0)
        step = int(np.clip(_GROUP_DRAWS_AT_ONCE // (groups + 1), 1, _DRAWS_AT_ONCE))
        for chain in range(posterior.sizes["chain"]):
            for start in range(0, posterior.sizes["draw"], step):
                batch = posterior.isel(chain=[chain], draw=slice(start, start + step))
                links = families.LINKS[self.spec.family]
                each = [
                    self._linear_predictor(batch, *item, effects, rng) for item in links.items()
                ]
                for correlations, *values in zip(self.correlations(batch), *each, strict=True):
                    yield dict(zip(links, values, strict=True)), correlations

    def _linear_predictor(
        self,
        batch: xr.Dataset,
        name: str,
        link: str,
        effects: EffectSource,
        rng: np.random.Generator | None,
    ) -> Iterator[Any]:
        """By draw, one parameter's (row,) eta; or its own value if it has no formula."""
        matrices = self.matrices
        if name != MEAN and name not in matrices.predictors:
            yield from families.linked(np, link, batch[name].values[0])
            return
        predictor, drawn = matrices.predictors[name], effects(batch, name, rng)
        for i, beta in enumerate(stacked(batch, predictor.common)):
            eta = (predictor.x @ beta)[matrices.row]
            for factor, u in drawn.items():
                for z, own in zip(predictor.z.T[predictor.factors == factor], u[i].T, strict=True):
                    eta += z[matrices.row] * own[matrices.groups[factor]]
            yield eta
