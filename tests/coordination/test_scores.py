"""The pairs' slopes and their errors, against other arithmetic and where the truth is known."""

from itertools import combinations

import numpy as np
import pytest
from pytest import approx
from statsmodels.regression.linear_model import WLS

from accom_bayes.coordination import Forum
from accom_bayes.coordination.exchanges import Exchanges, Messages
from accom_bayes.coordination.influence import differences
from accom_bayes.coordination.published import Counts
from accom_bayes.coordination.scores import Adjuster, _length_basis

# Many short relationships, in which any bias of order 1/n is at its worst.
CROWD = Forum(
    people=2000, moderators=100, dyads=6000, threads=2, thread_length=8, categories=("you",)
)


def adjusted(messages, by_direction=False):
    exchanges = Exchanges.of(messages)
    cells = np.tile([0, int(by_direction)], (len(exchanges.ends), 1))
    return exchanges, Adjuster(exchanges, cells)


def slopes(scores):
    """Each direction's slope over all dyads, and its standard error."""
    information = scores.information.sum(axis=0)
    return scores.score.sum(axis=0) / information, information**-0.5


def test_without_chains_the_slope_is_weighted_least_squares():
    forum = Forum(dyads=20, threads=20, thread_length=2, member_accommodation=0.2, topic=0.3)
    messages = forum.messages(0)
    exchanges, adjuster = adjusted(messages)
    scores = adjuster.scores([0])

    rows = np.stack([exchanges.prompt, exchanges.reply])
    tokens, (x, y) = messages.tokens[rows], messages.rates[rows, 0]
    intercepts = exchanges.pair[:, None] == np.unique(exchanges.pair)
    # Each length's broken lines sum to one, as the intercepts do, so two columns are spare.
    curves = _length_basis(tokens)
    curves = np.delete(curves, [1, curves.shape[1] - 1], axis=1)
    design = np.column_stack([x, intercepts, curves])
    reference = WLS(y, design, np.prod(tokens / (tokens + 20), axis=0)).fit()
    assert scores.products.sum() / scores.squares.sum() == approx(reference.params[0])


def test_in_a_chain_a_reply_is_not_compared_with_the_prompt_that_answers_it():
    rates = np.random.default_rng(0).random((12, 1))
    messages = Messages(
        np.arange(12) % 2, np.arange(12) - 1, np.full(12, 20), rates, rates > 0, ("c",)
    )
    scores = adjusted(messages)[1].scores([0])

    x, y = rates[0::2, 0], rates[1::2, 0]  # person 1 answering person 0, six times
    apart = [(i, j) for i, j in combinations(range(6), 2) if j > i + 1]
    products = sum((x[i] - x[j]) * (y[i] - y[j]) for i, j in apart)
    squares = sum((x[i] - x[j]) ** 2 for i, j in apart)
    assert scores.products[0, 0] / scores.squares[0, 0] == approx(products / squares)
    # Each exchange weighs 1/4, and each comparison 2 w w / sum(w).
    assert scores.weight[0, 0] == approx(len(apart) * 2 / 4**2 / (6 / 4))


def test_two_replies_in_a_row_give_a_pair_nothing_to_compare():
    rates = np.random.default_rng(0).random((6, 1))
    messages = Messages(
        np.arange(6) % 2, np.arange(6) - 1, np.full(6, 20), rates, rates > 0, ("c",)
    )
    exchanges, adjuster = adjusted(messages)
    assert list(exchanges.replies) == [3, 2]
    assert list(exchanges.comparable) == list(adjuster.scores([0]).weight[0] > 0) == [True, False]


@pytest.mark.parametrize(
    "confound", [{}, {"homophily": 0.7}, {"length_coupling": 0.7}, {"moderator_words": 125}]
)
def test_without_accommodation_scores_centre_on_zero_and_vary_as_stated(confound):
    exchanges, adjuster = adjusted(CROWD.but(**confound).messages(0))
    scores = adjuster.scores([0])
    information = scores.information.sum()
    assert abs(scores.score.sum()) < 3.5 * np.sqrt(information)
    assert 0.85 < np.sum(scores.score**2) / information < 1.1
    if "length_coupling" in confound:
        assert np.nanmean(Counts.of(exchanges, 10).accommodation) > 0.02


def test_being_followed_does_not_look_like_diverging():
    forum = CROWD.but(moderated=1, member_accommodation=0.5, threads=1, dyads=20_000)
    exchanges, adjuster = adjusted(forum.messages(0), by_direction=True)
    estimates, errors = slopes(adjuster.scores([0]))
    assert (np.abs(estimates - [0.5, 0]) < 3.5 * errors).all()
    # The published score has that bias: a moderator's prompts echo the moderator's own replies.
    assert np.nanmean(Counts.of(exchanges, 3).accommodation[:, 1]) < -0.005


@pytest.mark.parametrize(
    ("world", "misled"),
    [
        ({"member_accommodation": 0.1, "moderator_accommodation": 0.1}, "covariance_difference"),
        ({"topic": 0.5}, "slope_difference"),
    ],
)
def test_verbosity_moves_one_difference_and_not_the_other(world, misled):
    forum = Forum(moderated=1, threads=20, words=20, moderator_words=100, **world)
    exchanges, adjuster = adjusted(forum.messages(0), by_direction=True)
    scores = adjuster.scores(range(14))
    estimates, errors = slopes(scores)
    variances = scores.prompt_variances(np.tile([0, 1], (len(exchanges.ends), 1)))
    for term, weights in differences(np.eye(2), variances).items():  # each is linear in the slopes
        z = weights @ estimates / np.sqrt(weights**2 @ errors**2)
        assert (abs(z) > 3.5) == (term == misled)


def test_a_copy_of_a_category_adds_no_evidence():
    forum = Forum(member_accommodation=0.1, threads=40, categories=("article",))
    adjuster = adjusted(forum.messages(0))[1]
    once, twice = (adjuster.scores(categories).information for categories in ([0], [0, 0]))
    assert twice == approx(once, rel=0.03)
