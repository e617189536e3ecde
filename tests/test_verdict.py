"""The one rule, by which every estimate is judged."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import norm

from accom_bayes.bayes.contrasts import Effects, compare
from accom_bayes.intervals import describe
from accom_bayes.verdict import verdict

NOISE = np.random.default_rng(0).permutation(norm.ppf(np.linspace(0.0005, 0.9995, 2000)))


def row(estimate, sd, **more):
    return {
        "estimate": estimate,
        "lower": estimate - 1.96 * sd,
        "upper": estimate + 1.96 * sd,
    } | more


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (row(3, 1), "positive"),
        (row(-3, 1), "negative"),
        (row(1, 1), "unclear"),
        (row(0, 1, rope=2.5), "negligible"),
        (row(1, 1, rope=2.5), "unclear"),
        (row(3, 1, placebo=2), "unclear"),
        (row(3, 1, placebo=6), "unclear"),
        (row(0, 1, placebo=-3), "unclear"),
        (row(3, 0.1, placebo=3, rope=1), "negligible"),
        (row(3, 1, placebo=np.nan, rope=np.nan), "positive"),
        (row(np.nan, np.nan, rope=1), "unclear"),
    ],
)
def test_the_rule(given, expected):
    assert verdict(given) == expected


@pytest.mark.parametrize("tried", [2, 10, 60])
def test_many_comparisons_take_bonferronis_threshold(tried):
    needed = norm.isf(0.025 / tried)
    assert verdict(row(needed + 0.01, 1), tried) == "positive"
    assert verdict(row(needed - 0.01, 1), tried) == "unclear"


def test_an_end_within_monte_carlo_error_of_zero_is_unclear():
    assert verdict(row(2.0, 1, mcse=0.01)) == "positive"
    assert verdict(row(2.0, 1, mcse=0.05)) == verdict(row(-2.0, 1, mcse=0.05)) == "unclear"


@pytest.mark.parametrize("correlation", [0, 0.8])
def test_monte_carlo_error_is_the_spread_of_an_end_over_runs(correlation):
    noise = np.random.default_rng(1).normal(size=(400, 2000))
    runs = pd.DataFrame(map(describe, lfilter([1], [1, -correlation], noise)))
    assert runs["mcse"].mean() == pytest.approx(runs["lower"].std(), rel=0.25)


def contrast(a, b, sd, placebos=(0, 0)):
    sides = (
        Effects(name, {"beta1": mean + sd * noise}, {"beta1": placebo}, {"beta1": 0.005})
        for name, mean, noise, placebo in zip("ab", (a, b), (NOISE, -NOISE), placebos, strict=True)
    )
    return compare(*sides, {}).table.iloc[0]


def test_a_contrasts_margin_is_small_beside_the_effects():
    assert contrast(0.011, 0.010, 0.001)["verdict"] == "unclear"
    assert contrast(0.151, 0.150, 0.001)[["rope", "verdict"]].tolist() == [0.015, "negligible"]
    assert contrast(0.001, 0.000, 0.0008)[["rope", "verdict"]].tolist() == [0.005, "negligible"]


def test_a_contrast_that_strangers_give_too_is_no_finding():
    assert contrast(0.05, 0.01, 0.003)["verdict"] == "positive"
    assert contrast(0.05, 0.01, 0.003, placebos=(0.05, 0.01))["verdict"] == "unclear"
