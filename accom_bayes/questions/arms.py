"""The two arms of a comparison: their tables, and their fits with draws that are paired."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from accom_bayes.analysis import Analysis
from accom_bayes.bayes import Fit, contrasts
from accom_bayes.bayes.contrasts import Contrast, Effects
from accom_bayes.bayes.model import SEEDS
from accom_bayes.bayes.spec import score_spec
from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.pairs.gaps import about, one_measure, subset
from accom_bayes.pairs.saved import neutral_labels
from accom_bayes.pairs.uptake import EVERY_SCORE, NOISE, SCORES
from accom_bayes.questions.grouping import grouped, in_order
from accom_bayes.questions.pairing import Pairing, coupled
from accom_bayes.sentences import side


@dataclass(frozen=True)
class Arms:
    """A and then B, on one measure."""

    names: list[str]
    sources: list[Analysis]
    tables: list[pd.DataFrame]

    @classmethod
    def of(cls, analyses: list[Analysis], by: str | None, groups: list[str] | None) -> "Arms":
        """From two analyses, or from two groups of one."""
        if by is None:
            tables = [one_measure(analysis.table) for analysis in analyses]
            _check_alike(tables)
            return cls(["A", "B"], analyses, tables)
        grouping = grouped(analyses[0], by if by.startswith("C(") else f"C({by})")
        found = in_order(grouping.labels.dropna().unique())
        if len(names := groups or found) != 2 or len(set(names) & set(found)) != 2:
            raise InputError(
                f"Name two values of {by!r} with --groups A B. It has: {', '.join(found[:20])}."
            )
        table = grouping.table.drop(
            columns=list(SCORES[1:]) if grouping.by_turn else [], errors="ignore"
        )
        tables = [subset(table, grouping.labels == name) for name in names]
        about(tables[1])["left_out"] = {}  # what the two share is counted once
        if others := (len(table) - sum(map(len, tables))) // 2:
            lost = {f"pairs with another {by}": others}
            about(tables[0])["left_out"] = about(table).get("left_out", {}) | lost
        return cls(names, [grouping.analysis] * 2, tables)

    @property
    def measure(self) -> str:
        return str(self.tables[0]["measure"].iloc[0])

    @cached_property
    def pairing(self) -> Pairing:
        return Pairing.of(self.sources, self.tables)

    def check_direction(self, wanted: str | None) -> None:
        both = set.intersection(*(set(table["direction"]) for table in self.tables))
        if wanted and wanted not in both:
            raise InputError(
                f"A and B do not both have the direction {wanted!r}. Name one that they share with "
                f"--direction: {', '.join(sorted(both)) or 'there is none'}."
            )
        if self.sources[0] is self.sources[1]:
            return
        neutral = {label for table in self.tables for label in neutral_labels(table)}
        if unknown := sorted(neutral & ({wanted} if wanted else both)):
            known = ", ".join(sorted(both - neutral))
            raise InputError(
                f"{unknown[0]!r} is a label that was given when a table was saved, so it need not "
                "be the same person in A and B. Compare the conversations themselves, or tables "
                "saved with --names."
                + (f" Or name a role that they share with --direction: {known}." if known else "")
            )

    def fits(self, term: str | None, uptakes: bool) -> list[Fit]:
        """Each arm's model of `term`, or its main one; with `uptakes`, theirs beside it."""
        if term in EVERY_SCORE:
            self._check_same_scores()
        fits = []
        for i, (name, source) in enumerate(zip(self.names, self.sources, strict=True)):
            seed = self.sources[0].seed + SEEDS * i
            part = source.on(self.pairing.tables[i]).vary(seed=seed, uptake=uptakes)
            model = part.as_published()
            if term in EVERY_SCORE:
                model = model.but(spec=score_spec(term, part.spec), formula=None)
            try:
                fits.append(part.vary(model=model).fit)
            except TooLittleData as reason:
                raise TooLittleData(f"In {name}: {reason}") from None
        return fits

    def _check_same_scores(self) -> None:
        """Tables from before release 0.3.0 lack `uptake_sd`, and their uptake is larger."""
        earlier = ["uptake" in table and NOISE["uptake"] not in table for table in self.tables]
        if any(earlier) and not all(earlier):
            raise InputError(
                f"{self.names[earlier.index(True)]} was saved by an earlier release, whose uptake "
                "is on another scale. Save it again from its conversations, or use --term beta1."
            )

    def contrasts(self, fits: list[Fit], term: str | None, direction: str | None) -> list[Contrast]:
        """B minus A, for each direction."""
        shared = [d for d in fits[0].directions if d in fits[1].directions]
        sides = [(d, d) for d in shared if direction in (None, d)]
        if not sides and direction:
            raise TooLittleData(f"Too few replies by {side(direction)} could be used.")
        found, rng = [], np.random.default_rng(fits[0].seed)
        # Corpora may name their sides differently, as in user against opener.
        for x, y in sides or product(fits[0].directions, fits[1].directions):
            old = fits[0].effects(self.names[0], {"direction": x})
            new = fits[1].effects(self.names[1], {"direction": y})
            found.append(contrasts.compare(self._paired(new, old, term, rng), old, {}))
        return found

    def _paired(
        self, new: Effects, old: Effects, term: str | None, rng: np.random.Generator
    ) -> Effects:
        draws = {}
        for each in (t for t in old.draws if t in new.draws and term in (None, t)):
            size = min(len(old.draws[each]), len(new.draws[each]))
            same = old.direction == new.direction
            r = self.pairing.correlation(old.direction, each) if same else 0
            draws[each] = coupled(old.draws[each][:size], new.draws[each][:size], r, rng)
        return replace(new, draws=draws)


def _check_alike(tables: list[pd.DataFrame]) -> None:
    def made(table: pd.DataFrame) -> dict[str, Any]:
        record = about(table)
        features = {
            k: v
            for k, v in record.get("features", {}).items()
            if k not in ("coverage", "languages", "lexicon")  # its hash says which it is
        }
        columns = {name: table[name].iloc[0] for name in ("measure", "baseline") if name in table}
        return columns | {"turns": record.get("plan", {}).get("turns"), "features": features}

    first, second = map(made, tables)
    for name in (name for name in first if first[name] != second.get(name)):
        if first[name] and second.get(name):
            raise InputError(
                f"A and B differ in their {name} ({first[name]} and {second[name]}), which alone "
                "would make a difference. Give both the same, as with --baseline or --turns."
            )
