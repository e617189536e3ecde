"""All that the package may assert about speakers: the kinds of finding, and how they are worded."""

from accom_bayes.findings.kind import PAIR
from accom_bayes.findings.kinds import KINDS
from accom_bayes.findings.stating import (
    GRADES,
    claim,
    claims_by_kind,
    claims_table,
    find,
    stated,
    stated_across,
)

__all__ = [
    "GRADES",
    "KINDS",
    "PAIR",
    "claim",
    "claims_by_kind",
    "claims_table",
    "find",
    "stated",
    "stated_across",
]
