"""What an extractor is, and what comes of running one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

type Arrays = dict[str, np.ndarray]

KINDS = ("counts", "vector", "set")
# Kinds that only our own extractors give. Each is a sparse matrix whose columns have no names.
BAG = "bag"  # counts of items
WORDED = "worded"  # 1 for each syntactic structure, told apart by its words
SEQUENCE = "sequence"  # a stored 1 for each pair of adjacent words, in the order spoken
# Kinds with one dense column, for a user's own measures.
SCORED = "score"  # a number that the input gives
TEXTS = "texts"  # a number for each distinct text


class Links(NamedTuple):
    """How the texts of one shard are related."""

    partner: np.ndarray  # (text,) which of these texts it answers, or -1
    conversation: np.ndarray  # (text,) integer codes
    speaker: np.ndarray  # (text,) integer codes


class Extractor(Protocol):
    """Any callable that takes a list of turns' texts and gives one result for each.

    These attributes are optional:

    - `kind`: "vector" (the default) or "counts" for rows of numbers, where counts are divided by
      the turn's words; "set" for collections of strings.
    - `names`: of the numbers in a row.
    - `version`: a string that changes whenever the results would. With it, numbers are cached.

    Examples
    --------
    >>> def marks(texts):
    ...     return [[text.count("?"), text.count("!")] for text in texts]
    >>> sims = ab.similarities(corpus, extractor=marks)
    """

    def __call__(self, texts: list[str]) -> Any: ...


@dataclass(frozen=True, eq=False)
class Features:
    """Features with one row for each of `Corpus.turns`.

    Attributes
    ----------
    values : (turn, feature). It is dense for the kinds "counts" and "vector", and else sparse.
    tokens : (turn,) words in each turn.
    names : of the columns of `values`.
    kind : "counts" (divide by `tokens` for rates), "vector" (use as is), "set", or one of our own.
    usable : (turn,) False where blank, not needed, or in another language. There values are 0.
    left_out : how much was left out, by reason.
    about : the extractor and its settings, as plain data.
    own : what uptake takes in place of `rates`: sparse rates without copied runs, or a score.
    own_worded : `own` with each structure's words, if what repeats word for word is not to count.
    structure : (feature,) for the kind "worded", the number of each column's structure.
    lacking : by the name of a category, a (turn,) mask of the turns whose language lacks it.
    notes : what a reader must know of the languages.
    compare : for the kind "texts", from two (n,) arrays of values, their similarities.
    """

    values: Any
    tokens: np.ndarray
    names: tuple[str, ...]
    kind: str
    usable: np.ndarray
    left_out: dict[str, int]
    about: dict[str, Any]
    own: Any = None
    own_worded: Any = None
    structure: np.ndarray | None = None
    lacking: dict[str, np.ndarray] = field(default_factory=dict)
    notes: Sequence[str] = ()
    compare: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None

    @property
    def rates(self) -> np.ndarray:
        """Counts as shares of each turn's words, and other vectors as they are."""
        if self.kind == "counts":
            return self.values / np.maximum(self.tokens, 1)[:, None]
        return np.asarray(self.values, dtype=float)
