"""Short ways to reach the steps of an analysis."""

from accom_bayes.analysis import Analysis
from accom_bayes.plan import Plan


def analysis(source, **choices):
    return Analysis(source, Plan(**choices))


def long_table(source, measure=None, **choices):
    return analysis(source, measure=measure, **choices).table


def measure_turns(corpus, **choices):
    return analysis(corpus, **choices).turns
