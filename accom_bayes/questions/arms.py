"""The arms of a comparison: their tables, and their terms."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import or_
from string import ascii_uppercase
from typing import Any

import pandas as pd

from accom_bayes.analysis import Analysis
from accom_bayes.bayes.resampling import ARM_WEIGHT
from accom_bayes.bayes.terms import Terms
from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.findings import PAIR
from accom_bayes.inference.estimate import NUTS
from accom_bayes.pairs.gaps import one_measure, precision, subset
from accom_bayes.pairs.provenance import Provenance
from accom_bayes.pairs.uptake import NOISE, SCORES
from accom_bayes.questions.each import estimate_each
from accom_bayes.questions.grouping import grouped, in_order
from accom_bayes.questions.groups import MOST_GROUPS
from accom_bayes.questions.pairing import Pairing
from accom_bayes.questions.sides import are_mere_labels
from accom_bayes.sentences import listed


@dataclass(frozen=True)
class Arms:
    """A, B and any more, on one measure."""

    names: list[str]
    sources: list[Analysis]
    tables: list[pd.DataFrame]

    @classmethod
    def of(cls, analyses: list[Analysis], by: str | None, groups: list[str] | None) -> "Arms":
        """From an analysis for each, or from groups of one."""
        if by is None:
            names = [_letters(number) for number in range(len(analyses))]
            tables = [one_measure(analysis.table) for analysis in analyses]
            for name, table in zip(names[1:], tables[1:], strict=True):
                _check_alike(tables[0], table, name)
            return cls(names, analyses, tables)
        grouping = grouped(analyses[0], by if by.startswith("C(") else f"C({by})")
        labels = in_order(grouping.labels.dropna().unique())
        names = groups or labels
        if not 2 <= len(names) == len(set(names) & set(labels)) <= MOST_GROUPS:
            raise InputError(
                f"Name from 2 to {MOST_GROUPS} different values of {by!r} with --groups A B. It "
                f"has: {', '.join(labels[:20])}."
            )
        table = grouping.table.drop(
            columns=list(SCORES[1:]) if grouping.by_turn else [], errors="ignore"
        )
        tables = [subset(table, grouping.labels == name) for name in names]
        # What the arms share is counted once.
        others = {f"pairs with another {by}": (len(table) - sum(map(len, tables))) // 2}
        Provenance.of(tables[0]).leaving_out(others).attached_to(tables[0])
        for later in tables[1:]:
            Provenance.of(later).but(left_out={}).attached_to(later)
        return cls(names, [grouping.analysis] * len(names), tables)

    @property
    def measure(self) -> str:
        return str(self.tables[0]["measure"].iloc[0])

    @cached_property
    def pairing(self) -> Pairing:
        return Pairing.of(self.sources, self.tables)

    @cached_property
    def sides(self) -> list[str]:
        """The directions that every arm has."""
        first, *rest = (table["direction"].cat.remove_unused_categories() for table in self.tables)
        return [
            name for name in first.cat.categories if all(name in r.cat.categories for r in rest)
        ]

    @property
    def sides_are_labels(self) -> bool:
        return all(are_mere_labels(table["direction"].unique()) for table in self.tables)

    def with_replies_of(self, by_side: dict[str, "Arms"]) -> "Arms":
        """The same arms, with these sides' pairs each taken from another version of them."""
        tables = []
        for arm, own in enumerate(self.tables):
            sides = own["direction"].unique()
            versions = [by_side.get(name, self).tables[arm] for name in sides]
            rows = [
                table.assign(pair=table["pair"] * len(sides) + n)[table["direction"] == name]
                for n, (name, table) in enumerate(zip(sides, versions, strict=True))
            ]
            lost = reduce(or_, (Counter(Provenance.of(table).left_out) for table in versions))
            table = pd.concat(rows, ignore_index=True)
            provenance = Provenance.of(versions[0]).but(left_out=dict(lost), pairs=len(table) // 2)
            tables.append(provenance.attached_to(table))
        return replace(self, tables=tables)

    def check_direction(self, wanted: str | None) -> None:
        if wanted == PAIR:
            return
        both = set(self.sides)
        if wanted and wanted not in both:
            every = "both" if len(self.names) == 2 else "all"
            raise InputError(
                f"{listed(self.names)} do not {every} have the direction {wanted!r}. Name one that "
                f"they share: {', '.join(sorted(both)) or 'there is none'}. Or pool the sides, as "
                f"the direction {PAIR!r}."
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
        """Each arm's, from clusters that all number alike."""
        if "uptake" in wanted:
            self._check_same_uptake()
        groups = {}
        tables = _balanced(self.pairing.tables) if self.pairing.shared else self.pairing.tables
        for name, source, table in zip(self.names, self.sources, tables, strict=True):
            arm = source.of_table(table).vary(seed=self.sources[0].seed)
            groups[name] = arm.vary(model=arm.published_model())
        each, skipped = estimate_each(groups, "Arms", wanted)
        for name, reason in skipped.items():
            raise TooLittleData(f"In {name}: {reason}")
        return [_reweighted(terms) if self.pairing.shared else terms for terms in each.values()]

    def _check_same_uptake(self) -> None:
        earlier = [not Provenance.of(table).comparable_uptake for table in self.tables]
        if any(earlier) and not all(earlier):
            raise InputError(
                f"{self.names[earlier.index(True)]} was saved by an earlier release, whose uptake "
                "is on another scale. Save it again from its conversations, or use --term beta1."
            )


def _balanced(tables: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """The arms' tables, in which a cluster weighs the same in every arm that it is in.

    Otherwise an arm in which the keenest followers have more chats would seem to raise following.
    On each side, a cluster's total weight becomes the harmonic mean of its totals in the arms. With
    two arms that is how a fixed effect for each cluster would weigh their difference. A reply's
    weight is 1 / sd^2 in the uptakes and in mirroring, and `ARM_WEIGHT` in beta1 and beta3.
    """
    counts = [pd.Series(1.0, table.index) for table in tables]
    tables = [
        table.assign(**{ARM_WEIGHT: 1 / excess})
        for table, excess in zip(tables, _excess_weights(tables, counts), strict=True)
    ]
    for score, sd in NOISE.items():
        if score == "reversed_uptake" or not all({score, sd} <= set(table) for table in tables):
            continue  # reversed uptake has the sd of net uptake
        excesses = _excess_weights(tables, [precision(table, score) for table in tables])
        tables = [
            table.assign(**{sd: table[sd] * excess**0.5})
            for table, excess in zip(tables, excesses, strict=True)
        ]
    return tables


def _reweighted(terms: Terms) -> Terms:
    """With a model's estimates centred on weighted least squares, since it has no such weights.

    A user's own formula says what is held fixed, so its estimates stand.
    """
    if terms.provenance.own_formula:
        return terms
    estimates = []
    for each in terms.estimates:
        weighted = terms.resampled.draws.get((each["direction"], each["term"]))
        if weighted is not None and each.method.startswith(NUTS):
            draws = each.draws - each.mean + weighted.mean()
            each = replace(each, draws=draws, method=f"{each.method}, reweighted")
        estimates.append(each)
    return replace(terms, estimates=estimates)


def _excess_weights(tables: list[pd.DataFrame], weights: list[pd.Series]) -> list[pd.Series]:
    """For each arm's rows: their cluster's total weight there, over its harmonic mean in all."""
    cells = [[table["direction"].astype(str), table["cluster"]] for table in tables]
    totals = [weight.groupby(cell) for weight, cell in zip(weights, cells, strict=True)]
    by_arm = pd.concat([each.sum() for each in totals], axis=1)  # (side and cluster, arm)
    common = 1 / (1 / by_arm.where(by_arm > 0)).mean(axis=1)
    excesses = [
        own.transform("sum") / common.reindex(pd.MultiIndex.from_arrays(cell)).to_numpy()
        for own, cell in zip(totals, cells, strict=True)
    ]
    return [excess.where(excess > 0, 1) for excess in excesses]


def _letters(number: int) -> str:
    """A to Z, and then AA, AB and so on."""
    before, last = divmod(number, len(ascii_uppercase))
    return (_letters(before - 1) if before else "") + ascii_uppercase[last]


def _check_alike(first_table: pd.DataFrame, other_table: pd.DataFrame, arm: str) -> None:
    def made(table: pd.DataFrame) -> dict[str, Any]:
        provenance = Provenance.of(table)
        features = {
            k: v
            for k, v in provenance.features.items()
            if k not in ("coverage", "languages", "lexicon")  # its hash says which it is
        }
        columns = {name: table[name].iloc[0] for name in ("measure", "baseline") if name in table}
        return columns | {"turns": provenance.plan.get("turns"), "features": features}

    first, second = made(first_table), made(other_table)
    for name in (name for name in first if first[name] != second.get(name)):
        if first[name] and second.get(name):
            raise InputError(
                f"A and {arm} differ in their {name} ({first[name]} and {second[name]}), which "
                "alone would make a difference. Give all the same, as with --baseline or --turns."
            )
