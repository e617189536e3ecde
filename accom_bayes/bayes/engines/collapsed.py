"""The collapsed engine: sample with group effects integrated out, and draw those on demand."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import xarray as xr
from scipy import sparse

from accom_bayes.bayes.engines import conditional, residuals
from accom_bayes.bayes.engines.crossed import Crossed
from accom_bayes.bayes.engines.density import CONSTANT_SIGMA, Density, prior_rows
from accom_bayes.bayes.engines.engine import Engine
from accom_bayes.bayes.engines.sampling import Run, sample_density
from accom_bayes.bayes.engines.statistics import MAX_CLASSES, Statistics, residual_classes
from accom_bayes.bayes.matrices import CORRELATION, MEAN, ModelMatrices, Term, stacked
from accom_bayes.bayes.spec import Spec
from accom_bayes.plan import Effort

_MANY = 200  # sampled effects, beyond which their sds mix slowly and a retry is likely


def obstacle(spec: Spec, matrices: ModelMatrices) -> str | None:
    """Why this engine cannot sample the model, if it cannot."""
    if why := likelihood_obstacle(spec, matrices):
        return why
    for term in _terms(matrices):
        if prior_rows(term, spec.priors[term.name]) is None:
            return f"the prior for {term.name!r} needs PyMC"
    return None


def likelihood_obstacle(spec: Spec, matrices: ModelMatrices) -> str | None:
    if spec.family != "gaussian":
        return f"the family is {spec.family}"
    if any(p.group for name, p in matrices.predictors.items() if name != MEAN):
        return "sigma has group effects"
    if len(residual_classes(matrices)[0]) > MAX_CLASSES:
        return f"sigma takes more than {MAX_CLASSES} values"
    return None


def _terms(matrices: ModelMatrices) -> list[Term]:
    sigma = (
        matrices.predictors["sigma"].common if "sigma" in matrices.predictors else [CONSTANT_SIGMA]
    )
    return [*matrices.mean.common, *sigma, *matrices.mean.group]


class Collapsed(Engine):
    @cached_property
    def data(self) -> Statistics:
        return Statistics(self.matrices, self.residuals)

    @cached_property
    def density(self) -> Density:
        rows = [prior_rows(term, self.spec.priors[term.name]) for term in _terms(self.matrices)]
        lkj = self.spec.lkj if self.spec.correlated else None
        return Density(self.data, [row for row in rows if row is not None], lkj)

    def sample(self, seed: int, effort: Effort) -> Run:
        density = self.density
        if len(density.start) - density.few > _MANY and "draws" not in effort.model_fields_set:
            effort = effort.but(draws=2 * effort.draws)
        return sample_density(
            density, density.start, lambda x: self.labelled(density.constrain(x)), seed, effort
        )

    def prior(self, draws: int, rng: np.random.Generator) -> xr.Dataset:
        return self.labelled(self.density.draw_prior(draws, rng)[None])

    def labelled(self, draws: np.ndarray) -> xr.Dataset:
        """(chain, draw, parameter) values under Bambi's names."""
        matrices, terms = self.matrices, _terms(self.matrices)
        if self.density.lkj:
            pairs = matrices.mean.correlation_labels
            terms.append(Term(CORRELATION, pairs, f"{CORRELATION}_dim", slice(0, 0)))
        terms += [Term(name, ["0"], None, slice(0, 0)) for name in self.residuals.names]
        entries = [(term.variable, {term.dim: term.labels} if term.dim else {}) for term in terms]
        entries += [
            (t.name, ({t.dim: t.labels} if t.dim else {}) | {t.group_dim: matrices.labels(factor)})
            for factor in matrices.crossed
            for t in matrices.mean.group
            if t.factor == factor
        ]
        variables, at = {}, 0
        coords: dict[str, object] = {"chain": range(draws.shape[0]), "draw": range(draws.shape[1])}
        for name, dims in entries:
            if at < draws.shape[-1]:  # the prior has no sampled effects
                shape = [*map(len, dims.values())]
                values = draws[..., at : (at := at + math.prod(shape))]
                variables[name] = (
                    ["chain", "draw", *dims],
                    values.reshape(*draws.shape[:2], *shape),
                )
                coords |= dims
        return xr.Dataset(variables, coords)

    def group_effects(
        self, posterior: xr.Dataset, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some of the smallest groups at a time, with exact (draw, group, effect) draws.

        The columns of crossed factors hold 0.
        """
        inside = self.data.level < 2
        for part in self._parts(posterior):
            by_level = np.stack(part.draw(rng), axis=2)
            yield part.groups, by_level[:, :, self.data.level * inside, self.data.column] * inside

    def effects(
        self, posterior: xr.Dataset, parameter: str, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        matrices, found = self.matrices, self._crossed(posterior, parameter)
        if parameter == MEAN and matrices.nested:
            groups, drawn = zip(*self.group_effects(posterior, rng), strict=True)
            every = np.concatenate(drawn, axis=1)[:, np.argsort(np.concatenate(groups))]
            for factor in matrices.nested:
                member = np.empty(matrices.groups[factor].max() + 1, int)
                member[matrices.groups[factor]] = matrices.smallest_group
                found[factor] = every[:, member][..., matrices.mean.factors == factor]
        return found

    def log_likelihood(self, posterior: xr.Dataset) -> np.ndarray:
        """(draw, group) log density of each largest nested group, its effects integrated out."""
        matrices = self.matrices
        unit = matrices.groups[matrices.nested[-1]] if matrices.nested else matrices.conversation
        gain = np.hstack([part.log_gain() for part in self._parts(posterior)])
        return self.log_density(posterior, unit, self._crossed) + gain

    def _crossed(self, posterior: xr.Dataset, parameter: str, *_: object) -> dict[str, np.ndarray]:
        factors = self.matrices.crossed if parameter == MEAN else []
        return {factor: self.matrices.effects(posterior, factor) for factor in factors}

    @cached_property
    def _zc(self) -> list[sparse.csr_array]:
        """Not the density's, which a fit by Bambi lacks."""
        return Crossed(self.data, 1).zc if self.matrices.crossed else []

    def _parts(self, posterior: xr.Dataset) -> Iterator[conditional.Part]:
        matrices, data = self.matrices, self.data
        beta = stacked(posterior, matrices.mean.common)
        c = np.column_stack([data.offset - beta, np.ones(len(beta))])
        r = np.column_stack([self.correlations(posterior), np.zeros(len(beta))])
        weight = residuals.factors(r)[data.role, :, data.angle].T
        precision = weight / residual_sd(matrices, posterior, data.sigma_design) ** 2
        sampled = [u.mT.reshape(len(c), -1) for u in self._crossed(posterior, MEAN).values()]
        u = np.hstack([c[:, :0], *sampled])
        return conditional.parts(data, c, precision, matrices.mean.root(posterior), self._zc, u)


def residual_sd(matrices: ModelMatrices, posterior: xr.Dataset, x: np.ndarray | None) -> np.ndarray:
    """(draw, row of `x`) sigma, where `x` is in the columns of sigma's formula if it has one."""
    if "sigma" not in matrices.predictors:
        return stacked(posterior, [CONSTANT_SIGMA]).repeat(1 if x is None else len(x), axis=1)
    assert x is not None
    return np.exp(stacked(posterior, matrices.predictors["sigma"].common) @ x.T)
