"""Ways to compare two turns. To add one, write a file with a `MEASURE` and name it here."""

from importlib import import_module

from accom_bayes.errors import InputError
from accom_bayes.features import Features
from accom_bayes.measures.category import category
from accom_bayes.measures.measure import Measure

_FILES = (
    "cosine",
    "lsm",
    "syntax",
    "jaccard",
    "length",
)
MEASURES: dict[str, Measure] = {n: import_module(f"{__name__}.{n}").MEASURE for n in _FILES}
EVERY_CATEGORY = "categories"


def named(name: str) -> Measure:
    """Any name that is not a measure's is a category's."""
    return MEASURES.get(name) or category(name)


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
    names = [f"{n}_" if n in (*MEASURES, EVERY_CATEGORY) else n for n in features.names]
    if measure.name not in (*names, EVERY_CATEGORY):
        raise InputError(
            f"Unknown measure {measure.name!r}. Use {', '.join(MEASURES)}, {EVERY_CATEGORY}, or "
            f"one of: {', '.join(names)}."
        )
    return [category(n, i) for i, n in enumerate(names) if measure.name in (n, EVERY_CATEGORY)]
