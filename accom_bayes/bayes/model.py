"""`Model`: a spec bound to data. Building one never samples."""

import logging
from dataclasses import fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from accom_bayes.bayes import collapsed
from accom_bayes.bayes.design import Design
from accom_bayes.bayes.estimands import DIRECTION, TERMS, Estimands
from accom_bayes.bayes.exchanges import RESIDUAL_CORRELATION
from accom_bayes.bayes.fit import Fit
from accom_bayes.bayes.predictive import PredictiveCheck, predictive_check
from accom_bayes.bayes.priors import format_prior, resolve_priors
from accom_bayes.bayes.rows import Rows, prepare
from accom_bayes.bayes.sampling import Effort, choose_seed
from accom_bayes.bayes.spec import Spec, load_spec, score_spec
from accom_bayes.errors import ConvergenceError, InputError, SpecError, TooLittleData
from accom_bayes.output import PathLike
from accom_bayes.pairs.gaps import one_measure
from accom_bayes.pairs.uptake import SCORES

if TYPE_CHECKING:
    from accom_bayes.bayes.bambi_engine import Bambi

log = logging.getLogger(__name__)

ENGINES = ("auto", "collapsed", "bambi")


class Model:
    """A hierarchical model of a long similarity table.

    Parameters
    ----------
    table : what `similarities` returns.
    spec : `paired` (default), `joint`, `paper`, `bounded`, or a TOML file.
    formula : a Bambi formula in place of the spec's; or a list, with those of other parameters.
    priors : by term name, each a `bambi.Prior` or ``{"dist": "Normal", "mu": 0, "sigma": 1}``.
    family : a Bambi family's name, in place of the spec's.
    correlated : whether a group's effects are correlated. Bambi's never are.
    measure : which one to model, if the table has several.
    engine : `auto`, `collapsed` or `bambi`.

    Examples
    --------
    >>> fit = ab.Model(sims).fit(seed=1)
    >>> by_topic = ab.Model(sims, formula="gap ~ 0 + direction:topic + (1 | conversation)")
    """

    def __init__(
        self,
        table: pd.DataFrame,
        spec: Spec | PathLike = "paired",
        *,
        formula: str | list[str] | None = None,
        priors: dict[str, Any] | None = None,
        family: str | None = None,
        correlated: bool | None = None,
        measure: str | None = None,
        engine: str = "auto",
    ) -> None:
        chosen = load_spec(spec)
        if family is not None:
            kept = chosen.auxiliary if family in (chosen.family, "t") else []
            chosen = replace(chosen, family=family, auxiliary=kept)
        if formula is not None:
            main, *others = [formula] if isinstance(formula, str) else formula
            others = chosen.auxiliary if isinstance(formula, str) else others
            chosen = replace(chosen, name="custom", formula=main, auxiliary=others)
        if correlated is not None:
            chosen = replace(chosen, correlated=correlated)
        self._given = chosen
        self._table: pd.DataFrame | None = one_measure(table, measure)
        rows, chosen = prepare(self._table, replace(chosen, priors=chosen.priors | (priors or {})))
        self._bind(rows, chosen, engine)
        if correlated and not self.spec.correlated:
            raise SpecError("The Bambi engine cannot correlate group effects.")

    @classmethod
    def from_rows(cls, rows: Rows, spec: Spec, engine: str) -> "Model":
        """The model of rows that are already prepared, as in a saved fit."""
        model = cls.__new__(cls)
        model._table = None
        model._bind(rows, spec, engine)
        return model

    def _bind(self, rows: Rows, spec: Spec, engine: str) -> None:
        if engine not in ENGINES:
            raise SpecError(f"Unknown engine {engine!r}. Use one of: {', '.join(ENGINES)}.")
        self.rows, self.design = rows, Design(spec, rows.frame)
        self.family, others = None, ["sigma"]
        if spec.family != "gaussian":
            from accom_bayes.bayes.bambi_engine import family

            self.family = family(spec.family)
            others = sorted(self.family.auxiliary_parameters)
        if unknown := set(list(self.design.predictors)[1:]) - set(others):
            raise SpecError(f"The {spec.family} family has no parameter {unknown.pop()!r}.")
        taken = {*TERMS, DIRECTION, collapsed.CORRELATION, "chain", "draw", "mu", *others}
        taken.add(RESIDUAL_CORRELATION)
        if clash := taken & {term.name for term in self.design.terms}:
            raise SpecError(f"A trace has its own {min(clash)!r}: rename that column.")
        constants = [name for name in others if name not in self.design.predictors]
        spec = replace(spec, priors=resolve_priors(spec, self.design, constants))
        self._obstacle = collapsed.obstacle(spec, self.design)
        if engine == "collapsed" and self._obstacle:
            raise SpecError(f"The collapsed engine cannot serve this model: {self._obstacle}.")
        self.engine = "bambi" if engine == "bambi" or self._obstacle else "collapsed"
        self.spec = replace(spec, correlated=spec.correlated and self.engine == "collapsed")
        if self._obstacle:
            self._bambi_engine.check_priors()

    @cached_property
    def backend(self) -> "collapsed.Collapsed | Bambi":
        if self.engine == "bambi":
            return self._bambi_engine
        return collapsed.Collapsed(self.spec, self.design)

    @cached_property
    def _bambi_engine(self) -> "Bambi":
        from accom_bayes.bayes.bambi_engine import Bambi

        return Bambi(self.spec, self.design, self.rows.frame)

    @property
    def bambi(self) -> Any:
        """The `bambi.Model` with the same formula and priors, and independent group effects."""
        return self._bambi_engine.model

    @cached_property
    def estimands(self) -> Estimands:
        return Estimands(self.spec, self.design, self.family)

    def fit(self, seed: int | None = None, *, uptake: bool = True, **effort: Any) -> Fit:
        """Sample until converged, or raise `ConvergenceError`.

        `effort` takes `draws`, `tune`, `chains`, `target_accept` and `retries`. With `uptake`,
        uptake, reversed uptake and net uptake are fitted too, where the table has them.
        """
        if unknown := set(effort) - {item.name for item in fields(Effort)}:
            raise InputError(f"Unknown sampling option {min(unknown)!r}.")
        seed = choose_seed(seed)
        if seed < 0:
            raise InputError(f"A seed cannot be negative: {seed}.")
        log.info(
            "Fitting `%s` to %s pairs with the %s.",
            self.spec.response if self.spec.response in SCORES else self.spec.name,
            f"{self.rows.about['pairs']:,}",
            self._engine_line,
        )
        # Sampled group effects mix slowly, and a retry would cost more than a longer first run.
        longer = {"tune": 500, "draws": 2000} if self.engine == "bambi" else {}
        posterior, stats, diagnostics = self.backend.sample(seed, Effort(**longer | effort))
        posterior = posterior.assign(self.estimands.variables(posterior))
        groups = {"posterior": posterior, "sample_stats": stats}
        fit = Fit(self, xr.DataTree.from_dict(groups), diagnostics, seed)
        wanted = uptake and self._table is not None and self.spec.response not in SCORES[1:]
        like = self._given if wanted and self.spec.response == "uptake" else None
        for offset, score in enumerate(SCORES if wanted else (), 1):
            try:
                if score != self.spec.response:
                    model = Model(self._table, score_spec(score, like))
                    fit.scores[score] = model.fit(seed + offset, uptake=False, **effort)
            except (TooLittleData, ConvergenceError) as reason:
                fit.why_no_uptake = str(reason)
                if score == "uptake":
                    break
        return fit

    @property
    def slopes_within(self) -> bool:
        """Whether beta3 is a change within conversations, which early endings do not produce."""
        return self.rows.about.get("slopes") == "within" and self.estimands.clock == "turn_c"

    def prior_check(self, draws: int = 100, seed: int = 0) -> PredictiveCheck:
        """A predictive check of the priors alone, before any fit."""
        return predictive_check(self, None, draws, seed, new_groups=True)

    @property
    def _engine_line(self) -> str:
        return f"{self.engine} engine" + (f", because {self._obstacle}" if self._obstacle else "")

    def __repr__(self) -> str:
        facts = self.rows.about
        priors = [f"{name} ~ {format_prior(prior)}" for name, prior in self.spec.priors.items()]
        if self.spec.correlated and self.design.mean.z.shape[1] > 1:
            priors.append(f"correlation ~ LKJ(eta={self.spec.lkj})")
        if isinstance(self.backend, collapsed.Collapsed) and self.backend.exchanges.size:
            priors.append(f"{RESIDUAL_CORRELATION} ~ LKJ(eta={self.spec.lkj})")
        return "\n".join(
            [
                f"Model `{self.spec.name}`: {self.spec.family} family, {self._engine_line}",
                f"Data: {facts['pairs']:,} pairs in {facts['conversations']:,} conversations, "
                f"measure {facts['measure']}, baseline {facts['baseline']}",
                "Formula:",
                *(f"  {formula}" for formula in self.spec.formulas),
                "Priors:",
                *(f"  {prior}" for prior in priors),
            ]
        )
