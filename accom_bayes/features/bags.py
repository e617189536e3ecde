"""Sparse counts of words, lemmas, word pairs and syntactic structures. No column has a name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import polars as pl
from scipy.sparse import csr_array

from accom_bayes.features.languages import COVERED
from accom_bayes.features.lexicon import personal_words, stop_words
from accom_bayes.features.parsing import Parser
from accom_bayes.features.protocol import BAG, SEQUENCE, WORDED
from accom_bayes.features.reader import Reader, Stream
from accom_bayes.features.tokens import Hashed, combined, runs, tokenise


@dataclass(frozen=True)
class Items:
    """Things that turns hold, in order: each one's turn and hash, and whether it is uncopied."""

    turn: np.ndarray
    hashes: np.ndarray
    own: np.ndarray

    @classmethod
    def of(
        cls,
        stream: Stream,
        hashes: np.ndarray,
        among: np.ndarray,
        size: int,
        *,
        kept: np.ndarray,
        own: np.ndarray,
    ) -> "Items":
        """The runs of `size` of the tokens `among`, whose every token is `kept`."""
        at = np.flatnonzero(among)
        tokens = Hashed(hashes[at], np.searchsorted(at, stream.edges))
        firsts, turn, found = runs(tokens, size, np.ones(len(stream.edges) - 1, bool))
        members = at[firsts + np.arange(size)[:, None]]
        whole = kept[members].all(axis=0)
        return cls(turn[whole], found[whole], own[members].all(axis=0)[whole])

    def matrix(self, turns: int, chosen: np.ndarray | slice = slice(None)) -> csr_array:
        """One entry an item, in order. Columns are in order of hash, so not of the file."""
        columns, distinct = pd.factorize(self.hashes[chosen], sort=True)
        edges = np.searchsorted(self.turn[chosen], np.arange(turns + 1))
        return csr_array(
            (np.ones(len(columns), np.float32), columns, edges), (turns, len(distinct))
        )

    def counts(self, turns: int, chosen: np.ndarray | slice = slice(None)) -> csr_array:
        (found := self.matrix(turns, chosen)).sum_duplicates()
        return found


@dataclass(frozen=True)
class Bag:
    """Counts of a turn's words, or of its runs of `size` words.

    With a `parser` they are lemmas. `content_words` leaves out function words and stop words, and
    `drop_copied` the runs of five words that a turn shares with the one it answers.
    """

    size: int = 1
    parser: Parser | None = None
    content_words: bool = False
    tokeniser: str = "default"
    drop_copied: bool = False
    kind: ClassVar[str] = BAG

    def covers(self, usual: str) -> set[str] | None:
        if self.parser:
            return self.parser.covers(usual)
        return set(COVERED) if self.content_words else None

    @property
    def about(self) -> dict[str, Any]:
        what = f"{'content ' if self.content_words else ''}{'lemmas' if self.parser else 'words'}"
        what = what if self.size == 1 else f"runs of {self.size} {what}"
        return (self.parser.about if self.parser else {}) | {
            "extractor": "bag",
            "description": f"its counts of {what}",
            "tokeniser": self.tokeniser,
            "drop_copied": self.drop_copied,
        }

    def read(self, reader: Reader, usable: np.ndarray) -> dict[str, Any]:
        if self.parser:
            stream = reader.parsed(self.parser, usable)
            hashes, spoken, stop, personal = map(
                stream.labels.__getitem__, ("lemma", "spoken", "stop", "personal")
            )
        else:
            stream = reader.words(self.tokeniser)
            hashes, spoken = stream.hashes, np.ones(len(stream.hashes), bool)
            personal = _among(reader, stream, self.tokeniser, personal_words)
            stop = (
                _among(reader, stream, self.tokeniser, stop_words)
                if self.content_words
                else ~spoken
            )
        kept = ~reader.shared(stream, spoken, False) if self.drop_copied else spoken
        used = spoken & ~stop if self.content_words else spoken
        items = Items.of(stream, hashes, used, self.size, kept=kept, own=stream.own & ~personal)
        return {"values": items.counts(len(usable)), "own": _rates(items, stream, spoken)}


@dataclass(frozen=True)
class WordPairs:
    """Each turn's pairs of adjacent words, in order."""

    tokeniser: str = "default"
    kind: ClassVar[str] = SEQUENCE

    @property
    def about(self) -> dict[str, Any]:
        return {
            "extractor": "word_pairs",
            "description": "its words, in order",
            "tokeniser": self.tokeniser,
        }

    def read(self, reader: Reader, usable: np.ndarray) -> dict[str, Any]:
        stream = reader.words(self.tokeniser)
        _, turn, hashes = runs(stream, 2, usable)
        return {"values": Items(turn, hashes, np.ones(len(turn), bool)).matrix(len(usable))}


@dataclass(frozen=True)
class Structures:
    """The distinct structures of a turn, each with its words, so that repeats can be told.

    They are runs of `size` part-of-speech tags, or with no size dependency triples.
    """

    parser: Parser
    size: int | None = None
    keep_repeats: bool = False

    @property
    def kind(self) -> str:
        return BAG if self.keep_repeats else WORDED

    def covers(self, usual: str) -> set[str] | None:
        return self.parser.covers(usual)

    @property
    def about(self) -> dict[str, Any]:
        what = f"runs of {self.size} part-of-speech tags" if self.size else "dependency triples"
        net = "" if self.keep_repeats else ", less those whose words the other turn had too"
        return self.parser.about | {"extractor": "structures", "description": f"its {what}{net}"}

    def read(self, reader: Reader, usable: np.ndarray) -> dict[str, Any]:
        return self.of(reader.parsed(self.parser, usable))

    def of(self, stream: Stream) -> dict[str, Any]:
        labels, turns = stream.labels, len(stream.edges) - 1
        if self.size:
            among, structure, words = labels["spoken"], labels["tag"], stream.hashes
        else:
            among = np.ones(len(stream.hashes), bool)
            structure = combined(combined(labels["dep"], labels["head_pos"]), labels["pos"])
            words = combined(stream.hashes, labels["head_word"])
        plain, worded = (
            Items.of(stream, hashes, among, self.size or 1, kept=among, own=stream.own)
            for hashes in (structure, combined(structure, words))
        )
        values = worded.matrix(turns)
        column = np.zeros(values.shape[1], int)
        column[values.indices] = plain.matrix(turns).indices
        values.sum_duplicates()
        values.data[:] = 1
        own = _rates(plain, stream, labels["spoken"])
        if self.keep_repeats:
            return {"values": by_structure(values, column), "own": own}
        repeatable = _rates(worded, stream, labels["spoken"])
        return {"values": values, "structure": column, "own": own, "own_worded": repeatable}


def by_structure(worded: csr_array, structure: np.ndarray) -> csr_array:
    """Counts of structures, from a matrix of structures with their words."""
    shape = (worded.shape[0], structure.max(initial=0) + 1)
    found = csr_array((worded.data.copy(), structure[worded.indices], worded.indptr.copy()), shape)
    found.sum_duplicates()
    return found


def _rates(items: Items, stream: Stream, spoken: np.ndarray) -> csr_array:
    words = stream.count(np.flatnonzero(stream.own & spoken))
    rates = items.counts(len(words), items.own)
    rates.data /= np.repeat(np.maximum(words, 1), np.diff(rates.indptr))
    return rates


def _among(
    reader: Reader, stream: Stream, tokeniser: str, listed: Callable[[str], list[str]]
) -> np.ndarray:
    """Which words are in their own language's list."""
    found = np.zeros(len(stream.hashes), bool)
    for code in set(reader.rows).intersection(COVERED).difference(reader.uncut):
        theirs = tokenise(pl.Series(listed(code)), tokeniser, code).hashes
        within = np.bincount(reader.rows[code], minlength=len(stream.edges)).astype(bool)[
            stream.text
        ]
        found |= within & pl.Series(stream.hashes).is_in(pl.Series(theirs).implode()).to_numpy()
    return found
