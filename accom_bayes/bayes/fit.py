"""`Fit`: a converged posterior and what can be asked of it."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from accom_bayes import measures
from accom_bayes.bayes import following, pooled, scope, trace, variation
from accom_bayes.bayes.answer import Answer
from accom_bayes.bayes.caveats import caveats
from accom_bayes.bayes.contrasts import Contrast, Effects, check_rope, compare
from accom_bayes.bayes.estimands import DIRECTION, TERMS
from accom_bayes.bayes.matrices import stacked
from accom_bayes.bayes.predictive import PredictiveCheck, predictive_check
from accom_bayes.corpus.labels import Key, announce, key_for
from accom_bayes.errors import InputError, SpecError, TooLittleData
from accom_bayes.findings import GRADES, PAIR, claims_table, find
from accom_bayes.intervals import CI_PROB, describe
from accom_bayes.output import PathLike
from accom_bayes.pairs.gaps import gaps, least_squares
from accom_bayes.pairs.uptake import EVERY_SCORE
from accom_bayes.results import Result
from accom_bayes.sentences import AGAINST, at_the_edge, counted
from accom_bayes.statement import Finding
from accom_bayes.verdict import judged

type Rope = float | dict[str, float] | None

_NEGLIGIBLE_SHARE = 0.01


@dataclass(repr=False, eq=False)
class Fit(trace.Trace):
    """`idata` is a plain ArviZ tree; `scores` has the fits of uptake and its kin, by term."""

    scores: dict[str, Fit] = field(default_factory=dict)
    why_no_uptake: str = ""

    @property
    def parts(self) -> list[Fit]:
        return [self, *self.scores.values()]

    @property
    def posterior(self) -> xr.Dataset:
        return self.idata["posterior"].to_dataset()

    @property
    def directions(self) -> list[str]:
        return self.model.estimands.directions

    @property
    def comparisons(self) -> int:
        """How many estimates of a term a reader picks from. Two sides are two questions."""
        return len(self.directions) if len(self.directions) > 2 else 1

    @property
    def left_out(self) -> dict[str, int]:
        return {
            w: n for fit in self.parts[::-1] for w, n in fit.model.rows.about["left_out"].items()
        }

    def with_scores(self) -> Fit:
        """With the uptakes in the main posterior too, where ArviZ looks, thinned to fit."""
        posterior = self.posterior
        for term, fit in self.scores.items():
            step, rest = divmod(fit.posterior.sizes["draw"], posterior.sizes["draw"])
            if not rest and fit.posterior.sizes["chain"] == posterior.sizes["chain"]:
                draws = fit.posterior[term][:, ::step].assign_coords(draw=posterior["draw"])
                posterior[term] = draws.reindex({DIRECTION: posterior[DIRECTION]})
        self.idata["posterior"] = posterior
        return self

    def draws(self, direction: str) -> dict[str, np.ndarray]:
        """Each term's draws for one direction, uptake included."""
        if direction not in self.directions:
            raise InputError(
                f"No direction {direction!r}. There are: {', '.join(self.directions)}."
            )
        found = {
            term: fit.posterior[term].sel({DIRECTION: direction}).values.ravel()
            for fit in self.parts
            if direction in fit.directions
            for term in TERMS
            if term in fit.posterior
        }
        return {term: draws for term, draws in found.items() if not np.isnan(draws[0])}

    def effects(self, name: str, where: dict[str, Any]) -> Effects:
        """The terms over the rows whose predictors have these values."""
        if list(where) == ["direction"]:
            draws = self.draws(where["direction"])
        else:
            draws = self.model.estimands.cell(self.posterior, where)
            for fit in self.scores.values():
                with suppress(InputError):  # their formula may lack these predictors
                    draws |= fit.model.estimands.cell(fit.posterior, where)
        sizes = self.by_term(measures.named(self.model.rows.about["measure"]).negligible)
        sizes |= dict.fromkeys(EVERY_SCORE, _NEGLIGIBLE_SHARE)
        return Effects(name, draws, self._placebos(where), sizes, where.get("direction", PAIR))

    def _placebos(self, where: dict[str, Any]) -> dict[str, float]:
        """By term, what strangers alone give under the `paper` baseline."""
        frame, stored = self.model.rows.frame, self.model.rows.about.get("placebo", [])
        if "placebo" not in frame:  # trace format 1 has each direction's alone
            kept = [row for row in stored if row[0] == where.get("direction", row[0])]
            return pd.DataFrame(kept, columns=[0, 1, 2]).groupby(1)[2].mean().to_dict()
        rows = frame[(frame[list(where)].astype(str) == [*map(str, where.values())]).all(axis=1)]
        return least_squares(rows.assign(direction=0), "placebo").dropna().droplevel(0).to_dict()

    def by_term(self, rope: Rope) -> dict[str, float]:
        """A size of beta1 is spread over the window for beta3, which is a change per turn."""
        if isinstance(rope, int | float):
            turns = self.model.rows.about.get("slope_window", self.model.matrices.distinct["turn"])
            span = max(np.ptp(turns), 1)
            rope = {"beta1": float(rope), "beta3": float(rope / span)}
        for size in (rope or {}).values():
            check_rope(size)
        return rope or {}

    def summary(
        self, by: str | None = None, ci_prob: float = CI_PROB, rope: Rope = None
    ) -> pd.DataFrame:
        """One row for each direction and term, or also for each value of a predictor `by`.

        With more than two directions, or with `by`, verdicts allow for the number of them.
        """
        if not 0 < ci_prob < 1:
            raise InputError(f"ci_prob must be between 0 and 1, not {ci_prob}.")
        cells, rows = self.model.estimands.cells(["direction", by or "direction"]), []
        for cell in cells.to_dict("records"):
            found = self.effects("", cell)
            sizes = found.sizes | self.by_term(rope)
            for term, draws in found.draws.items():
                known = {"placebo": found.placebos.get(term), "rope": sizes.get(term)}
                rows.append({**cell, "term": term, **describe(draws, ci_prob), **known})
        table = pd.DataFrame(rows).astype({"placebo": float, "rope": float})
        if table["placebo"].isna().all():
            table = table.drop(columns="placebo")
        table = judged(table, len(cells) if by else self.comparisons)
        for fit in self.parts:
            table = pooled.guarded(table, fit.model) if fit.model.estimands.pooled else table
        return table

    def coefficients(self) -> pd.DataFrame:
        """The formula's own common effects, on the scale of its link.

        Where the uptakes have its covariates too, theirs follow, as in `uptake: direction:age`.
        """
        rows = []
        for prefix, fit in [("", self), *((f"{s}: ", fit) for s, fit in self.scores.items())]:
            if prefix and not fit.model.rows.about.get("own_formula"):
                continue
            terms = [t for p in fit.model.matrices.predictors.values() for t in p.common]
            names = [prefix + name for term in terms for name in term.column_names]
            values = stacked(fit.posterior, terms).T
            rows += [{"term": n, **describe(v)} for n, v in zip(names, values, strict=True)]
        return judged(pd.DataFrame(rows))

    def variances(self) -> pd.DataFrame:
        """Variance components and ICC by direction, and correlations between group effects."""
        return variation.variances(self.model, self.posterior)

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
        first, second = (self.effects(str(v), (where or {}) | {by: v}) for v in (a, b))
        return compare(first, second, self.by_term(rope))

    def contrasts(self, rope: float | None = None) -> list[Contrast]:
        """Every pair of directions that the model lets differ, unless they are pooled."""
        found = []
        for a, b in () if self.model.estimands.pooled else combinations(self.directions, 2):
            with suppress(TooLittleData):
                found.append(self.contrast(b, a, rope))
        return [contrast.among(len(found)) for contrast in found]

    def conversations(self, draws: int = 400, seed: int = 0) -> Result:
        """Each conversation's own beta1, beta3 and uptake, and the share that are positive.

        `effects` has your ids, as text. A saved fit has none, and numbers its conversations.
        """
        rng = np.random.default_rng(seed)
        found = variation.own_effects(self.model, self.thinned(draws), rng)
        if (uptake := self.scores.get("uptake")) is None:
            return found
        sizes = {fit.model.rows.about["conversations"] for fit in (self, uptake)}
        if self.model.rows.ids is None and len(sizes) > 1:
            why = "Uptake is not shown: without ids, its fewer conversations cannot be matched."
            return replace(found, notes=[why])
        with suppress(SpecError):  # uptake may have no group effects
            more = variation.own_effects(uptake.model, uptake.thinned(draws), rng).tables
            both = {k: pd.concat([t, more[k]], ignore_index=True) for k, t in found.tables.items()}
            return replace(found, tables=both)
        return found

    def log_likelihood(self) -> xr.DataTree:
        """`idata` with a log likelihood, by conversation where it can be, for `az.loo`."""
        tree = self.idata.copy()
        tree["log_likelihood"] = variation.log_likelihood(self.model, self.posterior)
        return tree

    def posterior_predictive(self, draws: int = 100, seed: int = 0) -> xr.DataTree:
        """`idata` with the response and so many replicates of it, for `az.plot_ppc_dist`."""
        tree, response = self.idata.copy(), self.model.spec.response
        rng = np.random.default_rng(seed)
        again = self.model.backend.predict(self.thinned(draws), rng, new_groups=False)
        values = np.stack([y.astype(np.float32) for y in again])[None]
        tree["observed_data"] = xr.Dataset({response: (trace.ROWS, self.model.matrices.y)})
        tree["posterior_predictive"] = xr.Dataset(
            {response: (("chain", "draw", trace.ROWS), values)},
            {"chain": [0], "draw": range(values.shape[1])},
        )
        return tree

    def ppc(
        self,
        draws: int = 100,
        seed: int = 0,
        *,
        prior: bool = False,
        new_conversations: bool = False,
    ) -> PredictiveCheck:
        """Replicate the data from the posterior, or the prior, and compare with what was seen."""
        posterior = None if prior else self.thinned(draws)
        return predictive_check(self.model, posterior, draws, seed, new_groups=new_conversations)

    def thinned(self, draws: int) -> xr.Dataset:
        """Evenly spaced draws of the parameters, as one chain."""
        if draws < 2:
            raise InputError(f"Ask for at least 2 draws, not {draws}.")
        posterior = self.posterior.drop_vars([*TERMS, DIRECTION], errors="ignore")
        shape = (posterior.sizes["chain"], posterior.sizes["draw"])
        total = shape[0] * shape[1]
        picks = np.linspace(0, total - 1, min(draws, total)).astype(int)
        chain, draw = (xr.DataArray(i, dims="pick") for i in np.unravel_index(picks, shape))
        picked = posterior.drop_vars(["chain", "draw"]).isel(chain=chain, draw=draw)
        return (
            picked.rename(pick="draw").assign_coords(draw=range(len(picks))).expand_dims(chain=[0])
        )

    def relabelled(self, key: Key) -> Fit:
        scores = {score: fit.relabelled(key) for score, fit in self.scores.items()}
        return replace(super().relabelled(key), scores=scores)

    def anonymous(self) -> Fit:
        """With neutral labels for files and people, whose key goes to the terminal."""
        rows = [fit.model.rows for fit in self.parts]
        key = key_for([each.about.get("private") for each in rows], [each.frame for each in rows])
        announce(key)
        return self.relabelled(key)

    def save(
        self,
        path: PathLike,
        *,
        predictive: bool = False,
        log_likelihood: bool = False,
        names: bool = False,
        overwrite: bool = False,
    ) -> None:
        """Write one NetCDF file, which `ab.load` and plain ArviZ open.

        `predictive` and `log_likelihood` add the groups that ArviZ's checks and `az.loo` need.
        Files and people get neutral labels, unless `names`. A file that we did not write is
        replaced only with `overwrite`, and an input never.
        """
        fit = self if names else self.anonymous()
        fit = replace(fit, idata=fit.posterior_predictive(seed=fit.seed)) if predictive else fit
        fit = replace(fit, idata=fit.log_likelihood()) if log_likelihood else fit
        trace.write(path, fit, fit.scores, fit.why_no_uptake, overwrite)

    @property
    def plan(self) -> dict[str, Any]:
        """The choices behind it, as plain data."""
        model = self.model.spec.model_dump(exclude={"priors"})
        chosen = {"model": model, "effort": self.effort.model_dump(), "seed": self.seed}
        return self.model.rows.about.get("plan", {}) | chosen

    def is_of(self, table: pd.DataFrame) -> bool:
        """Whether a one-measure table has just the rows that were fitted, by their sum."""
        response, frame = self.model.spec.response, self.model.rows.frame
        rows = table if response == "similarity" else gaps(table)
        if response not in rows:
            return False
        rows = rows.dropna(
            subset=rows.columns.intersection(frame.columns).drop("placebo", "ignore")
        )
        theirs = rows.loc[rows["direction"].isin(self.directions), response]
        return len(theirs) == len(frame) and bool(np.isclose(theirs.sum(), frame[response].sum()))

    @property
    def extent(self) -> str:
        facts = self.model.rows.about
        return (
            f"{facts['measure']} against the `{facts['baseline']}` baseline: {facts['pairs']:,} "
            f"pairs in {counted(facts['conversations'], 'conversation')}"
        )

    @property
    def scope(self) -> list[str]:
        """Whom it is about, and what it leaves out."""
        facts, sloped = self.model.rows.about, "beta3" in self.posterior
        if self.model.spec.response in EVERY_SCORE:  # their omissions are part of the method
            facts = facts | {"pairs": facts.get("paired", facts["pairs"])}
        return scope.whom(facts) + scope.coverage(facts, sloped=sloped)

    @property
    def findings(self) -> list[Finding]:
        """All that it asserts about the speakers, each with `kind`, `direction` and `sentence`."""
        return self.result().findings

    def growth(self, rope: Rope = None) -> pd.DataFrame:
        """The pair's change in likeness per turn at given lengths: overall, early and late."""
        rows = pd.DataFrame(self.model.rows.about.get("growth", []))
        usual = measures.named(self.model.rows.about["measure"]).negligible
        rows.insert(0, "direction", PAIR)
        return judged(rows.assign(rope=(self.by_term(usual) | self.by_term(rope)).get("beta3")))

    def evidence(self, estimates: pd.DataFrame, rope: Rope = None) -> pd.DataFrame:
        """The rows of `summary`, and all the others that findings are read from."""
        each = {
            name: self.draws(name) for name in self.directions if name in {*estimates.direction}
        }
        uptakes = {name: draws["uptake"] for name, draws in each.items() if "uptake" in draws}
        comparable = len(each) == 2 and measures.named(self.model.rows.about["measure"]).additive
        leads = following.leads(uptakes if comparable else {})
        parts = [estimates, leads, following.range_rows(estimates), self.growth(rope)]
        return pd.concat([part for part in parts if len(part)], ignore_index=True)

    @property
    def baseline(self) -> str:
        """In words, a turn that a reply is compared with."""
        return AGAINST[scope.against(self.model.rows.about)]

    def in_words(self, estimates: pd.DataFrame, rope: Rope = None) -> Answer:
        """Of many roles, it speaks of their average."""
        estimates = self.average() if self.model.estimands.pooled else estimates
        return Answer(self.evidence(estimates, rope), self.baseline)

    def answer(
        self, estimates: pd.DataFrame, doubted: Collection[str] = (), rope: Rope = None
    ) -> list[str]:
        """At most three plain sentences, from the verdicts of `summary`."""
        facts = self.model.rows.about
        opening = f"in {measures.level(facts)}"
        if scope.whom(facts):
            opening += ", for these speakers"
        if self.model.estimands.pooled:
            opening += f", on average over {len(self.directions)} roles"
        return self.in_words(estimates, rope).short(opening, doubted)

    def _single_roles(self, estimates: pd.DataFrame) -> list[str]:
        return pooled.clear(estimates, self.baseline) if self.model.estimands.pooled else []

    def average(self) -> pd.DataFrame:
        """Each term's mean over the directions that have it, as the direction `all`."""
        each = [self.draws(direction) for direction in self.directions]
        terms = {t: [d[t] for d in each if t in d] for t in TERMS}
        rows = [{"term": t, **describe(np.mean(d, axis=0))} for t, d in terms.items() if d]
        return judged(pd.DataFrame(rows).assign(direction="all"))

    def result(self, rope: float | None = None, check: PredictiveCheck | None = None) -> Result:
        """Everything that `accom summary` prints."""
        facts, spec = self.model.rows.about, self.model.spec
        estimates, contrasts = self.summary(rope=rope), self.contrasts(rope)
        tables = {
            "estimates": estimates,
            "following": following.ranges(estimates),
            "growth": self.growth(rope),
            "contrasts": pd.concat([pd.DataFrame(), *(c.table for c in contrasts)]),
            "variances": self.variances(),
        }
        if facts.get("own_formula", True):
            tables["coefficients"] = self.coefficients()
        answer = self.in_words(estimates, rope)
        said = answer.in_full() + self._single_roles(estimates)
        said += [text for contrast in contrasts for text in contrast.about_gaps]
        said += self.scope
        notes = [f"Converged: {self.diagnostics}. Seed {self.seed}."]
        if check:
            tables["predictive_check"] = check.statistics
            notes.append(" ".join(["Predictive check:", *check.sentences]))
        cautions = [*answer.on_beta3(), *at_the_edge(estimates), *facts["notes"]]
        if self.why_no_uptake:
            cautions.append(f"Who follows whom cannot be said. {self.why_no_uptake}")
        if self.comparisons > 1:
            cautions.append(f"Verdicts allow for there being {self.comparisons} directions.")
        cautions += caveats(self.model)
        described: dict[str, Any] = {
            key: facts[key] for key in ("measure", "baseline", "pairs", "conversations", "clusters")
        }
        return Result(
            f"Model `{spec.name}` ({self.model.engine} engine), {self.extent}",
            tables,
            said,
            notes + cautions,
            self.left_out,
            {
                "answer": self.answer(estimates, rope=rope),
                "claims": claims_table(find(self.evidence(estimates), GRADES), self.directions),
                "diagnostics": self.diagnostics.to_dict(),
                "model": spec.name,
                "engine": self.model.engine,
                "seed": self.seed,
                "plan": self.plan,
                "compared_with": scope.against(facts),
                **described,
            },
            cautions=cautions,
        )

    def brief(self, whole: Result) -> Result:
        """What `accom fit` prints of its `result`: the answer, two tables, and the omissions."""
        rows = whole.estimates
        said = [*whole.facts["answer"], *self._single_roles(rows), *self.scope]
        likeness = [
            rows[~rows["term"].isin(EVERY_SCORE)],
            whole.growth.head(1).filter(rows.columns),
        ]
        tables = {"estimates": pd.concat(likeness), "following": whole.following}
        if "coefficients" in whole.tables:  # which whoever writes a formula is asking for
            tables["coefficients"] = whole.coefficients
        title = f"`{self.model.spec.name}` model of {self.extent}, seed {self.seed}"
        cautions = [*([following.KEY] if len(whole.following) else []), *whole.cautions]
        short = replace(whole, title=title, tables=tables, sentences=said, cautions=cautions)
        return short.brief(len(tables))

    def __repr__(self) -> str:
        return repr(self.result())

    def _repr_html_(self) -> str:
        return self.result()._repr_html_()


def load(path: PathLike) -> Fit:
    """Open a fit that `Fit.save` wrote. Nothing is sampled again."""
    fit, scores, why = trace.read(path, Fit)
    return replace(fit, scores=scores, why_no_uptake=why).with_scores()
