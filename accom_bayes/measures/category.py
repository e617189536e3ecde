"""One category of a lexicon: 1 - |a - b|, where a and b are its rates in the two turns."""

from dataclasses import replace

import numpy as np

from accom_bayes.measures.measure import Measure
from accom_bayes.style import CATEGORIES


def category(name: str, column: int = 0) -> Measure:
    """Its `column` in the features is known only once they are, so `expanded` gives it."""
    return Measure(
        name,
        f"Similarity in {CATEGORIES.get(name, name)}",
        f"one minus the absolute difference in their rate of “{name}”",
        lambda features: replace(features, values=features.values[:, [column]]).rates[:, 0],
        lambda a, b: 1 - np.abs(a - b),
        negligible=None,  # categories differ too much in how far they vary
        bounds=(-np.inf, 1),
        column=column,
        rare=True,
    )
