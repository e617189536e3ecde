"""The kinds of finding about what goes with a column of the user's."""

from accom_bayes.findings.kind import Kind, all_of, clear
from accom_bayes.findings.truth import Truth
from accom_bayes.inference.verdict import NEGLIGIBLE
from accom_bayes.statement import Finding


def _signed_dependence(truth: Truth, finding: Finding) -> bool:
    return truth.dependence.get(finding["column"], 0) * finding["estimate"] > 0


KINDS = {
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
