"""The two arms of a comparison: their tables, and their terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from accom_bayes.analysis import Analysis
from accom_bayes.bayes.terms import Terms
from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.pairs.gaps import one_measure, subset
from accom_bayes.pairs.provenance import Provenance
from accom_bayes.pairs.uptake import SCORES
from accom_bayes.questions.each import estimate_each
from accom_bayes.questions.grouping import grouped, in_order
from accom_bayes.questions.pairing import Pairing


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
        labels = in_order(grouping.labels.dropna().unique())
        if len(names := groups or labels) != 2 or len(set(names) & set(labels)) != 2:
            raise InputError(
                f"Name two values of {by!r} with --groups A B. It has: {', '.join(labels[:20])}."
            )
        table = grouping.table.drop(
            columns=list(SCORES[1:]) if grouping.by_turn else [], errors="ignore"
        )
        tables = [subset(table, grouping.labels == name) for name in names]
        # What the two share is counted once.
        others = {f"pairs with another {by}": (len(table) - sum(map(len, tables))) // 2}
        Provenance.of(tables[0]).leaving_out(others).attached_to(tables[0])
        Provenance.of(tables[1]).but(left_out={}).attached_to(tables[1])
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
        neutral = {label for table in self.tables for label in Provenance.of(table).neutral_labels}
        if unknown := sorted(neutral & ({wanted} if wanted else both)):
            known = ", ".join(sorted(both - neutral))
            raise InputError(
                f"{unknown[0]!r} is a label that was given when a table was saved, so it need not "
                "be the same person in A and B. Compare the conversations themselves, or tables "
                "saved with --names."
                + (f" Or name a role that they share with --direction: {known}." if known else "")
            )

    def terms(self, wanted: Sequence[str]) -> list[Terms]:
        """Each arm's, from clusters that the two number alike."""
        if "uptake" in wanted:
            self._check_same_uptake()
        groups = {}
        for name, source, table in zip(self.names, self.sources, self.pairing.tables, strict=True):
            arm = source.of_table(table).vary(seed=self.sources[0].seed)
            groups[name] = arm.vary(model=arm.published_model())
        each, skipped = estimate_each(groups, "Arms", wanted)
        for name, reason in skipped.items():
            raise TooLittleData(f"In {name}: {reason}")
        return list(each.values())

    def _check_same_uptake(self) -> None:
        earlier = [not Provenance.of(table).comparable_uptake for table in self.tables]
        if any(earlier) and not all(earlier):
            raise InputError(
                f"{self.names[earlier.index(True)]} was saved by an earlier release, whose uptake "
                "is on another scale. Save it again from its conversations, or use --term beta1."
            )


def _check_alike(tables: list[pd.DataFrame]) -> None:
    def made(table: pd.DataFrame) -> dict[str, Any]:
        provenance = Provenance.of(table)
        features = {
            k: v
            for k, v in provenance.features.items()
            if k not in ("coverage", "languages", "lexicon")  # its hash says which it is
        }
        columns = {name: table[name].iloc[0] for name in ("measure", "baseline") if name in table}
        return columns | {"turns": provenance.plan.get("turns"), "features": features}

    first, second = map(made, tables)
    for name in (name for name in first if first[name] != second.get(name)):
        if first[name] and second.get(name):
            raise InputError(
                f"A and B differ in their {name} ({first[name]} and {second[name]}), which alone "
                "would make a difference. Give both the same, as with --baseline or --turns."
            )
