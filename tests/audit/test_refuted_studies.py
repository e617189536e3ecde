"""Experiments and outcomes in which a sentence was once false."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import accom_bayes as ab
from accom_bayes.inference.precision import pooling_factor
from benchmarks.audit.commands import COMMANDS
from benchmarks.audit.texts import Texts
from benchmarks.audit.worlds import World


def planted(command, **factors):
    world = World(source="persuasion", **factors)
    return COMMANDS[command].plant(world, Texts(), np.random.default_rng(1)).messages


def run(command, **factors):
    return COMMANDS[command].run(ab.read(planted(command, **factors)))


def kinds(result):
    return {finding["kind"] for finding in result.findings}


def test_a_rater_in_a_round_robin_is_compared_with_themselves():
    result = run("outcome in a round robin", conversations=180)
    assert (result.estimates["term"] == "within_person").sum() == 2
    assert kinds(result) == {"goes_with_outcome", "association_range"}


def test_a_rating_that_may_be_either_persons_is_not_compared_across_partners():
    messages = planted("outcome in a round robin", conversations=108)
    by_buyer = messages.groupby("conversation")["own_rating"].transform("first")
    result = ab.outcome(ab.read(messages.assign(own_rating=by_buyer)), "own_rating")
    assert "within_person" not in set(result.estimates["term"])


@pytest.mark.parametrize("command", ["outcome, two doses", "outcome, three doses"])
def test_a_length_that_matters_more_at_one_dose_is_no_moderation(command):
    result = run(command, conversations=240)
    assert "moderation" in set(result.moderation["term"])
    assert "goes_with_outcome" in kinds(result) and "moderates" not in kinds(result)


def test_by_default_a_label_drawn_at_random_goes_with_nothing():
    messages = planted("outcome of merged labels", conversations=100)
    command = COMMANDS["outcome of merged labels"]
    assert kinds(command.run(ab.read(messages))) == {"association_range"}
    # A turn of three messages has three chances of the rarer label.
    assert "goes_with_turn_rating" in kinds(command.run(ab.read(messages, merge="any")))


@pytest.mark.parametrize("command", ["experiment, uneven", "experiment, uneven, on beta1"])
def test_an_arm_in_which_followers_have_more_chats_does_not_raise_following(command):
    result = run(command, conversations=100, model=0.1)
    assert result.primary["verdict"] == "unclear"


def test_a_small_arm_that_chanced_to_have_no_follower_is_not_lower():
    rng = np.random.default_rng(0)
    rows = pd.MultiIndex.from_product([range(120), range(10)], names=["conversation", "turn"])
    rows = rows.to_frame(index=False).assign(direction="model", gap=rng.normal(size=1200))
    follows = (rows["conversation"] >= 12) & (rows["conversation"] % 6 == 0)
    rows["uptake"] = 0.4 * follows + rng.normal(0, 0.05, 1200)
    rows["arm"] = np.where(rows["conversation"] < 12, "small", "large")
    arms = [own.groupby("conversation")["uptake"].mean() for _, own in rows.groupby("arm")]
    assert stats.ttest_ind(*arms, equal_var=False).pvalue < 0.001
    primary = ab.compare(rows, by="arm", primary="model:uptake", term="uptake").primary
    assert primary["p"] == pytest.approx(stats.ttest_ind(*arms).pvalue, abs=0.03)
    assert not primary["differs"]


def test_the_pooling_factor_is_the_ratio_of_welchs_t_to_students():
    rng = np.random.default_rng(0)
    small, large = rng.normal(0, 1, 12), rng.normal(0, 3, 90)
    welch, student = (stats.ttest_ind(small, large, equal_var=e).statistic for e in (False, True))
    factor = pooling_factor([stats.sem(small), stats.sem(large)], [12, 90])
    assert factor == pytest.approx(welch / student)
    assert pooling_factor([1, 5], [30, 30]) == pytest.approx(1)
