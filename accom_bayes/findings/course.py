"""The kinds of finding about how a pair's likeness changes over a conversation."""

from accom_bayes.findings.kind import Kind, Verdicts
from accom_bayes.inference.verdict import CLEAR, NEGATIVE, NEGLIGIBLE, POSITIVE


def _slopes(verdicts: Verdicts) -> set[str]:
    """The signs that are clear, over the whole window and over either half of it."""
    terms = ("growth", "early_growth", "late_growth")
    return {verdicts[term] for term in terms if verdicts.get(term) in CLEAR}


KINDS = {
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
