import numpy as np

from accom_bayes.measures.measure import Measure

# Style matching is defined on percentages, with this added to keep 0/0 away.
_GUARD = 0.0001 / 100


def by_category(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return 1 - np.abs(a - b) / (np.abs(a) + np.abs(b) + _GUARD)


MEASURE = Measure(
    "lsm",
    "Language style matching",
    "Language Style Matching, averaged over the categories",
    lambda features: features.rates,
    lambda a, b: by_category(a, b).mean(axis=1),
)
