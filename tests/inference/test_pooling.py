import numpy as np
import pytest
from scipy.stats import norm

from accom_bayes.inference.estimate import NUTS, Estimate, on_one_axis
from accom_bayes.inference.pooling import pooled, pooled_and_confirmed


def normal(means, sds, rng, size=2000, **more):
    quantiles = norm.ppf((np.arange(size) + 0.5) / size)
    return [
        Estimate(mean + sd * rng.permutation(quantiles), NUTS, **more)
        for mean, sd in zip(means, sds, strict=True)
    ]


def test_pooled_intervals_cover_effects_drawn_from_the_prior():
    rng, covered, errors = np.random.default_rng(0), [], []
    sd = np.geomspace(0.1, 1, 10)
    for _ in range(100):
        truth = rng.normal(rng.normal(), abs(rng.normal(0, 0.5)), 10)
        seen = rng.normal(truth, sd)
        draws = on_one_axis(each.draws for each in pooled(normal(seen, sd, rng), 1, rng))
        lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
        covered.append((lower < truth) & (truth < upper))
        errors.append([draws.mean(axis=0) - truth, seen - truth])
    assert np.mean(covered) == pytest.approx(0.95, abs=0.025)
    pooled_error, own_error = np.square(errors).mean(axis=(0, 2))
    assert pooled_error < 0.6 * own_error


def test_pooling_respects_scale_and_shrinks_the_placebo_alike():
    d = np.array([0.3, 0.1, 0.0, -0.1, 0.2])

    def pooled_d(scale):
        rng = np.random.default_rng(0)
        own = normal(d * scale, 0.1 * scale, rng, 20_000)
        own = [Estimate(each.draws, NUTS, placebo=each.mean) for each in own]
        return np.array([(e.mean, e.placebo) for e in pooled(own, scale, rng)]).T / scale

    means, placebos = pooled_d(np.geomspace(1e-4, 1, 5))
    np.testing.assert_allclose([means, placebos], pooled_d(np.ones(5)))
    assert 0.1 < means[0] < 0.29
    assert placebos == pytest.approx(means, abs=0.003)


def test_an_error_that_all_share_is_not_pooled_away():
    rng = np.random.default_rng(1)
    shared = rng.normal(0, 0.1, 4000)
    own = [Estimate(shared + rng.normal(0, 0.02, 4000), NUTS) for _ in range(10)]
    assert min(each.summary["sd"] for each in pooled(own, 1, rng)) > 0.095


def test_a_cell_cannot_borrow_the_effect_of_the_others():
    rng = np.random.default_rng(2)
    own = normal([0.3] * 9 + [0.1], [0.02] * 9 + [0.3], rng)
    assert pooled(own, 1, rng)[-1].verdict == "positive"
    verdicts = [each.verdict for each in pooled_and_confirmed(own, 1, rng)]
    assert verdicts == ["positive"] * 9 + ["unclear"]
