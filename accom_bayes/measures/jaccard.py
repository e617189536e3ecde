"""The Jaccard index of two turns' sets: their intersection's size over their union's."""

from typing import Any

import numpy as np

from accom_bayes.measures.measure import Measure


def _jaccard(a: Any, b: Any) -> np.ndarray:
    """(n,) from two sparse (n, member) matrices. It is 0 where both sets are empty."""
    shared = np.diff(a.multiply(b).tocsr().indptr)
    return shared / np.maximum(np.diff(a.indptr) + np.diff(b.indptr) - shared, 1)


MEASURE = Measure(
    "jaccard",
    "Similarity of sets",
    "the Jaccard index of their sets",
    lambda features: features.values,
    _jaccard,
    kinds=("set",),
    uptake=False,
    parts=None,
    bounds=(0, 1),
)
