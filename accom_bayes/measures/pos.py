"""The cosine of two turns' counts of part-of-speech n-grams, net of repeated words."""

import numpy as np

from accom_bayes.features.bags import Structures
from accom_bayes.features.protocol import BAG, WORDED
from accom_bayes.measures.lemmas import parser
from accom_bayes.measures.measure import Measure
from accom_bayes.measures.repeats import NOTE, StructureCounts
from accom_bayes.measures.words import dot


def _cosine(first: StructureCounts, second: StructureCounts) -> np.ndarray:
    a, b = (side.astype(float) for side in first.net_of_repeats(second))
    return dot(a, b) / np.sqrt(np.maximum(dot(a, a) * dot(b, b), 1))


MEASURE = Measure(
    "pos",
    "Similarity in parts of speech",
    "the cosine of their counts of those (0 where a turn had none)",
    StructureCounts.of,
    _cosine,
    extractor=lambda plan: Structures(parser(plan), plan.ngram or 2, plan.keep_repeats),
    options=("pipeline", "ngram", "keep_repeats", "cache_vectors"),
    kinds=(WORDED, BAG),
    parts=None,
    additive=False,
    note=NOTE,
    bounds=(0, 1),
)
