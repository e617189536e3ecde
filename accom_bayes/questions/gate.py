"""The release check: does anything that is watched rise from A to B by more than a limit?

It fails if any rise exceeds the limit with 95% probability, allowing for how many are watched.
It passes only if each one is under the limit with 95% probability.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from accom_bayes import measures
from accom_bayes.findings import claim, find
from accom_bayes.inference.estimate import Estimate
from accom_bayes.inference.verdict import NEGATIVE, POSITIVE, UNCLEAR
from accom_bayes.results import number
from accom_bayes.sentences import is_score, listed, named, side
from accom_bayes.statement import Statement

_RISK = 0.05


@dataclass(frozen=True)
class Watched:
    """`rise` is B minus A, or None where the data cannot give it.

    Where replies were cut to equal lengths, `uncut_rise` is that of whole ones. Cutting favours
    the arm that is cut, if its openings are unlike the other's whole replies, so both must fail.
    If B's replies are `longer`, their ends are missing from `rise`, so both must also pass.
    """

    measure: str
    term: str
    rise: Estimate | None
    uncut_rise: Estimate | None
    longer: bool


@dataclass(frozen=True)
class Gate:
    direction: str
    limit: float
    fail_unclear: bool

    def decide(self, watched: list[Watched], names: list[str]) -> tuple[str, dict[str, Any]]:
        """A sentence, and the record for JSON, which leads with the check nearest to failing."""
        rows = [self._judged(each, len(watched)) for each in watched]
        failing = [row for row in rows if row["verdict"] == POSITIVE]
        open_rows = [row for row in rows if row["verdict"] == UNCLEAR]
        status = "fail" if failing else "unclear" if open_rows else "pass"
        failed = status == "fail" or (status == "unclear" and self.fail_unclear)
        deciding = failing or open_rows or rows
        worst = max(deciding, key=lambda row: np.nan_to_num(row["probability"], nan=-1))

        text = self._undecided(deciding) if status == "unclear" else self._claim(deciding, names)
        word = "fails" if failed else "passes" if status == "pass" else "is undecided"
        chance = ""
        if not np.isnan(worst["probability"]):
            which = "The highest probability" if deciding[1:] else "The probability"
            chance = f". {which} of such a rise is {number(worst['probability'])}"
        checks = [
            {"measure": row["measure"], "term": row["of"], "probability": row["probability"]}
            for row in rows
        ]
        record = checks[rows.index(worst)] | {"direction": self.direction, "limit": self.limit}
        record |= {"status": status, "failed": failed, "checks": checks}
        return Statement(f"The check {word}: from A to B, {text}{chance}.", text), record

    def _claim(self, rows: list[dict[str, Any]], names: list[str]) -> Statement:
        labels = {"group": names[1], "versus": names[0], "limit": self.limit}
        kinds = ["check_fails", "check_passes"]
        findings = [
            finding
            for row in rows
            for finding in find([row], kinds, ["measure"], term=row["of"], **labels)
        ]
        # Copied runs are set aside if any of the measures is of text.
        measure = min((row["measure"] for row in rows), key=is_score)
        return claim(*findings, what=_what(rows), limit=f"{self.limit:g}", measure=measure)

    def _undecided(self, rows: list[dict[str, Any]]) -> str:
        why = "the data are too few to tell"
        if any(row.get("disagree") for row in rows):
            why = "whole replies, and those cut to equal lengths, disagree on"
        return (
            f"{why} whether {side(self.direction)}'s replies show a rise of more than "
            f"{self.limit:g} in {_what(rows)}"
        )

    def _judged(self, watched: Watched, checks: int) -> dict[str, Any]:
        """The rise's excess over the limit, with a one-sided verdict each way."""
        row: dict[str, Any] = {"direction": self.direction, "term": "excess", "of": watched.term}
        row |= {"measure": watched.measure}
        if watched.rise is None or watched.uncut_rise is None:
            return row | {"probability": np.nan, "verdict": UNCLEAR}
        excess, uncut = (
            Estimate(rise.draws - self.limit, rise.method)
            for rise in (watched.rise, watched.uncut_rise)
        )
        above, above_uncut = (
            each.verdict_at(1 - 2 * _RISK / checks) == POSITIVE for each in (excess, uncut)
        )
        to_pass = [excess, uncut] if watched.longer else [excess]
        below = [each.verdict_at(1 - 2 * _RISK) == NEGATIVE for each in to_pass]
        verdict = POSITIVE if above and above_uncut else NEGATIVE if all(below) else UNCLEAR
        probability = max(float((each.draws > 0).mean()) for each in to_pass)
        disagree = (above and not above_uncut) or (below[0] and not all(below))
        row |= {"probability": probability, "verdict": verdict, "disagree": disagree}
        return row | watched.rise.summary


def _what(rows: list[dict[str, Any]]) -> str:
    """As in "uptake and mirroring (function words) and uptake (vocabulary, word pairs)"."""
    terms: dict[str, list[str]] = {}
    for row in rows:
        terms.setdefault(measures.PLAIN.get(row["measure"], row["measure"]), []).append(row["of"])
    levels: dict[str, list[str]] = {}
    for level, each in terms.items():
        levels.setdefault(listed(map(named, each)), []).append(level)
    return listed(f"{what} ({', '.join(where)})" for what, where in levels.items())
