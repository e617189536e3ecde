"""Mirroring: the slope of a reply's rates on the rates of all that the partner has said so far.

    rates(reply) = position + lengths + mirroring * mean rates(partner's turns so far) + error

Uptake compares the last turn with the one before, so it misses a side that mirrors the whole
history. This does not. But a style that the pair shares raises it as well, so it is only ever
contrasted between arms. The reply's length does not change its expected rates, so a terser or a
wordier side has the same mirroring.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from accom_bayes.features.own_words import trust
from accom_bayes.inference.fixed_effects import cleared
from accom_bayes.pairs.turns import Turns
from accom_bayes.pairs.uptake import category_weights, regressions, slope_scores
from accom_bayes.pairs.wide import centred_products

_REMEMBERED = 32  # of the partner's turns, which keeps the work linear in a conversation's length
_POSITIONS = 30  # turns that each have a mean of their own


def mirroring_scores(turns: Turns, replies: np.ndarray, stratum: np.ndarray) -> np.ndarray:
    """(2, reply): scores whose mean in a direction is its mirroring, and their regression's sd."""
    scores, rates = np.full((2, len(replies)), np.nan), turns.wide
    history, heard_words = _history(turns, replies)
    roles, stratum = turns.direction.codes, stratum[replies]
    usable = (heard_words > 0) & ~turns.own.doubtful[replies]
    for cell in regressions(roles[replies], roles[turns.partner[replies]], stratum, usable):
        rows = replies[cell]
        weight = turns.own.trust[rows] * trust(heard_words[cell])
        position = stratum[cell] * (_POSITIONS + 1) + np.minimum(turns.turn[rows], _POSITIONS)
        lengths = np.log1p([turns.own.tokens[rows], heard_words[cell]]).T
        said, heard = (
            cleared(values, position, np.hstack([lengths, lengths**2]), weight)
            for values in (rates.common[rows], history[cell] @ rates.common)
        )
        sums = np.stack([said * heard, heard**2, said**2])
        if rates.rare is None:
            sums = sums @ category_weights(heard, weight)
        else:
            rare = centred_products([rates.rare[rows], history[cell] @ rates.rare], position)
            sums = sums.sum(axis=-1) + rare[:, [0, 1, 0], [1, 1, 0]].T
        product, square, noise = weight * sums
        leverage = 1 / pd.Series(position).groupby(position).transform("size").to_numpy()
        scores[0, cell] = slope_scores(product, square, noise, leverage)
        scores[1, cell] = scores[0, cell].std()
    return scores


def _history(turns: Turns, replies: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
    """(reply, turn) each turn's share of the words that the partner has said; and their number."""
    words = turns.own.tokens * (turns.usable & ~turns.own.doubtful)
    reply, turn = np.arange(len(replies)), turns.partner[replies]
    links: list[tuple[np.ndarray, np.ndarray]] = []
    while len(turn) and len(links) < _REMEMBERED:
        links.append((reply, turn))
        earlier = turns.previous[turn]
        reply, turn = reply[earlier >= 0], earlier[earlier >= 0]
    reply, turn = np.concatenate(links, axis=1)
    total = np.bincount(reply, words[turn], len(replies))
    shares = words[turn] / np.maximum(total, 1)[reply]
    return sparse.csr_array((shares, (reply, turn)), (len(replies), len(words))), total
