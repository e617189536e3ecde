"""The kinds of finding about a difference between groups of conversations."""

from itertools import permutations
from statistics import fmean

from accom_bayes.findings.kind import PAIR, Kind, all_of, clear, own
from accom_bayes.findings.truth import Following, Truth
from accom_bayes.inference.verdict import NEGATIVE, NEGLIGIBLE, POSITIVE
from accom_bayes.statement import Finding


def _arms(truth: Truth, finding: Finding) -> tuple[Truth, Truth]:
    """The group that the finding puts higher, and the one that it puts lower."""
    first, second = (truth.groups[finding[name]] for name in ("group", "versus"))
    return (first, second) if finding["estimate"] > 0 else (second, first)


def _following(truth: Truth, finding: Finding) -> Following:
    """That of the finding's side, or the mean of the sides where they are pooled."""
    if finding["direction"] != PAIR:
        return own(truth, finding)
    sides = truth.sides.values()
    return Following(fmean(s.last_turn for s in sides), fmean(s.history for s in sides))


def _rise(truth: Truth, finding: Finding) -> Following:
    """How much more the side follows in `group` than in `versus`."""
    new, old = (_following(truth.groups[finding[name]], finding) for name in ("group", "versus"))
    return Following(new.last_turn - old.last_turn, new.history - old.history)


def follows_more_in_higher_arm(truth: Truth, finding: Finding) -> bool:
    higher, lower = (_following(arm, finding) for arm in _arms(truth, finding))
    return higher.last_turn > lower.last_turn or higher.history > lower.history


def _tracking_differs(truth: Truth, finding: Finding) -> bool:
    higher, lower = _arms(truth, finding)
    by_topic = higher.moving_topic and higher != lower
    return by_topic or follows_more_in_higher_arm(truth, finding)


def _likeness_differs(truth: Truth, finding: Finding) -> bool:
    higher, lower = _arms(truth, finding)
    return higher != lower and (higher.alike or lower.alike)


def _some_arms_differ(truth: Truth, finding: Finding) -> bool:
    differs = _tracking_differs if finding["term"] == "uptake" else _likeness_differs
    pairs = permutations(truth.groups, 2)
    return any(differs(truth, finding | {"group": a, "versus": b}) for a, b in pairs)


def _rises_past_limit(truth: Truth, finding: Finding) -> bool:
    sides = truth.sides if finding["term"] == "mirroring" else [finding["direction"]]
    return any(_rise(truth, finding | {"direction": s}).total > finding["limit"] for s in sides)


KINDS = {
    "likeness_differs": Kind(
        "difference",
        clear("difference"),
        "the pair's {what} is {higher} for {group} than for {versus}",
        "The groups differ in either side's following or lengths, and one has likeness.",
        _likeness_differs,
    ),
    "tracking_differs": Kind(
        "difference",
        clear("difference"),
        "uptake is {higher} for {group} than for {versus}",
        "That side follows more in the higher group; or a topic moves, and the groups differ.",
        _tracking_differs,
    ),
    # Its figure is the clearest pair's, which is clear only if the overall test is.
    "arms_differ": Kind(
        "difference",
        clear("difference"),
        "{what} differs {arms}",
        "Some two arms differ, as `tracking_differs` has it for uptake, or `likeness_differs`.",
        _some_arms_differ,
    ),
    "no_difference": Kind(
        "difference",
        all_of(NEGLIGIBLE, "difference"),
        "{what} is practically the same for {group} and {versus}",
        "That side follows the last turn as much in one group as in the other.",
        lambda truth, finding: _rise(truth, finding).last_turn == 0,
    ),
    "check_fails": Kind(
        "excess",
        all_of(POSITIVE, "excess"),
        "{whose} replies show a rise of more than {limit} in {what}",
        "That side's following rises by more than the limit. For mirroring, either side's.",
        _rises_past_limit,
    ),
    "check_passes": Kind(
        "excess",
        all_of(NEGATIVE, "excess"),
        "{copies_aside}{whose} replies show no rise of more than {limit} in {what}",
        "That side's following does not rise by more than the limit.",
        lambda truth, finding: _rise(truth, finding).total <= finding["limit"],
    ),
}
