import numpy as np
import pytest

from accom_bayes.bayes.sampling import Diagnostics, Effort, sample_density, until_converged
from accom_bayes.errors import ConvergenceError

GOOD = Diagnostics(1.0, 900, 900, 0, 4, 1000)


def test_a_known_normal_is_recovered():
    mean, covariance = np.array([3.0, -1.0]), np.array([[4, 0.19], [0.19, 0.01]])
    precision = np.linalg.inv(covariance)

    def density(x):
        return -0.5 * (x - mean) @ precision @ (x - mean), -precision @ (x - mean)

    draws = sample_density(density, np.zeros(2), seed=0).draws.reshape(-1, 2)
    assert (draws.mean(axis=0) - mean) / np.sqrt(np.diag(covariance)) == pytest.approx(0, abs=0.1)
    assert np.cov(draws.T) == pytest.approx(covariance, rel=0.12)


def test_poor_mixing_draws_more_and_divergences_take_smaller_steps():
    outcomes = iter(
        [Diagnostics(1.05, 90, 90, 0, 4, 1000), Diagnostics(1, 900, 900, 3, 4, 1), GOOD]
    )
    tried = []

    def attempt(effort):
        tried.append(effort)
        return len(tried), next(outcomes)

    assert until_converged(attempt, Effort()) == (3, GOOD)
    assert [effort.draws for effort in tried] == [1000, 2000, 2000]
    assert tried[2].target_accept > tried[1].target_accept == tried[0].target_accept


def test_a_stuck_chain_is_never_a_result():
    with pytest.raises(ConvergenceError, match="more draws"):
        until_converged(lambda _: (0, Diagnostics(np.nan, 900, 900, 0, 4, 1000)), Effort())
