"""From counts by category to text."""

import numpy as np

from accom_bayes.simulation.counts import RATES

# Each word is in its own category of the built-in lexicon alone, and starts no phrase there.
_WORDS = {
    "i": "i me my",
    "we": "we us our",
    "you": "you your",
    "third": "she they them",
    "connective": "however therefore moreover",
    "hedge": "maybe perhaps probably",
    "article": "the an",
    "preposition": "with from into",
    "conjunction": "and but because",
    "negation": "not never",
    "other": "river garden window paper music train bread letter market winter table stone "
    "build carry paint open plan walk bright quiet early green small warm is have that this",
}
THANK = "thank"


def worded(counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(turn,) texts, from counts of each category, of other words, and perhaps of `THANK`."""
    lists = [*(_WORDS[name].split() for name in (*RATES, "other")), [THANK]][: counts.shape[1]]
    sizes = np.array([len(words) for words in lists])
    kind = np.repeat(np.tile(np.arange(len(lists)), len(counts)), counts.ravel())
    spoken = np.concatenate(lists)[(np.cumsum(sizes) - sizes)[kind] + rng.integers(sizes[kind])]
    by_turn = np.split(spoken, np.cumsum(counts.sum(axis=1))[:-1])
    return np.array([" ".join(rng.permutation(t)).capitalize() + "." for t in by_turn], object)
