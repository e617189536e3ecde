"""The kinds of finding of `coordination`, about people who answer each other often.

A direction is one group answering another, as in "member answering staff", and `Truth.sides` is
keyed by those. `coordination.influence` says why following more takes two differences.
"""

from accom_bayes.findings.kind import Kind, Verdicts, all_of
from accom_bayes.findings.truth import Truth
from accom_bayes.inference.verdict import NEGATIVE, POSITIVE
from accom_bayes.statement import Finding

SLOPE = "slope"
SLOPE_DIFFERENCE = "slope_difference"
COVARIANCE_DIFFERENCE = "covariance_difference"


def _differences_agree(verdicts: Verdicts) -> bool:
    signs = {verdicts.get(SLOPE_DIFFERENCE), verdicts.get(COVARIANCE_DIFFERENCE)}
    return signs in ({POSITIVE}, {NEGATIVE})


def _takes_more(truth: Truth, finding: Finding) -> bool:
    own, reverse = (truth.sides[finding[name]] for name in ("direction", "versus"))
    return own.last_turn > reverse.last_turn


KINDS: dict[str, Kind] = {
    "forum_tracks": Kind(
        SLOPE,
        all_of(POSITIVE, SLOPE),
        "replies track their prompts",
        "Someone follows, or a topic moves both people.",
        lambda truth, _: truth.anyone_follows or truth.moving_topic,
    ),
    "forum_tracks_inversely": Kind(
        SLOPE,
        all_of(NEGATIVE, SLOPE),
        "replies move against their prompts",
        "Someone avoids what their partner does.",
        lambda truth, _: truth.diverging,
    ),
    "group_follows": Kind(
        COVARIANCE_DIFFERENCE,
        all_of(POSITIVE, SLOPE, COVARIANCE_DIFFERENCE),
        "there is following, in style or in topic, for {direction}",
        "That group takes something from the other's prompts.",
        lambda truth, finding: truth.sides[finding["direction"]].at_all,
    ),
    "group_follows_more": Kind(
        SLOPE_DIFFERENCE,
        all_of(POSITIVE, SLOPE, COVARIANCE_DIFFERENCE, SLOPE_DIFFERENCE),
        "following is stronger for {direction} than for {versus}",
        "That group takes a larger share from the other's prompts than the reverse.",
        _takes_more,
    ),
    "influence": Kind(
        SLOPE_DIFFERENCE,
        _differences_agree,
        "someone follows their partners more, or less, than they are followed",
        "Partners do not all take the same share from each other's prompts.",
        lambda truth, _: len({side.last_turn for side in truth.sides.values()}) > 1,
    ),
}
