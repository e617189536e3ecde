"""What a reader must know about a model's intervals before quoting them."""

import numpy as np

from accom_bayes import measures
from accom_bayes.bayes.definition import Definition


def caveats(model: Definition) -> list[str]:
    spec, design, facts, notes = model.spec, model.design, model.rows.about, []
    natural = measures.named(facts["measure"]).baselines[0]
    if facts["baseline"] != spec.baseline_for(natural):
        notes.append(
            f"The `{spec.name}` spec normally uses the `{spec.baseline_for(natural)}` baseline."
        )
    if spec.response == "similarity":
        notes.append(
            "This model takes a pair's two rows as independent, though they share a reply. That "
            "tends to widen the intervals of beta1, beta3 and contrasts, and to hide how much they "
            "vary by conversation. The `paired` spec allows for it."
        )
    if not {"conversation", "cluster"} & {n for factor in design.groups for n in factor.split(":")}:
        if facts["pairs"] > facts["clusters"]:
            notes.append("Nothing varies by conversation here, so intervals may be far too narrow.")
    elif len(model.estimands.directions) > 1 and not spec.correlated:
        notes.append("Group effects are independent here, so contrasts may be too wide.")
    if "beta3" in model.estimands.recipes and not model.slopes_within:
        notes.append("Beta3 pools conversations here, so pairs that stop early can produce it.")
    x = design.mean.x[:, design.mean.x.any(axis=0)]
    if np.linalg.matrix_rank(x / np.abs(x).max(axis=0)) < design.mean.x.shape[1]:
        notes.append("The data cannot tell some coefficients apart, so those rest on their priors.")
    return notes
