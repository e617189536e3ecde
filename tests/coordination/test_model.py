"""The model's density and conditional draws against dense linear algebra."""

import numpy as np
import pytest
from pytest import approx
from scipy import linalg, optimize, stats

from accom_bayes.coordination import Forum
from accom_bayes.coordination.exchanges import Exchanges
from accom_bayes.coordination.model import SPREAD_SD, PairModel
from accom_bayes.coordination.scores import Adjuster
from accom_bayes.coordination.symmetry import classify, signs


@pytest.fixture(scope="module")
def small():
    forum = Forum(people=14, moderators=2, dyads=13, threads=30, categories=("you",))
    exchanges = Exchanges.of(forum.messages(0))
    cells = (exchanges.ends[:, ::-1] < 2).astype(int)
    model = PairModel(Adjuster(exchanges).scores(0), exchanges.ends, cells)
    assert (model.ends < 0).any() and (model.ends >= 0).any()
    return model


def dense(model, point):
    """Theta's prior mean and covariance, written out from the module's formula, and H."""
    values = model.constrain(point)
    mutual, follows = np.r_[values[4 + model.means :].reshape(-1, 2), [[0, 0]]].T
    a, b = model.ends.T
    mean = values[4:][model.cells] + (mutual[a] + mutual[b])[:, None]
    mean += (follows[b] - follows[a])[:, None] * [1, -1]
    same, opposite = np.ones((2, 2)), np.array([[1, -1], [-1, 1]])
    dyad = values[2] ** 2 * same + values[3] ** 2 * opposite
    person = values[0] ** 2 * same + values[1] ** 2 * opposite
    prior = linalg.block_diag(*[dyad + np.sum(ends < 0) * person for ends in model.ends])
    precision = linalg.block_diag(*[[[h1, h], [h, h2]] for h1, h2, h in model.precision])
    return values, mean.ravel(), prior, precision


def test_the_density_is_the_integrated_gaussian_model(small):
    def reference(point):
        values, mean, prior, precision = dense(small, point)
        noise = np.linalg.inv(precision)
        people = values[4 + small.means :]
        return (
            stats.multivariate_normal(mean, prior + noise).logpdf(noise @ small.shift.ravel())
            + stats.halfnorm(0, SPREAD_SD).logpdf(values[:4]).sum()
            + stats.norm.logpdf(values[4 : 4 + small.means]).sum()
            + stats.norm.logpdf(people.reshape(-1, 2), 0, values[:2]).sum()
            + np.log(np.abs(people / point[4 + small.means :])).sum()
        )

    points = np.random.default_rng(0).normal(size=(5, small.size))
    gaps = [small.density(point)[0] - reference(point) for point in points]
    assert np.ptp(gaps) < 1e-8


def test_the_gradient_matches_finite_differences(small):
    for point in np.random.default_rng(1).normal(size=(3, small.size)):
        numeric = optimize.approx_fprime(point, lambda z: small.density(z)[0], 1e-7)
        assert small.density(point)[1] == approx(numeric, abs=1e-4)


def test_pairs_are_drawn_from_their_conditional(small):
    rng, draws = np.random.default_rng(2), 40_000
    values, mean, prior, precision = dense(small, rng.normal(size=small.size))
    covariance = np.linalg.inv(np.linalg.inv(prior) + precision)
    expected = covariance @ (np.linalg.solve(prior, mean) + small.shift.ravel())
    theta = small.pair_draws(np.tile(values, (draws, 1)), slice(None), rng).reshape(-1, draws)
    white = np.linalg.solve(np.linalg.cholesky(covariance), theta - expected[:, None])
    assert np.abs(white.mean(axis=1)).max() < 5 / np.sqrt(draws)
    assert np.cov(white) == approx(np.eye(len(white)), abs=7 / np.sqrt(draws))


def test_every_dyad_is_of_exactly_one_kind():
    assert np.array_equal(classify(np.array([[1, 1], [1, 0], [-1, 1], [0, -1]])), np.eye(4))
    assert (np.sum(classify(np.random.default_rng(0).integers(-1, 2, (500, 2))), 0) == 1).all()


@pytest.mark.parametrize("idle", ["no one", "people", "dyads", "a group"])
def test_shares_of_symmetry_hold_the_truth_where_some_do_not_follow_at_all(idle):
    rng = np.random.default_rng(0)
    ends = np.column_stack([rng.integers(20, size=300), rng.integers(20, 80, size=300)])
    follows = {
        "no one": np.ones((300, 2)),
        "people": (rng.random(80) < 0.5)[ends[:, ::-1]],
        "dyads": (rng.random((300, 1)) < 0.5).repeat(2, axis=1),
        "a group": np.tile([1, 0], (300, 1)),
    }[idle].astype(int)
    theta, precision = 0.4 * follows, np.tile([15.0, 15.0, 0.0], (300, 1))
    shift = 15 * theta + rng.normal(0, 15**0.5, theta.shape)
    cells = np.tile([0, idle == "a group"], (300, 1))
    found = classify(signs(shift, precision, theta, ends, cells, 0.05, rng))
    for draws, truth in zip(found, classify(follows), strict=True):
        lower, upper = np.quantile(draws.mean(axis=0), [0.005, 0.995])
        assert lower <= truth.mean() <= upper
        assert draws.mean() == approx(truth.mean(), abs=0.12)
