"""Language Style Matching: the mean over categories of 1 - |a - b| / (a + b), for rates a and b."""

import numpy as np

from accom_bayes.features import Features
from accom_bayes.measures.measure import Measure

# Style matching is defined on percentages, with this added to keep 0/0 away.
_GUARD = 0.0001 / 100


def _rates(features: Features) -> np.ndarray:
    """(turn, category), with NaN for the categories that a turn's language does not have."""
    rates = features.rates.astype(float)
    for name, turns in features.lacking.items():
        rates[turns, features.names.index(name)] = np.nan
    return rates


def by_category(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(n, category) matching, from two (n, category) arrays of rates."""
    return 1 - np.abs(a - b) / (np.abs(a) + np.abs(b) + _GUARD)


MEASURE = Measure(
    "lsm",
    "Language style matching",
    "Language Style Matching, averaged over the categories",
    _rates,
    lambda a, b: np.nanmean(by_category(a, b), axis=1),
    bounds=(0, 1),
)
