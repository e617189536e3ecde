import numpy as np

from accom_bayes.measures.measure import Measure

# Style matching is defined on percentages, with this added to keep 0/0 away.
_GUARD = 0.0001 / 100

MEASURE = Measure(
    "lsm",
    "Language style matching",
    "Language Style Matching, averaged over the categories",
    lambda features: features.rates,
    lambda a, b: (1 - np.abs(a - b) / (np.abs(a) + np.abs(b) + _GUARD)).mean(axis=1),
)
