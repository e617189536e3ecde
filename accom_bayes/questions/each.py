"""The one loop over groups, and what every answer says of the estimates behind it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from accom_bayes.analysis import Analysis
from accom_bayes.bayes.engines.sampling import worst
from accom_bayes.bayes.terms import Terms
from accom_bayes.errors import AccomError, TooLittleData
from accom_bayes.progress import progress
from accom_bayes.results import Result


def estimate_each(
    groups: Mapping[str, Analysis],
    what: str,
    wanted: Collection[str] | None = None,
    skipping: tuple[type[AccomError], ...] = (TooLittleData,),
    *,
    sampled: bool = True,
) -> tuple[dict[str, Terms], dict[str, AccomError]]:
    """Each group's terms; and for any that has none, the error, if it is among those `skipping`.

    The groups share the bootstrap's weights, which pairs those that share people. Each has a
    sampler's seed of its own, so the draws of groups that share no one are independent.
    With `sampled=False` no model is fitted, and all the `wanted` terms come from the bootstrap.
    """
    terms: dict[str, Terms] = {}
    skipped: dict[str, AccomError] = {}
    for number, (name, analysis) in enumerate(progress(groups.items(), what)):
        try:
            if sampled:
                seed = np.random.SeedSequence(analysis.seed, spawn_key=(number,))
                terms[name] = analysis.terms(wanted, int(seed.generate_state(1)[0]))
            else:
                terms[name] = Terms.by_bootstrap(
                    analysis.table, list(wanted or ()), analysis.bootstrap
                )
        except skipping as reason:
            skipped[name] = reason
    return terms, skipped


def attributed[T: Result](
    result: T, behind: Sequence[Terms], *, caveated: bool = True, scoped: bool = True
) -> T:
    """The result with the first terms' plan, notes and omissions, and the worst diagnostics.

    With `caveated`, it has their model's caveats too; and with `scoped`, whom they are about.
    """
    first = behind[0]
    provenance, seed = first.provenance, first.plan["seed"]
    cautions = [*(first.caveats if caveated else ()), *provenance.notes]
    converged = "Every fit shown converged. " if any(each.model for each in behind) else ""
    facts = {
        "measure": provenance.measure,
        "baseline": provenance.baseline,
        "model": first.model,
        "seed": seed,
        "plan": first.plan,
        "diagnostics": worst(each.diagnostics for each in behind),
    }
    return replace(
        result,
        sentences=result.sentences + (provenance.whom if scoped else []),
        notes=[*dict.fromkeys([*result.notes, *cautions]), f"{converged}Seed {seed}."],
        left_out=result.left_out or provenance.left_out,
        facts=facts | result.facts,
        cautions=[*dict.fromkeys([*result.cautions, *cautions])],
    )
