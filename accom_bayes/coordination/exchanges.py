"""Prompts and their replies as arrays, indexed by who answered whom."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from accom_bayes.inference.clusters import PEOPLE


@dataclass(frozen=True)
class Messages:
    """A corpus without its text. `parent` and `person` are -1 where there is none.

    The published estimators read `present`. The slopes read `tokens` and `rates`, which leave out
    runs of words that are quoted.
    """

    person: np.ndarray
    parent: np.ndarray
    tokens: np.ndarray
    rates: np.ndarray  # (message, category), shares of `tokens`
    present: np.ndarray  # (message, category), boolean
    categories: tuple[str, ...]


@dataclass(frozen=True)
class Exchanges:
    """The replies between two lasting people.

    Dyad `d` is the people `ends[d] = (a, b)`. Ordered pair `2 d` is b answering a, the paper's
    (a, b), and `2 d + 1` is a answering b; so `reshape(-1, 2)` turns pairs into dyads.

    Attributes
    ----------
    reply : (exchange,) places of the replies among the messages.
    pair : (exchange,) numbers of their ordered pairs.
    ends : (dyad, 2) people, the lower number first.
    """

    messages: Messages
    reply: np.ndarray
    pair: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, messages: Messages, group: np.ndarray | None = None) -> "Exchanges":
        """Given a (message,) `group` from 0, two people are a dyad for each two groups that they
        are in. Their habits under one status are then never compared with those under another."""
        person, reply = messages.person, np.flatnonzero(messages.parent >= 0)
        target, replier = person[messages.parent[reply]], person[reply]
        lasting = (target >= 0) & (replier >= 0) & (target != replier)
        reply, target, replier = reply[lasting], target[lasting], replier[lasting]
        # (exchange, 2): the message of a, and that of b.
        sides, a_replies = np.c_[messages.parent[reply], reply], target > replier
        sides[a_replies] = sides[a_replies, ::-1]
        keys = person[sides] if group is None else np.c_[person[sides], group[sides]]
        dyad = pd.DataFrame(keys).groupby(list(range(keys.shape[1]))).ngroup().to_numpy()
        first = np.unique(dyad, return_index=True)[1]
        return cls(messages, reply, 2 * dyad + a_replies, person[sides[first]])

    @cached_property
    def prompt(self) -> np.ndarray:
        return self.messages.parent[self.reply]

    def of_ends(self, values: np.ndarray) -> np.ndarray:
        """(dyad, 2) values of a and b, from (message,) values that are constant in a dyad."""
        first = np.unique(self.pair // 2, return_index=True)[1]
        sides = values[np.c_[self.prompt[first], self.reply[first]]]
        return np.where(self.pair[first, None] % 2, sides[:, ::-1], sides)

    @cached_property
    def replies(self) -> np.ndarray:
        """How many replies each ordered pair has."""
        return np.bincount(self.pair, minlength=2 * len(self.ends))

    @cached_property
    def echoes(self) -> tuple[np.ndarray, np.ndarray]:
        """Exchanges i and j of one ordered pair, such that prompt j answers reply i."""
        parent = self.messages.parent
        exchange_of = np.full(len(parent), -1)
        exchange_of[self.reply] = np.arange(len(self.reply))
        answered = parent[self.prompt]
        earlier = np.where(answered >= 0, exchange_of[answered], -1)
        later = np.flatnonzero((earlier >= 0) & (self.pair[earlier] == self.pair))
        return earlier[later], later

    @property
    def comparable(self) -> np.ndarray:
        """Whether each ordered pair has two exchanges of which neither may echo the other."""
        echoes = np.bincount(self.pair[self.echoes[1]], minlength=len(self.replies))
        return self.replies * (self.replies - 1) // 2 > echoes

    @cached_property
    def _by_pair(self) -> sparse.csr_array:
        return summing(self.pair, 2 * len(self.ends))

    def total(self, values: np.ndarray) -> np.ndarray:
        """Sum rows, one an exchange, within each ordered pair."""
        return self._by_pair @ values


def dyad_clusters(people: np.ndarray) -> pd.DataFrame:
    """Rows for `Sums.of`, from the (row, 2) people of each, in either order.

    A dyad is a cluster, since its two directions are not independent, and people are crossed with
    dyads. All who are not lasting people, -1, count as one in a dyad and as no one in the crossing.
    """
    rows = pd.DataFrame(np.sort(people, axis=1), columns=PEOPLE)
    return rows.assign(cluster=rows.groupby(PEOPLE).ngroup())


def summing(group: np.ndarray, groups: int) -> sparse.csr_array:
    """The matrix that adds up rows by `group`."""
    rows = len(group)
    return sparse.csr_array((np.ones(rows), (group, np.arange(rows))), shape=(groups, rows))


def ratio(top: np.ndarray | float, bottom: np.ndarray, otherwise: float = 0.0) -> np.ndarray:
    """`top / bottom` where `bottom` is positive."""
    out = np.full(np.broadcast(top, bottom).shape, otherwise)
    return np.divide(top, bottom, out=out, where=bottom > 0)
