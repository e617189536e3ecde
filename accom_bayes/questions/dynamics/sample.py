"""The turns that the parts of `dynamics` analyse, with their clusters and their rates."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from accom_bayes import measures
from accom_bayes.analysis import Analysis
from accom_bayes.errors import TooLittleData
from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.measures.measure import Measure
from accom_bayes.pairs import Turns
from accom_bayes.pairs.designs import Design, design_of
from accom_bayes.pairs.gaps import common_end, sloped
from accom_bayes.pairs.wide import Wide
from accom_bayes.plan import Plan

_SEGMENT = 40  # turns
LENGTH_TERMS = ["length", "length_squared", "length_cubed"]


@dataclass(frozen=True)
class TurnSample:
    """Measured turns, the full plan, its one measure, and the weights that estimates share."""

    turns: Turns
    plan: Plan
    measure: Measure
    bootstrap: Bootstrap

    @classmethod
    def of(cls, analysis: Analysis) -> "TurnSample":
        turns = analysis.turns
        (measure,) = measures.expanded(analysis.measures[0], turns.features)
        return cls(turns, analysis.full_plan(), measure, analysis.bootstrap)

    @cached_property
    def few_people(self) -> bool:
        """Whether clusters of people are so few that parts of conversations must stand in."""
        spoken = self.turns.conversation[self.turns.usable]
        return len(np.unique(self.turns.cluster[spoken])) < MIN_CLUSTERS

    @property
    def design(self) -> Design:
        return design_of(self.plan.baseline, self.turns.people.given, self.few_people)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """A row for each measured turn in the window, indexed by its place in `turns`."""
        turns = self.turns
        names = ("conversation", "direction", "turn", "voice", "position")
        rows = pd.DataFrame({name: getattr(turns, name) for name in names})
        rows = rows.assign(
            cluster=self._clusters(),
            stratum=turns.strata(self.plan.within).code,
            **self.people_columns(rows.index.to_numpy(), turns.partner),
        )
        return rows[turns.usable & rows["turn"].between(*self.plan.window)]

    def people_columns(self, reply: np.ndarray, source: np.ndarray) -> dict[str, np.ndarray]:
        """Both people of each reply, unless they are so few that results are about them alone."""
        return {} if self.few_people else self.turns.people_columns(reply, source)

    @cached_property
    def rates(self) -> Wide:
        if not self.measure.uptake or self.turns.features.kind == "set":
            raise TooLittleData(f"It needs rates, and `{self.measure.name}` has none.")
        if self.measure.column is None:
            return self.turns.wide
        return Wide(self.turns.own.rates[:, [self.measure.column]])

    def length_terms(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A cubic in each turn's log length, to absorb whatever goes with length."""
        length = np.log1p(self.turns.own.tokens[rows.index])
        standard = (length - length.mean()) / max(length.std(), 1e-9)
        return pd.DataFrame(standard[:, None] ** np.arange(1, 4), rows.index, LENGTH_TERMS)

    def _clusters(self) -> pd.Series:
        """Each turn's cluster, numbered in an order of content, so the file's order has no effect.

        With few people, each segment of 40 turns of a conversation is a cluster.
        """
        turns = self.turns
        cluster = pd.Series(turns.cluster[turns.conversation])
        keys = [pd.Series(turns.fingerprint).groupby(cluster).transform("min"), cluster]
        if self.few_people:
            keys += [pd.Series(turns.fingerprint), pd.Series(turns.position // _SEGMENT)]
        return cluster.groupby(keys).ngroup()


@dataclass
class LeftOut:
    """How many turns a part of `dynamics` leaves out, for each reason."""

    part: str
    counts: dict[str, int] = field(default_factory=dict)

    def add(self, count: int, why: str) -> None:
        reason = f"turns from {self.part} ({why})"
        self.counts[reason] = self.counts.get(reason, 0) + int(count)

    def unless(self, kept: pd.Series | np.ndarray, rows: pd.DataFrame, why: str) -> pd.DataFrame:
        """The rows that are kept. The rest are counted."""
        self.add((~kept).sum(), why)
        return rows[kept]


def turns_for_slope(rows: pd.DataFrame, left_out: LeftOut) -> pd.DataFrame:
    """The rows that count toward a slope over turns, by the same rule as for beta3."""
    if rows.empty:
        return rows
    counted, reached = sloped(rows), rows["turn"] <= common_end(rows)
    rows = left_out.unless(reached, rows, "later than most conversations reach")
    rows = left_out.unless(
        counted[reached], rows, "a side's last, where conversations end unevenly"
    )
    several = rows["voice"].duplicated(keep=False)
    return left_out.unless(several, rows, "the only one that a speaker has left")
