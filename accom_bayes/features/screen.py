"""Which turns an extractor may measure, given their languages."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from accom_bayes.errors import TooLittleData
from accom_bayes.features.function_words import FunctionWords
from accom_bayes.features.language import code_of, name_of
from accom_bayes.features.languages import ENGLISH
from accom_bayes.features.reader import Reader
from accom_bayes.sentences import listed

OTHER_LANGUAGE = "conversations in a language that the lexicon or model does not cover"
STRAY = "turns in another language than their conversation's"
_ADVICE = "--measure words, bigrams and formatting work in any language."


@dataclass(frozen=True)
class Screen:
    """The outcome of checking an extractor against a corpus's languages.

    `kept` is a (turn,) mask. If over 90% of the conversations are in a language that the extractor
    does not cover, `problem` is the error to raise.
    """

    kept: np.ndarray
    left_out: dict[str, int]
    notes: list[str]
    problem: Exception | None

    @classmethod
    def of(cls, reader: Reader, extractor: Any, any_language: bool) -> "Screen":
        """An extractor's method `covers(usual)`, if any, gives its languages, or None for all.

        `usual` is the corpus's commonest language.
        """
        languages, notes = reader.languages, []
        built_in = isinstance(extractor, FunctionWords) and extractor.built_in
        own_lists = built_in or getattr(extractor, "function_words", False)
        if any_language and own_lists:
            notes.append("--any-language changes nothing: each language has its own list.")
        strict = own_lists or not any_language
        covers = (
            getattr(extractor, "covers", lambda _: None)(languages.commonest) if strict else None
        )
        if built_in and (extractor.tokeniser, languages.commonest) == ("paper", ENGLISH):
            covers = {ENGLISH}  # as the first paper's corpus was
        uncovered = [
            c
            for c in languages.counts
            if c in reader.without_dictionary or not (covers is None or c in covers)
        ]
        foreign = np.asarray(languages.codes.isin(uncovered))
        covered = ~foreign[reader.corpus.turns["conversation"].to_numpy()]
        stray = languages.stray & covered & strict
        notes += map(str, reader.without_dictionary.values())
        given = reader.corpus.conversations.get("language")
        if given is not None and not all(map(code_of, given.dropna().unique())):
            notes.append("Where `language` names no language, it was recognised from the text.")
        problem: Exception | None = None
        if foreign.mean() > 0.9:
            problem = reader.without_dictionary.get(uncovered[0]) or TooLittleData(
                _refusal(extractor, uncovered[0], covers)
            )
        counts = {OTHER_LANGUAGE: int(foreign.sum()), STRAY: int(stray.sum())}
        return cls(covered & ~stray, {why: n for why, n in counts.items() if n}, notes, problem)


def _refusal(extractor: Any, code: str, covers: set[str] | None) -> str:
    said = f"These conversations are in {name_of(code)}"
    known = listed(sorted(map(name_of, covers or ())) or ["another language"])
    if getattr(extractor, "function_words", False):
        return f"{said}, which has no list of function words. {_ADVICE}"
    if not isinstance(extractor, FunctionWords):
        return (
            f"{said}, and this measure's list or model is for {known}. Name another with "
            "--pipeline or --embedding, or use it regardless with --any-language. " + _ADVICE
        )
    if extractor.built_in:
        return (
            f"{said}, which has no list of function words. {_ADVICE} Or give a list with --lexicon "
            "FILE. If that is not their language, name it with --language."
        )
    return (
        f"{said}, and the lexicon {extractor.lexicon.name} seems to be in {known}. Give one in "
        "their language, or use it regardless with --any-language."
    )
