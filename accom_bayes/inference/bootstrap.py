"""The Bayesian bootstrap of clusters (Rubin, 1981), and its one correction for few of them.

A draw gives each cluster g a weight w[g] ~ Exponential(1), and is a function of the weighted sums:

    theta* = statistic(sum over g of w[g] * sums[g])

A cluster's weights depend only on its number and the seed. So any two estimates from the same
clusters have joint draws, and groups that share people are paired when they are subtracted.

As it stands, that is too narrow: at 10 clusters its 95% interval misses about 12% of the time. It
takes the clusters' spread as known, and each cluster pulls the estimate toward itself. So the
deviations are rescaled to the cluster jackknife's error (CRV3), and given the tails of Student's t:

    draw = theta + sign * (theta* - theta) / rms(theta* - theta) * se * sqrt(nu / chi2(nu))

For the mean of equal clusters that is the usual t interval. `nu` is one less than the effective
number of clusters, which is fewer where they are unequal (Kish, 1965). The sign is random: a
chance outlier moves the estimate and skews the draws the same way, and would pass for an effect.

A crossed factor adds the covariance of rows that share a group but no cluster, as in two-way
clustering (Cameron, Gelbach and Miller, 2011). Its degrees of freedom enter as in Satterthwaite's
approximation.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import chdtri

from accom_bayes.inference.clusters import Sums

# From sums with any leading axes, (..., i, j), to (..., quantity) values.
type Statistic = Callable[[np.ndarray], np.ndarray]

DRAWS = 4000
_BLOCK = 1000  # draws are made so many at a time, so that more of them begin with the same ones
_FEWEST_DEGREES = 2  # of freedom; below that, draws would have no mean


@dataclass(frozen=True)
class Bootstrap:
    """The weights that a run's estimates share."""

    seed: int
    size: int = DRAWS

    def draws(
        self,
        statistic: Statistic,
        sums: Sums,
        information: Statistic,
        least_sd: np.ndarray | float = 0,
    ) -> np.ndarray:
        """(draw, quantity) values of a statistic, whose mean is its value in the data.

        Parameters
        ----------
        information : how much a cluster's sums say about each quantity, such as its number of rows.
        least_sd : a floor for the standard error, where rare events may not show their own.
        """
        weighted = [
            statistic(np.tensordot(weights, sums.by_cluster, (0, 0)))
            for weights in self._weights(len(sums.by_cluster))
        ]
        value = statistic(sums.total)
        deviations = np.concatenate(weighted)[: self.size] - value
        variance, freedom = _error(statistic, sums, information)
        typical = np.sqrt(np.maximum((deviations**2).mean(axis=0), 1e-300))
        scale = np.maximum(np.sqrt(variance), least_sd) / typical
        tails = [_t_factors(self.seed, self.size, float(f"{nu:.2g}")) for nu in freedom]
        deviations *= scale * np.column_stack(tails)
        return value + deviations - deviations.mean(axis=0)

    def _weights(self, clusters: int) -> Iterator[np.ndarray]:
        """(cluster, draw) weights, a block of draws at a time."""
        for block in range(-(-self.size // _BLOCK)):
            # Rounded up, so that estimates with nearly as many clusters share one array.
            yield _exponentials(self.seed, block, 1 << (clusters - 1).bit_length())[:clusters]


@lru_cache(maxsize=12)
def _exponentials(seed: int, block: int, clusters: int) -> np.ndarray:
    return np.random.default_rng([seed, 1, block]).standard_exponential((clusters, _BLOCK))


@lru_cache(maxsize=256)
def _t_factors(seed: int, size: int, freedom: float) -> np.ndarray:
    """(draw,) sign * sqrt(nu / chi2(nu)). A draw has the same sign and quantile for every nu."""
    quantile = (np.arange(_BLOCK) + 0.5) / _BLOCK
    factors = (-1) ** np.arange(_BLOCK) * np.sqrt(freedom / chdtri(freedom, quantile))
    rng = np.random.default_rng([seed, 2])
    return np.concatenate([rng.permutation(factors) for _ in range(-(-size // _BLOCK))])[:size]


def jackknife(statistic: Statistic, total: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """(quantity, quantity) covariance, from leaving out each of the (part, ...) sums in turn."""
    parts = parts[parts.reshape(len(parts), -1).any(axis=1)]
    moves = statistic(total - parts) - statistic(total)
    return moves.T @ moves * (1 - 1 / max(len(parts), 1))


def crossed_covariances(statistic: Statistic, sums: Sums) -> Iterator[np.ndarray]:
    """What each crossed factor adds to the clusters' covariance. By chance it can be negative."""
    total = sums.total
    for groups, intersections in zip(sums.by_group, sums.by_intersection, strict=True):
        yield jackknife(statistic, total, groups) - jackknife(statistic, total, intersections)


def _error(statistic: Statistic, sums: Sums, information: Statistic) -> tuple[np.ndarray, ...]:
    """Each quantity's variance, and its degrees of freedom."""
    covariances = [jackknife(statistic, sums.total, sums.by_cluster)]
    covariances += crossed_covariances(statistic, sums)
    variances = np.array([each.diagonal() for each in covariances]).clip(0)  # (source, quantity)
    degrees = [_degrees(information(parts)) for parts in (sums.by_cluster, *sums.by_group)]
    total = variances.sum(axis=0)
    shares = variances / np.maximum(total, 1e-300)
    return total, 1 / np.maximum((shares**2 / degrees).sum(axis=0), 1e-6)


def _degrees(information: np.ndarray) -> np.ndarray:
    """From (cluster, quantity) amounts of information."""
    effective = information.sum(axis=0) ** 2 / np.maximum((information**2).sum(axis=0), 1e-300)
    return np.maximum(effective - 1, _FEWEST_DEGREES)
