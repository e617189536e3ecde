"""Reciprocal LSM (Müller-Frommeyer et al. 2019)."""

from dataclasses import replace

import numpy as np

from accom_bayes.measures import lsm


def _reciprocal(reply: np.ndarray, source: np.ndarray) -> np.ndarray:
    """LSM over the categories that the turn answered has. The others gave nothing to match."""
    offered = source != 0
    return (lsm.by_category(reply, source) * offered).sum(axis=1) / np.maximum(
        offered.sum(axis=1), 1
    )


MEASURE = replace(
    lsm.MEASURE,
    name="rlsm",
    label="Reciprocal style matching",
    description="reciprocal Language Style Matching, averaged over the categories that the turn "
    "answered had",
    vectors=lambda features: features.rates,
    compare=_reciprocal,
    baselines=("matched", "turn", "drawn", "local"),  # `paper` may draw a turn with no category
    answerable=lambda features: (features.values != 0).any(axis=1),
)
