"""What one design gives."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.estimate import Estimate
from accom_bayes.questions.adaptation.shares import Residuals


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

    def add_shares(self, residuals: Residuals, bootstrap: Bootstrap, direction: Any) -> bool:
        """The overall share and each category's; and whether there is any."""
        shares = residuals.overall(bootstrap)
        shares += residuals.by_category(bootstrap) if shares else []
        self.add("estimates", shares, direction=direction)
        missing = 1 + len(residuals.usage.categories) - len(shares)
        self.left_out["shares in which too little that was heard varies by chance"] += missing
        return bool(shares)
