"""Uptake: the share of a change in the partner's style that the next reply takes up.

Shared style, and a partner who mirrors the speaker, make a reply resemble the partner's last two
turns alike. Only adapting makes it resemble the latest one more. So the reply is regressed on the
difference between those turns, holding their mean and the speaker's own history fixed.

It works on plain rates, whose expectation does not depend on a turn's length. Unit vectors shrink
in short turns, so with them shared style and coupled lengths together pass for uptake.
"""

import numpy as np
import pandas as pd

from accom_bayes.pairs.measures import rates
from accom_bayes.pairs.turns import Turns

# Below this many replies a direction, the regression would use up too much of the data.
MIN_REPLIES = 120
# A turn of this many words counts half as much as a very long one.
_HALF_WEIGHT = 20


def uptake_scores(
    turns: Turns, replies: np.ndarray, stratum: np.ndarray, by_category: bool
) -> np.ndarray:
    """(1 + categories, pair) scores, overall first, whose mean in a direction is its uptake.

    NaN where a reply lacks two earlier turns on either side.
    """
    style = rates(turns.features)
    scores = np.full((1 + by_category * style.shape[1], len(replies)), np.nan)
    own, latest = turns.previous[replies], turns.partner[replies]
    history = np.stack([own, turns.previous[own], latest, turns.previous[latest]])
    complete = ((history >= 0) & turns.usable[history]).all(axis=0)
    side = stratum[replies] * len(turns.direction.categories) + turns.direction.codes[replies]
    for code in np.unique(side[complete]):
        chosen = complete & (side == code)
        if chosen.sum() >= MIN_REPLIES:
            reply, change, leverage = _residuals(turns, style, replies[chosen], history[:, chosen])
            product, square = reply * change, change**2
            scores[0, chosen] = _slope(
                product.sum(axis=0), square.sum(axis=0), leverage.mean(axis=0)
            )
            if by_category:
                scores[1:, chosen] = _slope(product, square, leverage)
    return scores


def _slope(product: np.ndarray, square: np.ndarray, leverage: np.ndarray) -> np.ndarray:
    """The least-squares slope plus each reply's influence on it, so their spread is its error.

    The controls shrink residuals, which matters in small corpora; `leverage` undoes that (HC3).
    """
    scale = square.mean(axis=-1, keepdims=True)
    scale = np.where(scale > 1e-20, scale, np.nan)
    slope = product.mean(axis=-1, keepdims=True) / scale
    influence = (product - slope * square) / scale / np.maximum(1 - leverage, 0.1)
    return slope + influence - influence.mean(axis=-1, keepdims=True)


def _residuals(
    turns: Turns, style: np.ndarray, reply: np.ndarray, history: np.ndarray
) -> np.ndarray:
    """(3, category, pair): the reply and the partner's change cleared of controls, and leverage."""
    own, older, latest, earlier = history
    tokens = turns.features.tokens
    trust = tokens / (tokens + _HALF_WEIGHT)
    both = np.maximum(trust[latest] + trust[earlier], 1e-9)
    weight = np.sqrt(trust[reply] * trust[latest] * trust[earlier] / both)[:, None]
    longer = (tokens[latest] - tokens[earlier]) / np.maximum(tokens[latest] + tokens[earlier], 1)
    length = _standard(np.log1p(tokens[[reply, *history]]).T).T
    powers = [length[i] ** power for i in (0, 3, 4) for power in (1, 2, 3)]
    shared = _basis(
        weight * np.column_stack([_positions(turns, reply, earlier), *length[1:3], *powers])
    )
    history_weights = np.stack([trust, tokens]) * turns.usable
    totals = np.maximum(_running(turns, history_weights.T)[own].T, 1e-9)
    found = np.empty((3, style.shape[1], len(reply)))
    for k, x in enumerate(style.T):
        x = x - np.average(x[reply], weights=trust[reply] + 1e-9)
        means = _running(turns, (history_weights * x).T)[own].T / totals
        partner, change = (x[latest] + x[earlier]) / 2, x[latest] - x[earlier]
        # A long turn shows its speaker's style better, so each turn's weight follows its length.
        by_length = [x[own] * trust[own], x[older] * trust[older], partner * both, change * longer]
        controls = [x[own], x[older], *means, partner, *by_length]
        columns = weight * np.column_stack([x[reply], change, *controls])
        columns -= shared @ (shared.T @ columns)
        basis = _basis(columns[:, 2:])
        found[:2, k] = (columns[:, :2] - basis @ (basis.T @ columns[:, :2])).T
        found[2, k] = (basis**2).sum(axis=1)
    found[2] += (shared**2).sum(axis=1)
    # At a fixed mean, the latest turn moves by half of the change.
    found[1] /= 2
    return found


def _positions(turns: Turns, reply: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Columns that absorb drift: one a turn for the first ten, then a curve in position."""
    turn = turns.turn[reply]
    steps = np.minimum(turn - turn.min(), 10)
    place = _standard(np.log1p(turns.position[np.column_stack([reply, earlier])]))
    dummies = steps[:, None] == np.unique(steps)
    return np.column_stack([dummies, place, place**2, turns.turn[earlier] == 0])


def _running(turns: Turns, values: np.ndarray) -> np.ndarray:
    return pd.DataFrame(values).groupby(turns.voice).cumsum().to_numpy()


def _standard(columns: np.ndarray) -> np.ndarray:
    return (columns - columns.mean(axis=0)) / np.maximum(columns.std(axis=0), 1e-9)


def _basis(columns: np.ndarray) -> np.ndarray:
    """Orthonormal columns with the same span, whatever is constant or repeated among them."""
    values, vectors = np.linalg.eigh(columns.T @ columns)
    keep = values > max(1e-10 * values[-1], 1e-12)
    return columns @ (vectors[:, keep] / np.sqrt(values[keep]))
