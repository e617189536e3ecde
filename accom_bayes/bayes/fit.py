"""`Fit`: a converged posterior and what can be asked of it."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from accom_bayes.bayes import formula, reading, trace, variation, wording
from accom_bayes.bayes.check_statistics import Stat
from accom_bayes.bayes.complete import completed
from accom_bayes.bayes.contrasts import Contrast, between_directions, compare
from accom_bayes.bayes.definition import Definition
from accom_bayes.bayes.engines.sampling import Diagnostics
from accom_bayes.bayes.part import Part
from accom_bayes.bayes.posterior import Posterior
from accom_bayes.bayes.predictive import PredictiveCheck, predictive_check, replicates
from accom_bayes.bayes.resampling import Resampled
from accom_bayes.bayes.sensitivity import sensitivity
from accom_bayes.bayes.terms import Rope, Terms, by_term, with_negligible
from accom_bayes.corpus.labels import Key, announce, key_for
from accom_bayes.errors import ConvergenceError, InputError, SpecError
from accom_bayes.inference.estimate import CI_PROB, Estimate, as_table, select
from accom_bayes.output import PathLike
from accom_bayes.results import Result
from accom_bayes.statement import Finding

log = logging.getLogger(__name__)


class Fit:
    """What `Model.fit` and `load` return.

    Attributes
    ----------
    model : the model that was sampled.
    scores : by term, a hierarchical fit of each uptake, sampled when it is first asked for.
    """

    def __init__(
        self,
        model: Definition,
        main: Part,
        scores: dict[str, Part] | None = None,
        resampled: Resampled | None = None,
    ) -> None:
        assert main.posterior is not None
        self.model, self.scores = model, _ScoreFits(scores or {}, main.posterior)
        self._main, self._posterior, self._resampled = (
            main,
            main.posterior,
            resampled or Resampled(),
        )

    @property
    def idata(self) -> xr.DataTree:
        """A plain ArviZ tree. All that shares its axes `chain` and `draw` is jointly drawn."""
        return self._posterior.idata

    @property
    def diagnostics(self) -> Diagnostics:
        return self._posterior.diagnostics

    @property
    def seed(self) -> int:
        return self._posterior.seed

    @property
    def directions(self) -> list[str]:
        return self.model.estimands.directions

    @property
    def plan(self) -> dict[str, Any]:
        """The choices behind it, as plain data."""
        return self.terms.plan

    @cached_property
    def terms(self) -> Terms:
        """Each direction's terms as `Estimate`s, with their draws, and what they rest on."""
        return reading.terms(self.model, self._main, self.scores.parts, self._resampled)

    @property
    def findings(self) -> list[Finding]:
        """All that it asserts about the speakers, each with `kind`, `direction` and `sentence`."""
        return self.result().findings

    def draws(self, direction: str) -> dict[str, np.ndarray]:
        """Each term's draws for one direction, uptake included."""
        return {each["term"]: each.draws for each in self._where({"direction": direction})}

    def summary(
        self, by: str | None = None, ci_prob: float = CI_PROB, rope: Rope = None
    ) -> pd.DataFrame:
        """One row for each direction and term, or also for each value of a predictor `by`.

        With more than two directions, or with `by`, verdicts allow for the number of them.
        """
        if not 0 < ci_prob < 1:
            raise InputError(f"ci_prob must be between 0 and 1, not {ci_prob}.")
        estimates = self.terms.estimates
        if by is not None:
            cells = self.model.estimands.cells(["direction", by]).to_dict("records")
            estimates = [replace(e, family=len(cells)) for cell in cells for e in self._where(cell)]
        return as_table(with_negligible(estimates, by_term(rope, self.terms.provenance)), ci_prob)

    def growth(self, rope: Rope = None) -> pd.DataFrame:
        """The pair's change in likeness per turn at given lengths: overall, early and late."""
        return as_table(self.terms.with_rope(rope).growth)

    def average(self) -> pd.DataFrame:
        """Each term's mean over the directions that have it, as the direction `all`."""
        return as_table(self.terms.average())

    def coefficients(self) -> pd.DataFrame:
        """The formula's own common effects, on the scale of its link.

        Where the uptakes have its covariates too, theirs follow, as in `uptake: direction:age`.
        """
        estimates = reading.coefficients(self.model, self._posterior)
        for score, fit in self.scores.with_covariates():
            estimates += reading.coefficients(fit.model, fit._posterior, f"{score}: ")
        return as_table(estimates)

    def variances(self) -> pd.DataFrame:
        """Variance components and ICC by direction, and correlations between group effects."""
        return variation.variances(self.model, self._posterior.draws)

    def contrast(
        self,
        a: str,
        b: str,
        rope: Rope = None,
        *,
        by: str = "direction",
        where: dict[str, Any] | None = None,
    ) -> Contrast:
        """Direction `a` minus direction `b`, or two values of another predictor, `by`.

        `rope` is the largest difference in beta1 that counts as none. For beta3 it is spread over
        the window, since beta3 is a change per turn. A dict sets it by term. By default it is a
        tenth of the larger effect. `where` keeps to the rows with some predictors' values.

        >>> sentence = fit.contrast("model", "user", rope=0.01).sentence
        """
        first, second = (self._where((where or {}) | {by: value}) for value in (a, b))
        return compare(first, second, (str(a), str(b)), by_term(rope, self.terms.provenance))

    def contrasts(self, rope: float | None = None) -> list[Contrast]:
        """Every pair of directions that the model lets differ, unless they are pooled."""
        return between_directions(self.terms, rope)

    def conversations(self, draws: int = 400, seed: int = 0) -> Result:
        """Each conversation's own beta1, beta3 and uptake, and the share that are positive.

        `effects` has your ids, as text. A saved fit has none, and numbers its conversations.
        """
        rng = np.random.default_rng(seed)
        own = variation.own_effects(self.model, self._posterior.thinned(draws), rng)
        if "uptake" not in self.scores:
            return own
        sizes = {p.rows.provenance.conversations for p in (self._main, self.scores.parts["uptake"])}
        if self.model.rows.ids is None and len(sizes) > 1:
            why = "Uptake is not shown: without ids, its fewer conversations cannot be matched."
            return replace(own, notes=[why])
        try:
            uptake = self.scores["uptake"]
            more = variation.own_effects(uptake.model, uptake._posterior.thinned(draws), rng).tables
        except (SpecError, ConvergenceError) as reason:
            return replace(own, notes=[f"Uptake is not shown. {reason}"])
        both = {
            name: pd.concat([t, more[name]], ignore_index=True) for name, t in own.tables.items()
        }
        return replace(own, tables=both)

    def log_likelihood(self) -> xr.DataTree:
        """`idata` with a log likelihood, by conversation where it can be, for `az.loo`."""
        tree = self.idata.copy()
        tree["log_likelihood"] = variation.log_likelihood(self.model, self._posterior.draws)
        return tree

    def posterior_predictive(self, draws: int = 100, seed: int = 0) -> xr.DataTree:
        """`idata` with the response and so many replicates of it, for `az.plot_ppc_dist`."""
        tree, thinned = self.idata.copy(), self._posterior.thinned(draws)
        tree["observed_data"], tree["posterior_predictive"] = replicates(self.model, thinned, seed)
        return tree

    def ppc(
        self,
        draws: int = 100,
        seed: int = 0,
        *,
        prior: bool = False,
        new_conversations: bool = False,
        stat: Stat = None,
        by: str | None = None,
    ) -> PredictiveCheck:
        """Replicate the data from the posterior, or the prior, and compare with what was seen.

        `stat` is a statistic's name, a function of an array, or a list of those. Each is taken by
        direction, and by the column `by`. The result's `passes` allows for their number.
        """
        posterior = None if prior else self._posterior.thinned(draws)
        return predictive_check(
            self.model, posterior, draws, seed, new_groups=new_conversations, stat=stat, by=by
        )

    def sensitivity(self) -> Result:
        """Whether the estimates rest on the priors, by power-scaling. Nothing is sampled again."""
        return sensitivity(self.model, self._posterior)

    def result(self, rope: float | None = None, check: PredictiveCheck | None = None) -> Result:
        """Everything that `accom summary --verbose` prints."""
        tables = {"variances": self.variances()}
        if self.terms.provenance.own_formula:
            tables["coefficients"] = self.coefficients()
        terms = self.terms.with_rope(rope)
        return wording.in_full(terms, self.model.engine, self.contrasts(rope), tables, check)

    def save(
        self,
        path: PathLike,
        *,
        predictive: bool = False,
        log_likelihood: bool = False,
        complete: bool = False,
        names: bool = False,
        overwrite: bool = False,
    ) -> None:
        """Write one NetCDF file, which `ab.load` and plain ArviZ open.

        `predictive` and `log_likelihood` add the groups that ArviZ's checks and `az.loo` need.
        `complete` adds the prior, group effects and all else that ArviZ and Bambi can use.
        Files and people get neutral labels, unless `names`. A file that we did not write is
        replaced only with `overwrite`, and an input never.
        """
        if complete and (predictive or log_likelihood):
            raise InputError(
                "A complete trace has its own replicates and log likelihood: ask for it alone."
            )
        self.scores.with_covariates()  # which every summary of the file would need
        fit = self if names else anonymous(self)
        idata = fit.posterior_predictive(seed=fit.seed) if predictive else fit.idata.copy()
        if complete:
            idata = completed(fit.model, fit._posterior)
        if log_likelihood:
            idata["log_likelihood"] = fit.log_likelihood()["log_likelihood"].to_dataset()
        main = replace(fit._main, posterior=replace(fit._posterior, idata=idata))
        trace.write(path, main, fit.scores.parts, overwrite)

    def __repr__(self) -> str:
        return repr(self.result())

    def _repr_html_(self) -> str:
        return self.result()._repr_html_()

    def _where(self, where: dict[str, Any]) -> list[Estimate]:
        """The terms over the rows whose predictors have these values."""
        if list(where) == ["direction"]:
            if where["direction"] not in self.directions:
                known = ", ".join(self.directions)
                raise InputError(f"No direction {where['direction']!r}. There are: {known}.")
            return select(self.terms.estimates, **where)
        estimates = reading.cell(self.model, self._posterior, where)
        for _, fit in self.scores.with_covariates():
            if set(where) <= {"direction", *formula.predictors(fit.model.spec.formula)}:
                with suppress(InputError):  # no reply there may have that score
                    estimates += reading.cell(fit.model, fit._posterior, where)
        return estimates


class _ScoreFits(Mapping[str, Fit]):
    """The uptakes' own models, for what a mean cannot say: covariates, and single conversations."""

    def __init__(self, parts: dict[str, Part], main: Posterior) -> None:
        self.parts, self._fits, self._failed = dict(parts), dict[str, Fit](), set[str]()
        self._seed, self._effort = main.seed, main.effort

    def __getitem__(self, score: str) -> Fit:
        if score not in self._fits:
            part = self.parts[score]
            model = Definition(part.rows, part.spec, part.engine)
            if part.posterior is None:
                seeds = np.random.SeedSequence(self._seed).spawn(len(self.parts))
                own_seed = int(seeds[list(self.parts).index(score)].generate_state(1)[0])
                posterior = Posterior.sampled(model, self._seed, self._effort, own_seed)
                part = self.parts[score] = Part(part.rows, model.spec, model.engine, posterior)
            self._fits[score] = Fit(model, part)
        return self._fits[score]

    def __contains__(self, score: object) -> bool:
        return score in self.parts

    def __iter__(self) -> Iterator[str]:
        return iter(self.parts)

    def __len__(self) -> int:
        return len(self.parts)

    def with_covariates(self) -> list[tuple[str, Fit]]:
        """Those that have a user's covariates, but for any that will not converge."""
        fits = []
        for score, part in list(self.parts.items()):
            if part.rows.provenance.own_formula and score not in self._failed:
                try:
                    fits.append((score, self[score]))
                except ConvergenceError as reason:
                    self._failed.add(score)
                    log.warning("There is no %s by the formula's covariates. %s", score, reason)
        return fits


def load(path: PathLike) -> Fit:
    """Open a fit that `Fit.save` wrote."""
    return Fit(*trace.read(path))


def relabelled(fit: Fit, key: Key) -> Fit:
    """The fit with the key's labels in place of its own."""
    main = fit._main.relabelled(key)
    model = fit.model if main is fit._main else Definition(main.rows, main.spec, main.engine)
    return Fit(model, main, {name: part.relabelled(key) for name, part in fit.scores.parts.items()})


def anonymous(fit: Fit) -> Fit:
    """With neutral labels for files and people, whose key goes to the terminal."""
    fit.scores.with_covariates()  # once, for both of them
    rows = [part.rows for part in (fit._main, *fit.scores.parts.values())]
    key = key_for([each.provenance.private for each in rows], [each.frame for each in rows])
    announce(key)
    return relabelled(fit, key)
