"""Word lists: the built-in ones, and a user's."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from accom_bayes.corpus.files import on_disk
from accom_bayes.errors import InputError
from accom_bayes.features.languages import ENGLISH, FOLDER
from accom_bayes.features.liwc import read_dic, read_dicx
from accom_bayes.output import PathLike

CUSTOM, A_FOLDER = "custom", "a local model"  # in records, for the names of a user's files
_OURS = ("function_words", "style")
PERSONAL = ("i", "you", "you_formal")  # categories that swap from one speaker to the other


class Lexicon:
    """Terms by category. A term is a word or a phrase, and `*` stands for any letters.

    Examples
    --------
    >>> Lexicon({"article": ["a", "an", "the"], "hedge": ["seem*", "sort of"]}).categories
    ('article', 'hedge')
    """

    def __init__(self, terms: Mapping[str, Iterable[str]], name: str = CUSTOM) -> None:
        if any(isinstance(listed, str) for listed in terms.values()):
            raise InputError(f"Lexicon {name}: give each category a list of terms, not a string.")
        self.name = name
        self.terms = {
            category: tuple(sorted({" ".join(term.lower().split()) for term in listed}))
            for category, listed in terms.items()
        }
        if not any(self.terms.values()):
            raise InputError(f"Lexicon {name} has no terms.")
        self.categories = tuple(self.terms)
        self.hash = hashlib.sha256(json.dumps(self.terms).encode()).hexdigest()[:16]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lexicon) and self.hash == other.hash

    def __hash__(self) -> int:
        return int(self.hash, 16)

    def __repr__(self) -> str:
        return f"<Lexicon {self.name} ({self.hash}): {', '.join(self.categories)}>"


def recorded_name(name: str) -> str:
    """A lexicon's name in what may be saved. A user's is that of a file, so is private."""
    return name if name in _OURS else CUSTOM


@cache
def built_in(code: str) -> Lexicon:
    return load_lexicon(FOLDER / code / "function_words.dic")


def personal_words(code: str) -> list[str]:
    return [term for name in PERSONAL for term in built_in(code).terms.get(name, ())]


def single_function_words(code: str) -> list[str]:
    """The built-in list, without its phrases."""
    return [term for terms in built_in(code).terms.values() for term in terms if " " not in term]


def stop_words(code: str) -> list[str]:
    """Its function words; and for English, scikit-learn's stop words."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return [*single_function_words(code), *(ENGLISH_STOP_WORDS if code == ENGLISH else ())]


def load_lexicon(source: Lexicon | Mapping[str, Iterable[str]] | PathLike | None = None) -> Lexicon:
    """A `.dic` or `.dicx` file, terms by category, or with None the built-in function words."""
    if isinstance(source, Lexicon):
        return source
    if isinstance(source, Mapping):
        return Lexicon(source)
    if source is None:
        return built_in(ENGLISH)
    path = Path(source).expanduser()
    lines = list(replace(on_disk(path), conversations=False).lines())
    spreadsheet = path.suffix.lower() in (".dicx", ".csv")
    return Lexicon((read_dicx if spreadsheet else read_dic)(lines, str(path)), path.stem)
