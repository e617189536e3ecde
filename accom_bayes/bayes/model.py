"""`Model`: a spec bound to data. Building one never samples."""

import logging
from typing import Any, Unpack

import pandas as pd

from accom_bayes.bayes.definition import Definition
from accom_bayes.bayes.fit import Fit
from accom_bayes.bayes.predictive import PredictiveCheck, predictive_check
from accom_bayes.bayes.rows import prepare
from accom_bayes.bayes.spec import Spec, chosen_spec, score_spec
from accom_bayes.errors import ConvergenceError, SpecError, TooLittleData
from accom_bayes.output import PathLike
from accom_bayes.pairs.gaps import by_turn, one_measure
from accom_bayes.pairs.uptake import EVERY_SCORE, SCORES
from accom_bayes.plan import DEFAULT_SEED, Effort, EffortKeywords, ModelChoice, Plan

log = logging.getLogger(__name__)

SEEDS = 1 + len(EVERY_SCORE)  # that one fit uses, counting up from the one given
MOST_COEFFICIENTS, MOST_EFFECTS = 300, 32  # beyond which a fit would take hours


class Model(Definition):
    """A hierarchical model of a long similarity table.

    Parameters
    ----------
    table : what `similarities` returns.
    spec : `paired` (default), `joint`, `paper`, `bounded`, or a TOML file.
    formula : a Bambi formula in place of the spec's; or a list, with those of other parameters.
    priors : by term name, each a `bambi.Prior` or ``{"dist": "Normal", "mu": 0, "sigma": 1}``.
    family : a Bambi family's name, in place of the spec's.
    correlated : whether a group's effects are, and the residuals of rows that share a turn.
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
        choice = ModelChoice().but(
            spec=spec,
            formula=formula,
            priors=priors,
            family=family,
            correlated=correlated,
            engine=engine,
        )
        self._table, self._given = one_measure(table, measure), chosen_spec(choice)
        super().__init__(*prepare(self._table, self._given), choice.engine)
        coefficients, effects = self.matrices.mean.x.shape[1], self.matrices.mean.z.shape[1]
        if coefficients > MOST_COEFFICIENTS or effects > MOST_EFFECTS:
            raise SpecError(
                f"This formula has {coefficients:,} coefficients and {effects:,} kinds of group "
                f"effect, and the most are {MOST_COEFFICIENTS} and {MOST_EFFECTS}. Pool a column "
                "with many values instead, as in (1 | direction)."
            )

    def fit(
        self, seed: int | None = None, *, uptake: bool = True, **effort: Unpack[EffortKeywords]
    ) -> Fit:
        """Sample until converged, or raise `ConvergenceError`, whose `trace` has the last run.

        `effort` takes `draws`, `tune`, `chains`, `target_accept` and `retries`. With `uptake`,
        uptake, reversed uptake and net uptake are fitted too, where the table has them.
        """
        plan = Plan(seed=seed, effort=Effort(**effort))
        return self.sample(DEFAULT_SEED if plan.seed is None else plan.seed, plan.effort, uptake)

    def sample(self, seed: int, effort: Effort, uptake: bool) -> Fit:
        if self.engine == "bambi":
            log.info(
                "Fitting %s pairs with the %s.", f"{self.rows.about['pairs']:,}", self.engine_line
            )
        fit = Fit.sampled(self, seed, effort)
        effort = effort.but(chains=fit.diagnostics.chains, draws=fit.diagnostics.draws)
        for offset, score in enumerate(SCORES, 1):
            if not uptake or self.spec.response in (score, *EVERY_SCORE[1:]):
                continue
            try:
                model = Model(self._table, score_spec(score, self._given, by_turn(self._table)))
                fit.scores[score] = Fit.sampled(model, seed + offset, effort)
            except (TooLittleData, ConvergenceError) as reason:
                fit.why_no_uptake = str(reason)
                if score == "uptake":
                    break
        return fit.with_scores()

    def prior_check(self, draws: int = 100, seed: int = 0) -> PredictiveCheck:
        """A predictive check of the priors alone, before any fit."""
        return predictive_check(self, None, draws, seed, new_groups=True)
