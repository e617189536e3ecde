"""Whether conclusions rest on the priors."""

from dataclasses import replace

import pandas as pd

from accom_bayes.bayes import Fit
from accom_bayes.bayes.definition import Definition
from accom_bayes.bayes.part import Part
from accom_bayes.bayes.posterior import Posterior
from accom_bayes.bayes.priors import widened
from accom_bayes.plan import Effort
from accom_bayes.results import Result
from accom_bayes.sentences import listed, named, side

_FACTORS = {"a third as wide": 1 / 3, "three times as wide": 3}
_AS_FITTED = "as fitted"


def prior_sensitivity(fit: Fit, effort: Effort) -> Result:
    """Fit again with every prior narrower, and with every prior wider. The bootstrap has none."""
    summaries = {
        _AS_FITTED: fit.summary().loc[lambda t: t["term"].isin(fit.model.estimands.recipes)]
    }
    summaries |= {
        name: _refitted(fit, factor, effort).summary() for name, factor in _FACTORS.items()
    }
    estimates = pd.concat(summaries, names=["priors", None]).reset_index(0).reset_index(drop=True)
    estimates = estimates.drop(columns=["p_direction", "placebo"], errors="ignore")
    first = estimates.groupby(["direction", "term"])[["estimate", "sd", "verdict"]].transform(
        "first"
    )
    shift = ((estimates["estimate"] - first["estimate"]) / first["sd"]).abs().max()
    changed = estimates[estimates["verdict"] != first["verdict"]]
    said = (
        f"With priors a third as wide or three times as wide, no estimate moves by more than "
        f"{shift:.2f} posterior sds"
    )
    if changed.empty:
        said += ", and no verdict changes."
    else:
        names = dict.fromkeys(
            f"{named(row.term)} for {side(row.direction)}" for row in changed.itertuples()
        )
        said += f". The verdict changes for {listed(names)}."
    return Result("Sensitivity to priors", {"estimates": estimates}, [said])


def _refitted(fit: Fit, factor: float, effort: Effort) -> Fit:
    spec = fit.model.spec.but(priors=widened(fit.model.spec.priors, factor))
    provenance = fit.terms.provenance.but(bootstrapped={}, growth_turns={})
    model = Definition(replace(fit.model.rows, provenance=provenance), spec, fit.model.engine)
    return Fit(
        model, Part(model.rows, spec, model.engine, Posterior.sampled(model, fit.seed, effort))
    )
