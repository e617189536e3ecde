"""Ways to compare two turns. To add one, write a file with a `MEASURE` and name it here."""

from importlib import import_module
from typing import Any

from accom_bayes.errors import InputError
from accom_bayes.features import Features
from accom_bayes.measures.category import category
from accom_bayes.measures.formatting import PREFIX, feature
from accom_bayes.measures.measure import Measure

_FILES = (
    *("cosine", "lsm", "rlsm", "words", "lemmas", "bigrams", "expressions", "pos", "syntax"),
    *("meaning", "formatting", "jaccard", "length"),
)
MEASURES: dict[str, Measure] = {n: import_module(f"{__name__}.{n}").MEASURE for n in _FILES}
EVERY_CATEGORY, EVERY_LEVEL = "categories", "levels"
PLAIN = {name: name for name in _FILES} | {
    **{"cosine": "function words", "lsm": "style matching (LSM)", "rlsm": "reciprocal LSM"},
    **{"words": "vocabulary", "bigrams": "word pairs", "pos": "parts of speech", "jaccard": "sets"},
}
LEVELS = tuple(name for name in _FILES if name not in ("lsm", "jaccard", "length"))


def named(name: str) -> Measure:
    """Any name that is not a measure's is a part of one: a category, or a feature of formatting."""
    return MEASURES.get(name) or (feature if name.startswith(PREFIX) else category)(name)


def is_several(name: str) -> bool:
    """Whether a name stands for all the parts of a measure."""
    return name in {measure.parts for measure in MEASURES.values()}


def expanded(measure: Measure, features: Features) -> list[Measure]:
    """The measure, checked against the features; or for `categories`, each of them."""
    if features.kind not in measure.kinds:
        fitting = [name for name, m in MEASURES.items() if features.kind in m.kinds]
        raise InputError(
            f"`{measure.name}` cannot compare features of the kind {features.kind!r}. Use one of: "
            f"{', '.join(fitting)}."
        )
    if measure.name in MEASURES:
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
    if name in ("cosine", "jaccard"):
        if features.get("extractor", "function_words") not in ("function_words", "syntax"):
            return "your extractor's features"
        if features.get("lexicon", "function_words") != "function_words":
            return "your word list's categories"
    return PLAIN.get(name, f"“{name.removeprefix(PREFIX)}”")
