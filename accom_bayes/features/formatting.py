"""How a message is set out, rather than what it says."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from accom_bayes.features.languages import ENGLISH, language
from accom_bayes.features.tokens import prose, respelt

_PATTERNS = {
    "lists": r"(?m)^[ \t]*(?:(?:[-*+•◦‣]|\d{1,3}[.)])[ \t]+|・|\d{1,3}[、．）])\S",
    "headings": r"(?m)^[ ]{0,3}#{1,6}[ \t]+\S",
    "bold": r"\*\*[^*\s](?:[^*\n]*[^*\s])?\*\*",
    # A joined sequence is one emoji, and so is a flag's pair of letters.
    "emoji": r"\p{Regional_Indicator}{2}|"
    r"(?:\p{Emoji_Presentation}|\p{Extended_Pictographic}\x{FE0F})"
    r"(?:\p{Emoji_Modifier}|\x{FE0F}|\x{200D}\p{Extended_Pictographic})*",
    "exclamations": r"[!！]+(?:[^=\[]|$)",
    "questions": r"[?？]+",
    "capitals": r"\b\p{Lu}{2,}\b",
    # Without the possessive, which looks the same after a noun.
    "contractions": r"(?i)\w(?:n't|'re|'ve|'ll|'m|'d)\b|"
    r"\b(?:it|that|he|she|there|here|what|who|let)'s\b",
}


class Formatting:
    """Counts of list items, headings, bold spans, emoji, exclamation and question marks, words in
    capitals and contractions, outside code and URLs."""

    kind, measure = "counts", "formatting"
    names = tuple(_PATTERNS)
    version = "1"

    def names_in(self, code: str) -> list[str]:
        """Contractions are English, and Chinese and Japanese have no capitals."""
        cased = "Han" not in language(code).script
        lacks = {"contractions": code != ENGLISH, "capitals": not cased}
        return [name for name in self.names if not lacks.get(name)]

    @property
    def about(self) -> dict[str, Any]:
        description = f"its counts of {', '.join(self.names)}"
        return {"extractor": "formatting", "description": description, "tokeniser": "default"}

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        plain = respelt(prose(pl.Series(values=texts, dtype=pl.String)))
        plain = plain.str.replace_all(r"`[^`\n]+`", " ")
        return np.column_stack([plain.str.count_matches(p).to_numpy() for p in _PATTERNS.values()])
