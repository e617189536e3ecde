"""Finding a lexicon's terms among words.

As in LIWC, a stretch of text matches one term: the longest phrase, else the exact word, else the
longest wildcard.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

import numpy as np
import polars as pl

from accom_bayes.features.lexicon import Lexicon
from accom_bayes.features.tokens import tokenise

_STAR = "ǂ"  # a letter, so that a wildcard passes through the tokeniser

type Term = tuple[str, ...]


class Matcher:
    """A lexicon with its terms cut into words in the same way as the text."""

    def __init__(self, lexicon: Lexicon, tokeniser: str) -> None:
        listed = [
            (term, column) for column, terms in enumerate(lexicon.terms.values()) for term in terms
        ]
        words = tokenise(pl.Series([term.replace("*", _STAR) for term, _ in listed]), tokeniser)
        pieces = np.split(words.pieces.str.replace_all(_STAR, "*").to_numpy(), words.starts[1:])
        columns: dict[Term, set[int]] = defaultdict(set)
        self.unmatchable = 0
        for (term, column), parts in zip(listed, pieces, strict=True):
            cut = tuple(filter(None, parts))
            # An emoticon such as :p must not turn into the word p.
            if "".join(cut).strip("*") and (term[0].isalnum() or term[0] in "'’*"):
                columns[cut].add(column)
            else:
                self.unmatchable += 1
        self.numbers = {term: number for number, term in enumerate(columns)}
        self.categories = np.zeros((len(columns), len(lexicon.categories)), np.int32)
        for term, number in self.numbers.items():
            self.categories[number, list(columns[term])] = 1
        patterns = {word for term in columns for word in term}
        self._exact = {word for word in patterns if "*" not in word}
        self._stems = {word[:-1] for word in patterns if word.find("*") == len(word) - 1}
        self._stem_sizes = sorted({len(stem) for stem in self._stems}, reverse=True)
        self._globs = sorted(word for word in patterns if "*" in word[:-1])
        self._openings = {term[:size] for term in columns for size in range(2, len(term) + 1)}
        self._in_phrases = [{opening[at] for opening in self._openings} for at in (0, 1)]

    def _patterns(self, word: str) -> list[str]:
        """What in the lexicon fits a word, the most specific first."""
        found = [word] if word in self._exact else []
        found += [
            word[:size] + "*"
            for size in self._stem_sizes
            if size <= len(word) and word[:size] in self._stems
        ]
        return found + [glob for glob in self._globs if word and fnmatchcase(word, glob)]

    def encode(self, pieces: pl.Series, also: Iterable[str]) -> tuple[np.ndarray, list[str]]:
        """Each piece's place in a vocabulary of the words that matter. Place 0 is every other."""
        vocabulary = self._exact.union(also)
        if self._stems or self._globs:
            vocabulary.update(filter(self._patterns, pieces.unique().to_list()))
        listed = ["", *sorted(vocabulary)]
        codes = pieces.cast(pl.Enum(listed), strict=False).to_physical().fill_null(0)
        return codes.to_numpy(), listed

    def match(self, codes: np.ndarray, vocabulary: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Where terms start among encoded pieces, and the number of each term."""
        fits = [self._patterns(word) for word in vocabulary]
        single = [
            next((self.numbers[p,] for p in patterns if (p,) in self.numbers), -1)
            for patterns in fits
        ]
        positions = np.flatnonzero(codes)
        terms = np.array(single)[codes[positions]]
        if self._openings:
            self._phrases(codes, fits, positions, terms)
        found = np.flatnonzero(terms >= 0)
        return positions[found], terms[found]

    def _phrases(
        self, codes: np.ndarray, fits: list[list[str]], positions: np.ndarray, terms: np.ndarray
    ) -> None:
        """Overwrite `terms` where a phrase takes words, from left to right."""
        first, second = (
            np.array([not allowed.isdisjoint(patterns) for patterns in fits])
            for allowed in self._in_phrases
        )
        candidates = np.flatnonzero(first[codes[positions]] & second[codes[positions + 1]])
        free = 0
        for index, start in zip(candidates.tolist(), positions[candidates].tolist(), strict=True):
            if start < free:
                continue
            longest: Term = ()
            open_: list[Term] = [(pattern,) for pattern in fits[codes[start]]]
            while open_:
                following = fits[codes[start + len(open_[0])]]
                grown = ((*term, pattern) for term in open_ for pattern in following)
                open_ = [term for term in grown if term in self._openings]
                longest = next((term for term in open_ if term in self.numbers), longest)
            if longest:
                terms[index : index + len(longest)] = -1
                terms[index], free = self.numbers[longest], start + len(longest)


@lru_cache(maxsize=8)
def matcher_for(lexicon: Lexicon, tokeniser: str) -> Matcher:
    return Matcher(lexicon, tokeniser)
