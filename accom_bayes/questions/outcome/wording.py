"""What `outcome` says. It never says that alignment causes anything."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from accom_bayes.findings import PAIR, claim, find, stated
from accom_bayes.findings.columns import BY_TURN, CORRECTED, MODERATION, OBSERVED, WITHIN_PERSON
from accom_bayes.inference.verdict import CLEAR
from accom_bayes.questions.outcome.columns import Outcome
from accom_bayes.results import within
from accom_bayes.sentences import listed, named, side
from accom_bayes.statement import Finding, Statement, findings_in

_SKEWED = 3
_ASSOCIATED = ("goes_with", "moderates")  # how the kinds that assert an association begin

type Row = dict[Any, Any]


@dataclass(frozen=True)
class Words:
    """The `term` that is the predictor, the `level` of language in plain words, and the column."""

    term: str
    level: str
    moderator: str | None

    @property
    def what(self) -> str:
        return f"{named(self.term)} in {self.level}"


def sentences(
    outcomes: list[Outcome], words: Words, tables: dict[str, pd.DataFrame]
) -> Iterator[str]:
    """A paragraph for each side's rated turns and for each outcome of whole conversations."""
    estimates, moderated = tables["estimates"], tables["moderation"].to_dict("records")
    paragraphs = []
    for ratings in outcomes:
        rows = estimates[estimates["outcome"] == ratings.name].to_dict("records")
        for row in (row for row in rows if row["term"] == BY_TURN):
            about = _Paragraph(ratings, words, row, row["direction"])
            paragraphs.append(_joined(about.turns(), *about.moderation(moderated)))
        for whose in ratings.values:
            whole = [row for row in rows if row["term"] != BY_TURN and row["outcome_of"] == whose]
            if whole:
                about = _Paragraph(ratings, words, whole[0], PAIR)
                has_turns = any(row["term"] == BY_TURN for row in rows)
                moderation = [] if has_turns else about.moderation(moderated)
                paragraphs.append(_joined(*about.conversations(whole), *moderation))
    yield from paragraphs
    if (estimates["term"] == OBSERVED).any():
        yield from _noise(tables["reliability"], named(words.term))
    if any(found["kind"].startswith(_ASSOCIATED) for found in findings_in(paragraphs)):
        yield "An association shows no cause: something else may bring both about."


@dataclass(frozen=True)
class _Paragraph:
    """Sentences about one outcome. `lead` is the first one's row, and `direction` its findings'."""

    ratings: Outcome
    words: Words
    lead: Row
    direction: str

    @property
    def _whose(self) -> str:
        return f" for {side(self.lead['outcome_of'])}" if self.lead["outcome_of"] else ""

    @property
    def _name(self) -> str:
        return self.ratings.name + self._whose

    def turns(self) -> str:
        unclear = (
            f"Within a conversation, it is unclear whether the {self.words.what} of "
            f"{side(self.direction)}'s replies goes with {self._name}. The association"
        )
        return self._clear(self.lead, "goes_with_turn_rating") or self._range(self.lead, unclear)

    def conversations(self, rows: list[Row]) -> Iterator[str]:
        by_term = {row["term"]: row for row in rows if row["direction"] == self.lead["direction"]}
        name = self._name if self.ratings.by_reply is None else f"mean {self._name}"
        unclear = (
            f"It is unclear whether the pair's {self.words.what} goes with {name}. The observed "
            "association"
        )
        yield self._clear(self.lead, "goes_with_outcome") or self._range(self.lead, unclear)
        if row := by_term.get(WITHIN_PERSON):
            opening = "Among conversations that share a person, it"
            yield self._clear(row, "goes_with_outcome_within_person") or self._range(row, opening)
        if row := by_term.get(CORRECTED):
            opening = "Corrected for noise, it"
            yield self._clear(row, "unrelated_to_outcome") or self._range(row, opening)

    def moderation(self, moderated: list[Row]) -> list[str]:
        """Each clear difference; or else how large one the data leave possible."""
        keys = ("outcome", "outcome_of", "direction")
        rows = [row for row in moderated if all(row[key] == self.lead[key] for key in keys)]
        rows = [row for row in rows if row["term"] == MODERATION]
        said = [self._clear(row, "moderates", where=self._where(row)) for row in rows]
        if any(said) or not rows:
            return [sentence for sentence in said if sentence]
        unclear = f"It is unclear whether the association depends on {self.words.moderator}."
        if len(rows) == 1:
            (row,) = rows
            change = "Its change for one sd"
            if row["group"]:
                change = f"The difference, “{row['group']}” less “{row['versus']}”,"
            return [self._range(row, f"{unclear} {change}")]
        most = max(max(-row["excluded_below"], row["excluded_above"]) for row in rows)
        widest = rows[0] | {"group": "", "excluded_below": -most, "excluded_above": most}
        bounds = self._bounds(widest, "differences")
        return [Statement(f"{unclear} Between any two of its groups, {bounds}.", bounds)]

    def _where(self, row: Row) -> str:
        if not row["group"]:
            return f"at higher {self.words.moderator}"
        return f"where {self.words.moderator} is “{row['group']}” than “{row['versus']}”"

    def _find(self, row: Row, kind: str, **labels: Any) -> list[Finding]:
        by = ["outcome_of"] if row["outcome_of"] else []
        if "group" in row:
            labels["moderator"] = self.words.moderator
            labels["groups"] = [row["group"], row["versus"]] if row["group"] else []
        row = row | {"direction": self.direction}
        return find([row], [kind], by, column=self.ratings.name, **labels)

    def _clear(self, row: Row, kind: str, **words: str) -> str | None:
        if not (findings := self._find(row, kind)):
            return None
        words |= {"more": "more" if row["estimate"] > 0 else "less", "name": self._name}
        words |= {"what": self.words.what, "outcome": self.ratings.higher + self._whose}
        figure = {OBSERVED: "observed association", CORRECTED: "corrected association"}
        figure[MODERATION] = "difference" if row.get("group") else "change for one sd"
        return stated(findings[0], figure.get(row["term"], "association"), **words)

    def _range(self, row: Row, opening: str) -> Statement:
        bounds = self._bounds(row, "values")
        return Statement(f"{opening} is {_rounded(row['estimate'], row)}, and {bounds}.", bounds)

    def _bounds(self, row: Row, values: str) -> Statement:
        """Where the verdict is unclear, by however little, 0 is not excluded."""
        least, most = row["excluded_below"], row["excluded_above"]
        if row["verdict"] not in CLEAR:
            least, most = min(least, 0), max(most, 0)
        bounded = row | {"lower": least, "upper": most, "term": CORRECTED}
        (finding,) = self._find(bounded, "association_range", term=row["term"])
        below, above = _rounded(least, row), _rounded(most, row)
        allowing = f", allowing for {row['family']} comparisons" if row["family"] > 1 else ""
        said = claim(finding, values=values, least=below, most=above)
        return Statement(f"{said} (at 95%{allowing})", finding)


def _rounded(value: float, row: Row) -> str:
    return within(value, row["estimate"], row["lower"], row["upper"], signed=True)


def _joined(*said: str) -> Statement:
    return Statement(" ".join(said), *said)


def _noise(reliability: pd.DataFrame, term: str) -> Iterator[str]:
    """Why there is no corrected association, where there is none."""
    if reliability.empty:
        yield (
            f"These conversations are too short to tell how much of their {term} is noise, so the "
            "association with true alignment may be larger than the observed one."
        )
    elif not reliability["enough"].any():
        each = [f"{row.estimate:.2f} for {side(row.direction)}" for row in reliability.itertuples()]
        yield (
            f"Single conversations' {term} is too noisy to be corrected (reliability "
            f"{listed(each)}), so the association with true alignment may be much larger than the "
            "observed one."
        )


def notes(
    outcomes: list[Outcome],
    controls: list[str],
    words: Words,
    tables: dict[str, pd.DataFrame],
    has_lengths: bool,
) -> Iterator[str]:
    terms, lengths = set(tables["estimates"]["term"]), ["each side's length"] * has_lengths
    if BY_TURN in terms:
        fixed = listed(["the conversation", "the turn's position", *lengths, *controls])
        yield (
            f"`{BY_TURN}` is in sds of the outcome, for one sd of a reply's own "
            f"{named(words.term)}, with {fixed} held fixed."
        )
    if OBSERVED in terms:
        yield (
            f"`{OBSERVED}` is in sds of the outcome, for one sd of a conversation's measured "
            f"{named(words.term)}, with {listed([*lengths, 'the number of turns', *controls])} "
            "held fixed. `both` is for the mean of the sides. A side's row credits no one, since "
            "either side's following makes both alike."
        )
    if CORRECTED in terms:
        yield (
            f"`{CORRECTED}` is corrected for noise: it is for one sd of true alignment, and for a "
            "binary or ordinal outcome, in sds of a normal variable behind it."
        )
    if len(tables["reliability"]):
        yield (
            "`reliability` is the share of the differences between conversations that is not "
            "noise, and `replies_needed` would make it 0.5."
        )
    if words.moderator:
        yield "Moderation is of the observed association, which is also weaker where noise is more."
    for ratings in outcomes:
        if ratings.by_reply is not None and OBSERVED in terms:
            yield f"For whole conversations, {ratings.name} is averaged over their replies."
        if ratings.type == "continuous" and ratings.values.skew().abs().max() > _SKEWED:
            yield (
                f"A few extreme values hold much of the variance of {ratings.name}: try "
                "--outcome-type ordinal."
            )
