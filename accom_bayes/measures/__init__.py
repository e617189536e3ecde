"""Ways to compare two turns. To add one, write a file with a `MEASURE` and name it here."""

from dataclasses import replace
from importlib import import_module
from typing import Any

from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.features import Features
from accom_bayes.features.protocol import SCORED
from accom_bayes.measures import own
from accom_bayes.measures.category import category
from accom_bayes.measures.formatting import PREFIX, feature
from accom_bayes.measures.measure import Measure
from accom_bayes.plan import FUNCTION, SCORE

_FILES = (
    *("cosine", "function_words", "lsm", "rlsm", "words", "lemmas", "bigrams", "expressions"),
    *("pos", "syntax", "meaning", "formatting", "jaccard", "length"),
)
MEASURES: dict[str, Measure] = {n: import_module(f"{__name__}.{n}").MEASURE for n in _FILES}
EVERY_CATEGORY, EVERY_LEVEL = "categories", "levels"
PLAIN = {name: name for name in _FILES} | {
    **{"cosine": "function words", "lsm": "style matching (LSM)", "rlsm": "reciprocal LSM"},
    **{"words": "vocabulary", "bigrams": "word pairs", "pos": "parts of speech", "jaccard": "sets"},
    "function_words": "single function words",
}
LEVELS = tuple(name for name in _FILES if name not in ("lsm", "jaccard", "length"))


def named(name: str) -> Measure:
    """A name that is not a measure's, and has none of the prefixes, is that of a category."""
    for prefix, measure in ((PREFIX, feature), (SCORE, own.score), (FUNCTION, own.function)):
        if name.startswith(prefix):
            return measure(name)
    return own.UNNAMED if name == own.UNNAMED.name else MEASURES.get(name) or category(name)


def is_several(name: str) -> bool:
    """Whether a name stands for all the parts of a measure."""
    return name in {measure.parts for measure in MEASURES.values()}


def expanded(measure: Measure, features: Features) -> list[Measure]:
    """The measure, checked against the features; or for `categories`, each of them."""
    if features.kind not in measure.kinds:
        if features.kind == SCORED:
            raise TooLittleData(f"`{measure.name}` needs text, and a score uses none.")
        fitting = [name for name, m in MEASURES.items() if features.kind in m.kinds]
        raise InputError(
            f"`{measure.name}` cannot compare features of the kind {features.kind!r}. Use one of: "
            f"{', '.join(fitting)}."
        )
    if measure.name.startswith(FUNCTION) and features.compare:
        return [replace(measure, compare=features.compare)]
    if measure.name in MEASURES or features.kind == SCORED:
        return [measure]
    names = [
        f"{n}_" if n in (*MEASURES, EVERY_CATEGORY, EVERY_LEVEL) else n for n in features.names
    ]
    part = category
    if measure.name.startswith(PREFIX):
        names, part = [PREFIX + name for name in features.names], feature
    if measure.name not in names and not is_several(measure.name):
        raise InputError(
            f"Unknown measure {measure.name!r}. Use {', '.join(MEASURES)}, {EVERY_LEVEL}, "
            f"{EVERY_CATEGORY}, or one of: {', '.join(names)}."
        )
    return [
        part(n, i) for i, n in enumerate(names) if measure.name == n or is_several(measure.name)
    ]


def level(name: str, features: dict[str, Any]) -> str:
    """In plain words, what a measure compares, from how its extractor describes itself."""
    if name == own.UNNAMED.name:
        return "your own measure"
    if name in ("cosine", "jaccard"):
        if features.get("extractor", "function_words") not in ("function_words", "syntax"):
            return "your extractor's features"
        if features.get("lexicon", "function_words") != "function_words":
            return "your word list's categories"
    return PLAIN.get(name, f"“{name.removeprefix(PREFIX).removeprefix(SCORE)}”")
