"""The table of findings. The terminal, the JSON, the page and the audit all read it.

A kind has the verdicts that show it, its wording, and what must be so in a world for it to be
right. What cannot be given all three is not asserted.
"""

from accom_bayes.findings import forums
from accom_bayes.findings.kind import Kind, Verdicts, all_of, clear
from accom_bayes.findings.truth import Following, Truth
from accom_bayes.inference.verdict import CLEAR, NEGATIVE, NEGLIGIBLE, POSITIVE
from accom_bayes.statement import Finding


def _slopes(verdicts: Verdicts) -> set[str]:
    """The signs that are clear, over the whole window and over either half of it."""
    terms = ("growth", "early_growth", "late_growth")
    return {verdicts[term] for term in terms if verdicts.get(term) in CLEAR}


def _own(truth: Truth, finding: Finding) -> Following:
    return truth.sides[finding["direction"]]


def _arms(truth: Truth, finding: Finding) -> tuple[Truth, Truth]:
    """The group that the finding puts higher, and the one that it puts lower."""
    first, second = (truth.groups[finding[name]] for name in ("group", "versus"))
    return (first, second) if finding["estimate"] > 0 else (second, first)


def _rise(truth: Truth, finding: Finding) -> Following:
    """How much more the side follows in `group` than in `versus`."""
    new, old = (_own(truth.groups[finding[name]], finding) for name in ("group", "versus"))
    return Following(new.last_turn - old.last_turn, new.history - old.history)


def _follows_more_in_higher_arm(truth: Truth, finding: Finding) -> bool:
    higher, lower = (_own(arm, finding) for arm in _arms(truth, finding))
    return higher.last_turn > lower.last_turn or higher.history > lower.history


def _tracking_differs(truth: Truth, finding: Finding) -> bool:
    higher, lower = _arms(truth, finding)
    by_topic = higher.moving_topic and higher != lower
    return by_topic or _follows_more_in_higher_arm(truth, finding)


def _likeness_differs(truth: Truth, finding: Finding) -> bool:
    higher, lower = _arms(truth, finding)
    return higher != lower and (higher.alike or lower.alike)


def _rises_past_limit(truth: Truth, finding: Finding) -> bool:
    sides = truth.sides if finding["term"] == "mirroring" else [finding["direction"]]
    return any(_rise(truth, finding | {"direction": s}).total > finding["limit"] for s in sides)


def _takes_more(truth: Truth, finding: Finding) -> bool:
    own, other = _own(truth, finding), truth.partner_of(finding["direction"])
    alone = own.at_all and not other.at_all
    return alone or (own.last_turn, own.total) > (other.last_turn, other.total)


def _range_allows(truth: Truth, finding: Finding) -> bool:
    own = _own(truth, finding)
    return (own.at_all or finding["lower"] == 0) and (not own.last_turn or finding["upper"] > 0)


def _signed_dependence(truth: Truth, finding: Finding) -> bool:
    return truth.dependence.get(finding["column"], 0) * finding["estimate"] > 0


_LIKENESS = {
    "alike": Kind(
        "beta1",
        all_of(POSITIVE, "beta1"),
        "{whose} replies are more like the turn they answer than like {baseline}",
        "Either side follows or copies, or the two share a style or a topic.",
        lambda truth, _: truth.alike,
    ),
    "unlike": Kind(
        "beta1",
        all_of(NEGATIVE, "beta1"),
        "{whose} replies are less like the turn they answer than like {baseline}",
        "A side avoids what its partner does, or takes the other part, as with I and you.",
        lambda truth, _: truth.diverging,
    ),
    "no_more_alike": Kind(
        "beta1",
        all_of(NEGLIGIBLE, "beta1"),
        "{whose} replies are about as like the turn they answer as like {baseline}",
        "That side does not follow.",
        lambda truth, finding: _own(truth, finding).total == 0,
    ),
    "sides_differ": Kind(
        "difference",
        clear("difference"),
        "{what} is {higher} for {group} than for {versus}",
        "The pair is alike. Unequal turn lengths then suffice for a difference between its sides.",
        lambda truth, _: truth.alike,
    ),
}

_COURSE = {
    "grows": Kind(
        "growth",
        lambda verdicts: verdicts.get("growth") == POSITIVE and _slopes(verdicts) == {POSITIVE},
        "the pair's likeness grows {over}",
        "At given lengths, something makes likeness rise, and following is not humped.",
        lambda truth, _: truth.likeness_rises and not truth.humped,
    ),
    "falls": Kind(
        "growth",
        lambda verdicts: verdicts.get("growth") == NEGATIVE and _slopes(verdicts) == {NEGATIVE},
        "the pair's likeness falls {over}",
        "At given lengths, something makes likeness fall, and following is not humped.",
        lambda truth, _: truth.likeness_falls and not truth.humped,
    ),
    "changes_course": Kind(
        "growth",
        lambda verdicts: len(_slopes(verdicts)) == 2,
        "the pair's likeness {shape}",
        "Likeness rises over some turns and falls over others.",
        lambda truth, _: truth.likeness_rises and truth.likeness_falls,
    ),
    "steady": Kind(
        "growth",
        lambda verdicts: verdicts.get("growth") == NEGLIGIBLE and not _slopes(verdicts),
        "the pair's likeness is steady {over}",
        "No side's following changes with the turn.",
        lambda truth, _: not (truth.anyone_follows and truth.likeness_rises),
    ),
}

_FOLLOWING = {
    "tracks": Kind(
        "uptake",
        all_of(POSITIVE, "uptake"),
        "{whose} replies track the partner's last turn",
        "That side follows, or a topic moves both speakers.",
        lambda truth, finding: _own(truth, finding).at_all or truth.moving_topic,
    ),
    "hardly_tracks": Kind(
        "uptake",
        all_of(NEGLIGIBLE, "uptake"),
        "{copies_aside}{whose} replies hardly track the partner's last turn",
        "That side takes next to nothing from the last turn in particular.",
        lambda truth, finding: _own(truth, finding).last_turn == 0,
    ),
    "tracks_inversely": Kind(
        "uptake",
        all_of(NEGATIVE, "uptake"),
        "{whose} replies are less like the partner's last turn than the one before it",
        "A side avoids what its partner does, or takes the other part, as with I and you.",
        lambda truth, _: truth.diverging,
    ),
    "follows": Kind(
        "net_uptake",
        all_of(POSITIVE, "uptake", "net_uptake"),
        "{who} follows {partner}, {in_what}",
        "That side takes something from its partner.",
        lambda truth, finding: _own(truth, finding).at_all,
    ),
    "follows_more": Kind(
        "uptake_lead",
        all_of(POSITIVE, "uptake", "net_uptake", "uptake_lead"),
        "{copies_aside}{who} follows {partner}'s last turn more than the reverse, {in_what}",
        "That side takes more than its partner does: from the last turn, or else in all.",
        _takes_more,
    ),
    "following_range": Kind(
        "following",
        lambda verdicts: "following" in verdicts,
        "{copies_aside}{whose} following of the last turn is between {least} and {most}",
        "The interval starts at 0 if that side takes nothing, and ends above 0 if it does.",
        _range_allows,
    ),
}

_WORDING = {
    "shares_wording": Kind(
        "form_choice",
        all_of(POSITIVE, "form_choice"),
        "{whose} first choice between equivalent forms tends to be the partner's",
        "That side follows, or the two had their wording in common already.",
        lambda truth, finding: _own(truth, finding).at_all or truth.common_cause,
    ),
    "takes_up_wording": Kind(
        "net_form_choice",
        all_of(POSITIVE, "form_choice", "net_form_choice"),
        "{who} takes up {partner}'s wording",
        "That side takes words from its partner.",
        lambda truth, finding: _own(truth, finding).at_all,
    ),
    "adopts": Kind(
        "adoption",
        all_of(POSITIVE, "adoption", "net_adoption"),
        "{who} adopts these words, or their subject comes up for both at once",
        "That side takes words from its partner, outside copied runs; or a new subject comes up.",
        lambda truth, finding: _own(truth, finding).at_all or truth.new_subject,
    ),
}

_DYNAMICS = {
    "decays": Kind(
        "decay",
        all_of(POSITIVE, "decay"),
        "{whose} likeness to {turns} decays",
        "A side follows or copies, or a topic moves. For one's own turns, also if they persist.",
        lambda truth, finding: (
            truth.anyone_follows
            or truth.moving_topic
            or truth.copying
            or (finding["source"] == "self" and truth.own_persistence)
        ),
    ),
    "lasts": Kind(
        "floor",
        all_of(POSITIVE, "floor"),
        "some of it lasts",
        "The pair is alike. A speaker's own turns always are.",
        lambda truth, finding: truth.alike or finding["source"] == "self",
    ),
    "shifts": Kind(
        "shift",
        all_of(POSITIVE, "shift"),
        "{whose} turns grow more like the partner's opening",
        "That side follows, and its following rises or reaches back.",
        lambda truth, finding: (
            _own(truth, finding).history > 0
            or (_own(truth, finding).at_all and truth.likeness_rises)
        ),
    ),
}

_COMPARISONS = {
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
    "no_difference": Kind(
        "difference",
        all_of(NEGLIGIBLE, "difference"),
        "{what} is practically the same for {group} and {versus}",
        "That side follows the last turn as much in one group as in the other.",
        lambda truth, finding: _rise(truth, finding).last_turn == 0,
    ),
    "adapts": Kind(
        "separation",
        all_of(POSITIVE, "separation"),
        "{who} adapts more to the last turn under {group} than under {versus}{but_for_copies}",
        "That side's own following is greater under that condition.",
        _follows_more_in_higher_arm,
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

_COLUMNS = {
    "changes_with": Kind(
        "slope",
        clear("slope"),
        "{what} {rises} with {column}",
        "Following goes with that column, in that direction.",
        _signed_dependence,
    ),
    "goes_with_outcome": Kind(
        "association",
        clear("association"),
        "conversations with {more} of the pair's {what} tend to have {higher}",
        "The outcome goes with following or with what else pairs share, in that direction.",
        _signed_dependence,
    ),
    "unrelated_to_outcome": Kind(
        "association",
        all_of(NEGLIGIBLE, "association"),
        "the pair's {what} hardly goes with {name}",
        "The outcome goes with nothing that makes pairs alike.",
        lambda truth, finding: not truth.dependence.get(finding["column"]),
    ),
}

KINDS = _LIKENESS | _COURSE | _FOLLOWING | _WORDING | _DYNAMICS | _COMPARISONS | _COLUMNS
KINDS |= forums.KINDS
