"""What the parts of `dynamics` share: the turns, their independent units, and their rates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from accom_bayes import measures
from accom_bayes.analysis import Analysis
from accom_bayes.errors import TooLittleData
from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.measures.measure import Measure
from accom_bayes.pairs import Turns
from accom_bayes.pairs.gaps import centre_turns
from accom_bayes.pairs.wide import Wide
from accom_bayes.plan import Plan

_STRETCH = 40  # turns


@dataclass(frozen=True)
class Course:
    turns: Turns
    plan: Plan
    measure: Measure
    seed: int

    @classmethod
    def of(cls, analysis: Analysis) -> "Course":
        turns = analysis.turns
        (measure,) = measures.expanded(analysis.measures[0], turns.features)
        return cls(turns, analysis.settled(), measure, analysis.seed)

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    @cached_property
    def few(self) -> bool:
        """Whether stretches of a conversation must stand in for people."""
        spoken = self.turns.conversation[self.turns.usable]
        return len(np.unique(self.turns.cluster[spoken])) < MIN_CLUSTERS

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The measured turns in the window, by their rows. Units are in an order of content."""
        turns = self.turns
        cluster = pd.Series(turns.cluster[turns.conversation])
        keys = [pd.Series(turns.fingerprint).groupby(cluster).transform("min"), cluster]
        if self.few:
            keys += [pd.Series(turns.fingerprint), pd.Series(turns.position // _STRETCH)]
        named = ("conversation", "direction", "turn", "voice", "position")
        rows = pd.DataFrame({name: getattr(turns, name) for name in named}).assign(
            unit=cluster.groupby(keys).ngroup(),
            stratum=turns.strata(self.plan.within, "matched")[0],
        )
        return rows[turns.usable & rows["turn"].between(*self.plan.window)]

    @cached_property
    def rates(self) -> Wide:
        if not self.measure.uptake or self.turns.features.kind == "set":
            raise TooLittleData(f"It needs rates, and `{self.measure.name}` has none.")
        if self.measure.column is None:
            return Wide.of(self.turns)
        return Wide(self.turns.own.rates[:, [self.measure.column]])

    def lengths(self, rows: pd.DataFrame) -> np.ndarray:
        """Columns that absorb whatever goes with a turn's length."""
        length = np.log1p(self.turns.own.tokens[rows.index])
        return ((length - length.mean()) / max(length.std(), 1e-9))[:, None] ** np.arange(1, 4)


def in_slope(rows: pd.DataFrame) -> pd.DataFrame:
    """The turns that beta3 would use: not the last, nor those that few conversations reach."""
    return rows[centre_turns(rows)["turn_c"] != 0] if len(rows) else rows
