"""The one rule, by which every estimate is judged."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import norm

from accom_bayes.bayes.contrasts import compare
from accom_bayes.inference.estimate import NUTS, Estimate, as_family, as_table, summarise
from accom_bayes.inference.verdict import verdict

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
        (row(0, 1, negligible=2.5), "negligible"),
        (row(1, 1, negligible=2.5), "unclear"),
        (row(3, 1, placebo=2), "unclear"),
        (row(3, 1, placebo=6), "unclear"),
        (row(0, 1, placebo=-3), "unclear"),
        (row(3, 0.1, placebo=3, negligible=1), "negligible"),
        (row(np.nan, np.nan, negligible=1), "unclear"),
    ],
)
def test_the_rule(given, expected):
    assert verdict(**given) == expected


@pytest.mark.parametrize("tried", [2, 10, 60])
def test_many_comparisons_take_bonferronis_threshold(tried):
    needed = norm.isf(0.025 / tried)
    assert verdict(**row(needed + 0.01, 1), family=tried) == "positive"
    assert verdict(**row(needed - 0.01, 1), family=tried) == "unclear"


def test_an_end_within_monte_carlo_error_of_zero_is_unclear():
    assert Estimate(2.2 + NOISE, NUTS).verdict == "positive"
    close = Estimate(2.0 + NOISE, NUTS)
    assert close.summary["lower"] > 0
    assert close.verdict == Estimate(-close.draws, NUTS).verdict == "unclear"


def test_a_one_sided_question_and_a_confirming_estimate():
    rise, fall, neither = (Estimate(mean + NOISE, NUTS) for mean in (4, -4, 0))
    assert replace(fall, signs=("positive",)).verdict == "unclear"
    confirmed = [replace(rise, confirmed_by=(other,)).verdict for other in (rise, fall, neither)]
    assert confirmed == ["positive", "unclear", "unclear"]


@pytest.mark.parametrize(("sides", "family"), [("ab", 5), ("abc", 15)])
def test_two_sides_are_no_search(sides, family):
    cells = [Estimate(NOISE, NUTS, {"direction": d, "lag": k}) for d in sides for k in range(5)]
    assert {each.family for each in as_family(cells, ["direction", "lag"])} == {family}
    assert list(as_table(cells))[:3] == ["direction", "lag", "estimate"]


@pytest.mark.parametrize("correlation", [0, 0.8])
def test_monte_carlo_error_is_the_spread_of_an_end_over_runs(correlation):
    noise = np.random.default_rng(1).normal(size=(400, 2000))
    runs = pd.DataFrame(map(summarise, lfilter([1], [1, -correlation], noise)))
    assert runs["mcse"].mean() == pytest.approx(runs["lower"].std(), rel=0.25)


def contrast(a, b, sd, placebos=(0, 0)):
    sides = (
        [Estimate(mean + sd * noise, NUTS, {"term": "beta1"}, 0.005, placebo=placebo)]
        for mean, noise, placebo in zip((a, b), (NOISE, -NOISE), placebos, strict=True)
    )
    return compare(*sides, ("a", "b"), {}).table.iloc[0]


def test_a_contrasts_margin_is_small_beside_the_effects():
    assert contrast(0.011, 0.010, 0.001)["verdict"] == "unclear"
    assert contrast(0.151, 0.150, 0.001)[["rope", "verdict"]].tolist() == [0.015, "negligible"]
    assert contrast(0.001, 0.000, 0.0008)[["rope", "verdict"]].tolist() == [0.005, "negligible"]


def test_a_contrast_that_strangers_give_too_is_no_finding():
    assert contrast(0.05, 0.01, 0.003)["verdict"] == "positive"
    assert contrast(0.05, 0.01, 0.003, placebos=(0.05, 0.01))["verdict"] == "unclear"
