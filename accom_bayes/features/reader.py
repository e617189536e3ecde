"""One corpus's text, cut into words or parsed at most once, whatever is then measured."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from accom_bayes.corpus import Corpus
from accom_bayes.errors import NotInstalled
from accom_bayes.features import parsing, shards
from accom_bayes.features.cache import Cache, default_folder
from accom_bayes.features.function_words import FunctionWords
from accom_bayes.features.language import Languages
from accom_bayes.features.languages import COVERED, ENGLISH, language
from accom_bayes.features.protocol import Arrays, Links
from accom_bayes.features.tokens import Hashed, Words, copied, exchanged, signatures
from accom_bayes.output import PathLike

PARSE_BYTES = 200_000
_WORTH_CACHING = 16  # shards of counting; parsing is always slow enough


@dataclass(frozen=True)
class Stream(Hashed):
    """Every word of a corpus. `own` marks those outside runs that two speakers share.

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

    @property
    def languages(self) -> Languages:
        return Languages.of(self.corpus)

    @cached_property
    def rows(self) -> dict[str, np.ndarray]:
        """The turns of each language, English first."""
        codes = self.languages.codes
        spoken = codes.codes[self.corpus.turns["conversation"].to_numpy()]
        found = {code: np.flatnonzero(spoken == n) for n, code in enumerate(codes.categories)}
        return dict(sorted(found.items(), key=lambda item: item[0] != ENGLISH))

    @cached_property
    def uncut(self) -> dict[str, NotInstalled]:
        """Languages whose dictionary is missing. They are cut at spaces, and must not be used."""
        found = {}
        for code in self.rows:
            try:
                language(code).spaced(pl.Series([""]))
            except NotInstalled as reason:
                found[code] = reason
        return found

    def counters(self, counter: FunctionWords) -> dict[str, FunctionWords]:
        return {code: counter.of(ENGLISH if code in self.uncut else code) for code in self.rows}

    def names(self, counter: FunctionWords) -> tuple[str, ...]:
        """The categories of all the languages here."""
        each = self.counters(counter)
        listed = [one for code, one in each.items() if code in COVERED] or each.values()
        return tuple(dict.fromkeys(name for one in listed for name in one.names))

    def counts(self, counter: FunctionWords) -> Arrays:
        size = shards.SHARD_BYTES

        def job(one: FunctionWords) -> shards.Job:
            version = f"function_words {one.version}"
            return shards.Job(
                "Counting words", one.count, version, "threads", size, one.drop_copied
            )

        return self._once(("counts", counter.version), lambda: self.each(counter, job, self._slow))

    def count_both(self, counter: FunctionWords) -> None:
        """`counts` and `own_counts` in one pass over the text, unless the first is to be cached."""
        cached = self._slow if self._cache is True else self._cache
        if not (cached or counter.drop_copied or ("counts", counter.version) in self._memo):
            self._keep(counter, self.each(counter, partial(private_job, "Counting words", _both)))

    @property
    def _slow(self) -> bool:
        return bool(self.corpus.sizes.sum() > _WORTH_CACHING * shards.SHARD_BYTES)

    def _keep(self, counter: FunctionWords, found: Arrays) -> None:
        for part in ("counts", "own"):
            named = {k.split()[1]: v for k, v in found.items() if k.startswith(f"{part} ")}
            self._memo[part, counter.version] = named

    def own_counts(self, counter: FunctionWords) -> Arrays:
        """Without copied runs. Never cached: a turn's signature could confirm a guess at it."""
        job = partial(private_job, "Finding copied runs", _own)
        return self._once(("own", counter.version), lambda: self.each(counter, job))

    def words(self, tokeniser: str) -> Stream:
        """The built-in function words are counted on the way, since every measure needs them."""

        def read() -> Stream:
            counter = FunctionWords(tokeniser=tokeniser)
            found = self.each(counter, partial(private_job, "Reading words", _all))
            self._keep(counter, found)
            return Stream(found["hashes"], np.r_[0, np.cumsum(found["sizes"])], found["kept"])

        return self._once(("words", tokeniser), read)

    def each(
        self, counter: FunctionWords, job: Callable[[FunctionWords], shards.Job], slow: bool = False
    ) -> Arrays:
        """A job's arrays from each language's turns, in the corpus's order.

        `values` are by category. With `sizes`, `hashes` and `kept` have an entry a word.
        """
        names, parts = self.names(counter), []
        for code, one in self.counters(counter).items():
            found = shards.joined(self.run(job(one), self.rows[code], slow))
            if one.names != names:
                spread = np.equal.outer(one.names, names).astype(np.int32)
                found |= {k: v @ spread for k, v in found.items() if k.endswith("values")}
            parts.append(found)
        if len(parts) == 1:
            return parts[0]
        found, rows = shards.joined(parts), np.concatenate(list(self.rows.values()))
        turns = np.argsort(rows)
        words = np.argsort(np.repeat(rows, found.get("sizes", 0)), kind="stable")
        return {k: v[words if k in ("hashes", "kept") else turns] for k, v in found.items()}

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
        if mutual:
            found[at] = exchanged(words, shards.links(self.corpus, np.arange(len(self.partner))))
        else:
            found[at] = copied(words, self.partner)
        return found

    def _once[T](self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._memo:
            self._memo[key] = make()
        return self._memo[key]


def private_job(title: str, function: Callable[..., Arrays], counter: Any) -> shards.Job:
    """`function` takes the counter, a shard's texts, and their `Links`."""
    return shards.Job(title, partial(function, counter), None, "threads", shards.SHARD_BYTES, True)


def uncopied(counter: FunctionWords, texts: pl.Series, links: Links) -> tuple[Words, np.ndarray]:
    """The words, and which to keep. Those in a run that two speakers share are not."""
    words = counter.words(texts)
    return words, ~exchanged(words, links)


def _own(counter: FunctionWords, texts: pl.Series, links: Links) -> Arrays:
    return _tally(counter, texts, *uncopied(counter, texts, links))


def _tally(counter: FunctionWords, texts: pl.Series, words: Words, kept: np.ndarray) -> Arrays:
    # All that follows a lone fence is taken for code, so only the start of such a turn is seen.
    unfenced = texts.str.count_matches("`{3,}").to_numpy() % 2 == 1
    return counter.tally(texts, words, kept) | {
        "signature": signatures(words),
        "unfenced": unfenced,
    }


def _all(counter: FunctionWords, texts: pl.Series, links: Links) -> Arrays:
    words, kept = uncopied(counter, texts, links)
    parts = {"counts": counter.tally(texts, words), "own": _tally(counter, texts, words, kept)}
    found = {f"{part} {name}": v for part, arrays in parts.items() for name, v in arrays.items()}
    return found | {"hashes": words.hashes, "sizes": np.diff(words.edges), "kept": kept}


def _both(counter: FunctionWords, texts: pl.Series, links: Links) -> Arrays:
    return {name: v for name, v in _all(counter, texts, links).items() if " " in name}
