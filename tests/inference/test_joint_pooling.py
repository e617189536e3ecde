"""One model over categories or measures: against hand arithmetic, and a known truth."""

import numpy as np
import pytest

import accom_bayes as ab
from accom_bayes.inference.estimate import BOOTSTRAP, Estimate, on_one_axis
from accom_bayes.inference.joint_pooling import pooled_jointly
from accom_bayes.inference.pooling import pooled


def estimates(seen, covariance, rng):
    errors = rng.multivariate_normal(np.zeros(len(seen)), covariance, 2000)
    return [Estimate(draws, BOOTSTRAP) for draws in (seen + errors - errors.mean(axis=0)).T]


def test_a_lone_effect_is_kept_and_the_rest_stay_at_zero():
    rng, truth, errors = np.random.default_rng(0), np.r_[0.08, np.zeros(9)], 0.02**2 * np.eye(10)
    joint, normal = [], []
    for _ in range(60):
        own = estimates(rng.multivariate_normal(truth, errors), errors, rng)
        joint.append([each.mean for each in pooled_jointly(own, 1, 500, rng)])
        normal.append([each.mean for each in pooled(own, 1, rng)])
    joint, normal = np.mean(joint, axis=0), np.mean(normal, axis=0)
    assert normal[0] < 0.7 * truth[0] < joint[0]
    assert abs(joint[1:]).max() < 0.01


def test_correlated_errors_give_intervals_that_cover_effects_from_the_prior():
    rng, covered = np.random.default_rng(1), []
    sd = np.geomspace(0.05, 0.5, 6)
    errors = np.outer(sd, sd) * (0.7 + 0.3 * np.eye(6))
    for _ in range(200):
        apart = rng.permutation(6) < rng.choice(3, p=[1 / 2, 1 / 3, 1 / 6])
        truth = rng.normal(rng.normal(), np.sqrt(rng.normal(0, 0.5) ** 2 + apart * 0.25**2))
        own = estimates(rng.multivariate_normal(truth, errors), errors, rng)
        draws = on_one_axis(each.draws for each in pooled_jointly(own, 1, 10_000, rng))
        lower, upper = np.quantile(draws, [0.05, 0.95], axis=0)
        covered.append((lower < truth) & (truth < upper))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.04)


def test_an_error_that_two_share_is_told_from_their_effects():
    """Their difference is known to 0.014, so pooling may not close it. Apart, it would."""
    rng, seen = np.random.default_rng(2), np.array([0.1, 0.0])
    differences = []
    for correlation in (0.99, 0):
        errors = 0.1**2 * np.array([[1, correlation], [correlation, 1]])
        first, second = pooled_jointly(estimates(seen, errors, rng), 1, 10_000, rng)
        differences.append(first.draws - second.draws)
    assert differences[0].mean() == pytest.approx(0.1, abs=0.003)
    assert differences[0].std() == pytest.approx(0.1 * np.sqrt(2 * 0.01), rel=0.1)
    assert differences[1].mean() < 0.09


def test_categories_and_measures_are_pooled_from_the_same_weights():
    corpus = ab.read(ab.simulate("model-adapts", 60, seed=1))
    categories = ab.by_category(corpus, seed=1).estimates
    assert set(categories["method"]) == {"bootstrap, pooled"}
    measures = ["cosine", "words"]
    apart = ab.by_measure(corpus, measure=measures, seed=1).estimates
    together = ab.by_measure(corpus, measure=measures, pooled=True, seed=1).estimates
    assert set(together["method"]) == {"bootstrap, pooled"}
    np.testing.assert_allclose(together["unpooled"], apart["estimate"], atol=1e-9)
    assert (abs(together["estimate"] - apart["estimate"]) < 2 * apart["sd"]).all()
