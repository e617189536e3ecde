"""`Fit`: a converged posterior and what can be asked of it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from accom_bayes.bayes import groups
from accom_bayes.bayes.caveats import caveats
from accom_bayes.bayes.contrasts import Contrast, compare
from accom_bayes.bayes.design import stacked
from accom_bayes.bayes.estimands import DIRECTION, TERMS
from accom_bayes.bayes.intervals import CI_PROB, describe
from accom_bayes.bayes.predictive import PredictiveCheck, predictive_check
from accom_bayes.bayes.sampling import Diagnostics
from accom_bayes.bayes.sentences import sentences
from accom_bayes.bayes.spec import shipped
from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.output import PathLike
from accom_bayes.results import Result

if TYPE_CHECKING:
    from accom_bayes.bayes.model import Model

# A hundredth of the range of these measures; single categories vary far less, so get no default.
_DEFAULT_ROPE = dict.fromkeys(("cosine", "lsm", "syntax"), 0.01)


@dataclass(repr=False, eq=False)
class Fit:
    """`idata` is a plain ArviZ tree; `uptake` is the fit of the directed measure, if any."""

    model: Model
    idata: xr.DataTree
    diagnostics: Diagnostics
    seed: int
    uptake: Fit | None = None
    why_no_uptake: str = ""

    @property
    def posterior(self) -> xr.Dataset:
        return self.idata["posterior"].to_dataset()

    @property
    def directions(self) -> list[str]:
        return self.model.estimands.directions

    @property
    def left_out(self) -> dict[str, int]:
        return (self.uptake.left_out if self.uptake else {}) | self.model.rows.about["left_out"]

    def draws(self, direction: str) -> dict[str, np.ndarray]:
        """Each term's draws for one direction, uptake included."""
        if direction not in self.directions:
            raise InputError(
                f"No direction {direction!r}. There are: {', '.join(self.directions)}."
            )
        posterior = self.posterior
        found = {
            t: posterior[t].sel({DIRECTION: direction}).values.ravel()
            for t in TERMS
            if t in posterior
        }
        if self.uptake and direction in self.uptake.directions:
            found |= self.uptake.draws(direction)
        return {term: draws for term, draws in found.items() if not np.isnan(draws[0])}

    def placebos(self, direction: str) -> dict[str, float]:
        """By term, what strangers alone give under the `paper` baseline."""
        stored = self.model.rows.about.get("placebo", [])
        return {term: value for side, term, value in stored if side == direction}

    def summary(self, by: str | None = None, ci_prob: float = CI_PROB) -> pd.DataFrame:
        """One row for each direction and term, or also for each value of a predictor `by`."""
        if not 0 < ci_prob < 1:
            raise InputError(f"ci_prob must be between 0 and 1, not {ci_prob}.")
        if by is not None:
            cells, found = self.model.estimands.draws(self.posterior, ["direction", by])
            return pd.DataFrame(
                {**cell, "term": term, **describe(draws[:, i], ci_prob)}
                for i, cell in enumerate(cells.to_dict("records"))
                for term, draws in found.items()
                if not np.isnan(draws[0, i])
            )
        table = pd.DataFrame(
            {"direction": direction, "term": term, **describe(draws, ci_prob)}
            for direction in self.directions
            for term, draws in self.draws(direction).items()
        )
        if placebo := self.model.rows.about.get("placebo"):
            table = table.merge(
                pd.DataFrame(placebo, columns=["direction", "term", "placebo"]), how="left"
            )
        return table

    def coefficients(self) -> pd.DataFrame:
        """The formula's own common effects, on the scale of its link."""
        terms = [t for p in self.model.design.predictors.values() for t in p.common]
        names = [name for term in terms for name in term.column_names]
        values = stacked(self.posterior, terms).T
        return pd.DataFrame({"term": n, **describe(v)} for n, v in zip(names, values, strict=True))

    def variances(self) -> pd.DataFrame:
        """Variance components and ICC by direction, and correlations between group effects."""
        return groups.variances(self.model, self.posterior)

    def contrast(
        self,
        a: str,
        b: str,
        rope: float | dict[str, float] | None = None,
        *,
        by: str = "direction",
        where: dict[str, Any] | None = None,
    ) -> Contrast:
        """Direction `a` less direction `b`, or two values of another predictor, `by`.

        `rope` is the largest difference in beta1 that counts as none. For beta3 it is spread over
        the window, since beta3 is a change per turn. A dict sets it by term. `where` keeps to the
        rows with some predictors' values.

        >>> fit.contrast("code", "writing", by="topic", where={"direction": "model"})
        """
        rope = _DEFAULT_ROPE.get(self.model.rows.about["measure"]) if rope is None else rope
        if isinstance(rope, int | float):
            span = max(np.ptp(self.model.design.distinct["turn"]), 1)
            rope = {"beta1": float(rope), "beta3": float(rope / span)}
        if by == "direction" and not where:
            placebos = self.placebos(a), self.placebos(b)
            return compare((a, b), self.draws(a), self.draws(b), rope, placebos)
        first, second = (
            self.model.estimands.cell(self.posterior, (where or {}) | {by: v}) for v in (a, b)
        )
        return compare((str(a), str(b)), first, second, rope)

    def contrasts(self, rope: float | None = None) -> list[Contrast]:
        """Every pair of directions that the model lets differ."""
        found = []
        for a, b in combinations(self.directions, 2):
            with suppress(TooLittleData):
                found.append(self.contrast(b, a, rope))
        return found

    def conversations(self, draws: int = 400, seed: int = 0) -> Result:
        """Each conversation's own beta1 and beta3, and the share in which they are positive."""
        return groups.own_effects(self.model, self.thinned(draws), np.random.default_rng(seed))

    def log_likelihood(self) -> xr.DataTree:
        """`idata` with one log likelihood a conversation, for `az.loo` and `az.compare`."""
        tree = self.idata.copy()
        tree["log_likelihood"] = groups.log_likelihood(self.model, self.posterior)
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

    def save(self, path: PathLike) -> None:
        """Write one NetCDF file, which `ab.load` and plain ArviZ open."""
        from accom_bayes.bayes.storage import save

        save(self, path)

    def result(self, rope: float | None = None, check: PredictiveCheck | None = None) -> Result:
        """Everything that `accom summary` prints."""
        facts, spec = self.model.rows.about, self.model.spec
        estimates, contrasts = self.summary(), self.contrasts(rope)
        tables = {
            "estimates": estimates,
            "contrasts": pd.concat([pd.DataFrame(), *(c.table for c in contrasts)]),
            "variances": self.variances(),
        }
        if spec.name not in shipped():
            tables["coefficients"] = self.coefficients()
        notes = [f"Converged: {self.diagnostics}. Seed {self.seed}.", *facts["notes"]]
        if check:
            tables["predictive_check"] = check.statistics
            notes.insert(1, " ".join(["Predictive check:", *check.sentences]))
        if self.why_no_uptake:
            notes.append(f"Who adapts cannot be said. {self.why_no_uptake}")
        notes += caveats(self.model)
        described: dict[str, Any] = {
            key: facts[key] for key in ("measure", "baseline", "pairs", "conversations", "clusters")
        }
        return Result(
            f"Model `{spec.name}` ({self.model.engine} engine), {facts['measure']} against the "
            f"`{facts['baseline']}` baseline: {facts['pairs']:,} pairs in "
            f"{facts['conversations']:,} conversations",
            tables,
            sentences(estimates) + [said for c in contrasts for said in c.sentences.values()],
            notes,
            self.left_out,
            {
                "diagnostics": self.diagnostics.to_dict(),
                "model": spec.name,
                "engine": self.model.engine,
                "seed": self.seed,
                **described,
            },
        )

    def __repr__(self) -> str:
        return repr(self.result())

    def _repr_html_(self) -> str:
        return self.result()._repr_html_()
