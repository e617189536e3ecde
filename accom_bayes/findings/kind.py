"""What a kind of finding declares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from accom_bayes.findings.truth import Following, Truth
from accom_bayes.inference.verdict import CLEAR
from accom_bayes.statement import Finding

PAIR = "both"  # the `direction` of what belongs to the pair, and to neither side

type Verdicts = Mapping[str, str]  # by term


@dataclass(frozen=True)
class Kind:
    """One thing that may be asserted.

    Attributes
    ----------
    term : the estimate that the finding carries.
    shown_by : whether one side's verdicts, or the pair's, show it.
    wording : a clause. `{who}` is a side, as in "the model", and `{whose}` its possessive.
        `sentences.worded` fills the phrases that depend on the measure.
    true_if : what must be so in the world, in words.
    is_true : the same, for the audit.
    """

    term: str
    shown_by: Callable[[Verdicts], bool]
    wording: str
    true_if: str
    is_true: Callable[[Truth, Finding], bool]


def own(truth: Truth, finding: Finding) -> Following:
    """The following of the side that a finding is about."""
    return truth.sides[finding["direction"]]


def all_of(verdict: str, *terms: str) -> Callable[[Verdicts], bool]:
    return lambda verdicts: all(verdicts.get(term) == verdict for term in terms)


def clear(term: str) -> Callable[[Verdicts], bool]:
    return lambda verdicts: verdicts.get(term) in CLEAR
