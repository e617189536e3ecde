"""Counting a lexicon's categories in each turn."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from accom_bayes.features import language
from accom_bayes.features.lexicon import Lexicon, load_lexicon
from accom_bayes.features.matcher import matcher_for
from accom_bayes.features.protocol import Arrays
from accom_bayes.features.tokens import Words, check_tokeniser, copied, prose, tokenise
from accom_bayes.output import PathLike

_REVISION = 5  # raise it whenever the same text would give other counts


class FunctionWords:
    """Counts of each category of a lexicon.

    Parameters
    ----------
    lexicon : a `Lexicon` or a `.dic` or `.dicx` file. The default is the built-in list.
    tokeniser : "default" keeps contractions, and leaves out fenced code and URLs. "paper" splits at
        white space and deletes punctuation, in the text and in the lexicon.
    drop_copied : leave out runs of five or more words that a turn shares with the turn it answers.
    """

    kind = "counts"

    def __init__(
        self,
        lexicon: Lexicon | Mapping[str, Iterable[str]] | PathLike | None = None,
        tokeniser: str = "default",
        drop_copied: bool = False,
    ) -> None:
        self.lexicon = load_lexicon(lexicon)
        self.tokeniser = check_tokeniser(tokeniser)
        self.drop_copied = drop_copied
        self.names = self.lexicon.categories
        self.version = f"{_REVISION} {self.lexicon.hash} {tokeniser} {drop_copied}"

    @property
    def about(self) -> dict[str, Any]:
        return {
            "extractor": "function_words",
            "lexicon": self.lexicon.name,
            "lexicon_hash": self.lexicon.hash,
            "tokeniser": self.tokeniser,
            "drop_copied": self.drop_copied,
        }

    def __call__(self, texts: Sequence[str] | pl.Series) -> np.ndarray:
        if not len(texts):
            return np.zeros((0, len(self.names)), np.int32)
        return self.count(pl.Series(values=texts, dtype=pl.String))["values"]

    def count(self, texts: pl.Series, partner: np.ndarray | None = None) -> Arrays:
        """`values` and `tokens`, with evidence of each text's language from before any dropping.

        With `partner`, the text that each answers, copied runs are dropped.
        """
        words = tokenise(texts, self.tokeniser)
        result = self.tally(texts, words)
        if partner is not None:
            kept = self.tally(texts, words, ~copied(words, partner))
            result |= {name: kept[name] for name in ("values", "tokens")}
        return result

    def tally(self, texts: pl.Series, words: Words, kept: np.ndarray | None = None) -> Arrays:
        """Counts for each text, of all its words or of those `kept`."""
        matcher = matcher_for(self.lexicon, self.tokeniser)
        vocabulary = matcher.vocabulary(words)
        codes = vocabulary.codes(words)
        terms = matcher.match(words, codes if kept is None else codes * kept, vocabulary)
        found = np.flatnonzero(terms >= 0)
        result = language.evidence(words, vocabulary.marker.take(codes), found)
        result["tokens"] = result["words"] if kept is None else words.count(np.flatnonzero(kept))
        hits = np.ones(len(found), np.int32), terms[found], np.searchsorted(found, words.edges)
        shape = (len(words.edges) - 1, len(matcher.numbers))
        result["values"] = csr_array(hits, shape) @ matcher.categories
        if matcher.symbols:  # each counts as a word, so that rates stay below 1
            values, found = matcher.symbols.count(
                texts if self.tokeniser == "paper" else prose(texts)
            )
            result |= {name: result[name] + found for name in ("tokens", "words", "matched")}
            result["values"] += values
        return {name: array.astype(np.int32) for name, array in result.items()}

    def __repr__(self) -> str:
        return (
            f"FunctionWords({self.lexicon.name!r}, tokeniser={self.tokeniser!r}, "
            f"drop_copied={self.drop_copied})"
        )
