"""Conversations in which no one can have adapted, made from real ones."""

from dataclasses import replace

import numpy as np
import pandas as pd

from accom_bayes.pairs import Turns

_REDEALS = 20


def splice(turns: Turns, rng: np.random.Generator, stratum: np.ndarray | None = None) -> Turns:
    """Give each speaker after the first the turns of a stranger, turn for turn.

    The stranger has the same role, order of speaking and `stratum` in another cluster's
    conversation. Turns that the stranger never reached are left unused.
    """
    first = np.unique(turns.voice, return_index=True)[1]
    voices = pd.DataFrame(
        {
            "conversation": turns.conversation[first],
            "direction": turns.direction.codes[first],
            "key": turns.key[first],
            "stratum": 0 if stratum is None else stratum[first],
            "language": np.broadcast_to(turns.language, len(turns.conversations))[
                turns.conversation[first]
            ],
        }
    )
    voices["order"] = voices.groupby("conversation").cumcount()
    cluster = turns.cluster[voices["conversation"]]
    spoke = np.bincount(turns.voice, turns.usable) > 0
    donor = np.where(voices["order"] == 0, voices.index, -1)
    moved = voices[spoke & (voices["order"] > 0)].sort_values("key", kind="stable")
    for _, same in moved.groupby(["order", "direction", "stratum", "language"]):
        members = same.index.to_numpy()
        donor[members] = _deal(members, cluster, rng)

    nth = pd.Series(turns.voice).groupby(turns.voice).cumcount()
    spoken = pd.MultiIndex.from_arrays([turns.voice, nth])
    source = spoken.get_indexer(pd.MultiIndex.from_arrays([donor[turns.voice], nth]))
    return _moved(turns, source)


def rotate(turns: Turns, rng: np.random.Generator) -> Turns:
    """Without strangers: move each later speaker's turns round their conversation, in order."""
    first = np.unique(turns.voice, return_index=True)[1]
    size, share = np.bincount(turns.voice), rng.uniform(0.2, 0.8, len(first))
    step = np.where(turns.position[first] == 0, 0, np.ceil(share * size)).astype(int)
    nth = pd.Series(turns.voice).groupby(turns.voice).cumcount().to_numpy()
    place = (np.cumsum(size) - size)[turns.voice] + (nth + step[turns.voice]) % size[turns.voice]
    return _moved(turns, np.argsort(turns.voice, kind="stable")[place])


def _moved(turns: Turns, source: np.ndarray) -> Turns:
    """Each turn with the words of its `source`, or unused where that is -1."""
    has_source, source = source >= 0, np.maximum(source, 0)
    features = turns.features
    return replace(
        turns,
        usable=has_source & turns.usable[source],
        measured=replace(features, values=features.values[source], tokens=features.tokens[source]),
        own_words=turns.own_words and turns.own_words.take(source),
    )


def _deal(members: np.ndarray, cluster: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A permutation in which no one stays in their cluster; -1 for any who cannot be placed."""
    dealt = rng.permutation(members)
    for _ in range(_REDEALS):
        clash = np.flatnonzero(cluster[dealt] == cluster[members])
        for a, b in zip(clash, rng.integers(len(members), size=len(clash)), strict=True):
            if cluster[members[a]] not in (cluster[dealt[b]], cluster[members[b]]):
                dealt[[a, b]] = dealt[[b, a]]
    return np.where(cluster[dealt] == cluster[members], -1, dealt)
