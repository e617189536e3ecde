"""Short ways to reach the steps of an analysis."""

import importlib.util

import numpy as np
import pandas as pd
import pytest

from accom_bayes.analysis import Analysis
from accom_bayes.plan import Plan

needs_model = pytest.mark.skipif(
    not importlib.util.find_spec("en_core_web_sm"), reason="en_core_web_sm is not installed"
)


def analysis(source, **choices):
    return Analysis(source, Plan(**choices))


def long_table(source, measure=None, **choices):
    return analysis(source, measure=measure, **choices).table


def measure_turns(corpus, **choices):
    return analysis(corpus, **choices).turns


def cut_monologues(texts, seed=0):
    """Each text as a chat with no partner: 11 turns a side, of about 15 and 100 words."""
    rng, rows = np.random.default_rng(seed), []
    for number, text in enumerate(texts):
        sizes = np.ceil(np.tile([15, 100], 11) * np.exp(0.8 * rng.normal(size=22))).astype(int)
        spoken = text.split()
        start = rng.integers(max(len(spoken) - sizes.sum(), 0) + 1)
        for place, (size, end) in enumerate(zip(sizes, start + sizes.cumsum(), strict=True)):
            if end <= len(spoken):
                role = ("user", "model")[place % 2]
                rows.append((number, role, " ".join(spoken[end - size : end])))
    return pd.DataFrame(rows, columns=["conversation", "role", "text"])
