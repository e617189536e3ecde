"""What a reader must know about a model's intervals before quoting them."""

import numpy as np

from accom_bayes import measures
from accom_bayes.bayes.definition import Definition
from accom_bayes.bayes.formula import predictors
from accom_bayes.pairs.gaps import COLUMNS
from accom_bayes.pairs.ranges import ABOUT
from accom_bayes.pairs.uptake import EVERY_SCORE
from accom_bayes.sentences import listed


def caveats(model: Definition) -> list[str]:
    spec, matrices, data, notes = model.spec, model.matrices, model.rows.provenance, []
    natural = measures.named(data.measure).baselines[0]
    if data.baseline != spec.baseline_for(natural) and not data.design.nearby:
        notes.append(
            f"The `{spec.name}` spec normally uses the `{spec.baseline_for(natural)}` baseline."
        )
    if (note := measures.named(data.measure).note) and data.baseline != "paper":
        notes.append(note)
    if (
        spec.response == "similarity"
        and not model.residuals.paired
        and "pair" not in matrices.groups
    ):
        notes.append(
            "This model takes a pair's two rows as independent, though they share a reply. That "
            "tends to widen the intervals of beta1, beta3 and contrasts, and to hide how much they "
            "vary by conversation. The `paired` and `joint` specs allow for it."
        )
    factors = {name for factor in matrices.groups for name in factor.split(":")}
    if not {"conversation", "cluster", "stretch"} & factors:
        if data.pairs > data.clusters:
            notes.append("Nothing varies by conversation here, so intervals may be far too narrow.")
    elif data.clusters < data.conversations and not (
        {"cluster", "stretch"} & factors or spec.published
    ):
        notes.append(
            "People repeat and nothing varies by `cluster`, so intervals may be too narrow."
        )
    elif len(model.estimands.directions) > 1 and not spec.correlated:
        notes.append("Group effects are independent here, so contrasts may be too wide.")
    matched = {name.removeprefix(ABOUT) for name in data.within}
    unmatched = sorted(predictors(spec.formula) - matched - {*COLUMNS, "turn_c", "pair_length"})
    if unmatched and spec.response not in EVERY_SCORE and not data.design.nearby:
        notes.append(
            f"Strangers were not matched on {listed(unmatched)}, so a style that goes with it can "
            "pass for an effect on beta1. Use --by, or --within NAME (for a number, '~NAME')."
        )
    if "beta3" in model.estimands.recipes and not model.slopes_within:
        notes.append("Beta3 pools conversations here, so pairs that stop early can produce it.")
    x = matrices.mean.x[:, matrices.mean.x.any(axis=0)]
    if np.linalg.matrix_rank(x / np.abs(x).max(axis=0)) < matrices.mean.x.shape[1]:
        notes.append("The data cannot tell some coefficients apart, so those rest on their priors.")
    return notes
