"""Reuse of expressions that both speakers have now used (Dubuisson Duplessis et al. 2021)."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from accom_bayes.features.bags import WordPairs
from accom_bayes.features.protocol import SEQUENCE
from accom_bayes.measures.measure import Measure


@dataclass(frozen=True)
class _Said:
    """Some `rows` of a corpus's word pairs, and the `first` turn in which a voice `said` each."""

    pairs: csr_array
    voice: np.ndarray
    said: pd.Index
    first: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, pairs: csr_array, voice: np.ndarray) -> "_Said":
        turn = np.repeat(np.arange(len(voice)), np.diff(pairs.indptr))
        keys, at = np.unique(voice[turn] * pairs.shape[1] + pairs.indices, return_index=True)
        return cls(pairs, voice, pd.Index(keys), np.append(turn[at], len(voice)), turn[:0])

    def __getitem__(self, rows: np.ndarray) -> "_Said":
        return replace(self, rows=rows)


def _reused(reply: _Said, source: _Said) -> np.ndarray:
    """Any shared expression of two words or more is a chain of shared pairs."""
    pairs = reply.pairs[reply.rows]
    sizes = np.diff(pairs.indptr)
    which = np.repeat(np.arange(len(sizes)), sizes)
    heard = source.rows[which]
    found = source.said.get_indexer(source.voice[heard] * pairs.shape[1] + pairs.indices)
    shared = source.first[found] <= heard
    chained = np.append(False, shared[:-1] & (which[1:] == which[:-1]))[: len(shared)]
    return np.bincount(which, shared * (2 - chained), len(sizes)) / (sizes + 1)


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
    history=_Said.of,
)
