"""The expressions that speakers share, as dialign finds them (Dubuisson Duplessis et al. 2021)."""

import numpy as np
import pandas as pd

from accom_bayes.features.tokens import Hashed


def shared_expressions(
    words: Hashed, conversation: np.ndarray, voice: np.ndarray, least: int = 2
) -> pd.DataFrame:
    """A row for each use of an expression that is not inside a longer one.

    An expression is a run of `least` words or more that two speakers of a conversation use. A row
    has its `start` among the words, `turn`, `length` and `expression` (a number); the turn that
    `introduced` it; and whether by then it was `established`, a second speaker having used it.
    """
    turn, word = words.text, pd.factorize(words.hashes)[0]
    found = np.zeros((4, len(word)), int)  # of the longest expression that starts at each word
    at, code, length, number = np.arange(len(word)), conversation[turn].astype(np.int64), 0, 0
    while len(at):
        code = pd.factorize(code * (word.max() + 1) + word[at + length])[0]
        length += 1
        # Words are in order, so a run's first row is its first use.
        first = turn[at[np.unique(code, return_index=True)[1]]]
        other, second = voice[turn[at]] != voice[first[code]], np.full(len(first), len(voice))
        np.minimum.at(second, code[other], turn[at[other]])
        shared = second[code] < len(voice)
        at, code = at[shared], code[shared]
        found[:, at] = np.broadcast_arrays(length, number + code, first[code], second[code])
        goes_on, number = at + length < words.edges[turn[at] + 1], number + len(first)
        at, code = at[goes_on], code[goes_on]
    end = np.arange(len(word)) + found[0]
    free = (end > np.maximum.accumulate(np.r_[0, end])[:-1]) & (found[0] >= least)
    rows = dict(zip(("length", "expression", "introduced"), found[:3, free], strict=True))
    established = turn[free] >= found[3, free]
    return pd.DataFrame(
        {"start": np.flatnonzero(free), "turn": turn[free], **rows, "established": established}
    )


def covered(uses: pd.DataFrame, turns: int) -> np.ndarray:
    """How many words of each turn lie in an established expression."""
    uses = uses[uses["established"]]
    end = (uses["start"] + uses["length"]).to_numpy()
    fresh = end - np.maximum(uses["start"], np.r_[0, end][:-1])
    return np.bincount(uses["turn"], fresh, turns)
