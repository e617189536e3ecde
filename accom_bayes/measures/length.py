"""Likeness in length: 1 - |a - b| / (a + b), where a and b are two turns' numbers of words."""

from accom_bayes.features.protocol import BAG, KINDS, SEQUENCE, TEXTS, WORDED
from accom_bayes.measures import lsm
from accom_bayes.measures.measure import Measure

MEASURE = Measure(
    "length",
    "Similarity in length",
    "one minus their difference in length over their total length",
    lambda features: features.tokens[:, None].astype(float),
    lsm.MEASURE.compare,
    kinds=(*KINDS, BAG, WORDED, SEQUENCE, TEXTS),
    baselines=("turn", "paper", "local"),  # strangers of the same length would cancel it
    negligible=None,
    uptake=False,
    bounds=(0, 1),
)
