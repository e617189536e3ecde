"""The hierarchical model of the pairs' slopes.

For b answering a, in groups g(b) and g(a):

    theta = mean[g(b), g(a)] + (mutual[a] + mutual[b]) + (follows[b] - follows[a]) + shared + tilt

`shared` is the same in both directions of a dyad, and `tilt` changes sign. Those two are
integrated out, as are the effects of anyone with a single partner; the rest is sampled.
"""

from typing import Any

import numpy as np

from accom_bayes.bayes.engines import native, sampling
from accom_bayes.bayes.engines.native import floats, floats2, ints, ints2, received, returned
from accom_bayes.bayes.engines.sampling import Run, run_nutpie, until_converged
from accom_bayes.coordination.scores import Scores
from accom_bayes.plan import Effort

SPREADS = ("person_mutual", "person_follows", "dyad_shared", "dyad_tilt")
MEAN_SD = 0.5  # normal prior of each group mean
SPREAD_SD = 0.05  # half-normal prior of each of SPREADS
EFFORT = Effort(chains=2, draws=1500, tune=250)
_USUAL_DYAD_SD = 0.02  # affects only how fast the sampler mixes
_CHECKED_PEOPLE = 30  # among thousands of parameters, one would fail R-hat by chance


class PairModel:
    """`cells` gives each dyad's two directions the index of their group mean.

    Coordinates: 4 spreads, the means, then `mutual` and `follows` for each person. A spread's
    coordinate is signed: the density is even in it, and smooth at zero where a log has a funnel.
    """

    def __init__(self, scores: Scores, ends: np.ndarray, cells: np.ndarray) -> None:
        self.shift, self.precision = scores.score, scores.information
        self.cells, self.means = cells, int(cells.max()) + 1
        informative = self.precision.sum(axis=1) > 0

        # The best connected come first, and are the ones whose convergence is checked.
        partners = np.bincount(ends[informative].ravel(), minlength=ends.max() + 1)
        self.people = int(np.sum(partners > 1))
        rank = np.argsort(np.argsort(-partners, kind="stable"))
        self.ends = np.where(partners > 1, rank, -1)[ends]

        # What the data say about a person sets how far that person's effect is centred.
        weight = self.precision.sum(axis=1)
        weight = np.repeat(weight / (1 + _USUAL_DYAD_SD**2 * weight), 2)
        self.evidence = np.bincount(self.ends.ravel() + 1, weight, self.people + 1)[1:]
        self.size = 4 + self.means + 2 * self.people
        slots = np.where(self.ends < 0, self.size, 4 + self.means + 2 * self.ends)
        self._slots = np.column_stack([4 + cells, slots])
        self._numbers = np.column_stack([self.shift, self.precision, (self.ends < 0).sum(axis=1)])
        self.data = native.Packed(*self._in_runs(informative), self.evidence, self.means)
        self.entry = _entry

    def _in_runs(self, kept: np.ndarray) -> list[np.ndarray]:
        """The dyads, turned and sorted so that runs share their means and their first person."""
        numbers, slots = self._numbers[kept], self._slots[kept]
        turned = slots[:, 2] > slots[:, 3]
        numbers[turned] = numbers[turned][:, [1, 0, 3, 2, 4]]
        slots[turned] = slots[turned][:, [1, 0, 3, 2]]
        order = np.lexsort(slots.T[::-1])
        shared, starts = np.unique(slots[order, :3], axis=0, return_index=True)
        runs = np.column_stack([shared, starts, np.r_[starts, len(slots)][1:]])
        return [numbers[order].T, runs, slots[order, 3]]

    def density(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        return _density(point, self.data.header)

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

        model = sampling.compiled(self, self.size, 1.5, np.zeros(0), np.zeros((0, 0)))

        def attempt(effort: Effort) -> Run:
            posterior, stats = run_nutpie(model, effort, seed)
            x = posterior["x"].copy(data=self.constrain(posterior["x"].values))
            checked = x[..., : 4 + self.means + 2 * _CHECKED_PEOPLE]
            return Run.of(x.to_dataset(), stats, checked.to_dataset())

        return until_converged(attempt, effort)

    def pair_means(self, draws: np.ndarray) -> np.ndarray:
        """Theta's posterior mean as (dyad, direction), given (draw, parameter) `draws`."""
        values = np.vstack([draws.T, np.zeros((2, len(draws)))]).copy(order="C")
        return _pair_means(values, self._numbers, self._slots)


@native.compiled
def _dyad(
    m1: Any, m2: Any, shared: Any, tilt: Any, s1: Any, s2: Any, h1: Any, h2: Any
) -> tuple[Any, ...]:
    """The likelihood's gradient at a dyad's prior mean, its posterior covariance, and |I + SH|."""
    # (S^-1 + H)^-1 = (S + |S| adj H) / |I + S H|, which needs neither inverse. H is diagonal.
    own, cross, volume = shared + tilt, shared - tilt, 4 * shared * tilt
    det = 1 + own * (h1 + h2) + volume * h1 * h2
    c11, c22, inverse = own + volume * h2, own + volume * h1, 1 / det
    return s1 - h1 * m1, s2 - h2 * m2, c11 * inverse, c22 * inverse, cross * inverse, det


@native.compiled
def _pair_means(values: np.ndarray, numbers: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """Theta's exact conditional mean, averaged over the (parameter, draw) `values`."""
    theta = np.zeros((len(slots), 2))
    for k in range(len(slots)):
        (s1, s2, h1, h2, alone), (cell1, cell2, a, b) = numbers[k], slots[k]
        for j in range(values.shape[1]):
            mutual, follows = values[a, j] + values[b, j], values[b + 1, j] - values[a + 1, j]
            m1, m2 = values[cell1, j] + mutual + follows, values[cell2, j] + mutual - follows
            shared = values[2, j] ** 2 + alone * values[0, j] ** 2
            tilt = values[3, j] ** 2 + alone * values[1, j] ** 2
            r1, r2, c11, c22, c12, _ = _dyad(m1, m2, shared, tilt, s1, s2, h1, h2)
            theta[k, 0] += m1 + c11 * r1 + c12 * r2
            theta[k, 1] += m2 + c12 * r1 + c22 * r2
    return theta / values.shape[1]


@native.compiled
def _dyads(
    numbers: np.ndarray, sd: np.ndarray, first: np.ndarray, second: np.ndarray, d_sd: np.ndarray
) -> float:
    """The dyads' log likelihood. Their two prior means are replaced by its gradient in those.

    Nothing here looks anything up, so the loop is vectorised.
    """
    s1, s2, h1, h2 = numbers[0], numbers[1], numbers[2], numbers[3]
    alone, dets, (v0, v1, v2, v3) = numbers[4], np.empty(len(first)), sd * sd
    logp = e0 = e1 = e2 = e3 = 0.0
    for k in range(len(first)):
        m1, m2, a, b = first[k], second[k], h1[k], h2[k]
        r1, r2, c11, c22, c12, dets[k] = _dyad(
            m1, m2, v2 + alone[k] * v0, v3 + alone[k] * v1, s1[k], s2[k], a, b
        )
        u1, u2 = c11 * r1 + c12 * r2, c12 * r1 + c22 * r2
        logp += m1 * (s1[k] + r1) + m2 * (s2[k] + r2) + u1 * r1 + u2 * r2
        g1, g2 = r1 - a * u1, r2 - b * u2
        first[k], second[k] = g1, g2
        even, odd = c11 * a * a + c22 * b * b - a - b, 2 * c12 * a * b
        same = (g1 + g2) * (g1 + g2) + even + odd
        opposite = (g1 - g2) * (g1 - g2) + even - odd
        e0, e1, e2, e3 = e0 + alone[k] * same, e1 + alone[k] * opposite, e2 + same, e3 + opposite
    d_sd[0], d_sd[1], d_sd[2], d_sd[3] = e0 * sd[0], e1 * sd[1], e2 * sd[2], e3 * sd[3]
    return (logp - _log_product(dets)) / 2


@native.compiled
def _log_product(values: np.ndarray) -> float:
    """With one logarithm for many."""
    total = 0.0
    for start in range(0, len(values), 16):
        product = 1.0
        for k in range(start, min(start + 16, len(values))):
            product *= values[k]
        total += np.log(product)
    return total


@native.compiled
def _density(point: np.ndarray, data: np.ndarray) -> tuple[float, np.ndarray]:
    """A run has the places of two means and a person, and its dyads. Past the end is no one."""
    numbers, runs = floats2(data[0]), ints2(data[1]).view(np.uint64)
    other, evidence = ints(data[2]).view(np.uint64), floats(data[3])
    people, one = 4 + ints(data[4])[0], np.uint64(1)
    values, gradient = np.zeros(len(point) + 2), np.zeros(len(point) + 2)
    for at in range(people):
        values[at] = point[at] * (SPREAD_SD if at < 4 else 1)
    stretch = np.empty((2, len(evidence)))
    for kind in range(2):
        sd = values[kind]
        for i in range(len(evidence)):
            stretch[kind, i] = 1 / np.sqrt(1 + sd * sd * evidence[i])
        for i in range(len(evidence)):
            values[people + 2 * i + kind] = point[people + 2 * i + kind] * sd * stretch[kind, i]

    first, second = np.empty(len(other)), np.empty(len(other))
    for n in range(len(runs)):
        a = runs[n, 2]
        m1 = values[runs[n, 0]] + values[a] - values[a + one]
        m2 = values[runs[n, 1]] + values[a] + values[a + one]
        for k in range(runs[n, 3], runs[n, 4]):
            mutual, follows = values[other[k]], values[other[k] + one]
            first[k], second[k] = m1 + mutual + follows, m2 + mutual - follows
    logp = _dyads(numbers, values[:4], first, second, gradient)
    for n in range(len(runs)):
        sum1 = sum2 = 0.0
        for k in range(runs[n, 3], runs[n, 4]):
            g1, g2 = first[k], second[k]
            sum1, sum2 = sum1 + g1, sum2 + g2
            gradient[other[k]] += g1 + g2
            gradient[other[k] + one] += g1 - g2
        gradient[runs[n, 0]] += sum1
        gradient[runs[n, 1]] += sum2
        gradient[runs[n, 2]] += sum1 + sum2
        gradient[runs[n, 2] + one] -= sum1 - sum2

    for kind in range(2):
        sd, d_sd = values[kind], 0.0
        logp += _log_product(stretch[kind])
        for i in range(len(evidence)):
            at, s = people + 2 * i + kind, stretch[kind, i]
            normal = point[at] * s
            logp -= normal * normal / 2
            d_sd += s * s * (gradient[at] * normal - sd * evidence[i] * (1 - normal * normal))
            gradient[at] = (gradient[at] * sd - normal) * s
        gradient[kind] += d_sd
    for i in range(4, people):
        logp -= (point[i] / MEAN_SD) ** 2 / 2
        gradient[i] -= point[i] / MEAN_SD**2
    for i in range(4):
        logp -= point[i] ** 2 / 2
        gradient[i] = gradient[i] * SPREAD_SD - point[i]
    return logp, gradient[:-2]


def _entry(size: int, position: Any, gradient: Any, value: Any, data: Any) -> int:
    x, header = received(size, position, data)
    return returned(_density(x, header), gradient, value, data)
