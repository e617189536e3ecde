"""What a measure declares about itself, and how one is applied to turns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from accom_bayes.features import Extractor, Features, FunctionWords
from accom_bayes.plan import Plan

# Half the least beta1 of function words that we have measured between people.
NEGLIGIBLE = 0.005
_CHUNK = 20_000  # pairs of turns that are compared at once


def word_list(plan: Plan) -> Extractor:
    return FunctionWords(plan.lexicon, plan.tokeniser or "default", plan.drop_copied)


@dataclass(frozen=True)
class Measure:
    """A way to compare a reply with the turn that it answers, and how it may be analysed.

    The similarity of the turns in the rows `a` to those in `b` is `compare(v[a], v[b])`, where
    `v = vectors(features)` and the features are from `extractor(plan)`.

    Attributes
    ----------
    label : for a figure's axis.
    description : ends the sentence "The similarity of a reply to the turn it answered was".
    vectors : gives anything that can be indexed by turn, usually a (turn, feature) matrix.
    compare : from n replies' vectors and those of the n turns answered, gives (n,) similarities.
    options : the fields of the plan that `extractor` reads.
    kinds : the kinds of features that it can compare.
    baselines : those that it allows, its default first.
    negligible : the size of a beta1 that counts as none, if there is such a size.
    bounds : the least and the greatest similarity that it can give.
    uptake : whether its features have an uptake.
    additive : whether taking a given share of the partner's words gives the same uptake at any
        length, as with rates of single words. If not, two sides' uptakes cannot be compared.
    column : the column of the features, if it compares just one.
    parts : the name of the measure that compares its features one by one.
    rare : whether its features are so rare that likeness may rest on a few coincidences.
    note : what a reader must know of its results.
    answerable : gives a (turn,) mask of the turns to which a reply's similarity is defined.
    crossed : a quicker `Similarity.crossed`, from all the vectors and the two arrays of rows.
    history : for a measure of all that the partner has said so far. From the vectors and (turn,)
        codes of who speaks, it gives the vectors that `compare` takes.
    """

    name: str
    label: str
    description: str
    vectors: Callable[[Features], Any]
    compare: Callable[[Any, Any], np.ndarray]
    extractor: Callable[[Plan], Any] = word_list
    options: tuple[str, ...] = ("lexicon", "drop_copied")
    kinds: tuple[str, ...] = ("counts", "vector")
    baselines: tuple[str, ...] = ("matched", "turn", "paper", "drawn", "local")
    negligible: float | None = NEGLIGIBLE
    bounds: tuple[float, float] = (-np.inf, np.inf)
    uptake: bool = True
    additive: bool = True
    column: int | None = None
    parts: str | None = "categories"
    rare: bool = False
    note: str = ""
    answerable: Callable[[Features], np.ndarray] | None = None
    crossed: Callable[[Any, np.ndarray, np.ndarray], np.ndarray] | None = None
    history: Callable[[Any, np.ndarray], Any] | None = None

    @property
    def by_length(self) -> bool:
        """Whether what a reply is compared with can be matched on length."""
        return "matched" in self.baselines


class Similarity:
    """A measure applied to a corpus's turns, given by their rows. `voice` is who speaks each."""

    def __init__(self, measure: Measure, features: Features, voice: np.ndarray) -> None:
        self.measure, self._vectors = measure, measure.vectors(features)
        if measure.history:
            self._vectors = measure.history(self._vectors, voice)

    def __call__(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """The similarity of each reply in `left` to the turn in `right`. The two broadcast."""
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
