"""The cosine a . b / (|a| |b|) of two turns' rates of function words, by category."""

import numpy as np

from accom_bayes.features import Features
from accom_bayes.measures.measure import Measure


def _unit_vectors(features: Features) -> np.ndarray:
    """(turn, feature). A turn with no function word stays zero, so its cosine is 0."""
    values = features.rates
    norm = np.sqrt(np.einsum("ij,ij->i", values, values))
    return values / np.where(norm > 0, norm, 1)[:, None]


MEASURE = Measure(
    "cosine",
    "Function-word similarity",
    "the cosine of their feature vectors (0 where a vector was all zeros)",
    _unit_vectors,
    lambda a, b: np.einsum("ij,ij->i", a, b),
    crossed=lambda vectors, left, right: vectors[left] @ vectors[right].mT,
    bounds=(0, 1),
)
