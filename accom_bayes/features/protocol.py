"""What an extractor is, and what comes of running one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from accom_bayes.errors import InputError

type Arrays = dict[str, np.ndarray]

KINDS = ("counts", "vector", "set")
# Those that only our own extractors give. Each is a sparse matrix whose columns have no names.
BAG, WORDED, SEQUENCE = "bag", "worded", "sequence"


class Links(NamedTuple):
    """For each of several texts: which of them it answers, or -1; and codes for where and who."""

    partner: np.ndarray
    conversation: np.ndarray
    speaker: np.ndarray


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
    values : a 2-D array, or a sparse matrix: 0 and 1 for the kind "set", and counts for "bag".
    tokens : words in each turn.
    names : of the columns of `values`.
    kind : "counts" (divide by `tokens` for rates), "vector" (use as is) or "set".
    usable : False for turns that are blank, not needed, or in another language. Their values are 0.
    left_out : how much was left out, by reason.
    about : the extractor and its settings, as plain data.
    own : for uptake, sparse rates without copied runs, if the extractor can take those out.
    own_worded : `own` with each structure's words, if what repeats word for word is not to count.
    structure : where columns are structures with their words, the structure of each.
    lacking : by the name of a category, the turns whose language does not have it.
    notes : what a reader must know of the languages.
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

    @property
    def rates(self) -> np.ndarray:
        """Counts as shares of each turn's words, and other vectors as they are."""
        if self.kind == "counts":
            return self.values / np.maximum(self.tokens, 1)[:, None]
        return np.asarray(self.values, dtype=float)


def as_arrays(result: Any, kind: str, turns: int) -> Arrays:
    """An extractor's result, checked, in a form that can be cached and sent between machines."""
    if kind == "set":
        return _from_sets(result, turns)
    try:
        values = np.asarray(result if hasattr(result, "shape") else list(result), dtype=float)
    except (TypeError, ValueError):
        raise InputError(
            "The extractor must give a row of numbers of one length for each text. If it gives "
            "sets of strings, set its attribute kind = 'set'."
        ) from None
    values = values[:, None] if values.ndim == 1 else values
    if values.ndim != 2 or len(values) != turns:
        raise InputError(f"The extractor gave shape {values.shape} for {turns} texts.")
    if not np.isfinite(values).all():
        raise InputError("The extractor gave a missing or infinite value. Give a number instead.")
    return {"values": values}


def _from_sets(result: Iterable[Iterable[Any]], turns: int) -> Arrays:
    codes: dict[str, int] = {}
    rows: Sequence[set[int]] = [
        {codes.setdefault(str(item), len(codes)) for item in items} for items in result
    ]
    if len(rows) != turns:
        raise InputError(f"The extractor gave {len(rows)} sets for {turns} texts.")
    return {
        "names": np.array(list(codes), dtype=str),
        "members": np.array([code for row in rows for code in row], np.int32),
        "sizes": np.array([len(row) for row in rows], np.int32),
    }
