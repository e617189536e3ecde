"""A corpus reduced to arrays: what each turn answers, who said it, and its features."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from accom_bayes.corpus.labels import Key
from accom_bayes.errors import InputError
from accom_bayes.features import Features
from accom_bayes.features.own_words import OwnWords
from accom_bayes.pairs.people import cluster_people

_ALWAYS_WITHIN = ["source", "model"]
_FIRST = ("user", "model", "opener", "responder")


@dataclass(frozen=True)
class Turns:
    """Arrays with one entry a turn, in the order of `Corpus.turns`, and no text.

    `conversations` has one row a conversation: its id, its content `key`, and metadata.
    `cluster`, by conversation, joins those that share a person.
    """

    conversation: np.ndarray
    speaker: np.ndarray
    direction: pd.Categorical
    turn: np.ndarray
    partner: np.ndarray
    person: np.ndarray
    usable: np.ndarray
    conversations: pd.DataFrame
    cluster: np.ndarray
    measured: Features | None = None
    own_words: OwnWords | None = None
    left_out: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    private: Key = field(default_factory=dict)

    @classmethod
    def of(cls, turns: pd.DataFrame, conversations: pd.DataFrame) -> "Turns":
        """From the two tables of a corpus, before any feature is measured."""
        conversation = turns["conversation"].to_numpy()
        cluster, person, notes = cluster_people(
            conversation, turns["person"].to_numpy(), conversations["key"].to_numpy()
        )
        return cls(
            conversation=conversation,
            speaker=pd.factorize(turns["speaker"])[0],
            direction=ordered_directions(turns["direction"]),
            turn=turns["turn"].to_numpy(),
            partner=turns["partner"].to_numpy(),
            person=person,
            usable=~turns["empty"].to_numpy(),
            conversations=conversations,
            cluster=cluster,
            notes=tuple(notes),
        )

    @property
    def features(self) -> Features:
        assert self.measured is not None
        return self.measured

    @cached_property
    def own(self) -> OwnWords:
        return self.own_words or OwnWords.of(self.features)

    def with_features(self, features: Features) -> "Turns":
        return replace(
            self,
            measured=features,
            usable=self.usable & features.usable,
            left_out=self.left_out | features.left_out,
        )

    @cached_property
    def position(self) -> np.ndarray:
        """Each turn's place in its conversation, counting every speaker."""
        return _rank_within(self.conversation)

    @cached_property
    def voice(self) -> np.ndarray:
        """One code for each speaker in each conversation."""
        return pd.factorize(self.conversation * (np.int64(self.speaker.max()) + 1) + self.speaker)[
            0
        ]

    @cached_property
    def previous(self) -> np.ndarray:
        """Row of the same speaker's turn before, or -1."""
        rows = pd.Series(np.arange(len(self.turn)))
        return rows.groupby(self.voice).shift(fill_value=-1).to_numpy()

    @cached_property
    def key(self) -> np.ndarray:
        """Each turn's conversation's content hash: an order that owes nothing to the file's."""
        return self.conversations["key"].to_numpy()[self.conversation]

    def source(self, lag: int) -> np.ndarray:
        """Row of the turn `lag` replies before each one, or -1."""
        rows = self.partner
        for _ in range(lag - 1):
            rows = np.where(rows >= 0, self.partner[rows], -1)
        return rows

    def strata(self, within: Sequence[str], baseline: str | None) -> tuple[np.ndarray, list[str]]:
        """A code for each turn that its strangers share, and the columns that it comes from."""
        described = self.conversations.drop(columns=["conversation", "key"])
        check_columns(self.conversations, within)
        usual = described.filter([] if baseline == "paper" else _ALWAYS_WITHIN)
        if "source" in usual:
            # An input too small to hold strangers is a conversation or two, not a corpus.
            size = usual.groupby("source")["source"].transform("size")
            usual["source"] = usual["source"].where(size > 2)
        keys = usual.loc[:, usual.nunique(dropna=False) > 1].assign(**described[list(within)])
        if keys.columns.empty:
            return np.zeros(len(self.turn), dtype=int), []
        code = keys.groupby(list(keys), dropna=False).ngroup().to_numpy()
        return code[self.conversation], list(keys)


def check_columns(conversations: pd.DataFrame, names: Sequence[str], advice: str = "") -> None:
    known = [str(name) for name in conversations if name not in ("conversation", "key")]
    if unknown := [name for name in names if name not in known]:
        raise InputError(
            f"No column {unknown[0]!r} describes whole conversations. These do: "
            f"{', '.join(known) or 'none'}.{advice}"
        )


def ordered_directions(values: pd.Series) -> pd.Categorical:
    """Ordered, so that formulas keep `user` before `model` as the reference level."""
    named = pd.Categorical(values).remove_unused_categories().rename_categories(str)
    levels = [d for d in _FIRST if d in named.categories]
    levels += sorted(set(named.categories) - set(levels))
    return named.reorder_categories(levels, ordered=True)


def _rank_within(runs: np.ndarray) -> np.ndarray:
    rows = np.arange(len(runs))
    return rows - np.maximum.accumulate(np.where(np.r_[True, runs[1:] != runs[:-1]], rows, 0))
