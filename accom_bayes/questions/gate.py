"""The release check: does anything that is watched rise from A to B by more than a limit?

It fails if any rise exceeds the limit with 95% probability, allowing for how many are watched.
It passes only if each one is under the limit with 95% probability.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from accom_bayes import measures
from accom_bayes.findings import claim, find
from accom_bayes.intervals import describe
from accom_bayes.results import number
from accom_bayes.sentences import listed, named, side
from accom_bayes.statement import Statement
from accom_bayes.verdict import NEGATIVE, POSITIVE, UNCLEAR, verdict

_RISK = 0.05


@dataclass(frozen=True)
class Watched:
    """`rise` has the draws of B minus A, or is None where the data cannot give them.

    Where replies were cut to equal lengths, `uncut_rise` is that of whole ones. Cutting favours
    the arm that is cut, if its openings are unlike the other's whole replies, so both must fail.
    """

    measure: str
    term: str
    rise: np.ndarray | None
    uncut_rise: np.ndarray | None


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

        what = listed([f"{named(row['of'])} in {measures.PLAIN.get(row['measure'], row['measure'])}"
                       for row in deciding])  # fmt: skip
        text: str = (
            f"the data are too few to tell whether, in {side(self.direction)}'s replies, {what} "
            f"{'rise' if deciding[1:] else 'rises'} by more than {self.limit:g}"
        )
        if status != "unclear":
            labels = {"group": names[1], "versus": names[0], "limit": self.limit}
            kinds = ["check_fails", "check_passes"]
            found = [
                finding
                for row in deciding
                for finding in find([row], kinds, ["measure"], term=row["of"], **labels)
            ]
            text = claim(*found, what=what, limit=f"{self.limit:g}")
        word = "fails" if failed else "passes" if status == "pass" else "is undecided"
        chance = ""
        if not np.isnan(worst["probability"]):
            most = "at most " if deciding[1:] else ""
            chance = f" (probability of such a rise: {most}{number(worst['probability'])})"
        checks = [
            {"measure": row["measure"], "term": row["of"], "probability": row["probability"]}
            for row in rows
        ]
        record = checks[rows.index(worst)] | {"direction": self.direction, "limit": self.limit}
        record |= {"status": status, "failed": failed, "checks": checks}
        return Statement(f"The check {word}: from A to B, {text}{chance}.", text), record

    def _judged(self, watched: Watched, checks: int) -> dict[str, Any]:
        """The rise's excess over the limit, with a one-sided verdict each way."""
        row = {"direction": self.direction, "term": "excess", "of": watched.term}
        row |= {"measure": watched.measure}
        if watched.rise is None or watched.uncut_rise is None:
            return row | {"probability": np.nan, "verdict": UNCLEAR}
        excess = watched.rise - self.limit
        above = all(
            verdict(describe(rise - self.limit, 1 - 2 * _RISK / checks)) == POSITIVE
            for rise in (watched.rise, watched.uncut_rise)
        )
        below = verdict(describe(excess, 1 - 2 * _RISK)) == NEGATIVE
        found = POSITIVE if above else NEGATIVE if below else UNCLEAR
        chance = float((excess > 0).mean())
        return row | describe(watched.rise) | {"probability": chance, "verdict": found}
