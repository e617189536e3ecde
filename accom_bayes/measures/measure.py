"""What a measure declares about itself."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from accom_bayes.features import Extractor, Features, FunctionWords
from accom_bayes.plan import Plan

# Half the least beta1 of function words that we have measured between people.
NEGLIGIBLE = 0.005
_CHUNK = 20_000


def word_list(plan: Plan) -> Extractor:
    return FunctionWords(plan.lexicon, plan.tokeniser or "default", plan.drop_copied)


@dataclass(frozen=True)
class Measure:
    name: str
    label: str  # for an axis
    description: str  # ends "The similarity of a reply to the turn it answered was"
    vectors: Callable[[Features], Any]  # a row a turn; may be sparse
    compare: Callable[[Any, Any], np.ndarray]  # from two such arrays, a number a row
    extractor: Callable[[Plan], Any] = word_list
    options: tuple[str, ...] = ("lexicon", "drop_copied")  # of the plan, that `extractor` reads
    kinds: tuple[str, ...] = ("counts", "vector")  # of features that it can compare
    baselines: tuple[str, ...] = ("matched", "turn", "paper", "drawn", "local")  # natural first
    negligible: float | None = NEGLIGIBLE  # a beta1 that counts as none
    uptake: bool = True  # whether its features have uptake
    # Whether a share of words taken gives the same uptake at any length, as with rates of single
    # words. If not, the two sides' uptakes cannot be compared.
    additive: bool = True
    column: int | None = None  # of the features, if it compares one category
    parts: str | None = "categories"  # the measure that gives its features one by one
    rare: bool = False  # whether its likeness may rest on a few coincidences
    note: str = ""  # what a reader must know of its results
    answerable: Callable[[Features], np.ndarray] | None = None  # turns for which it is defined
    # A quicker `Similarity.crossed`, from all the vectors and the two arrays of rows.
    crossed: Callable[[Any, np.ndarray, np.ndarray], np.ndarray] | None = None
    # For a measure of all that the partner has said so far: from the vectors and who speaks each.
    history: Callable[[Any, np.ndarray], Any] | None = None

    @property
    def by_length(self) -> bool:
        """Whether what a reply is compared with can be matched on length."""
        return "matched" in self.baselines


class Similarity:
    """A measure applied to a corpus's turns, which are given by their rows."""

    def __init__(self, measure: Measure, features: Features, voice: np.ndarray) -> None:
        self.measure, self._vectors = measure, measure.vectors(features)
        if measure.history:
            self._vectors = measure.history(self._vectors, voice)

    def __call__(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Of the turns in `left` to those in `right`, which broadcast."""
        left, right = np.broadcast_arrays(left, right)
        a, b = left.ravel(), right.ravel()
        out = np.empty(a.size)
        for start in range(0, a.size, _CHUNK):
            part = slice(start, start + _CHUNK)
            out[part] = self.measure.compare(self._vectors[a[part]], self._vectors[b[part]])
        return out.reshape(left.shape)

    def crossed(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """For (block, n) rows, the (block, n, n) similarities of each left to each right."""
        if self.measure.crossed:
            return self.measure.crossed(self._vectors, left, right)
        return self(left[:, :, None], right[:, None, :])
