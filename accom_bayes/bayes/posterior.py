"""Sampling a model, and putting the bootstrap's terms beside its own as one joint posterior."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import xarray as xr

from accom_bayes.bayes.definition import Definition
from accom_bayes.bayes.engines.sampling import Diagnostics, Run
from accom_bayes.bayes.estimands import DIRECTION, TERMS
from accom_bayes.bayes.matrices import stacked
from accom_bayes.bayes.resampling import Resampled, terms_of
from accom_bayes.errors import InputError
from accom_bayes.inference.clusters import Sums
from accom_bayes.inference.estimate import BOOTSTRAP, Estimate, on_one_axis
from accom_bayes.inference.joint import conditional, widened
from accom_bayes.inference.pooling import pooled
from accom_bayes.inference.regression import random_effects_weights
from accom_bayes.plan import Effort

GROWTH, GROWTH_TERM = "pair_growth", "growth_term"  # in a posterior: a variable, and its dimension


@dataclass(frozen=True)
class Posterior:
    """A run of the sampler. `idata` is a plain ArviZ tree."""

    idata: xr.DataTree
    diagnostics: Diagnostics
    seed: int
    effort: Effort

    @classmethod
    def sampled(
        cls, model: Definition, seed: int, effort: Effort, sampler_seed: int | None = None
    ) -> "Posterior":
        """`seed` is that of the whole analysis, and by default of the sampler too."""
        run = model.backend.sample(seed if sampler_seed is None else sampler_seed, effort)
        return cls.of_run(model, run, seed, effort)

    @classmethod
    def of_run(cls, model: Definition, run: Run, seed: int, effort: Effort) -> "Posterior":
        """The run, with the model's terms beside its parameters."""
        draws = _widened(model, run.posterior) if model.people_crossed else run.posterior
        return cls(run.idata, run.diagnostics, seed, effort).with_draws(
            draws.assign(model.estimands.variables(draws))
        )

    @cached_property
    def draws(self) -> xr.Dataset:
        return self.idata["posterior"].to_dataset()

    @property
    def size(self) -> int:
        return self.idata["posterior"].sizes["chain"] * self.idata["posterior"].sizes["draw"]

    def with_draws(self, draws: xr.Dataset) -> "Posterior":
        idata = self.idata.copy()
        idata["posterior"] = draws
        return replace(self, idata=idata)

    def of(self, direction: str, term: str) -> np.ndarray | None:
        """(draw,) values, chains end to end; or None if it lacks them."""
        variable = self.draws.get(term)
        if variable is None or direction not in variable[DIRECTION].values:
            return None
        draws = variable.sel({DIRECTION: direction}).values.ravel()
        return None if np.isnan(draws[0]) else draws

    def thinned(self, size: int) -> xr.Dataset:
        """Evenly spaced draws of the parameters, as one chain."""
        if size < 2:
            raise InputError(f"Ask for at least 2 draws, not {size}.")
        derived = [*TERMS, DIRECTION, GROWTH, GROWTH_TERM]
        draws = self.draws.drop_vars([*derived, "chain", "draw"], errors="ignore")
        picks = np.linspace(0, self.size - 1, min(size, self.size)).astype(int)
        chain, draw = (xr.DataArray(i, dims="pick") for i in divmod(picks, draws.sizes["draw"]))
        picked = draws.isel(chain=chain, draw=draw).rename(pick="draw")
        return picked.assign_coords(draw=range(len(picks))).expand_dims(chain=[0])

    def joined(self, model: Definition, resampled: Resampled) -> tuple["Posterior", dict[str, str]]:
        """With the scores and growth, drawn given the model's terms; and each score's method."""
        sampled = {
            cell: draws
            for cell in resampled.draws
            if cell[1] in model.estimands.recipes and (draws := self.of(*cell)) is not None
        }
        scores = _scores(model, resampled, np.random.default_rng(self.seed))
        growth = [draws for draws, _ in resampled.growth.terms.values()]
        others = [each.draws for each in scores] + growth
        if not others:
            return self, {}
        joint = self._first(others)
        if sampled:
            same_terms = self._first([resampled.draws[cell] for cell in sampled])
            joint = conditional(joint, same_terms, on_one_axis(sampled.values()))

        posterior, directions = self.draws.copy(), model.estimands.directions
        joint = joint.reshape(posterior.sizes["chain"], posterior.sizes["draw"], -1)
        methods = {each["term"]: each.method for each in scores}
        for term in methods:
            values = np.full((*joint.shape[:2], len(directions)), np.nan)
            for column, each in enumerate(scores):
                if each["term"] == term:
                    values[..., directions.index(each["direction"])] = joint[..., column]
            posterior[term] = (("chain", "draw", DIRECTION), values)
        if growth:
            # The bootstrap's own values in the joint draws' order, so `dynamics` has the same ones.
            ranks = joint[..., len(scores) :].reshape(self.size, -1).argsort(axis=0).argsort(axis=0)
            values = np.take_along_axis(np.sort(self._first(growth), axis=0), ranks, axis=0)
            posterior = posterior.assign_coords({GROWTH_TERM: list(resampled.growth.terms)})
            posterior[GROWTH] = (
                ("chain", "draw", GROWTH_TERM),
                values.reshape(*joint.shape[:2], -1),
            )
        return self.with_draws(posterior), methods

    def _first(self, draws: list[np.ndarray]) -> np.ndarray:
        """(draw, quantity) as many of the bootstrap's draws as it has itself, with their means."""
        every = on_one_axis(draws)
        return every[: self.size] + every.mean(axis=0) - every[: self.size].mean(axis=0)


def _scores(model: Definition, resampled: Resampled, rng: np.random.Generator) -> list[Estimate]:
    """Those that the model lacks. Where it pools the roles, they are pooled too."""
    by_term: dict[str, list[Estimate]] = {}
    for (direction, term), draws in resampled.draws.items():
        if term not in terms_of(model.spec.response) and direction in model.estimands.directions:
            labels = {"direction": direction, "term": term}
            by_term.setdefault(term, []).append(Estimate(draws, BOOTSTRAP, labels))
    return [
        estimate
        for same in by_term.values()
        for estimate in (pooled(same, 1, rng) if model.estimands.pooled else same)
    ]


def _widened(model: Definition, draws: xr.Dataset) -> xr.Dataset:
    """The common coefficients, allowing for the person in each reply whom no cluster stands for.

    A row's influence on them is (X'WX)^-1 x w e, by least squares with weights like the model's.
    """
    matrices, terms = model.matrices, model.matrices.mean.common
    x = matrices.mean.x[matrices.row]
    residual = matrices.y - x @ np.linalg.lstsq(x, matrices.y)[0]
    ones, cluster = np.ones(len(x)), model.rows.frame["cluster"].to_numpy()
    weighted = x * random_effects_weights(residual, ones, ones, cluster)[:, None]
    projection = weighted @ np.linalg.pinv(weighted.T @ x, hermitian=True)
    influence = projection * (residual - x @ (projection.T @ residual))[:, None]
    sums = Sums.of(model.rows.frame, ones[:, None], influence)
    values = widened(stacked(draws, terms), lambda totals: totals[..., 0, :], sums)
    return draws.assign(
        {
            term.name: draws[term.name].copy(
                data=values[:, term.columns].reshape(draws[term.name].shape)
            )
            for term in terms
        }
    )
