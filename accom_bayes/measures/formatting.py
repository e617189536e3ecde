"""The simple matching coefficient of which features of formatting two turns have."""

from dataclasses import replace

import numpy as np

from accom_bayes.features import Formatting
from accom_bayes.measures.measure import Measure

PREFIX = "formatting:"

# Whether a turn has a feature, since rates would let the commonest drown the rest.
MEASURE = Measure(
    "formatting",
    "Similarity in formatting",
    "the share of those features that both turns had, or both lacked",
    lambda features: np.asarray(features.values) > 0,
    lambda a, b: (a == b).mean(axis=1),
    extractor=lambda plan: Formatting(),
    options=(),
    negligible=None,
    bounds=(0, 1),
    parts=f"{PREFIX}each",
    rare=True,
)


def feature(name: str, column: int = 0) -> Measure:
    """One feature of formatting, named as in `formatting:emoji`."""
    return replace(
        MEASURE,
        name=name,
        label=f"Similarity in {name.removeprefix(PREFIX)}",
        description=f"1 if both or neither had {name.removeprefix(PREFIX)}, and otherwise 0",
        vectors=lambda features: np.asarray(features.values[:, [column]]) > 0,
        column=column,
        parts=None,
    )
