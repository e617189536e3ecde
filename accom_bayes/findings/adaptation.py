"""The kinds of finding that need something in what a speaker heard to vary by chance.

That is a condition assigned at random, or one of the `design`s of `questions.adaptation`.
"""

from accom_bayes.findings.comparisons import follows_more_in_higher_arm
from accom_bayes.findings.kind import Kind, all_of, own
from accom_bayes.findings.truth import Truth
from accom_bayes.inference.verdict import POSITIVE
from accom_bayes.statement import Finding


def _adapts(truth: Truth, finding: Finding) -> bool:
    if truth.groups:
        return follows_more_in_higher_arm(truth, finding)
    return own(truth, finding).at_all


KINDS = {
    "adapts": Kind(
        "adaptation",
        all_of(POSITIVE, "adaptation"),
        "{who} adapts {how}",
        "That side takes something from its partner; between conditions, more under that one.",
        _adapts,
    ),
    "moves_with_habits": Kind(
        "adaptation",
        all_of(POSITIVE, "adaptation"),
        "{who} moves toward the way that the partner talks with other people",
        "That side takes something from its partner, or partners are chosen to suit the occasion.",
        _adapts,
    ),
    "adapts_increasingly": Kind(
        "adaptation_growth",
        all_of(POSITIVE, "adaptation_growth"),
        "{who} moves further toward {partner} in later turns than in earlier ones",
        "That side takes something from its partner, and more of it in later turns.",
        lambda truth, finding: own(truth, finding).at_all and truth.likeness_rises,
    ),
}
