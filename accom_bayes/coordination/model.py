"""The hierarchical model of who follows whom, in log odds.

For b answering a, in groups g(b) and g(a):

    theta = mean[g(b), g(a)] + (mutual[a] + mutual[b]) + (follows[b] - follows[a]) + shared + tilt

`shared` is the same in both directions of a dyad, and `tilt` changes sign. Those two are
integrated out, as are the effects of anyone with a single partner; the rest is sampled.
"""

from typing import Any

import numba
import numpy as np

from accom_bayes.bayes.engines.sampling import Run, compiled, run_nutpie, until_converged
from accom_bayes.coordination.scores import Scores
from accom_bayes.plan import Effort

SPREADS = ("person_mutual", "person_follows", "dyad_shared", "dyad_tilt")
MEAN_SD = 1.0  # normal prior of each group mean
SPREAD_SD = 0.25  # half-normal prior of each of SPREADS
EFFORT = Effort(chains=2, draws=1500, tune=400)
_CHECKED_PEOPLE = 30  # among thousands of parameters, one would fail R-hat by chance


class PairModel:
    """`cells` gives each dyad's two directions the index of their group mean.

    Coordinates: 4 spreads, the means, then `mutual` and `follows` for each person. A spread's
    coordinate is signed: the density is even in it, and smooth at zero where a log has a funnel.
    """

    def __init__(self, scores: Scores, ends: np.ndarray, cells: np.ndarray) -> None:
        self.shift, self.precision = scores.likelihood()
        self.cells, self.means = cells, int(cells.max()) + 1
        informative = self.precision[:, :2].sum(axis=1) > 0

        # The best connected come first, and are the ones whose convergence is checked.
        partners = np.bincount(ends[informative].ravel(), minlength=ends.max() + 1)
        self.people = int(np.sum(partners > 1))
        rank = np.argsort(np.argsort(-partners, kind="stable"))
        self.ends = np.where(partners > 1, rank, -1)[ends]

        # What the data say about a person sets how far that person's effect is centred.
        weight = self.precision[:, :2].sum(axis=1)
        weight = np.repeat(weight / (1 + 0.01 * weight), 2)
        self.evidence = np.bincount(self.ends.ravel() + 1, weight, self.people + 1)[1:]
        self.size = 4 + self.means + 2 * self.people
        self._data: tuple[Any, ...] = (
            *(a[informative] for a in (self.shift, self.precision, self.cells, self.ends)),
            self.evidence,
            self.means,
        )

    def density(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        return _density(point, *self._data)

    def constrain(self, points: np.ndarray) -> np.ndarray:
        """Turn coordinates, on the last axis, into parameters."""
        values = points.copy()
        values[..., :4] *= SPREAD_SD
        for kind in (0, 1):
            sd = values[..., kind, None]
            values[..., 4 + self.means + kind :: 2] *= sd / np.sqrt(1 + sd**2 * self.evidence)
        values[..., :4] = np.abs(values[..., :4])
        return values

    def sample(self, seed: int, effort: Effort = EFFORT) -> Run:
        """Unlike `sample_density` this does not whiten, which costs the square of the size."""

        def attempt(effort: Effort) -> Run:
            posterior, stats = run_nutpie(compiled(self.density, self.size, 1.5), effort, seed, 1)
            x = posterior["x"].copy(data=self.constrain(posterior["x"].values))
            checked = x[..., : 4 + self.means + 2 * _CHECKED_PEOPLE]
            return Run.of(x.to_dataset(), stats, checked.to_dataset())

        return until_converged(attempt, effort)

    def pair_draws(self, draws: np.ndarray, dyads: slice, rng: np.random.Generator) -> np.ndarray:
        """Theta as (dyad, direction, draw), from its exact conditional on each of `draws`."""
        noise = rng.standard_normal((len(self.cells[dyads]), 2, len(draws)))
        shift, precision = self.shift[dyads], self.precision[dyads]
        cells, ends = self.cells[dyads], self.ends[dyads]
        return _pair_draws(draws, shift, precision, cells, ends, self.means, noise)


@numba.njit(cache=True, inline="always")
def _dyad(
    k: int,
    values: np.ndarray,
    shift: np.ndarray,
    precision: np.ndarray,
    cells: np.ndarray,
    ends: np.ndarray,
    means: int,
) -> tuple[float, ...]:
    """Dyad k's prior mean, the likelihood's gradient there, and its posterior covariance."""
    mutual = follows = alone = 0.0
    for side in range(2):
        if ends[k, side] < 0:
            alone += 1
        else:
            at = 4 + means + 2 * ends[k, side]
            mutual += values[at]
            follows += (2 * side - 1) * values[at + 1]
    m1, m2 = values[4 + cells[k, 0]] + mutual + follows, values[4 + cells[k, 1]] + mutual - follows
    shared = values[2] ** 2 + alone * values[0] ** 2
    tilt = values[3] ** 2 + alone * values[1] ** 2
    h11, h22, h12 = precision[k, 0], precision[k, 1], precision[k, 2]
    # (S^-1 + H)^-1 = (S + |S| adj H) / |I + S H|, which needs neither inverse.
    own, cross, volume = shared + tilt, shared - tilt, 4 * shared * tilt
    det = 1 + own * (h11 + h22) + 2 * cross * h12 + volume * (h11 * h22 - h12**2)
    c11, c22, c12 = own + volume * h22, own + volume * h11, cross - volume * h12
    r1, r2 = shift[k, 0] - h11 * m1 - h12 * m2, shift[k, 1] - h12 * m1 - h22 * m2
    inverse = 1 / det
    return m1, m2, r1, r2, c11 * inverse, c22 * inverse, c12 * inverse, det, alone


@numba.njit(cache=True, error_model="numpy")
def _density(
    point: np.ndarray,
    shift: np.ndarray,
    precision: np.ndarray,
    cells: np.ndarray,
    ends: np.ndarray,
    evidence: np.ndarray,
    means: int,
) -> tuple[float, np.ndarray]:
    first = 4 + means
    values, gradient = point.copy(), np.zeros(len(point))
    values[:4] *= SPREAD_SD
    stretch = np.empty(len(point))
    for at in range(first, len(point)):
        sd = values[(at - first) % 2]
        stretch[at] = 1 / np.sqrt(1 + sd**2 * evidence[(at - first) // 2])
        values[at] *= sd * stretch[at]

    logp, volume = 0.0, 1.0
    for k in range(len(shift)):
        m1, m2, r1, r2, c11, c22, c12, det, alone = _dyad(
            k, values, shift, precision, cells, ends, means
        )
        h11, h22, h12 = precision[k, 0], precision[k, 1], precision[k, 2]
        u1, u2 = c11 * r1 + c12 * r2, c12 * r1 + c22 * r2
        logp += (m1 * (shift[k, 0] + r1) + m2 * (shift[k, 1] + r2) + u1 * r1 + u2 * r2) / 2
        volume *= det  # one logarithm for many dyads
        if volume > 1e100:
            logp, volume = logp - np.log(volume) / 2, 1.0
        g1, g2 = r1 - h11 * u1 - h12 * u2, r2 - h12 * u1 - h22 * u2
        gradient[4 + cells[k, 0]] += g1
        gradient[4 + cells[k, 1]] += g2
        for kind in range(2):
            sign = 1 - 2 * kind
            pull, v1, v2 = g1 + sign * g2, h11 + sign * h12, h12 + sign * h22
            excess = pull**2 - v1 - sign * v2 + c11 * v1**2 + 2 * c12 * v1 * v2 + c22 * v2**2
            gradient[kind] += alone * excess * values[kind]
            gradient[2 + kind] += excess * values[2 + kind]
            if ends[k, 0] >= 0:
                gradient[first + 2 * ends[k, 0] + kind] += sign * pull
            if ends[k, 1] >= 0:
                gradient[first + 2 * ends[k, 1] + kind] += pull
    logp -= np.log(volume) / 2

    for at in range(first, len(point)):
        kind, z, s = (at - first) % 2, point[at], stretch[at]
        slope = -values[kind] * evidence[(at - first) // 2] * s**2  # of log stretch, in the sd
        logp += np.log(s) - (z * s) ** 2 / 2
        gradient[kind] += gradient[at] * z * s**3 + slope * (1 - (z * s) ** 2)
        gradient[at] = gradient[at] * values[kind] * s - z * s**2
    for i in range(4, first):
        logp -= (point[i] / MEAN_SD) ** 2 / 2
        gradient[i] -= point[i] / MEAN_SD**2
    for i in range(4):
        logp -= point[i] ** 2 / 2
        gradient[i] = gradient[i] * SPREAD_SD - point[i]
    return logp, gradient


@numba.njit(cache=True, error_model="numpy")
def _pair_draws(
    draws: np.ndarray,
    shift: np.ndarray,
    precision: np.ndarray,
    cells: np.ndarray,
    ends: np.ndarray,
    means: int,
    noise: np.ndarray,
) -> np.ndarray:
    theta = np.empty_like(noise)
    for j in range(len(draws)):
        values = draws[j]
        for k in range(len(shift)):
            m1, m2, r1, r2, c11, c22, c12, _, _ = _dyad(
                k, values, shift, precision, cells, ends, means
            )
            first = np.sqrt(c11) * noise[k, 0, j]
            second = np.sqrt(max(c22 - c12**2 / c11, 0.0)) * noise[k, 1, j]
            theta[k, 0, j] = m1 + c11 * r1 + c12 * r2 + first
            theta[k, 1, j] = m2 + c12 * r1 + c22 * r2 + first * c12 / c11 + second
    return theta
