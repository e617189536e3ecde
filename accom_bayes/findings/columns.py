"""The kinds of finding about what goes with a column of the user's."""

from accom_bayes.findings.kind import Kind, all_of, clear
from accom_bayes.findings.truth import Truth
from accom_bayes.inference.verdict import NEGLIGIBLE
from accom_bayes.statement import Finding

# The terms of an outcome.
OBSERVED, CORRECTED = "observed_association", "association"
WITHIN_PERSON, BY_TURN, MODERATION = "within_person", "turn_association", "moderation"


def _sign(truth: Truth, column: str, term: str) -> int:
    """A term's own sign is under a key such as "liking: moderation". Without one, turns and
    moderators have none, and the other terms have the column's."""
    usual = 0 if term in (BY_TURN, MODERATION) else truth.dependence.get(column, 0)
    return truth.dependence.get(f"{column}: {term}", usual)


def _signed(term: str, wording: str, true_if: str) -> Kind:
    """A finding that the term is clear, which is true if the world's has that sign."""

    def is_true(truth: Truth, finding: Finding) -> bool:
        return _sign(truth, finding["column"], term) * finding["estimate"] > 0

    return Kind(term, clear(term), wording, true_if, is_true)


def _range_allows(truth: Truth, finding: Finding) -> bool:
    if sign := _sign(truth, finding["column"], finding["term"]):
        return finding["upper"] > 0 if sign > 0 else finding["lower"] < 0
    return finding["lower"] <= 0 <= finding["upper"]


KINDS = {
    "changes_with": _signed(
        "slope",
        "{what} {rises} with {column}",
        "Following goes with that column, in that direction.",
    ),
    "goes_with_outcome": _signed(
        OBSERVED,
        "conversations with {more} of the pair's {what} tend to have {outcome}",
        "The outcome goes with following or with what else pairs share, in that direction.",
    ),
    "goes_with_outcome_within_person": _signed(
        WITHIN_PERSON,
        "among conversations that share a person, those with {more} tend to have {outcome}",
        "It does so among one person's conversations, and not only from one person to another.",
    ),
    "goes_with_turn_rating": _signed(
        BY_TURN,
        "within a conversation, {whose} replies with {more} {what} tend to have {outcome}",
        "A reply's rating goes with its own following, at a given position and given lengths.",
    ),
    "moderates": _signed(
        MODERATION,
        "the association with {name} is {higher} {where}",
        "The outcome's slope on measured alignment changes with the moderator, in that direction.",
    ),
    "unrelated_to_outcome": Kind(
        CORRECTED,
        all_of(NEGLIGIBLE, CORRECTED),
        "the pair's {what} hardly goes with {name}",
        "The outcome goes with nothing that makes pairs alike.",
        lambda truth, finding: not truth.dependence.get(finding["column"]),
    ),
    # Its `term` may be any of an outcome's.
    "association_range": Kind(
        CORRECTED,
        lambda verdicts: CORRECTED in verdicts,
        "the data exclude {values} below {least} and above {most}",
        "The range holds 0 if there is no association, and otherwise values of the right sign.",
        _range_allows,
    ),
}
