"""What a reader must know about a model's intervals before quoting them."""

import numpy as np

from accom_bayes import measures
from accom_bayes.bayes.definition import Definition
from accom_bayes.pairs.gaps import COLUMNS
from accom_bayes.pairs.ranges import ABOUT
from accom_bayes.pairs.uptake import EVERY_SCORE
from accom_bayes.sentences import listed, named

# The families whose location is not the mean, and what that does to the estimates.
_IMPLIED = (
    "Beta1 and beta3 are the means that its shape implies, so they are right only as far as that "
    "shape fits. Compare them with the `gaussian` family's."
)
_CENTRE = (
    "and not the mean {response}: it discounts large values, so where those are mostly on one "
    "side, the estimates differ from the `gaussian` family's."
)
_ESTIMAND = {
    "t": f"estimates a robust centre, {_CENTRE}",
    "laplace": f"estimates the median, {_CENTRE}",
    "asymmetriclaplace": f"has coefficients for the mode, and not the mean. {_IMPLIED}",
    "exgaussian": f"has coefficients for its normal part, and not the mean. {_IMPLIED}",
    "cumulative": (
        "has coefficients on a latent logit scale. Beta1 and beta3 are differences in the expected "
        "{response}, which take the distances between its values as they stand."
    ),
}


def caveats(model: Definition) -> list[str]:
    spec, matrices, data, notes = model.spec, model.matrices, model.rows.provenance, []
    natural = measures.named(data.measure).baselines[0]
    if model.departure:
        notes.append(model.departure)
    # A user's own table, which has no features, brings its own strangers.
    elif data.features and data.baseline != spec.baseline_for(natural) and not data.design.nearby:
        notes.append(
            f"The `{spec.name}` spec normally uses the `{spec.baseline_for(natural)}` baseline."
        )
    if what := _ESTIMAND.get(spec.family):
        notes.append(f"The `{spec.family}` family {what.format(response=named(spec.response))}")
    if matrices.case_weights is not None:
        notes.append(
            "A row of weight w counts as w rows, so the weights' size sets the intervals' width. "
            f"They average {matrices.case_weights.mean():.3g}. Only this model's own terms are "
            "weighted, and not growth or the other scores."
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
    built_in = {*COLUMNS, "turn_c", "pair_length"}
    unmatched = sorted(spec.scope.columns(spec.formula) - matched - built_in)
    if unmatched and spec.response not in EVERY_SCORE and not data.design.nearby:
        notes.append(
            f"Strangers were not matched on {listed(unmatched)}, so a style that goes with it can "
            "pass for an effect on beta1. Use --by, or --within NAME (for a number, '~NAME')."
        )
    if "beta3" in model.estimands.recipes and not model.slopes_within:
        notes.append("Beta3 pools conversations here, so pairs that stop early can produce it.")
    width = sum(len(term.labels) for term in matrices.mean.common if not term.smooth)
    x = matrices.mean.x[:, :width]
    if width and np.linalg.matrix_rank(x / np.abs(x).max(axis=0, initial=1e-300)) < width:
        notes.append("The data cannot tell some coefficients apart, so those rest on their priors.")
    return notes
