"""Replies, each with the turn that it is compared with."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from accom_bayes.pairs.turns import Turns
from accom_bayes.plan import Plan


@dataclass(frozen=True)
class Pairs:
    """`reply` and `source` are rows of `turns`. At lag 1 the source is the turn that is answered.

    `stratum`, by turn, is what strangers must share, and `within` names its columns.
    """

    turns: Turns
    reply: np.ndarray
    source: np.ndarray
    stratum: np.ndarray
    within: list[str]

    @classmethod
    def of(cls, turns: Turns, plan: Plan) -> "Pairs":
        """Every reply that has a source, in an order fixed by content."""
        source = turns.source(plan.lag)
        reply = np.flatnonzero(source >= 0)
        reply = reply[np.argsort(turns.key[reply], kind="stable")]
        return cls(turns, reply, source[reply], *turns.strata(plan.within, plan.baseline))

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
        apart = turns.cluster[turns.conversation[own]] != turns.cluster[turns.conversation[rows]]
        if self._has_people:
            for x in (turns.person[own], turns.person[self.source[chosen]]):
                for y in (turns.person[rows], np.where(sources >= 0, turns.person[sources], -1)):
                    apart &= (x != y) | (x < 0)
        return apart

    @cached_property
    def _has_people(self) -> bool:
        return bool(self.turns.person.max() >= 0)
