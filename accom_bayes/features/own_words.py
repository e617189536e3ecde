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

HALF_WEIGHT = 20  # words at which a turn counts half as much as a very long one


@dataclass(frozen=True)
class OwnWords:
    """Each turn's features without its copied runs.

    Attributes
    ----------
    rates : (turn, feature) rates among the uncopied words. It may be sparse.
    tokens : (turn,) the number of those words.
    signature : (turn,) equal for turns that recur word for word.
    doubtful : (turn,) whether its own words cannot be told: it has a shared run that the extractor
        cannot take out, or a code fence that is never closed.
    pooled : (feature,) whether it enters the overall uptake. "I" and "you" do not.
    worded : see `Features.own_worded`.
    """

    rates: Any
    tokens: np.ndarray
    signature: np.ndarray
    doubtful: np.ndarray
    pooled: np.ndarray
    worded: Any = None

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
    """words / (words + 20): a weight for how far so long a text shows its speaker's style."""
    return words / (words + HALF_WEIGHT)


def own_words(reader: Reader, extractor: Any, features: Features) -> OwnWords:
    """The `features` that the extractor gave, with copied runs taken out where it can."""
    counter = counter_for(extractor)
    uncopied = reader.own_counts(counter)
    own = replace(
        OwnWords.of(features), signature=uncopied["signature"], doubtful=uncopied["unfenced"]
    )
    if features.own is not None:
        return replace(own, tokens=uncopied["tokens"])
    if counter is not extractor or counter.matcher.symbols:
        own = replace(own, doubtful=own.doubtful | (uncopied["tokens"] < uncopied["words"]))
    if counter is not extractor:
        return own
    # Talk about one speaker is "I" on one side and "you" on the other, whoever follows whom.
    pooled, code = own.pooled, reader.languages.commonest
    if not counter.built_in and code in COVERED:
        pronouns = [" ".join(built_in(code).terms[name]) for name in PERSONAL[:2]]
        has_i, has_you = (
            counter.of(code)(["i me my", "you your"] if code == ENGLISH else pronouns) > 0
        )
        pooled = pooled & (has_i == has_you)
    rates = replace(features, values=uncopied["values"], tokens=uncopied["tokens"]).rates
    return replace(own, rates=rates, tokens=uncopied["tokens"], pooled=pooled)
