import numpy as np
import pytest
import xarray as xr

from accom_bayes.bayes.engines.sampling import Diagnostics, Run, sample_density, until_converged
from accom_bayes.errors import ConvergenceError
from accom_bayes.plan import Effort

GOOD = Diagnostics(1.0, 900, 900, 0, 4, 1000)


def test_a_known_normal_is_recovered():
    mean, covariance = np.array([3.0, -1.0]), np.array([[4, 0.19], [0.19, 0.01]])
    precision = np.linalg.inv(covariance)

    def density(x):
        return -0.5 * (x - mean) @ precision @ (x - mean), -precision @ (x - mean)

    def label(x):
        return xr.Dataset({"x": (("chain", "draw", "i"), x)})

    draws = sample_density(density, np.zeros(2), label, 0, Effort()).posterior["x"].values
    draws = draws.reshape(-1, 2)
    assert (draws.mean(axis=0) - mean) / np.sqrt(np.diag(covariance)) == pytest.approx(0, abs=0.1)
    assert np.cov(draws.T) == pytest.approx(covariance, rel=0.12)


def test_poor_mixing_draws_more_and_divergences_take_smaller_steps():
    outcomes = iter(
        [Diagnostics(1.05, 90, 90, 0, 4, 1000), Diagnostics(1, 900, 900, 3, 4, 1), GOOD]
    )
    tried = []

    def attempt(effort):
        tried.append(effort)
        return Run(xr.Dataset(), xr.Dataset(), next(outcomes))

    assert until_converged(attempt, Effort()).diagnostics == GOOD
    assert [effort.draws for effort in tried] == [1000, 2000, 2000]
    assert tried[2].target_accept > tried[1].target_accept == tried[0].target_accept


def test_a_stuck_chain_is_never_a_result():
    with pytest.raises(ConvergenceError, match="more draws"):
        stuck = Run(xr.Dataset(), xr.Dataset(), Diagnostics(np.nan, 900, 900, 0, 4, 1000))
        until_converged(lambda _: stuck, Effort())
