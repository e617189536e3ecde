"""What the models of rates leave behind: tables, draws and diagnostics."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from accom_bayes.bayes.engines.sampling import Diagnostics, worst
from accom_bayes.coordination.published import Row
from accom_bayes.intervals import COLUMNS

if TYPE_CHECKING:
    import xarray as xr

ALL = "all categories"
EVERYONE = "all"

# `mcse` is for the verdicts, and is dropped once they are made.
_POSTERIOR = [*COLUMNS, "p_direction", "mcse"]
TABLES = {
    "adjusted": ["category", "direction", *_POSTERIOR, "pairs", "note"],
    "contrasts": ["category", "direction", "versus", "term", *_POSTERIOR],
    "influence": ["category", "person", "term", *COLUMNS],
}


@dataclass
class Headline:
    """Rows of `TABLES`, and by category: each dyad's posterior, the draws and their checks."""

    rows: dict[str, list[Row]] = field(default_factory=lambda: {name: [] for name in TABLES})
    dyads: dict[str, pd.DataFrame] = field(default_factory=dict)
    draws: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    diagnostics: dict[str, Diagnostics] = field(default_factory=dict)
    directions: list[str] = field(default_factory=list)

    def table(self, name: str) -> pd.DataFrame:
        table = pd.DataFrame(self.rows[name], columns=TABLES[name])
        return table.sort_values(
            "category", key=lambda c: c != ALL, kind="stable", ignore_index=True
        )

    def checks(self) -> dict[str, Any]:
        """The worst diagnostics over the models, then each one's."""
        if not self.diagnostics:
            return {}
        each = pd.DataFrame([{"category": c, **d.to_dict()} for c, d in self.diagnostics.items()])
        return worst(self.diagnostics.values()) | {"by_category": each}

    def idata(self) -> "xr.DataTree":
        """Draws of the overall parameters. A model that ran longer is thinned to fit the rest."""
        import xarray as xr

        posterior = xr.Dataset()
        if self.draws:
            length = min(found.draws for found in self.diagnostics.values())
            for name in next(iter(self.draws.values())):
                runs = [draws[name] for draws in self.draws.values()]
                values = np.stack([r[:, :: r.shape[1] // length][:, :length] for r in runs], axis=2)
                posterior[name] = ("chain", "draw", "category", "direction")[: values.ndim], values
            labels = {"category": list(self.draws), "direction": self.directions}
            posterior = posterior.assign_coords(
                {dim: labels.get(str(dim), range(n)) for dim, n in posterior.sizes.items()}
            )
        return xr.DataTree.from_dict({"posterior": posterior})


def is_main(table: pd.DataFrame) -> pd.Series:
    """The rows of the headline: all categories together, or the only one."""
    return (table["category"] == ALL) | (table["category"].nunique() == 1)
