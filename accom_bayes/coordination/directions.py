"""Directions: which group each ordered pair's replier is in, and which group they answer."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from accom_bayes.coordination.exchanges import Exchanges


@dataclass(frozen=True)
class Directions:
    """
    Attributes
    ----------
    cells : (dyad, 2) numbers of the directions of b answering a, and of a answering b.
    names : by number, such as "member answering staff". Without groups, all cells are 0 and there
        are no names.
    opposites : the numbers of each two directions that are the reverse of one another.
    """

    cells: np.ndarray
    names: list[str]
    opposites: list[list[int]]

    @classmethod
    def of(cls, exchanges: Exchanges, groups: np.ndarray | None) -> "Directions":
        """From the (message,) labels of the groups by which the exchanges' dyads were formed."""
        if groups is None:
            return cls(np.zeros_like(exchanges.ends), [], [])
        codes, labels = pd.factorize(exchanges.of_ends(groups).ravel(), sort=True)
        answered = codes.reshape(-1, 2)
        replying = answered[:, ::-1]
        keys, cells = np.unique(replying * len(labels) + answered, return_inverse=True)
        sides = [divmod(key, len(labels)) for key in keys]  # (replying, answered)
        return cls(
            cells,
            [f"{labels[b]} answering {labels[a]}" for b, a in sides],
            [[i, j] for i, j in combinations(range(len(sides)), 2) if sides[i] == sides[j][::-1]],
        )

    def total(self, values: np.ndarray) -> np.ndarray:
        """Sum (dyad, 2) values within each direction."""
        return np.bincount(self.cells.ravel(), values.ravel())
