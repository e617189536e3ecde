"""A valid test of influence: does the same person follow more, time after time?

Each dyad's exchanges are cut into stretches, and each stretch says which of the two followed more.
If both accommodate equally, however much, its sign is a coin toss. So we toss those coins, and see
whether the real stretches agree more than tossed ones, within a dyad or across a person's dyads.
"""

import numpy as np

from accom_bayes.coordination.exchanges import ratio, summing

FLIPS = 1999
_CELLS = 4_000_000  # signs held at once


def imbalance(stretches: np.ndarray) -> np.ndarray:
    """How much more b followed a than a followed b in each stretch, weighted by its precision."""
    score, information = stretches
    crossed = score * information[:, ::-1]
    return ratio(crossed[:, 0] - crossed[:, 1], information.sum(axis=1))


def influence_p_values(
    imbalances: np.ndarray, dyad: np.ndarray, ends: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A p-value for each row of `imbalances` (category, stretch), adjusted for their number.

    Every category gets the same tosses and is judged against the largest statistic of each
    (Westfall and Young's max-T).
    """
    people = int(ends.max()) + 1
    by_person = summing(ends[:, 1], people) - summing(ends[:, 0], people)
    by_dyad = [summing(dyad, len(ends)).multiply(row).tocsr() for row in imbalances]

    def agreement(signs: np.ndarray) -> np.ndarray:
        sums = (matrix @ signs for matrix in by_dyad)
        return np.array([[(s**2).sum(axis=0), ((by_person @ s) ** 2).sum(axis=0)] for s in sums])

    blocks = [agreement(np.ones((len(dyad), 1)))]
    step = max(1, _CELLS // len(dyad))
    for start in range(0, FLIPS, step):
        tosses = rng.integers(2, size=(len(dyad), min(step, FLIPS - start)), dtype=np.int8)
        blocks.append(agreement(2.0 * tosses - 1))
    statistic = np.concatenate(blocks, axis=-1)
    mean, sd = statistic.mean(axis=-1, keepdims=True), statistic.std(axis=-1, keepdims=True)
    # A statistic that no toss can move varies only by rounding.
    z = ratio(statistic - mean, np.where(sd > 1e-9 * mean, sd, 0)).max(axis=1)
    return np.mean(z.max(axis=0) >= z[:, :1] - 1e-9, axis=1)
