"""Conversations as sequences of hashes, in which what two of them share is found in linear time."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from accom_bayes.corpus import column_kinds
from accom_bayes.corpus.collect import Collector
from accom_bayes.corpus.metadata import without_missing
from accom_bayes.corpus.turns import mixed

LONG = 20  # bytes: a shorter message may be a greeting
_BASE = 0x9E3779B97F4A7C15  # odd, so that it has an inverse modulo 2**64


@dataclass(frozen=True)
class Sequences:
    """Every conversation's spoken messages, end to end. Instructions and tools are not among them.

    A run of messages m_0, ..., m_k has the hash  sum_i token(m_i) * BASE**i  modulo 2**64, where a
    token is a hash of the speaker and the words. So a run has the same hash wherever it stands.

    Attributes
    ----------
    messages : a row a message, with its `conversation`, `stored` number, `voice` and `size`.
    conversations : a row a conversation, with its number, its `start` and `length` among the
        messages, its `origin` and `family`, and its `id` and `person` or null.
    owner, position : (message,) its row of `conversations`, and its place there from 0.
    tokens : (message,) as above.
    """

    messages: pl.DataFrame
    conversations: pl.DataFrame
    owner: np.ndarray
    position: np.ndarray
    tokens: np.ndarray
    _sums: np.ndarray
    _inverses: np.ndarray

    @classmethod
    def of(cls, messages: pl.DataFrame, collector: Collector) -> "Sequences":
        """`messages` are in order. Threads are left out, since their order is not their rows'."""
        if "parent" in messages.columns:
            messages = messages.filter(pl.col("reply_to").is_null().all().over("origin"))
        spoken = messages.select(
            "conversation", "stored", "voice", "said", "origin", "family", "person"
        ).filter(pl.col("voice").is_not_null())
        conversations = (
            spoken.with_row_index("start")
            .group_by("conversation", maintain_order=True)
            .agg(
                pl.col("start", "origin", "family").first(), pl.col("person").min(), length=pl.len()
            )
            .cast({"start": pl.Int64, "length": pl.Int64})
        )
        ids = pl.Series(collector.ids, dtype=pl.String).gather(conversations["conversation"])
        owner = np.repeat(np.arange(len(conversations)), conversations["length"].to_numpy())
        position = np.arange(len(spoken)) - conversations["start"].to_numpy()[owner]
        longest = int(position.max(initial=0)) + 1
        tokens = mixed(spoken["said"].to_numpy() ^ spoken["voice"].to_numpy())
        terms = tokens * _powers(_BASE, longest)[position]
        sizes = collector.store.sizes(spoken["stored"].to_numpy()) - 1
        return cls(
            spoken.select("conversation", "stored", "voice", size=pl.Series(sizes)),
            conversations.with_columns(id=without_missing(ids)),
            owner,
            position,
            tokens,
            np.concatenate([np.zeros(1, np.uint64), np.cumsum(terms)]),
            _powers(pow(_BASE, -1, 2**64), longest),
        )

    def hashes(self, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """Of the runs between these rows of `messages`, both included."""
        return (self._sums[last + 1] - self._sums[first]) * self._inverses[self.position[first]]


def _powers(base: int, count: int) -> np.ndarray:
    factors = np.full(count, base, np.uint64)
    factors[0] = 1
    return np.cumprod(factors)


def conditions(facts: pl.DataFrame) -> pl.Series:
    """For each row, a hash of the facts that may be conditions of a study, such as `model`.

    What differs from call to call is not one: by its name, or because it seldom repeats.
    """
    chosen = [
        column
        for column in facts.drop("conversation", strict=False)
        if not column_kinds.describes_a_call(column.name)
        and (column.name == "model" or column.n_unique() <= max(2, len(facts) / 2))
    ]
    return (
        pl.DataFrame(chosen).hash_rows() if chosen else pl.zeros(len(facts), pl.UInt64, eager=True)
    )


def session(ids: pl.Expr) -> pl.Expr:
    """An id that several records share. One that stands alone may be a call's, or our own."""
    return pl.when(ids.is_duplicated()).then(ids)
