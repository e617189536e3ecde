"""Reuse of expressions that both speakers have now used (Dubuisson Duplessis et al. 2021)."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from accom_bayes.features.bags import WordPairs
from accom_bayes.features.protocol import SEQUENCE
from accom_bayes.measures.measure import Measure


@dataclass(frozen=True)
class _History:
    """A corpus's pairs of adjacent words, and when each speaker first used each.

    Indexing it picks the turns to compare, and keeps the whole history.
    """

    pairs: csr_array  # (turn, distinct pair), with a turn's entries in the order spoken
    voice: np.ndarray  # (turn,) codes for one speaker in one conversation
    keys: pd.Index  # voice * distinct pairs + pair, for each pair that a voice used
    first_use: np.ndarray  # (key + 1,) turns. The last, for a key that is absent, is after all.
    rows: np.ndarray  # the turns picked

    @classmethod
    def of(cls, pairs: csr_array, voice: np.ndarray) -> "_History":
        turn = np.repeat(np.arange(len(voice)), np.diff(pairs.indptr))
        keys, at = np.unique(voice[turn] * pairs.shape[1] + pairs.indices, return_index=True)
        return cls(pairs, voice, pd.Index(keys), np.append(turn[at], len(voice)), turn[:0])

    def __getitem__(self, rows: np.ndarray) -> "_History":
        return replace(self, rows=rows)


def _reused(reply: _History, source: _History) -> np.ndarray:
    """(n,) the share of each reply's words in a pair that the source's speaker had used by then.

    Any shared expression of two words or more is a chain of shared pairs. A chain's first pair
    covers two words, and each later one adds one.
    """
    pairs = reply.pairs[reply.rows]
    sizes = np.diff(pairs.indptr)
    reply_of_pair = np.repeat(np.arange(len(sizes)), sizes)
    answered = source.rows[reply_of_pair]
    key = source.keys.get_indexer(source.voice[answered] * pairs.shape[1] + pairs.indices)
    shared = source.first_use[key] <= answered

    same_reply = reply_of_pair[1:] == reply_of_pair[:-1]
    continues_chain = np.append(False, shared[:-1] & same_reply)[: len(shared)]
    words_covered = np.bincount(reply_of_pair, shared * (2 - continues_chain), len(sizes))
    return words_covered / (sizes + 1)


MEASURE = Measure(
    "expressions",
    "Reuse of the partner's expressions",
    "the share of its words that lay in an expression of two words or more that the partner had "
    "used by then",
    lambda features: features.values,
    _reused,
    extractor=lambda plan: WordPairs(plan.tokeniser or "default"),
    options=(),
    kinds=(SEQUENCE,),
    baselines=("matched", "turn", "drawn"),  # the others would compare with later turns
    uptake=False,
    parts=None,
    rare=True,
    note="For `expressions`, the turn answered stands for all that its speaker has said so far. "
    "That grows, so a fixed shared topic is enough to raise beta3.",
    history=_History.of,
    bounds=(0, 1),
)
