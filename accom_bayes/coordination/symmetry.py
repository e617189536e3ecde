"""Kinds of dyad, from a model in which not following at all has a probability of its own.

Normal effects would put someone who never follows at a small distance from zero, and so understate
the dyads in which only one follows. Here effects are a mixture: exactly zero, following, diverging.
The effect may belong to the replier, the pair or the dyad; and people with many partners, who are
in most dyads, may have a mixture of their own. Each of those four models counts by its evidence.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import logsumexp, softmax

_GRID = 0.1 * np.sinh(np.linspace(-3.7, 3.7, 81))  # log odds, finest near zero
_MIXTURES = 40_000
_SIZE_SD = 0.4  # half-normal, of the mean effect of those who follow, and of those who diverge
_ABSENT = (0.4, 0, 0.5)  # the chance that there are none at all of zero, following and diverging
DRAWS = 400


@cache
def _prior() -> np.ndarray:
    """(mixture, grid point) probabilities. The prior is these mixtures, each equally likely."""
    rng = np.random.default_rng(0)
    shares = rng.exponential(size=(_MIXTURES, 3)) * (rng.random((_MIXTURES, 3)) >= _ABSENT)
    shares /= shares.sum(axis=1, keepdims=True)
    middle, sizes = len(_GRID) // 2, _GRID[len(_GRID) // 2 + 1 :]
    found = np.zeros((_MIXTURES, len(_GRID)))
    found[:, middle] = shares[:, 0]
    for share, side in (
        (shares[:, 1:2], slice(middle + 1, None)),
        (shares[:, 2:], slice(middle - 1, None, -1)),
    ):
        # Gamma distributions, whose sd is from a twentieth of their mean to 0.7 of it.
        ratio = sizes / abs(rng.normal(0, _SIZE_SD, share.shape))
        shape = np.exp(rng.uniform(np.log(2), np.log(400), share.shape))
        found[:, side] = share * softmax(
            np.log(np.gradient(sizes) / sizes) + shape * (np.log(ratio) - ratio), 1
        )
    return np.where(found > 1e-12, found, 0).astype(np.float32)


@dataclass(frozen=True)
class _Units:
    """The posterior where the `pairs` with one `unit` have one effect."""

    pairs: np.ndarray
    unit: np.ndarray
    likelihood: np.ndarray
    mixtures: np.ndarray
    log_weight: np.ndarray

    @classmethod
    def of(cls, pairs: np.ndarray, key: np.ndarray, s: np.ndarray, h: np.ndarray) -> "_Units":
        unit = np.unique(key[pairs], return_inverse=True)[1]
        s, h = np.bincount(unit, s[pairs]), np.bincount(unit, h[pairs])
        log = s[:, None] * _GRID - h[:, None] * _GRID**2 / 2
        top = log.max(axis=1, keepdims=True)
        likelihood = np.exp(np.maximum(log - top, -50)).astype(np.float32)
        # Only mixtures with about the right mean have any weight, and a sample stands for those.
        prior, total = _prior(), h.sum() + 1e-9
        mean, square = (prior @ np.c_[_GRID, _GRID**2].astype(np.float32)).T
        far = (mean - s.sum() / total) ** 2 / (total + abs(square - mean**2) * (h @ h)) * total**2
        near = np.flatnonzero(far <= max(20, np.partition(far, 50)[50]))
        mixtures = prior[near[: np.clip(1_000_000 // len(h), 800, 8000)]]
        fits = np.log(likelihood[h > 0] @ mixtures.T).sum(axis=0, dtype=float) + top.sum()
        return cls(
            pairs, unit, likelihood, mixtures, fits + np.log(len(near) / len(mixtures) / _MIXTURES)
        )

    def signs(self, draws: int, rope: float, rng: np.random.Generator) -> np.ndarray:
        """(pair, draw) 1 for following, -1 for diverging, and 0 within `rope` of zero."""
        mixtures = rng.choice(self.mixtures, draws, p=softmax(self.log_weight)).T
        every, above, below = (
            self.likelihood[:, part] @ mixtures[part] for part in (..., rope < _GRID, -rope > _GRID)
        )
        luck = rng.random(every.shape, np.float32) * every
        return ((luck < above).astype(np.int8) - (luck > every - below))[self.unit]


def signs(
    shift: np.ndarray,
    precision: np.ndarray,
    theta: np.ndarray,
    ends: np.ndarray,
    cells: np.ndarray,
    rope: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """(dyad, direction, draw) signs of the effects. `rope` is in log odds.

    The noise that a dyad's directions share is allowed for at `theta`, their posterior means.
    """
    s, h = (shift - precision[:, 2:] * theta[:, ::-1]).ravel(), precision[:, :2].ravel()
    every, cell, replier = np.arange(len(s)), cells.ravel(), ends[:, ::-1].ravel()
    partners = np.bincount(replier)
    busy = partners[replier] > 2 * np.median(partners[partners > 0])
    found = np.empty((len(s), DRAWS), np.int8)
    for block in np.unique(np.sort(cells), axis=0):  # two groups, or one among themselves
        apart = [every[cell == c] for c in np.unique(block)]
        hubs = [part[busy[part] == b] for part in apart for b in np.unique(busy[part])]
        choices = [
            (apart, replier),
            (hubs, replier),
            (apart, every),
            ([np.hstack(apart)], every // 2),
        ]
        models = [[_Units.of(part, key, s, h) for part in parts] for parts, key in choices]
        evidence = [sum(logsumexp(part.log_weight) for part in model) for model in models]
        chosen = rng.choice(len(models), DRAWS, p=softmax(evidence))
        for number, model in enumerate(models):
            draws = np.flatnonzero(chosen == number)
            for part in model:
                found[np.ix_(part.pairs, draws)] = part.signs(len(draws), rope, rng)
    return found.reshape(len(ends), 2, DRAWS)


def classify(signs: np.ndarray) -> list[np.ndarray]:
    """Symmetric, default, divergent and neither, from (dyad, direction, ...) signs."""
    least, following = signs.min(axis=1), signs.max(axis=1) > 0
    return [least > 0, following & (least == 0), following & (least < 0), ~following]
