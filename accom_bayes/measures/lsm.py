import numpy as np

from accom_bayes.features import Features
from accom_bayes.measures.measure import Measure

# Style matching is defined on percentages, with this added to keep 0/0 away.
_GUARD = 0.0001 / 100


def known(features: Features, values: np.ndarray) -> np.ndarray:
    """With blanks for the categories that a turn's language does not have."""
    values = values.astype(float)
    for name, turns in features.lacking.items():
        values[turns, features.names.index(name)] = np.nan
    return values


def by_category(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return 1 - np.abs(a - b) / (np.abs(a) + np.abs(b) + _GUARD)


MEASURE = Measure(
    "lsm",
    "Language style matching",
    "Language Style Matching, averaged over the categories",
    lambda features: known(features, features.rates),
    lambda a, b: np.nanmean(by_category(a, b), axis=1),
)
