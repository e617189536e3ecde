"""What one design gives."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from accom_bayes.inference.estimate import Estimate


@dataclass
class Evidence:
    """`tables` has estimates by the name of their table. `reasons` say why a side has none."""

    design: str
    tables: dict[str, list[Estimate]] = field(default_factory=dict)
    reasons: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)

    def add(self, table: str, estimates: Iterable[Estimate], **labels: Any) -> None:
        labelled = (each.labelled(design=self.design, **labels) for each in estimates)
        self.tables.setdefault(table, []).extend(labelled)
