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

    `conversation` and `voice` are (turn,) codes; a voice is one speaker in one conversation.
    """
    turn, word = words.text, pd.factorize(words.hashes)[0]
    never = len(voice)  # a turn after all others
    # By word, of the longest expression that starts there: its length, its number, the turn that
    # first has it, and the first turn in which another speaker has it.
    longest = np.zeros((4, len(word)), int)

    # Runs grow by a word at each step, and only the shared ones go on. `run` numbers the distinct
    # runs of each conversation, for the words in `start`.
    start, run = np.arange(len(word)), conversation[turn].astype(np.int64)
    length = runs_so_far = 0
    distinct_words = word.max(initial=0) + 1
    # The word before each one; or where a turn opens, a number that no other word has.
    before = np.where(start == words.edges[turn], -1 - start, np.roll(word, 1))
    while len(start):
        run = pd.factorize(run * distinct_words + word[start + length])[0]
        length += 1
        # Words are in order, so a run's first row is its first use.
        first = start[np.unique(run, return_index=True)[1]]
        first_use = turn[first]
        by_other = voice[turn[start]] != voice[first_use[run]]
        first_reuse = np.full(len(first_use), never)
        np.minimum.at(first_reuse, run[by_other], turn[start[by_other]])

        # A run that always follows the same word lies inside a longer one, and so will all that
        # grow from it. Dropping those keeps a long echo from taking quadratic time.
        may_begin = np.bincount(run, before[start] != before[first[run]]) > 0
        is_shared = (may_begin & (first_reuse < never))[run]
        start, run = start[is_shared], run[is_shared]
        longest[:, start] = np.broadcast_arrays(
            length, runs_so_far + run, first_use[run], first_reuse[run]
        )
        runs_so_far += len(first_use)
        can_grow = start + length < words.edges[turn[start] + 1]
        start, run = start[can_grow], run[can_grow]

    lengths, expression, introduced, reused = longest
    end = np.arange(len(word)) + lengths
    is_inside_another = end <= np.maximum.accumulate(np.r_[0, end])[:-1]
    uses = np.flatnonzero(~is_inside_another & (lengths >= least))
    return pd.DataFrame(
        {
            "start": uses,
            "turn": turn[uses],
            "length": lengths[uses],
            "expression": expression[uses],
            "introduced": introduced[uses],
            "established": turn[uses] >= reused[uses],
        }
    )


def covered(uses: pd.DataFrame, turns: int) -> np.ndarray:
    """(turn,) how many words of each turn lie in an established expression."""
    uses = uses[uses["established"]]
    end = (uses["start"] + uses["length"]).to_numpy()
    fresh = end - np.maximum(uses["start"], np.r_[0, end][:-1])
    return np.bincount(uses["turn"], fresh, turns)
