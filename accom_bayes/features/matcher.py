"""Finding a lexicon's terms among words.

A word is part of one match at most: the longest phrase, else the exact word, else the longest
wildcard. A term is a tuple of patterns, one for each of its words.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import compress

import numpy as np
import pandas as pd
import polars as pl

from accom_bayes.features.languages import ENGLISH, STAR, language
from accom_bayes.features.lexicon import Lexicon
from accom_bayes.features.symbols import Symbols, is_symbol
from accom_bayes.features.tokens import Words, cut, tokenise

type Term = tuple[str, ...]


@dataclass(frozen=True)
class Vocabulary:
    """The words that fit some pattern of the lexicon, by code. Code 0 is every other word."""

    hashes: pd.Index  # of the words with codes from 1
    fits: list[list[str]]  # by code: the patterns that fit the word, the most specific first
    term: np.ndarray  # (code,) the term that the word is by itself, or -1
    first: np.ndarray  # (code,) whether it can be the first word of a phrase
    second: np.ndarray  # (code,) or the second

    def codes(self, words: Words) -> np.ndarray:
        """(word,) the code of each word."""
        return self.hashes.get_indexer(words.hashes) + 1


class Matcher:
    """A lexicon with its terms cut into words in the same way as the text.

    `numbers` numbers the terms, and `categories` is the (term, category) indicator matrix.
    """

    def __init__(self, lexicon: Lexicon, tokeniser: str, code: str = ENGLISH) -> None:
        columns, signs = _terms(lexicon, tokeniser, code)
        if language(code).segmenter:  # alone, a word may be cut as it would not be in a sentence
            columns |= _terms(lexicon, tokeniser, ENGLISH)[0]
        self.symbols = Symbols(signs, len(lexicon.categories))
        self.numbers = {term: number for number, term in enumerate(columns)}
        self.categories = np.zeros((len(columns), len(lexicon.categories)), np.int32)
        for term, number in self.numbers.items():
            self.categories[number, list(columns[term])] = 1
        patterns = {word for term in columns for word in term}
        self._exact = {word for word in patterns if "*" not in word}
        # Wildcards are found by their longest run of letters, with a space at the word's ends.
        self._wild: dict[str, list[str]] = defaultdict(list)
        for pattern in patterns - self._exact:
            self._wild[max(f" {pattern} ".split("*"), key=len)].append(pattern)
        self._sizes = {len(piece) for piece in self._wild}
        self._openings = {term[:size] for term in columns for size in range(2, len(term) + 1)}
        self._fitting = lru_cache(maxsize=200_000)(self._patterns)
        self._fixed = self._vocabulary(())

    def _patterns(self, word: str) -> list[str]:
        """The patterns that fit a word, the most specific first."""
        text = f" {word} "
        pieces = {text[at : at + size] for size in self._sizes for at in range(len(text))}
        wild = [p for piece in pieces & self._wild.keys() for p in self._wild[piece]]
        wild = sorted(
            (p for p in wild if fnmatchcase(word, p)), key=lambda p: (-len(p) + p.count("*"), p)
        )
        return [word, *wild] if word in self._exact else wild

    def _vocabulary(self, extra: Iterable[str]) -> Vocabulary:
        words = sorted(self._exact.union(extra))
        hashes = pd.Index(cut(pl.Series(words, dtype=pl.String)).hashes)
        words, hashes = list(compress(words, ~hashes.duplicated())), hashes.unique()
        hashes.get_indexer(hashes[:1])  # builds its table now, before threads share it
        fits = [[], *map(self._fitting, words)]
        alone = [[self.numbers[p,] for p in patterns if (p,) in self.numbers] for patterns in fits]
        first, second = ({opening[at] for opening in self._openings} for at in (0, 1))
        return Vocabulary(
            hashes=hashes,
            fits=fits,
            term=np.array([terms[0] if terms else -1 for terms in alone], np.int32),
            first=np.array([not first.isdisjoint(patterns) for patterns in fits]),
            second=np.array([not second.isdisjoint(patterns) for patterns in fits]),
        )

    def vocabulary(self, words: Words) -> Vocabulary:
        """The vocabulary for these words. It depends on them only if the lexicon has wildcards."""
        if not self._wild:
            return self._fixed
        distinct = words.strings(pl.Series(words.hashes).arg_unique().to_numpy().astype(np.int64))
        distinct = distinct.filter((" " + distinct + " ").str.contains_any(list(self._wild)))
        return self._vocabulary(filter(self._fitting, distinct.to_list()))

    def match(self, words: Words, codes: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
        """(word,) the number of the term that starts at each word, or -1."""
        terms = vocabulary.term.take(codes)
        if not self._openings:
            return terms
        fits, joined = vocabulary.fits, words.joined()
        starts = np.flatnonzero(vocabulary.first.take(codes) & joined)
        first_unmatched = 0
        for start in starts[vocabulary.second[codes[starts + 1]]].tolist():
            if start < first_unmatched:
                continue
            longest: Term = ()
            growing: list[Term] = [(pattern,) for pattern in fits[codes[start]]]
            last = start
            while growing and joined[last]:
                last += 1
                grown = ((*term, pattern) for term in growing for pattern in fits[codes[last]])
                growing = [term for term in grown if term in self._openings]
                longest = next((term for term in growing if term in self.numbers), longest)
            if longest:
                first_unmatched = start + len(longest)
                terms[start:first_unmatched] = -1
                terms[start] = self.numbers[longest]
        return terms


def _terms(
    lexicon: Lexicon, tokeniser: str, code: str
) -> tuple[dict[Term, set[int]], dict[str, set[int]]]:
    """The categories of each term that is words, and of each that is not."""
    listed = [(term, n) for n, terms in enumerate(lexicon.terms.values()) for term in terms]
    words = tokenise(pl.Series([term.replace("*", STAR) for term, _ in listed]), tokeniser, code)
    strings = words.strings(np.arange(len(words.hashes))).str.replace_all(STAR, "*").to_list()
    columns: dict[Term, set[int]] = defaultdict(set)
    signs: dict[str, set[int]] = defaultdict(set)
    for (term, column), start, end in zip(listed, words.edges, words.edges[1:], strict=False):
        parts = tuple(strings[start:end])
        if is_symbol(term) or not "".join(parts).strip("*"):
            signs[term].add(column)
        else:
            columns[parts].add(column)
    return columns, signs


@lru_cache(maxsize=64)
def matcher_for(lexicon: Lexicon, tokeniser: str, code: str = ENGLISH) -> Matcher:
    return Matcher(lexicon, tokeniser, code)
