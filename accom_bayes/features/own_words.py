"""What uptake is measured on: each turn without the runs that it shares with the next or last.

These are never cached, since a turn's signature could confirm a guess at its text.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from accom_bayes.corpus import Corpus
from accom_bayes.features import shards
from accom_bayes.features.function_words import FunctionWords
from accom_bayes.features.matcher import matcher_for
from accom_bayes.features.protocol import Arrays, Extractor, Features
from accom_bayes.features.tokens import Words, copied, signatures, tokenise

_HALF_WEIGHT = 20  # words at which a turn counts half as much as a very long one


@dataclass(frozen=True)
class OwnWords:
    """Arrays with one entry a turn, but for `pooled`.

    Turns that recur word for word share a `signature`. `pooled` marks the columns of `rates` that
    enter the overall score. `doubtful` marks turns whose own words cannot be told: those with a
    shared run that the extractor cannot take out, or with a code fence that has no mate.
    """

    rates: np.ndarray
    tokens: np.ndarray
    signature: np.ndarray
    doubtful: np.ndarray
    pooled: np.ndarray

    @classmethod
    def of(cls, features: Features) -> "OwnWords":
        """For turns in which nothing is copied and nothing recurs."""
        rows = np.arange(len(features.tokens))
        pooled = np.array([name.lower() not in ("i", "you") for name in features.names])
        return cls(features.rates, features.tokens, rows, np.zeros(len(rows), bool), pooled)

    @cached_property
    def trust(self) -> np.ndarray:
        """How far each turn shows its speaker's style."""
        return self.tokens / (self.tokens + _HALF_WEIGHT)

    def take(self, rows: np.ndarray) -> "OwnWords":
        by_turn = ("rates", "tokens", "signature", "doubtful")
        return replace(self, **{name: getattr(self, name)[rows] for name in by_turn})


def own_words(
    corpus: Corpus, extractor: Extractor, features: Features, scheduler: str | None = None
) -> OwnWords:
    counts = isinstance(extractor, FunctionWords)
    counter = extractor if isinstance(extractor, FunctionWords) else FunctionWords()
    job = shards.Job(
        "Finding copied runs", partial(_count, counter), None, "threads", shards.SHARD_BYTES, True
    )
    found = shards.joined(shards.run(job, corpus, np.arange(len(corpus.turns)), None, scheduler))
    own = replace(OwnWords.of(features), signature=found["signature"], doubtful=found["unfenced"])
    if not counts or matcher_for(counter.lexicon, counter.tokeniser).symbols:
        own = replace(own, doubtful=own.doubtful | (found["tokens"] < found["words"]))
    if not counts:
        return own
    # Talk about one speaker is "I" on one side and "you" on the other, whoever follows whom.
    first, second = counter(["i me my", "you your"]) > 0
    rates = replace(features, values=found["values"], tokens=found["tokens"]).rates
    return replace(own, rates=rates, tokens=found["tokens"], pooled=own.pooled & (first == second))


def uncopied(texts: pl.Series, partner: np.ndarray, tokeniser: str) -> tuple[Words, np.ndarray]:
    """The words, and which to keep. A run goes from both turns, to favour neither order."""
    words = tokenise(texts, tokeniser)
    return words, ~copied(words, partner, mutual=True)


def _count(counter: FunctionWords, texts: pl.Series, partner: np.ndarray) -> Arrays:
    words, kept = uncopied(texts, partner, counter.tokeniser)
    # All that follows a lone fence is taken for code, so only the start of such a turn is seen.
    unfenced = texts.str.count_matches("`{3,}").to_numpy() % 2 == 1
    return counter.tally(texts, words, kept) | {
        "signature": signatures(words),
        "unfenced": unfenced,
    }
