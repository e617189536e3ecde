"""The one rule, and the sentences that are made from it."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from accom_bayes.bayes.contrasts import Effects, compare
from accom_bayes.sentences import sentences, who_follows
from accom_bayes.verdict import grades, judged, verdict

NOISE = norm.ppf(np.linspace(0.0005, 0.9995, 2000))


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


def estimates(user, model):
    """From each side's z-scores of uptake and net uptake."""
    rows = [
        row(z / 100, 0.01, direction=direction, term=term)
        for direction, scores in (("user", user), ("model", model))
        for term, z in zip(("uptake", "net_uptake"), scores, strict=True)
    ]
    return judged(pd.DataFrame(rows))


def test_following_takes_both_tracking_and_net_uptake():
    found = grades(estimates(user=(9, 0), model=(0, 9)))
    assert found["tracks"].tolist() == [True, False]
    assert not found["follows"].any()


def test_the_higher_raw_uptake_is_not_the_answer_and_no_one_moves_away():
    table = estimates(user=(20, -9), model=(5, 5))
    short, said = who_follows(table)
    assert short == "The model follows the user more than the reverse, in style or in topic."
    text = " ".join(said + sentences(table))
    assert "user follows" not in text and "away" not in text and "adapt" not in text


def test_where_both_track_and_neither_leads_a_topic_is_named():
    short, said = who_follows(estimates(user=(20, 1), model=(5, -1)))
    assert short == "Both sides track each other, and neither clearly leads."
    assert "shared topic would look the same" in said[-1]


def contrast(a, b, sd, placebos=(0, 0)):
    sides = (
        Effects(name, {"beta1": mean + sd * noise}, {"beta1": placebo}, {"beta1": 0.005})
        for name, mean, noise, placebo in zip(
            "ab", (a, b), (NOISE, NOISE[::-1]), placebos, strict=True
        )
    )
    return compare(*sides, {}).table.iloc[0]


def test_a_contrasts_margin_is_small_beside_the_effects():
    assert contrast(0.011, 0.010, 0.001)["verdict"] == "unclear"
    assert contrast(0.151, 0.150, 0.001)[["rope", "verdict"]].tolist() == [0.015, "negligible"]
    assert contrast(0.001, 0.000, 0.001)[["rope", "verdict"]].tolist() == [0.005, "negligible"]


def test_a_contrast_that_strangers_give_too_is_no_finding():
    assert contrast(0.05, 0.01, 0.003)["verdict"] == "positive"
    assert contrast(0.05, 0.01, 0.003, placebos=(0.05, 0.01))["verdict"] == "unclear"
