"""A corpus reduced to arrays: what each turn answers, who said it, and its features."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from accom_bayes.corpus.covariates import Covariates
from accom_bayes.corpus.labels import Key
from accom_bayes.corpus.turns import mixed
from accom_bayes.errors import InputError
from accom_bayes.features import Features
from accom_bayes.features.own_words import OwnWords
from accom_bayes.inference.clusters import PEOPLE
from accom_bayes.pairs.people import People
from accom_bayes.pairs.ranges import ABOUT, quantity, ranges
from accom_bayes.pairs.wide import Wide

_ALWAYS_WITHIN = ["source", "source_", "model"]
_RANGE, _RANGES = 20, 20  # clusters in a range of numbers, and the most ranges
_FIRST = ("user", "model", "opener", "responder")


@dataclass(frozen=True)
class Strata:
    """What a reply's strangers must share with it.

    Attributes
    ----------
    code : by turn, a number for its stratum.
    whoever_is_given : the same, without regard to the people who are taken as given.
    columns : those that the strata come from.
    """

    code: np.ndarray
    whoever_is_given: np.ndarray
    columns: list[str]


@dataclass(frozen=True)
class Turns:
    """Arrays with one entry a turn, in the order of `Corpus.turns`, and no text.

    Attributes
    ----------
    conversation, speaker : numbers from 0.
    direction : the speaker's role.
    turn : how many turns that speaker has had before, in that conversation.
    partner : the row of the turn that it answers, or -1.
    usable : whether it has words, and was measured.
    conversations : one row a conversation, with its id, its content `key`, and metadata.
    """

    conversation: np.ndarray
    speaker: np.ndarray
    direction: pd.Categorical
    turn: np.ndarray
    partner: np.ndarray
    people: People
    usable: np.ndarray
    conversations: pd.DataFrame
    covariates: Covariates = field(default_factory=Covariates)
    language: np.ndarray | int = 0  # a number for each conversation's
    measured: Features | None = None
    own_words: OwnWords | None = None
    left_out: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    private: Key = field(default_factory=dict)

    @classmethod
    def of(
        cls, turns: pd.DataFrame, conversations: pd.DataFrame, teams: np.ndarray | None = None
    ) -> "Turns":
        """From the two tables of a corpus, before any feature is measured."""
        conversation = turns["conversation"].to_numpy()
        teams = np.full(len(conversations), -1) if teams is None else teams
        return cls(
            conversation=conversation,
            speaker=pd.factorize(turns["speaker"])[0],
            direction=ordered_directions(turns["direction"]),
            turn=turns["turn"].to_numpy(),
            partner=turns["partner"].to_numpy(),
            people=People.of(conversation, turns["person"].to_numpy(), teams),
            usable=~turns["empty"].to_numpy(),
            conversations=conversations,
        )

    @property
    def cluster(self) -> np.ndarray:
        return self.people.cluster

    @property
    def person(self) -> np.ndarray:
        return self.people.person

    @property
    def features(self) -> Features:
        assert self.measured is not None
        return self.measured

    @cached_property
    def own(self) -> OwnWords:
        return self.own_words or OwnWords.of(self.features)

    @cached_property
    def wide(self) -> Wide:
        """The rates of the speakers' own words, however many there are."""
        return Wide.of(self.own, self.usable, self.conversation)

    def with_features(self, features: Features) -> "Turns":
        return replace(
            self,
            measured=features,
            usable=self.usable & features.usable,
            left_out=self.left_out | features.left_out,
            notes=(*self.notes, *features.notes),
        )

    @cached_property
    def position(self) -> np.ndarray:
        """Each turn's place in its conversation, counting every speaker."""
        return _rank_within(self.conversation)

    @cached_property
    def remaining(self) -> np.ndarray:
        """How many turns of its conversation come after each."""
        return np.bincount(self.conversation)[self.conversation] - 1 - self.position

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

    @cached_property
    def fingerprint(self) -> np.ndarray:
        """A hash of each turn's conversation's features: an order that owes nothing to spelling.

        Conversations with identical features, as tied scores give, get different hashes. With one
        hash they would fall into the same block, and serve as one another's strangers.
        """
        values = self.features.values
        digest = np.asarray(values @ np.sqrt(np.arange(values.shape[1]) + 2.0), np.float32)
        each = mixed(self.features.tokens) + digest.view(np.uint32)
        each = mixed(mixed(each) + self.position.astype(np.uint64))
        starts = np.flatnonzero(self.position == 0)
        hashes = np.add.reduceat(each, starts)
        copy = pd.Series(self.key[starts]).groupby(hashes).rank(method="first").to_numpy(np.uint64)
        return np.where(copy > 1, mixed(hashes + copy), hashes)[self.conversation]

    @property
    def columns(self) -> list[str]:
        """What describes conversations, speakers, partners and turns."""
        whole = [str(name) for name in self.conversations if name not in ("conversation", "key")]
        return [*whole, *self.covariates.names]

    def column(self, name: str) -> pd.Series:
        """Its value for each turn, as a reply."""
        check_columns(self.columns, [name])
        if name in self.conversations:
            return self.conversations[name].take(self.conversation).reset_index(drop=True)
        return self.covariates.of(name, np.arange(len(self.turn)), self.partner)

    def near(self, within: Sequence[str]) -> dict[str, pd.Series]:
        """The numbers in which strangers are to be about the same."""
        quantities = {}
        for name in (name for name in within if name.startswith(ABOUT)):
            if (numbers := quantity(self.column(name.removeprefix(ABOUT)))) is None:
                raise InputError(f"{name!r} needs numbers or dates, with three values or more.")
            quantities[name] = numbers
        return quantities

    def people_columns(self, reply: np.ndarray, source: np.ndarray) -> dict[str, np.ndarray]:
        """`PEOPLE` for these replies and the turns that they answer, which may be -1.

        There are none unless they say something that the clusters do not.
        """
        if not self._clusters_hide_people:
            return {}
        person = np.append(self.person, -1).astype(np.int32)
        return dict(zip(PEOPLE, (person[reply], person[source]), strict=True))

    @cached_property
    def _clusters_hide_people(self) -> bool:
        return clusters_hide_people(self.person, self.conversation, self.cluster[self.conversation])

    def source(self, lag: int) -> np.ndarray:
        """Row of the turn `lag` replies before each one, or -1."""
        rows = self.partner
        for _ in range(lag - 1):
            rows = np.where(rows >= 0, self.partner[rows], -1)
        return rows

    def strata(self, within: Sequence[str], shares_corpus: bool = True) -> Strata:
        """By language and the columns `within`; and with `shares_corpus`, corpus and AI model."""
        check_columns(self.columns, [name.removeprefix(ABOUT) for name in within])
        described = self.conversations
        usual = described.filter(_ALWAYS_WITHIN if shares_corpus else [])
        if "source" in usual:
            # An input too small to hold strangers is a person or two, not a corpus.
            size = (
                pd.Series(self.cluster, usual.index).groupby(usual["source"]).transform("nunique")
            )
            usual["source"] = usual["source"].where(size > 2)
        keys = usual.loc[:, usual.nunique(dropna=False) > 1]
        keys = keys.assign(**described[[name for name in within if name in described]])
        language = np.broadcast_to(self.language, len(described))
        groups = keys.groupby([language, *keys], dropna=False)
        code = groups.ngroup().to_numpy()[self.conversation]
        if finer := [name for name in within if name not in described]:
            cluster, near = pd.Series(self.cluster[self.conversation]), self.near(finer)
            by_turn = [code, *(self.column(name) for name in finer if name not in near)]
            by_turn += [ranges(numbers, cluster, _RANGE, _RANGES) for numbers in near.values()]
            code = pd.Series(code).groupby(by_turn, dropna=False).ngroup().to_numpy()
        mixed_in = np.ptp(language[self.conversation[self.usable]]) if self.usable.any() else 0
        columns = [*dict.fromkeys([*keys, *finer, *(["language"] if mixed_in else [])])]
        setting = self.people.setting[self.conversation].astype(np.int64)
        return Strata(pd.factorize(setting * (code.max() + 1) + code, sort=True)[0], code, columns)


def clusters_hide_people(person: np.ndarray, conversation: np.ndarray, cluster: np.ndarray) -> bool:
    """From arrays by row, whether someone's conversations are not just those of one cluster."""
    rows = pd.DataFrame({"person": person, "conversation": conversation, "cluster": cluster})
    rows = rows.drop_duplicates()
    in_cluster = rows.groupby("cluster")["conversation"].transform("nunique")
    own = rows.groupby("person")["conversation"].transform("size")
    return bool((own < in_cluster)[rows["person"] >= 0].any()) or crosses_clusters(person, cluster)


def crosses_clusters(person: np.ndarray, cluster: np.ndarray) -> bool:
    """From two arrays by row, whether some person is in several clusters. No one is -1."""
    known = person >= 0
    return bool((pd.Series(cluster[known]).groupby(person[known]).nunique() > 1).any())


def check_columns(known: Sequence[str], names: Sequence[str], advice: str = "") -> None:
    if unknown := [name for name in names if name not in known]:
        raise InputError(
            f"No column {unknown[0]!r} describes conversations, speakers or turns. These do: "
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
