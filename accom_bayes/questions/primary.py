"""A study's one planned question: whether a side's term differs among the arms."""

from dataclasses import dataclass
from functools import cached_property
from math import comb
from typing import Any

from accom_bayes.bayes.contrasts import Contrast
from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.findings import PAIR, claim, find
from accom_bayes.inference.estimate import as_table
from accom_bayes.inference.overall import OverallTest, standardised_distance
from accom_bayes.inference.verdict import NEGLIGIBLE, UNCLEAR
from accom_bayes.questions.parts import Part
from accom_bayes.results import interval, within
from accom_bayes.sentences import listed, named, side
from accom_bayes.statement import Statement


def side_and_term(primary: str, terms: tuple[str, ...]) -> tuple[str | None, str]:
    """From `SIDE:TERM`, or from a term alone."""
    direction, _, term = str(primary).rpartition(":")
    if term not in terms:
        raise InputError(
            f"Write --primary as SIDE:TERM, such as model:uptake, not {primary!r}. The term is "
            f"one of {', '.join(terms)}."
        )
    return direction or None, term


def subject(direction: str, term: str) -> str:
    """As in "the model's uptake". Only the uptakes are one side's own."""
    if direction == PAIR or term.endswith("uptake"):
        return f"{side(direction)}'s {named(term)}"
    return f"{named(term)} in {side(direction)}'s replies"


@dataclass(frozen=True)
class Primary:
    """`part` has the estimates of that `direction` and `term`, in the arms with these `names`."""

    direction: str
    term: str
    part: Part
    names: list[str]

    @classmethod
    def among(cls, parts: list[Part], direction: str, term: str, names: list[str]) -> "Primary":
        for part in parts:
            primary = cls(direction, term, part, names)
            if len(primary._unprotected) == comb(len(names), 2):
                return primary
        why = [part.failure for part in parts if part.failure and part.term in (term, None)]
        raise TooLittleData(
            f"The primary question cannot be answered: not every arm gives "
            f"{subject(direction, term)}. {' '.join(why[:1])}".strip()
        )

    def asks(self, contrast: Contrast) -> bool:
        return set(contrast.directions) == {self.direction} and self.term in contrast.draws

    @cached_property
    def test(self) -> OverallTest:
        differences = [each.differences[0] for each in self._unprotected]
        return OverallTest.of(differences, len(self.names))

    @cached_property
    def contrasts(self) -> list[Contrast]:
        """Each pair of arms, as the overall test protects it."""
        return [
            Contrast.of(own.names, own.directions, [protected])
            for own, protected in zip(self._unprotected, self.test.contrasts, strict=True)
        ]

    @property
    def verdict(self) -> str:
        if self.test.differs:
            return "differs"
        same = all(each.verdict == NEGLIGIBLE for each in self.test.contrasts)
        return NEGLIGIBLE if same else UNCLEAR

    @cached_property
    def sentence(self) -> str:
        """The answer, with each arm's estimate, the test, and the clearest contrast."""
        what = f"{subject(self.direction, self.term)} ({self.part.scope})"
        arms = listed([f"“{name}”" for name in self.names])
        arms = f"{'between' if len(self.names) == 2 else 'among'} {arms}"
        clearest = max(self.contrasts, key=lambda c: standardised_distance(c.differences[0]))
        row, (new, old) = clearest.differences[0].row(), clearest.names
        each_arm = [
            within(own.mean, own.mean, own.summary["lower"], own.summary["upper"])
            for own in self.part.cell(self.direction, self.term)
        ]
        p = "p < 0.001" if self.test.p < 0.001 else f"p = {self.test.p:.3f}"
        figures = (
            f"estimates {listed(each_arm)}; overall test, {p}; “{new}” minus “{old}” is "
            f"{interval(row)}"
        )
        findings = find(
            [row | {"term": "difference", "direction": self.direction}],
            ["arms_differ"],
            **{"term": self.term, "measure": self.part.measure, "group": new, "versus": old},
            p=self.test.p,
        )
        if findings:
            text = claim(*findings, what=what, arms=arms)
            return Statement(f"Primary question: {text} ({figures}).", text)
        if self.verdict == NEGLIGIBLE:
            return f"Primary question: the figures for {what} hardly differ {arms} ({figures})."
        return f"Primary question: it is unclear whether {what} differs {arms} ({figures})."

    def record(self) -> dict[str, Any]:
        """For JSON."""
        return {
            "direction": self.direction,
            "term": self.term,
            "measure": self.part.measure,
            "differs": self.test.differs,
            "verdict": self.verdict,
            "sentence": self.sentence,
            "arms": self.names,
            "statistic": self.test.statistic,
            "p": self.test.p,
            "contrasts": as_table(self.test.contrasts).to_dict("records"),
        }

    @property
    def _unprotected(self) -> list[Contrast]:
        return [*filter(self.asks, self.part.contrasts)]
