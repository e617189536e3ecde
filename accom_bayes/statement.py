"""A sentence that carries the findings which it asserts, and marks where a name is."""

import re
from collections.abc import Iterable
from typing import Any, Self

# `kind` and `direction`, then whatever else tells it apart, and the estimate that it rests on.
type Finding = dict[str, Any]

# It follows a label that files must not have (see corpus/marks.py), and sorts before all text.
LABEL_END = "\x01"
LABEL_ENDS = r"\x01|\\x01"  # a pattern for it, also as `repr` writes it
CAPITAL_NEXT = "\x02"  # the first letter of a marked label is not known until it is written


class Statement(str):
    """Text, with `findings`. Any other sentence in a result asserts nothing about the speakers.

    A result's findings are read off its sentences, so what is printed and what is listed cannot
    differ. `sources` are findings, or the statements that this one is put together from.
    """

    findings: list[Finding]

    def __new__(cls, text: str, *sources: Finding | str) -> Self:
        statement = super().__new__(cls, text)
        statement.findings = []
        for source in sources:
            if isinstance(source, Statement):
                statement.findings += source.findings
            elif isinstance(source, dict):
                statement.findings.append(source)
        return statement


def unmarked(text: str) -> str:
    return capitalised(re.sub(LABEL_ENDS, "", text))


def capitalised(text: str) -> str:
    """With the capitals that had to wait."""
    return re.sub(f"{CAPITAL_NEXT}+(.?)", lambda match: match[1].upper(), text)


def findings_in(sentences: Iterable[str]) -> list[Finding]:
    """Each finding once, with the first sentence that states it."""
    seen: dict[str, Finding] = {}
    for sentence in sentences:
        for finding in sentence.findings if isinstance(sentence, Statement) else ():
            labels = sorted(item for item in finding.items() if item[0] != "sentence")
            seen.setdefault(repr(labels), finding | {"sentence": str(sentence)})
    return list(seen.values())
