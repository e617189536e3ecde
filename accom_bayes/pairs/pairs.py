"""Replies, each with the turn that it is compared with."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from accom_bayes.pairs.turns import Turns
from accom_bayes.plan import Plan

_STRETCH = 20


@dataclass(frozen=True)
class Pairs:
    """`reply` and `source` are rows of `turns`. At lag 1 the source is the turn that is answered.

    `stratum`, by turn, is what strangers must share, and `within` names its columns.
    With `local`, the same two speakers' other turns nearby stand in for strangers.
    """

    turns: Turns
    reply: np.ndarray
    source: np.ndarray
    stratum: np.ndarray
    within: list[str]
    local: bool
    lag: int = 1
    stretches: np.ndarray | None = None  # by turn, where several lags are to share them

    @classmethod
    def of(cls, turns: Turns, plan: Plan) -> "Pairs":
        """Every reply that has a source, in an order fixed by content."""
        source = turns.source(plan.lag)
        reply = np.flatnonzero(source >= 0)
        key = turns.key if plan.baseline in ("paper", "drawn") else turns.fingerprint
        reply = reply[np.argsort(key[reply], kind="stable")]
        strata = turns.strata(plan.within, plan.baseline)
        return cls(turns, reply, source[reply], *strata, plan.baseline == "local", plan.lag)

    @classmethod
    def planned(cls, turns: Turns, plan: Plan) -> "Pairs":
        """Those in the plan's window whose turns were both measured."""
        every = cls.of(turns, plan)
        return every[every.measured & every.inside(plan)]

    def __len__(self) -> int:
        return len(self.reply)

    def __getitem__(self, chosen: np.ndarray) -> "Pairs":
        return replace(self, reply=self.reply[chosen], source=self.source[chosen])

    @property
    def measured(self) -> np.ndarray:
        return self.turns.usable[self.reply] & self.turns.usable[self.source]

    def inside(self, plan: Plan) -> np.ndarray:
        turn = self.turns.turn[self.reply]
        return (plan.window[0] <= turn) & (turn <= plan.window[1])

    def strangers(self, chosen: np.ndarray, rows: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Whether the `chosen` pairs have no one in common with `rows` and their `sources`."""
        turns, own = self.turns, self.reply[chosen]
        if self.local:  # the next exchange answers this one, so it is no baseline for it
            return np.abs(turns.position[own] - turns.position[rows]) > self.lag + 1
        apart = turns.cluster[turns.conversation[own]] != turns.cluster[turns.conversation[rows]]
        if self._has_people:
            for x in (turns.person[own], turns.person[self.source[chosen]]):
                for y in (turns.person[rows], np.where(sources >= 0, turns.person[sources], -1)):
                    apart &= (x != y) | (x < 0)
        return apart

    @cached_property
    def stretch(self) -> np.ndarray:
        """Conversations cut into equal parts, each with about 20 replies by its busiest pair."""
        if self.stretches is not None:
            return self.stretches[self.reply]
        turns = self.turns
        conversation = turns.conversation[self.reply]
        rows = pd.Series(turns.position[self.reply] // 2)  # so that an exchange stays whole
        speakers = [turns.voice[self.reply], turns.voice[self.source]]
        busiest = rows.groupby(speakers).transform("size").groupby(conversation).transform("max")
        parts = np.maximum(np.rint(busiest / _STRETCH), 1)
        before = rows.groupby(conversation).rank(method="min") - 1
        part = before * parts // rows.groupby(conversation).transform("size")
        return rows.groupby([conversation, part], sort=False).ngroup().to_numpy()

    @cached_property
    def _has_people(self) -> bool:
        return bool(self.turns.person.max() >= 0)
