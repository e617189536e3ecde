"""Each person's two differences, by hand and where the truth is known."""

import numpy as np
import pytest
from pytest import approx

from accom_bayes.coordination import Forum
from accom_bayes.coordination.exchanges import Exchanges, Messages
from accom_bayes.coordination.influence import by_person, differences
from accom_bayes.coordination.scores import Adjuster
from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.estimate import as_table


def people_table(messages):
    exchanges = Exchanges.of(messages)
    adjuster = Adjuster(exchanges, np.zeros_like(exchanges.ends))
    return as_table(by_person(adjuster, range(len(messages.categories)), Bootstrap(0, 1000)))


def test_the_two_differences_by_hand():
    by_term = differences(slopes=np.array([0.3, 0.1]), variances=np.array([2.0, 1.0]))
    assert by_term == approx({"slope_difference": 0.2, "covariance_difference": (0.6 - 0.1) / 1.5})


def test_a_persons_differences_are_those_of_least_squares():
    # Two people take turns to open an exchange, and person 1 alone follows.
    rng = np.random.default_rng(0)
    replier = np.arange(400) % 2
    x = rng.random(400) * np.where(replier, 1, 0.5)
    y = 0.4 * replier * x + rng.random(400) / 2
    rates = np.c_[x, y].reshape(-1, 1)
    parent = np.c_[np.full(400, -1), 2 * np.arange(400)].ravel()
    person = np.c_[1 - replier, replier].ravel()
    table = people_table(Messages(person, parent, np.full(800, 20), rates, rates > 0, ("c",)))

    own, partners = (np.cov(x[replier == who], y[replier == who]) for who in (1, 0))
    slope = own[0, 1] / own[0, 0] - partners[0, 1] / partners[0, 0]
    covariance = (own[0, 1] - partners[0, 1]) / np.mean([own[0, 0], partners[0, 0]])
    assert list(table["person"]) == [0, 0, 1, 1]
    assert list(table["estimate"]) == approx([-slope, -covariance, slope, covariance])


@pytest.mark.parametrize("categories", [("article", "indefinite", "you"), ("we",)])
def test_where_no_one_follows_intervals_hold_zero_as_often_as_they_say(categories):
    forum = Forum(people=600, dyads=900, moderated=0, threads=12, categories=categories)
    table = people_table(forum.messages(0))
    assert table["person"].nunique() > 300
    missed = (table["lower"] > 0) | (table["upper"] < 0)
    assert 0.015 < missed.mean() < 0.085  # 5%, within three binomial errors
