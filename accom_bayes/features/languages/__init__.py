"""The languages that have word lists: a folder each. docs/languages.md says what one holds."""

import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path

import polars as pl

from accom_bayes.errors import NotInstalled

FOLDER = Path(__file__).parent
COVERED = tuple(sorted(path.parent.name for path in FOLDER.glob("*/language.toml")))
ENGLISH = "en"
STAR = "ǂ"  # a letter, so that a wildcard passes through the tokeniser
# Others that are written without spaces, and that ICU has a dictionary for.
_UNSPACED = ("th", "lo", "km", "my")


@dataclass(frozen=True)
class Language:
    """How a language is cut into words: the fields of its `language.toml`."""

    code: str
    names: tuple[str, ...] = ()
    script: str = ""
    segmenter: str = ""
    formal: tuple[str, ...] = ()
    rules: tuple[tuple[str, str], ...] = ()
    whole: str = ""
    words: tuple[tuple[str, str], ...] = ()

    def marked(self, texts: pl.Series) -> pl.Series:
        """With a mark on the formal "you", where only its capital tells it."""
        if not self.formal:
            return texts
        return texts.str.replace_all(rf"([\w,;] )({'|'.join(self.formal)})\b", "${1}${2}_formal")

    def spaced(self, texts: pl.Series) -> pl.Series:
        """Lower-case texts with a space at each boundary between words."""
        if not (self.segmenter or self.rules or self.words):
            return texts
        segment, parts = _segmenter(self.segmenter, self.code), _word_splitter(self)
        each = partial(re.compile(r"'?\w[\w'-]*").sub, lambda word: parts(word[0]))
        return pl.Series([each(segment(text)) for text in texts], dtype=pl.String)


@cache
def language(code: str) -> Language:
    if code not in COVERED:
        return Language(code, segmenter="icu" if code in _UNSPACED else "")
    given = tomllib.loads((FOLDER / code / "language.toml").read_text("utf-8"))
    given["rules"] = map(tuple, given.get("rules", ()))
    given["words"] = given.get("words", {}).items()
    given = {key: value if isinstance(value, str) else tuple(value) for key, value in given.items()}
    return Language(code, **given)


@cache
def _word_splitter(language: Language) -> Callable[[str], str]:
    """A function that puts spaces between the parts of a fused word, such as French `j'ai`."""
    rules = [(re.compile(pattern), into) for pattern, into in language.rules]
    fused, whole = dict(language.words), set(language.whole.split())

    def parts(word: str) -> str:
        for pattern, into in () if word in whole else rules:
            word = pattern.sub(into, word)
        return " ".join(fused.get(part, part) for part in word.split())

    return lru_cache(maxsize=200_000)(parts)


def _segmenter(name: str, code: str) -> Callable[[str], str]:
    if name == "icu":
        from icu4py.breakers import WordBreaker

        return lambda text: _wildcards_rejoined(" ".join(WordBreaker(text, code)))
    if name == "mecab":
        try:
            import fugashi
            import unidic_lite
        except ImportError:
            raise NotInstalled(
                "Japanese needs a dictionary of 250 MB. In a checkout, install it with: "
                "pip install '.[japanese]'"
            ) from None
        # One for each call, since a tagger cannot serve two threads.
        tagger = fugashi.GenericTagger(
            f'-Owakati -r "{unidic_lite.DICDIR}/mecabrc" -d "{unidic_lite.DICDIR}"'
        )
        return lambda text: _wildcards_rejoined(
            "\n".join(map(tagger.parse, text.replace("\0", " ").split("\n")))
        )
    return str


def _wildcards_rejoined(text: str) -> str:
    """A lexicon's wildcard, which the matcher writes as a letter, stays on its word."""
    return text.replace(f" {STAR}", STAR) if STAR in text else text
