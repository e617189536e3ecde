"""A lexicon's entries that are not words: emoji, emoticons, bullets, C++."""

import re
from unicodedata import category

import numpy as np
import polars as pl

_PRESENTATION = "\ufe0f"  # keyboards differ in whether they add it to an emoji


def is_symbol(term: str) -> bool:
    """Whether cutting it into words would change it: `:p` is not the word p, nor `c++` c."""
    wordlike = term[:1].isalnum() or term[:1] in "'’*"
    smiley = len(term) <= 3 and term[-1:] in "():;|]["
    return (
        not wordlike
        or smiley
        or any(category(mark)[0] == "S" and mark not in "`´" for mark in term)
    )


class Symbols:
    """Counts a lexicon's symbols, given with the numbers of their categories.

    They match as they are written, the longest first. A last `*` after a letter is a wildcard.
    """

    def __init__(self, terms: dict[str, set[int]], categories: int) -> None:
        listed = sorted((term for term in terms if _pattern(term)), key=len, reverse=True)
        self._patterns = [_pattern(term) for term in listed]
        self._rows = {term.replace(_PRESENTATION, ""): row for row, term in enumerate(listed)}
        self._columns = np.zeros((len(listed), categories), np.int32)
        for row, term in zip(self._columns, listed, strict=True):
            row[list(terms[term])] = 1

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def count(self, texts: pl.Series) -> tuple[np.ndarray, np.ndarray]:
        """(text, category) counts, and (text,) counts of all symbols."""
        plain = texts.str.to_lowercase().str.replace_all(_PRESENTATION, "")
        matches = plain.str.extract_all("|".join(self._patterns))
        sizes = matches.list.len().to_numpy().astype(np.int32)
        each = matches.filter(sizes > 0).explode().to_list()
        rows = {text: self._row(text) for text in set(each)}
        listed = np.array([rows[text] for text in each], int)
        values = np.zeros((len(texts), self._columns.shape[1]), np.int32)
        np.add.at(values, np.repeat(np.arange(len(texts)), sizes), self._columns[listed])
        return values, sizes

    def _row(self, text: str) -> int:
        if text in self._rows:
            return self._rows[text]
        return next(row for term, row in self._rows.items() if text.startswith(term.rstrip("*")))


def _pattern(term: str) -> str:
    term = term.replace(_PRESENTATION, "")
    pattern = re.sub(r"(?<=\w)\\\*$", r"\\w*", pl.escape_regex(term))
    edges = [r"\b" if end.isalnum() else "" for end in (term[:1], term[-1:])]
    return edges[0] + pattern + edges[1]
