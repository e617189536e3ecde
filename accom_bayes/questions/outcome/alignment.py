"""Each conversation's own alignment on each side, as measured, and how much of that is noise.

    measured[i] = true[i] + error[i],    true[i] ~ (0, spread),    error[i] ~ (0, noise[i])

Each is a vector over the sides. `spread` and `noise[i]` are (side, side) covariances.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

from accom_bayes.errors import TooLittleData
from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.fixed_effects import demeaned
from accom_bayes.inference.regression import Regression

_NEAR = 3  # replies this close share a turn or a passing topic, so their errors go together
_SPREAD = Regression("spread", "product", weights="weight")


@dataclass(frozen=True)
class Alignment:
    """What was measured in each conversation, net of the controls and not shrunk.

    Attributes
    ----------
    measured : (conversation, side) values.
    replies : (conversation, side) numbers of replies behind them. Without any, both are 0.
    noise : (conversation, side, side) unbiased estimates of the errors' covariance.
    weight : (conversation, side, side) weights of those estimates.
    """

    measured: np.ndarray
    replies: np.ndarray
    noise: np.ndarray
    weight: np.ndarray

    def spread_draws(self, conversations: pd.DataFrame, bootstrap: Bootstrap) -> np.ndarray:
        """(draw, side, side) values of the spread: the mean of measured * measured' - noise.

        `conversations` has each one's `cluster`. Sides that hardly meet get a covariance of 0.
        """
        sides = self.measured.shape[1]
        spread = np.zeros((bootstrap.size, sides, sides))
        for a, b in combinations_with_replacement(range(sides), 2):
            product = self.measured[:, a] * self.measured[:, b] - self.noise[:, a, b]
            rows = conversations.assign(product=product, weight=self.weight[:, a, b])
            if (draws := _SPREAD.draws(rows[rows["weight"] > 0], bootstrap)) is not None:
                spread[:, a, b] = spread[:, b, a] = draws
            elif a == b:
                raise TooLittleData(
                    "These conversations are too short to tell their differences from noise."
                )
        return spread

    @cached_property
    def unit_noise(self) -> np.ndarray:
        """The (side, side) noise of a conversation with one reply a side."""
        scaled = self.weight * self.noise * _outer(np.sqrt(self.replies))
        mean = scaled.sum(axis=0) / self.weight.sum(axis=0).clip(1e-12)
        return positive_definite(mean, 0.02 * mean.diagonal().min())

    @cached_property
    def expected_noise(self) -> np.ndarray:
        """(conversation, side, side) noise from its numbers of replies, which is steadier."""
        return self.unit_noise / _outer(np.sqrt(np.maximum(self.replies, 1e-9)))


def of_means(rows: pd.DataFrame, controls: np.ndarray) -> Alignment:
    """Alignment as the mean `value` of a side's replies.

    `rows` are in order, with `conversation` and `side` as numbers from 0. `controls` is
    (conversation, control). True differences show in the products of replies that lie far apart,
    and the rest of a mean's square is noise.
    """
    conversation, side = rows["conversation"].to_numpy(), rows["side"].to_numpy()
    shape, value = (len(controls), side.max() + 1), rows["value"].to_numpy(copy=True)
    for own in (side == each for each in range(shape[1])):
        value[own] = _residuals(value[own], controls[conversation[own]])
    total, products = _sums_and_far_products(value, conversation, side, shape)
    replies, count = _sums_and_far_products(np.ones(len(value)), conversation, side, shape)
    mean = total / np.maximum(replies, 1)
    return Alignment(mean, replies, _outer(mean) - products / np.maximum(count, 1), _capped(count))


def of_slopes(rows: pd.DataFrame, controls: np.ndarray) -> Alignment:
    """Alignment as the slope of `value` on `turn`, by `weight`. Its noise is from the residuals."""
    keys, weight = [rows["conversation"].to_numpy(), rows["side"].to_numpy()], rows["weight"]
    cell = rows.groupby(keys).ngroup()
    x, y = demeaned(rows[["turn", "value"]].to_numpy(float), cell, weight.to_numpy()).T
    products = pd.DataFrame({"xx": x * x, "xy": x * y, "yy": y * y}).mul(weight.to_numpy(), axis=0)
    sums = products.assign(n=1).groupby(keys).sum().query("n > 2 and xx > 0")
    at = tuple(sums.index.get_level_values(n).to_numpy() for n in (0, 1))
    slope, replies, variance = np.zeros((3, len(controls), rows["side"].max() + 1))
    slope[at] = sums["xy"] / sums["xx"]
    replies[at] = sums["xx"] * sums["n"].median() / sums["xx"].median()  # as many as it is worth
    variance[at] = (sums["yy"] - sums["xy"] ** 2 / sums["xx"]) / (sums["n"] - 2) / sums["xx"]
    for side, known in enumerate(replies.T > 0):
        slope[known, side] = _residuals(slope[known, side], controls[known])
    noise = variance[:, :, None] * np.eye(replies.shape[1])
    return Alignment(slope, replies, noise, _capped(_outer(replies)))


def positive_definite(matrices: np.ndarray, least: float) -> np.ndarray:
    """(..., side, side) symmetric matrices, with no eigenvalue left under `least` or near 0."""
    values, vectors = np.linalg.eigh(matrices)
    values = np.maximum(values, np.maximum(1e-4 * values[..., -1:], max(least, 1e-300)))
    return vectors * values[..., None, :] @ vectors.mT


def _sums_and_far_products(
    value: np.ndarray, conversation: np.ndarray, side: np.ndarray, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """(conversation, side) sums, and (conversation, side, side) sums over replies far apart."""
    sums = np.zeros(shape)
    np.add.at(sums, (conversation, side), value)
    products = _outer(sums)
    for step in range(-_NEAR, _NEAR + 1):
        a = np.arange(max(-step, 0), len(value) - max(step, 0))
        a = a[conversation[a] == conversation[a + step]]
        near = (conversation[a], side[a], side[a + step])
        np.subtract.at(products, near, value[a] * value[a + step])
    return sums, products


def _outer(values: np.ndarray) -> np.ndarray:
    return values[:, :, None] * values[:, None, :]


def _residuals(value: np.ndarray, controls: np.ndarray) -> np.ndarray:
    x = np.column_stack([np.ones(len(value)), controls])
    return value - x @ np.linalg.lstsq(x, value)[0]


def _capped(count: np.ndarray) -> np.ndarray:
    """Weights that level off, so that a few long conversations do not decide."""
    return count / (count + max(np.median(count[count > 0]) if count.any() else 1, 1))
