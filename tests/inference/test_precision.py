"""What an unclear estimate excludes, and how many conversations would settle it."""

import numpy as np
import pytest
from scipy import stats

from accom_bayes.findings.unclear import what_is_excluded
from accom_bayes.inference.estimate import NUTS, Estimate
from accom_bayes.inference.precision import precision

STANDARD = np.random.default_rng(0).permutation(stats.norm.ppf((np.arange(4000) + 0.5) / 4000))


def estimate(mean, error, **fields):
    return Estimate(mean + error * STANDARD, NUTS, **fields)


def share_settled(truth, conversations, sd, **fields):
    """Over evenly spaced quantiles of the estimates that so many conversations would give."""
    error = sd / np.sqrt(conversations)
    means = truth + error * stats.norm.ppf((np.arange(200) + 0.5) / 200)
    return np.mean([estimate(mean, error, **fields).verdict != "unclear" for mean in means])


def test_the_standardised_size_is_the_far_end_of_the_interval_for_cohens_d():
    values = np.random.default_rng(1).normal(-0.2, 3, 100)
    found = precision(estimate(values.mean(), stats.sem(values)), 100)
    d = values.mean() / values.std(ddof=1)
    assert found.standardised == pytest.approx(abs(d) + 1.96 / 10, rel=0.01)
    assert found.excludes == pytest.approx(found.standardised * values.std(ddof=1), rel=0.01)


@pytest.mark.parametrize("fields", [{}, {"family": 8}, {"placebo": 0.005}])
def test_an_effect_of_the_size_estimated_is_shown_four_times_in_five(fields):
    needed = precision(estimate(0.012, 0.01, **fields), 100).to_show
    assert share_settled(0.012, needed, 0.1, **fields) == pytest.approx(0.8, abs=0.02)


def test_it_is_settled_four_times_in_five_at_the_worst_truth():
    needed = precision(estimate(0.002, 0.01, negligible=0.01), 100).to_settle
    shares = [share_settled(t, needed, 0.1, negligible=0.01) for t in np.linspace(0, 0.012, 7)]
    assert min(shares) == pytest.approx(0.8, abs=0.03)


def test_the_sentence_rounds_outward_and_gives_only_numbers_that_help():
    def said(mean, **fields):
        return what_is_excluded("uptake", [estimate(mean, 0.01, **fields)], 100)

    assert "beyond ±0.035 (standardised, ±0.35). About 380 conversations" in said(-0.015)
    assert "size estimated, and 1,300 to settle it" in said(-0.015, negligible=0.01)
    assert "size estimated" not in said(0.001, negligible=0.01)
    assert said(0).endswith("over 1,000 times as many conversations.")
