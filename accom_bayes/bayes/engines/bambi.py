"""The Bambi engine, for any family and any number of grouping factors.

Bambi is imported here and nowhere else, and this module only when a model needs it.
"""

import inspect
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import bambi
import numpy as np
import nutpie
import pandas as pd
import psutil
import pymc as pm
import pytensor
import xarray as xr

from accom_bayes.bayes import bounded
from accom_bayes.bayes.design import MEAN, NAMESPACE, Design
from accom_bayes.bayes.engines.sampling import Run, run_nutpie, until_converged
from accom_bayes.bayes.priors import Prior
from accom_bayes.bayes.spec import Spec
from accom_bayes.errors import SpecError
from accom_bayes.plan import Effort

log = logging.getLogger(__name__)

# Predicting peaks at some tens of times the size of its output.
_VALUES_AT_ONCE = 500_000
# Those of Bambi's that suit a continuous response, and whose `mu` is its mean.
_FAMILIES = ("gaussian", "t", "beta", bounded.NAME)
_FACTOR = "__factor_dim"


def family(name: str) -> Any:
    if name == bounded.NAME:
        return _Bounded(
            name,
            bambi.Likelihood(name, params=list(bounded.LINKS), parent=MEAN, dist=_bounded_variable),
            bounded.LINKS,
        )
    if name not in _FAMILIES:
        raise SpecError(f"Unknown family {name!r}. Use one of: {', '.join(_FAMILIES)}.")
    return bambi.Model("y ~ 1", pd.DataFrame({"y": [0.2, 0.4, 0.9]}), family=name).family


class _Bounded(bambi.Family):
    SUPPORTED_LINKS = ["logit", "log"]

    def posterior_predictive(self, model: Any, posterior: Any, random_seed: Any, **_: Any) -> Any:
        mu, kappa, zoi, coi = xr.broadcast(*(posterior[name] for name in bounded.LINKS))
        rng = np.random.default_rng(random_seed)
        return mu.copy(data=bounded.random(mu.values, kappa.values, zoi.values, coi.values, rng))


def _bounded_variable(name: str, *, observed: Any, dims: Any = None, **parameters: Any) -> Any:
    values = [parameters[key] for key in bounded.LINKS]
    return pm.CustomDist(
        name, *values, logp=bounded.logp, random=bounded.random, observed=observed, dims=dims
    )


def memory_needed(design: Design) -> float:
    """Bytes: formulae keeps a dense rows-by-groups matrix for each group term, and copies one."""
    cells = [
        len(design.y) * (design.groups[t.factor].max() + 1.0) for t in design.terms if t.factor
    ]
    return 8 * (sum(cells) + 2 * max(cells, default=0))


class Bambi:
    def __init__(self, spec: Spec, design: Design, frame: pd.DataFrame) -> None:
        self.spec, self.design, self.frame = spec, design, frame

    def check_priors(self) -> dict[str, Any]:
        """The spec's priors as Bambi's, refusing a distribution that PyMC lacks."""
        return {name: _prior(name, prior) for name, prior in self.spec.priors.items()}

    @cached_property
    def model(self) -> Any:
        needed, free = memory_needed(self.design), psutil.virtual_memory().available
        if needed > free:
            raise SpecError(
                f"Bambi would need about {needed / 1e9:.0f} GB for its rows-by-groups matrices and "
                f"{free / 1e9:.0f} GB are free. Use a Gaussian model without crossed factors, "
                "which the collapsed engine fits at any size, or fewer conversations (--sample)."
            )
        priors: dict[str, Any] = {}
        remaining = self.check_priors()
        for parameter, predictor in self.design.predictors.items():
            for term in (*predictor.common, *predictor.group):
                if parameter == MEAN:
                    priors[term.name] = remaining.pop(term.name)
                else:
                    short = term.name.removeprefix(f"{parameter}_")
                    priors.setdefault(parameter, {})[short] = remaining.pop(term.name)
        try:
            model = bambi.Model(
                bambi.Formula(*self.spec.formulas),
                self.frame,
                family=family(self.spec.family),
                priors=priors | remaining,
                center_predictors=False,
                extra_namespace=NAMESPACE,
            )
            model.build()
        except (TypeError, ValueError, NotImplementedError) as error:
            raise SpecError(f"Bambi cannot build this model: {error}") from error
        return model

    def sample(self, seed: int, effort: Effort) -> Run:
        graph = self.model.backend.model
        log.info("Compiling and sampling with Bambi, which can take minutes.")
        # Not `bambi.Model.fit`, which would compile again for each retry.
        compiled = nutpie.compile_pymc_model(graph, var_names=self._variables)

        def attempt(effort: Effort) -> Run:
            cores = min(effort.chains, psutil.cpu_count() or 1)
            posterior, stats = run_nutpie(compiled, effort, seed, cores, bar=True)
            posterior = posterior[self._variables]
            factors = [dim for dim in posterior.dims if str(dim).endswith(_FACTOR)]
            # Group effects are nearly all of a trace's size.
            halved = {
                t.name: posterior[t.name].astype("float32") for t in self.design.terms if t.factor
            }
            # Each of thousands of them would fail its checks now and then by chance alone.
            checked = posterior.drop_dims(factors)
            return Run.of(posterior.assign(halved).transpose(..., *factors), stats, checked)

        # Sampled group effects mix slowly, and a retry would cost more than a longer first run.
        longer = Effort(tune=500, draws=2000).but(**effort.model_dump(exclude_unset=True))
        return until_converged(attempt, longer)

    def group_effects(
        self, posterior: xr.Dataset, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The smallest of nested groups, with their sampled (draw, group, effect) values."""
        first = self.frame.iloc[np.unique(self.design.smallest_group, return_index=True)[1]]
        size, parts = posterior.sizes["chain"] * posterior.sizes["draw"], []
        for term in self.design.mean.group:
            # Bambi sorts the groups, and the design has them in order of appearance.
            labels = first[str(term.factor).split(":")].astype(str).agg(":".join, axis="columns")
            values = posterior[term.name].sel({f"{term.factor}{_FACTOR}": labels.tolist()}).values
            parts.append(values.reshape(size, len(term.labels), -1))
        yield np.arange(len(first)), np.concatenate(parts, axis=1).swapaxes(1, 2)

    def predict(
        self, posterior: xr.Dataset, rng: np.random.Generator, *, new_groups: bool
    ) -> Iterator[np.ndarray]:
        for start in range(0, posterior.sizes["draw"], self._step):
            part = posterior.isel(draw=slice(start, start + self._step)).copy()
            for term in self.design.terms if new_groups else ():
                if term.factor:
                    noise = part[term.name].copy(data=rng.normal(size=part[term.name].shape))
                    part[term.name] = noise * part[term.variable]
            tree = xr.DataTree.from_dict({"posterior": part})
            with _drawing():
                self.model.predict(tree, kind="response", random_seed=int(rng.integers(2**31)))
            yield from tree["posterior_predictive"].to_dataset()[self.spec.response].values[0]

    def predict_prior(self, draws: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        seed = int(rng.integers(2**31))
        with _drawing():
            prior = self.model.prior_predictive(draws, var_names=self._variables, random_seed=seed)
        return self.predict(prior["prior"].to_dataset(), rng, new_groups=False)

    @property
    def _variables(self) -> list[str]:
        """What a posterior keeps: nothing that has a value for each row, and no offsets."""
        dropped = {*self.design.predictors, *(f"{t.name}_offset" for t in self.design.terms)}
        return [rv.name for rv in self.model.backend.model.unobserved_RVs if rv.name not in dropped]

    @property
    def _step(self) -> int:
        return max(_VALUES_AT_ONCE // len(self.frame), 1)


@contextmanager
def _drawing() -> Iterator[None]:
    """Compiling would take far longer than the random draws themselves."""
    with pytensor.config.change_flags(mode="FAST_COMPILE"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=FutureWarning, module="bambi")
        yield


def _prior(name: str, prior: Prior) -> Any:
    distribution = getattr(pm, prior["dist"], None)
    if not (isinstance(distribution, type) and issubclass(distribution, pm.Distribution)):
        raise SpecError(f"The prior for {name!r} names {prior['dist']!r}: PyMC has no such one.")
    # Bambi would ignore a misspelt argument, and so leave that argument's default in force.
    signature = inspect.signature(getattr(pm, prior["dist"]).dist).parameters.values()
    known = [item.name for item in signature if item.kind is item.POSITIONAL_OR_KEYWORD]
    if unknown := set(prior) - {"dist", *known}:
        raise SpecError(
            f"In the prior for {name!r}, {prior['dist']} has no {min(unknown)!r}. It takes: "
            f"{', '.join(known)}."
        )
    arguments = {
        key: _prior(name, value) if isinstance(value, dict) else np.asarray(value, dtype=float)
        for key, value in prior.items()
        if key != "dist"
    }
    return bambi.Prior(prior["dist"], auto_scale=False, **arguments)
