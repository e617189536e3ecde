"""Structures net of repeated words, which bring their syntax with them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from accom_bayes.features import Features
from accom_bayes.features.bags import by_structure

NOTE = (
    "Unless --keep-repeats is given, a structure that both turns have in the same words does not "
    "count. That lowers beta1 where partners repeat words, so a negative one is no sign of "
    "divergence."
)


@dataclass(frozen=True)
class StructureCounts:
    """Some turns' syntactic structures. Under `keep_repeats` there are only `counts`."""

    counts: Any  # sparse (turn, structure)
    worded: Any = None  # sparse (turn, structure with its words), of 0 and 1
    structure: np.ndarray | None = None  # for each column of `worded`, its column in `counts`

    @classmethod
    def of(cls, features: Features) -> "StructureCounts":
        if features.structure is None:
            return cls(features.values)
        return cls(
            by_structure(features.values, features.structure), features.values, features.structure
        )

    def __getitem__(self, rows: np.ndarray) -> "StructureCounts":
        return StructureCounts(
            self.counts[rows], None if self.worded is None else self.worded[rows], self.structure
        )

    def net_of_repeats(self, other: "StructureCounts") -> tuple[Any, Any]:
        """Each side's counts, less what the two share word for word."""
        if self.structure is None:
            return self.counts, other.counts
        shared = by_structure(self.worded * other.worded, self.structure)
        return self.counts - shared, other.counts - shared
