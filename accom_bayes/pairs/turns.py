"""A corpus reduced to arrays: what each turn answers, who said it, and its features."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from accom_bayes.corpus import Corpus
from accom_bayes.errors import InputError
from accom_bayes.features import Features, FunctionWords, Syntax, extract, topics
from accom_bayes.features.own_words import OwnWords, own_words
from accom_bayes.pairs.people import cluster_people

type Window = tuple[int, int]
type Within = str | Sequence[str] | None

DEFAULT_WINDOW = (1, 10)
_CHOOSING = ("measure", "baseline", "lexicon", "tokeniser", "pipeline", "drop_copied")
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

    def replies(self, window: Window) -> np.ndarray:
        """Rows of the turns in `window` that answer another, in an order fixed by content."""
        rows = np.flatnonzero(
            (self.partner >= 0) & (self.turn >= window[0]) & (self.turn <= window[1])
        )
        return rows[np.argsort(self.key[rows], kind="stable")]

    def strangers(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Whether the pairs that replies `a` and `b` belong to have no one in common."""
        apart = self.cluster[self.conversation[a]] != self.cluster[self.conversation[b]]
        if self._has_people:
            sides = [(self.person[r], self._partners_person[r]) for r in (a, b)]
            for x in sides[0]:
                for y in sides[1]:
                    apart &= (x != y) | (x < 0)
        return apart

    @cached_property
    def _has_people(self) -> bool:
        return bool(self.person.max() >= 0)

    @cached_property
    def _partners_person(self) -> np.ndarray:
        return np.where(self.partner >= 0, self.person[self.partner], -1)

    def strata(self, within: Within, baseline: str = "matched") -> tuple[np.ndarray, list[str]]:
        """A code for each turn that its strangers share, and the columns that it comes from."""
        described = self.conversations.drop(columns=["conversation", "key"])
        named = [within] if isinstance(within, str) else list(within or ())
        if unknown := [name for name in named if name not in described]:
            raise InputError(
                f"No column {unknown[0]!r} describes whole conversations. These do: "
                f"{', '.join(described)}."
            )
        usual = described.filter([] if baseline == "paper" else _ALWAYS_WITHIN)
        if "source" in usual:
            # An input too small to hold strangers is a conversation or two, not a corpus.
            size = usual.groupby("source")["source"].transform("size")
            usual["source"] = usual["source"].where(size > 2)
        keys = usual.loc[:, usual.nunique(dropna=False) > 1].assign(**described[named])
        if keys.columns.empty:
            return np.zeros(len(self.turn), dtype=int), []
        code = keys.groupby(list(keys), dropna=False).ngroup().to_numpy()
        return code[self.conversation], list(keys)


def unmeasured_turns(corpus: Corpus) -> Turns:
    conversations = corpus.conversations
    if "topic" not in conversations:
        conversations = conversations.assign(topic=topics(corpus))
    turns = Turns.of(corpus.turns, conversations)
    return replace(turns, left_out=dict(corpus.left_out), notes=(*corpus.notes, *turns.notes))


def choose_extractor(
    measure: Any = None,
    baseline: str = "matched",
    lexicon: Any = None,
    tokeniser: str | None = None,
    pipeline: str | None = None,
    drop_copied: bool = False,
) -> FunctionWords | Syntax:
    tokeniser = tokeniser or ("paper" if baseline == "paper" else "default")
    if measure != "syntax":
        return FunctionWords(lexicon, tokeniser, drop_copied)
    if lexicon is not None:
        raise InputError("The syntax measure uses no lexicon: leave one of the two out.")
    return Syntax(pipeline, tokeniser) if pipeline else Syntax(tokeniser=tokeniser)


def measure_turns(source: Corpus | Turns, *, extractor: Any = None, **options: Any) -> Turns:
    """Measure every turn once, for analyses that pair them in several ways.

    `options` are those of `choose_extractor` and of `features.extract`.
    """
    if isinstance(source, Turns):
        return source
    if not isinstance(source, Corpus):
        raise InputError("Expected a corpus: pass your conversations to ab.read() first.")
    choice = {name: options.pop(name) for name in _CHOOSING if name in options}
    extractor = extractor or choose_extractor(**choice)
    turns = unmeasured_turns(source).with_features(extract(source, extractor, **options))
    if turns.features.kind == "set":
        return turns
    own = own_words(source, extractor, turns.features, options.get("scheduler"))
    return replace(turns, own_words=own)


def ordered_directions(values: pd.Series) -> pd.Categorical:
    """Ordered, so that formulas keep `user` before `model` as the reference level."""
    named = pd.Categorical(values).remove_unused_categories().rename_categories(str)
    levels = [d for d in _FIRST if d in named.categories]
    levels += sorted(set(named.categories) - set(levels))
    return named.reorder_categories(levels, ordered=True)


def parse_window(turns: str | int | Window) -> Window:
    text = "-".join(map(str, turns)) if isinstance(turns, tuple | list) else str(turns)
    match = re.fullmatch(r"\s*(\d+)\s*(?:-\s*(\d+)\s*)?", text)
    if not match or int(match[1]) > int(match[2] or match[1]):
        raise InputError(f"Cannot read {text!r} as a window of turns. Write it like 1-10.")
    return int(match[1]), int(match[2] or match[1])


def _rank_within(runs: np.ndarray) -> np.ndarray:
    rows = np.arange(len(runs))
    return rows - np.maximum.accumulate(np.where(np.r_[True, runs[1:] != runs[:-1]], rows, 0))
