"""Short ways to reach the steps of an analysis."""

import importlib.util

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
