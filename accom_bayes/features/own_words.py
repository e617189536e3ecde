"""What uptake is measured on: each turn without the runs that another speaker has too.

These are never cached, since a turn's signature could confirm a guess at its text.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from accom_bayes.features.extraction import counter_for
from accom_bayes.features.languages import COVERED, ENGLISH
from accom_bayes.features.lexicon import PERSONAL, built_in
from accom_bayes.features.protocol import Features
from accom_bayes.features.reader import Reader

_HALF_WEIGHT = 20  # words at which a turn counts half as much as a very long one


@dataclass(frozen=True)
class OwnWords:
    """Arrays with one entry a turn, but for `pooled`.

    Turns that recur word for word share a `signature`. `pooled` marks the columns of `rates` that
    enter the overall score. `doubtful` marks turns whose own words cannot be told: those with a
    shared run that the extractor cannot take out, or with a code fence that has no mate.
    """

    rates: Any  # may be sparse
    tokens: np.ndarray
    signature: np.ndarray
    doubtful: np.ndarray
    pooled: np.ndarray
    worded: Any = None  # see `Features.own_worded`

    @classmethod
    def of(cls, features: Features) -> "OwnWords":
        """For turns in which nothing is copied and nothing recurs."""
        rows = np.arange(len(features.tokens))
        pooled = np.array([name.lower() not in PERSONAL for name in features.names])
        return cls(
            features.rates if features.own is None else features.own,
            features.tokens,
            rows,
            np.zeros(len(rows), bool),
            pooled,
            features.own_worded,
        )

    @cached_property
    def trust(self) -> np.ndarray:
        return trust(self.tokens)

    def take(self, rows: np.ndarray) -> "OwnWords":
        by_turn = ("rates", "tokens", "signature", "doubtful", "worded")
        held = {name: getattr(self, name) for name in by_turn}
        return replace(self, **{name: v[rows] for name, v in held.items() if v is not None})


def trust(words: np.ndarray) -> np.ndarray:
    """A weight from 0 to 1, for how far a text of so many words shows its speaker's style."""
    return words / (words + _HALF_WEIGHT)


def own_words(reader: Reader, extractor: Any, features: Features) -> OwnWords:
    counter = counter_for(extractor)
    found = reader.own_counts(counter)
    own = replace(OwnWords.of(features), signature=found["signature"], doubtful=found["unfenced"])
    if features.own is not None:
        return replace(own, tokens=found["tokens"])
    if counter is not extractor or counter.matcher.symbols:
        own = replace(own, doubtful=own.doubtful | (found["tokens"] < found["words"]))
    if counter is not extractor:
        return own
    # Talk about one speaker is "I" on one side and "you" on the other, whoever follows whom.
    pooled, code = own.pooled, reader.languages.commonest
    if not counter.built_in and code in COVERED:
        theirs = [" ".join(built_in(code).terms[name]) for name in PERSONAL[:2]]
        first, second = counter.of(code)(["i me my", "you your"] if code == ENGLISH else theirs) > 0
        pooled = pooled & (first == second)
    rates = replace(features, values=found["values"], tokens=found["tokens"]).rates
    return replace(own, rates=rates, tokens=found["tokens"], pooled=pooled)
