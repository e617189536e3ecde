"""Each conversation's own alignment on each side, unshrunk, with how noisy it is."""

import numpy as np
import pandas as pd

from accom_bayes.bayes.association import Measured
from accom_bayes.inference.fixed_effects import demeaned

_NEAR = 3  # replies this close share a turn or a passing topic, so their errors go together


def of_means(rows: pd.DataFrame, controls: np.ndarray, cluster: np.ndarray) -> Measured:
    """`rows` are in order, with `talk` and `side` as codes, and a `value`.

    True differences show in products of replies far apart. The rest of a mean's square is noise.
    """
    talk, side = rows["talk"].to_numpy(), rows["side"].to_numpy()
    shape, value = (len(cluster), side.max() + 1), rows["value"].to_numpy(copy=True)
    for each in range(shape[1]):
        value[side == each] = _net(value[side == each], controls[talk[side == each]])
    far = []
    for column in (value, np.ones(len(value))):
        np.add.at(sums := np.zeros(shape), (talk, side), column)
        products = sums[:, :, None] * sums[:, None, :]
        for step in range(-_NEAR, _NEAR + 1):
            a = np.arange(max(-step, 0), len(talk) - max(step, 0))
            a = a[talk[a] == talk[a + step]]
            np.subtract.at(
                products, (talk[a], side[a], side[a + step]), column[a] * column[a + step]
            )
        far.append((sums, products))
    (total, products), (size, count) = far
    mean = total / np.maximum(size, 1)
    noise = mean[:, :, None] * mean[:, None, :] - products / np.maximum(count, 1)
    return Measured(mean, size, noise, _capped(count), cluster)


def of_slopes(rows: pd.DataFrame, controls: np.ndarray, cluster: np.ndarray) -> Measured:
    """The slope of `value` on `turn`, by `weight`. Its noise is that of the points about it."""
    cell, weight = rows.groupby(["talk", "side"]).ngroup(), rows["weight"].to_numpy()
    x, y = demeaned(rows[["turn", "value"]].to_numpy(float), cell, weight).T
    sums = pd.DataFrame({"xx": x * x, "xy": x * y, "yy": y * y}).mul(weight, axis=0).assign(n=1)
    sums = (
        sums.groupby([rows["talk"].to_numpy(), rows["side"].to_numpy()])
        .sum()
        .query("n > 2 and xx > 0")
    )
    at = tuple(sums.index.get_level_values(n).to_numpy() for n in (0, 1))
    mean, size, noise = np.zeros((3, len(cluster), rows["side"].max() + 1))
    mean[at], size[at] = (
        sums["xy"] / sums["xx"],
        sums["xx"] * sums["n"].median() / sums["xx"].median(),
    )
    noise[at] = (sums["yy"] - sums["xy"] ** 2 / sums["xx"]) / (sums["n"] - 2) / sums["xx"]
    for each, known in enumerate(size.T > 0):
        mean[known, each] = _net(mean[known, each], controls[known])
    weight = _capped(size[:, :, None] * size[:, None, :])
    return Measured(mean, size, noise[:, :, None] * np.eye(size.shape[1]), weight, cluster)


def _net(value: np.ndarray, controls: np.ndarray) -> np.ndarray:
    x = np.column_stack([np.ones(len(value)), controls])
    return value - x @ np.linalg.lstsq(x, value)[0]


def _capped(count: np.ndarray) -> np.ndarray:
    """Weights that level off, so that a few long conversations do not decide."""
    return count / (count + max(np.median(count[count > 0]) if count.any() else 1, 1))
