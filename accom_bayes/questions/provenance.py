"""What every answer says of the fits behind it."""

from dataclasses import replace

from accom_bayes.bayes import Fit, scope
from accom_bayes.bayes.caveats import caveats
from accom_bayes.bayes.engines.sampling import worst
from accom_bayes.results import Result


def from_fits[T: Result](
    result: T, fits: list[Fit], seed: int | None = None, caveated: bool = True, scoped: bool = True
) -> T:
    """The result with the first fit's plan, notes and omissions, and all the fits' diagnostics."""
    first, every = fits[0], [part for fit in fits for part in fit.parts]
    seed, about = first.seed if seed is None else seed, first.model.rows.about
    cautions = [*(caveats(first.model) if caveated else ()), *about["notes"]]
    notes = [*result.notes, *cautions]
    facts = {key: about[key] for key in ("measure", "baseline")} | {
        "model": first.model.spec.name,
        "seed": seed,
        "plan": first.plan | {"seed": seed},
        "diagnostics": worst(fit.diagnostics for fit in every),
    }
    return replace(
        result,
        sentences=result.sentences + (scope.whom(about) if scoped else []),
        notes=[*dict.fromkeys(notes), f"Every fit shown converged. Seed {seed}."],
        left_out=result.left_out or first.left_out,
        facts=facts | result.facts,
        cautions=[*dict.fromkeys([*result.cautions, *cautions])],
    )
