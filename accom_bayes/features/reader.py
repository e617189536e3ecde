"""One corpus's text, cut into words or parsed at most once, whatever is then measured."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from accom_bayes.corpus import Corpus
from accom_bayes.features import parsing, shards
from accom_bayes.features.cache import Cache, default_folder
from accom_bayes.features.function_words import FunctionWords
from accom_bayes.features.protocol import Arrays
from accom_bayes.features.tokens import Hashed, Words, copied, signatures, tokenise
from accom_bayes.output import PathLike

PARSE_BYTES = 200_000
_WORTH_CACHING = 16  # shards of counting; parsing is always slow enough


@dataclass(frozen=True)
class Stream(Hashed):
    """Every word of a corpus. `own` marks those outside runs that adjacent turns share.

    From a parser, `labels` has further arrays with an entry a word.
    """

    own: np.ndarray
    labels: Arrays = field(default_factory=dict)


class Reader:
    """What can give the text away is cached only with `cache_vectors`."""

    def __init__(
        self,
        corpus: Corpus,
        cache: bool | PathLike | None = True,
        scheduler: str | None = None,
        cache_vectors: bool = False,
    ) -> None:
        self.corpus, self.scheduler = corpus, scheduler
        self.partner = corpus.turns["partner"].to_numpy()
        self._cache, self.cache_vectors = cache, cache_vectors
        self._memo: dict[Hashable, Any] = {}

    def run(
        self, job: shards.Job, rows: np.ndarray | None = None, slow: bool = False
    ) -> list[Arrays]:
        """By default only `slow` work is cached."""
        folder = (default_folder() if slow else None) if self._cache is True else self._cache
        store = Cache(Path(folder).expanduser()) if folder and job.version else None
        rows = np.arange(len(self.partner)) if rows is None else rows
        return shards.run(job, self.corpus, rows, store, self.scheduler)

    def counts(self, counter: FunctionWords) -> Arrays:
        size, version = shards.SHARD_BYTES, f"function_words {counter.version}"
        job = shards.Job(
            "Counting words", counter.count, version, "threads", size, counter.drop_copied
        )
        slow = self.corpus.sizes.sum() > _WORTH_CACHING * size
        return self._once(
            ("counts", counter.version), lambda: shards.joined(self.run(job, slow=slow))
        )

    def own_counts(self, counter: FunctionWords) -> Arrays:
        """Without copied runs. Never cached: a turn's signature could confirm a guess at it."""
        return self._once(
            ("own", counter.version),
            lambda: self._read("Finding copied runs", partial(_own, counter)),
        )

    def words(self, tokeniser: str) -> Stream:
        """The built-in function words are counted on the way, since every measure needs them."""

        def read() -> Stream:
            counter = FunctionWords(tokeniser=tokeniser)
            found = self._read("Reading words", partial(_all, counter))
            for part in ("counts", "own"):
                named = {k.split()[1]: v for k, v in found.items() if k.startswith(f"{part} ")}
                self._memo[part, counter.version] = named
            return Stream(found["hashes"], np.r_[0, np.cumsum(found["sizes"])], found["kept"])

        return self._once(("words", tokeniser), read)

    def parsed(self, parser: parsing.Parser, usable: np.ndarray) -> Stream:
        """The tokens of the `usable` turns, without spaces."""

        def read() -> Stream:
            rows, version = np.flatnonzero(usable), parser.version if self.cache_vectors else None
            job = shards.Job(
                "Parsing", parser.tokens, version, "processes", PARSE_BYTES, extractor=parser
            )
            found, sizes = shards.joined(self.run(job, rows, slow=True)), np.zeros(len(usable), int)
            sizes[rows] = found.pop("sizes")
            tokens = Hashed(found.pop("word"), np.r_[0, np.cumsum(sizes)])
            return Stream(
                tokens.hashes, tokens.edges, ~self.shared(tokens, found["spoken"], True), found
            )

        return self._once((repr(parser), usable.tobytes()), read)

    def shared(self, tokens: Hashed, spoken: np.ndarray, mutual: bool) -> np.ndarray:
        """Which tokens are words in a copied run. The others, such as commas, break no run."""
        at, found = np.flatnonzero(spoken), np.zeros(len(spoken), bool)
        words = Hashed(tokens.hashes[at], np.searchsorted(at, tokens.edges))
        found[at] = copied(words, self.partner, mutual=mutual)
        return found

    def _read(self, title: str, function: Callable[..., Arrays]) -> Arrays:
        job = shards.Job(title, function, None, "threads", shards.SHARD_BYTES, True)
        return shards.joined(self.run(job))

    def _once[T](self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._memo:
            self._memo[key] = make()
        return self._memo[key]


def uncopied(texts: pl.Series, partner: np.ndarray, tokeniser: str) -> tuple[Words, np.ndarray]:
    """The words, and which to keep. A run goes from both turns, to favour neither order."""
    words = tokenise(texts, tokeniser)
    return words, ~copied(words, partner, mutual=True)


def _own(counter: FunctionWords, texts: pl.Series, partner: np.ndarray) -> Arrays:
    return _tally(counter, texts, *uncopied(texts, partner, counter.tokeniser))


def _tally(counter: FunctionWords, texts: pl.Series, words: Words, kept: np.ndarray) -> Arrays:
    # All that follows a lone fence is taken for code, so only the start of such a turn is seen.
    unfenced = texts.str.count_matches("`{3,}").to_numpy() % 2 == 1
    return counter.tally(texts, words, kept) | {
        "signature": signatures(words),
        "unfenced": unfenced,
    }


def _all(counter: FunctionWords, texts: pl.Series, partner: np.ndarray) -> Arrays:
    words, kept = uncopied(texts, partner, counter.tokeniser)
    parts = {"counts": counter.tally(texts, words), "own": _tally(counter, texts, words, kept)}
    found = {f"{part} {name}": v for part, arrays in parts.items() for name, v in arrays.items()}
    return found | {"hashes": words.hashes, "sizes": np.diff(words.edges), "kept": kept}
