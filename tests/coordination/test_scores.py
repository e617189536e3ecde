"""The length-adjusted scores and the influence test, where the truth is known."""

import numpy as np
import pytest
from pytest import approx
from scipy.stats import kstest

from accom_bayes.coordination import Forum
from accom_bayes.coordination.exchanges import Exchanges
from accom_bayes.coordination.influence import imbalance, influence_p_values
from accom_bayes.coordination.published import Counts
from accom_bayes.coordination.scores import Adjuster

# Many short relationships, in which any bias of order 1/n is at its worst.
CROWD = Forum(
    people=2000, moderators=100, dyads=6000, threads=2, thread_length=8, categories=("you",)
)


def scored(messages):
    exchanges = Exchanges.of(messages)
    adjuster = Adjuster(exchanges)
    return exchanges, adjuster, adjuster.scores(0)


@pytest.mark.parametrize("confound", [{}, {"homophily": 0.7}, {"length_coupling": 0.7}])
def test_without_accommodation_scores_centre_on_zero_and_vary_as_stated(confound):
    exchanges, _, scores = scored(CROWD.but(**confound).messages(0))
    information = scores.information.sum()
    assert abs(scores.score.sum()) < 3.5 * np.sqrt(information)
    assert 0.85 < np.sum(scores.score**2) / information < 1.1
    if "length_coupling" in confound:
        assert np.nanmean(Counts.of(exchanges, 10).accommodation) > 0.02


def test_being_followed_does_not_look_like_diverging():
    forum = CROWD.but(moderated=1, member_accommodation=1.5, threads=1, dyads=20_000)
    exchanges, _, scores = scored(forum.messages(0))
    member, moderator = scores.score.sum(axis=0) / scores.information.sum(axis=0)
    assert member == approx(1.5, rel=0.15)
    assert abs(moderator) < 3.5 / np.sqrt(scores.information[:, 1].sum())
    # The published score has that bias: a moderator's prompts echo the moderator's own replies.
    assert np.nanmean(Counts.of(exchanges, 3).accommodation[:, 1]) < -0.005


def test_with_equal_lengths_the_scale_gives_back_equation_2(exchanged):
    cells = [(1, 1, 260), (1, 0, 140), (0, 1, 240), (0, 0, 360)]
    scores = Adjuster(Exchanges.of(exchanged(*[(0, 1, *cell) for cell in cells]))).scores(0)
    log_odds = scores.score.sum() / scores.information.sum()
    assert scores.scale * log_odds == approx(260 / 400 - 500 / 1000, rel=1e-3)


def test_a_copy_of_a_category_adds_no_evidence():
    scores = scored(Forum(member_accommodation=0.5, threads=40, categories=("you",)).messages(0))[2]
    twice = scores + scores
    assert twice.likelihood()[1] == approx(scores.likelihood()[1], rel=0.03)
    assert twice.scale == approx(scores.scale)


def p_value(messages, seed):
    exchanges, adjuster, scores = scored(messages)
    rng = np.random.default_rng(seed)
    rows = imbalance(scores.stretches)[None]
    return influence_p_values(rows, adjuster.stretch_dyad, exchanges.ends, rng)[0]


def test_the_influence_test_is_uniform_when_everyone_accommodates_equally():
    forum = Forum(
        dyads=80,
        member_accommodation=0.8,
        moderator_accommodation=0.8,
        homophily=0.5,
        length_coupling=0.5,
        categories=("you",),
    )
    found = [p_value(forum.messages(seed), seed) for seed in range(100)]
    assert kstest(found, "uniform").pvalue > 0.001


def test_the_influence_test_finds_a_planted_asymmetry():
    assert p_value(Forum(member_accommodation=1.2, categories=("you",)).messages(0), 0) <= 0.01


def test_the_influence_test_needs_only_two_people(exchanged):
    rng = np.random.default_rng(0)
    x, luck = rng.integers(2, size=1200), rng.random(1200)
    rows = [(i % 2, 1 - i % 2, x[i], luck[i] < 0.3 + 0.4 * x[i] * (i % 2), 1) for i in range(1200)]
    assert p_value(exchanged(*rows), 0) <= 0.01
