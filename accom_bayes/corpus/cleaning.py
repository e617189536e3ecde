"""Taking out what no one said: transcribers' markup, and text that the user names."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from accom_bayes.errors import InputError

# Only known events, because other brackets hold speech or code. The list is model-written.
_EVENTS = (
    "(?:non)?vocal ?sound|disfmarker|gap|(?:long |short )?pause|silence|(?:background )?noise"
    "|laugh(?:s|ter|ing)?|chuckles?|giggles?|sigh(?:s|ing)?|cough(?:s|ing)?|clears throat|sniffs?"
    "|breath|inaudible|unintelligible|indistinct|cross-? ?talk|applause|foreign language"
    "|blank_audio"
)
_EVENT = rf" ?(?:{_EVENTS})(?: [\d:.]+)? ?"
_MARKUP = rf"(?i)(?:\[{_EVENT}\]|\{{{_EVENT}\}}|<{_EVENT}/?>|\({_EVENT}\)|\[music\])"
_THINK = "(?:think|thinking|thought|reasoning)>"
# A reply may be cut off while it reasons, and some templates put the opening tag in the prompt.
_REASONING = rf"(?s)\A(?:<{_THINK}.*?(?:</{_THINK}|\z)|(?:[^<]|<[^t])*?\n</think>\n)"
_SPEECH = r"[\w\p{So}]"


class Cleaner:
    """It counts into `left_out`. A message that it empties is marked, to be left out whole."""

    def __init__(self, phrases: Sequence[str], left_out: Counter[str]) -> None:
        # The longest first, so that one phrase inside another does not break it up.
        ordered = sorted(set(phrases), key=lambda phrase: (-len(phrase), phrase))
        self._patterns = {phrase: _pattern(phrase) for phrase in ordered}
        self._left_out, self.unmatched = left_out, set(ordered)

    def uncounted(self) -> "Cleaner":
        return Cleaner(list(self._patterns), Counter())

    def without_markup(self, texts: pl.Series) -> tuple[pl.Series, pl.Series]:
        texts, emptied, marks = _without(texts, _MARKUP, rf"\B{_MARKUP}", " ")
        self._left_out["transcribers' marks, such as [laughs]"] += marks
        self._left_out["messages that held only such marks"] += int(emptied.sum())
        return texts, emptied

    def without_reasoning(self, texts: pl.Series, who: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
        """A model's reasoning comes before its reply. A user who pastes some has said it."""
        found = texts.str.contains("</?(?:think|thought|reasoning)")
        if not found.any():
            return texts, found
        labels = who.select(pl.coalesce(name for name in ("role", "speaker") if name in who))
        human = labels.to_series().str.contains("(?i)^(user|human|prompter)$").fill_null(False)
        found = texts.str.contains(_REASONING) & ~human
        self._left_out["passages of a model's reasoning"] += int(found.sum())
        texts = texts.str.replace(_REASONING, "").str.strip_chars().zip_with(found, texts)
        return texts, found & (texts == "")

    def without_phrases(self, texts: pl.Series) -> tuple[pl.Series, pl.Series]:
        gone = _none_of(texts)
        for phrase, pattern in self._patterns.items():
            texts, emptied, found = _without(texts, pattern, pattern, "${before}\n")
            self._left_out["messages dropped by --drop-text"] += int(emptied.sum())
            self._left_out["phrases dropped by --drop-text"] += found - int(emptied.sum())
            gone |= emptied
            if found:
                self.unmatched.discard(phrase)
        return texts, gone


def _none_of(texts: pl.Series) -> pl.Series:
    return pl.Series(np.zeros(len(texts), bool))


def _pattern(phrase: str) -> str:
    """Several words match anywhere. One word is everyday speech unless it is a whole sentence."""
    if not (bare := phrase.strip().rstrip(".!?,:;… ")):
        raise InputError(f"--drop-text {phrase!r} has no words. Give a message or a phrase.")
    words = [re.sub("['’‘]", "['’‘]", pl.escape_regex(word)) for word in bare.split()]
    if len(words) == 1:
        return rf"(?im)(?P<before>^|[.!?…] +){words[0]}(?:[.!?…]+(?:\s|$)|[ \t]*$)"
    start, end = (r"\b" if edge.isalnum() else "" for edge in (bare[0], bare[-1]))
    return rf"(?i){start}{r'\s+'.join(words)}{end}[.!?,:;…]*"


def _without(
    texts: pl.Series, quick: str, pattern: str, put: str
) -> tuple[pl.Series, pl.Series, int]:
    """The texts, which of them it emptied, and the number of matches."""
    rows, emptied = texts.str.contains(quick).arg_true(), _none_of(texts)
    if rows.is_empty():
        return texts, emptied, 0
    before = texts.gather(rows)
    found = before.str.count_matches(pattern)
    if not found.sum():
        return texts, emptied, 0
    after = before.str.replace_all(pattern, put).str.strip_chars()
    empty = ~after.str.contains(_SPEECH) & (found > 0)
    after = after.set(empty, "")
    return texts.clone().scatter(rows, after), emptied.scatter(rows, empty), int(found.sum())
