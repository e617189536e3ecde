"""What `analyse` returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from accom_bayes.bayes.intervals import COLUMNS
from accom_bayes.coordination import display, wording
from accom_bayes.coordination.headline import EVERYONE, Headline
from accom_bayes.output import PathLike, atomic, write_csv, write_text

if TYPE_CHECKING:
    import xarray as xr

_TABLES = (
    "estimates contrasts influence symmetry cohesion accommodation comparisons imbalance status "
    "prediction"
)


@dataclass(frozen=True, eq=False, repr=False)
class Coordination:
    """Who follows whom. docs/coordination.md describes every table.

    Attributes
    ----------
    adjusted, contrasts, influence, symmetry
        Posteriors that allow for the lengths of prompt and reply.
    cohesion, accommodation, comparisons, imbalance, status, prediction
        The published estimators.
    pairs
        Both kinds, for each dyad and category. The only table that names people.
    """

    size: dict[str, int]
    settings: dict[str, Any]
    cohesion: pd.DataFrame
    accommodation: pd.DataFrame
    comparisons: pd.DataFrame
    imbalance: pd.DataFrame
    status: pd.DataFrame
    prediction: pd.DataFrame
    pairs: pd.DataFrame
    headline: Headline
    left_out: dict[str, int]
    notes: list[str]

    @property
    def adjusted(self) -> pd.DataFrame:
        return self.headline.table("adjusted")

    @property
    def contrasts(self) -> pd.DataFrame:
        return self.headline.table("contrasts")

    @property
    def influence(self) -> pd.DataFrame:
        return self.headline.table("influence")

    @property
    def symmetry(self) -> pd.DataFrame:
        return self.headline.table("symmetry")

    @property
    def estimates(self) -> pd.DataFrame:
        """One row a direction, term and category; `note` says why a row has no estimate."""
        parts = [
            self.adjusted.assign(term="adjusted_accommodation"),
            self.accommodation.assign(term="accommodation", direction=EVERYONE),
            self.cohesion.assign(term="cohesion", direction=EVERYONE),
        ]
        table = pd.concat([part for part in parts if len(part)], ignore_index=True)
        columns = ["direction", "term", "category", *COLUMNS, "p_direction", "p_value", "pairs"]
        return table.reindex(columns=[*columns, "note"]).astype({"pairs": "Int64"})

    @property
    def sentences(self) -> list[str]:
        return wording.sentences(self)

    @property
    def diagnostics(self) -> dict[str, Any]:
        """The worst over the models that are shown, then each one's."""
        fits = self.headline.diagnostics
        if not fits:
            return {}
        each = pd.DataFrame([{"category": name, **found.to_dict()} for name, found in fits.items()])
        worst = {"converged": bool(each["converged"].all()), "max_rhat": each["max_rhat"].max()}
        worst |= {name: each[name].min() for name in ("min_ess_bulk", "min_ess_tail")}
        return worst | {"divergences": int(each["divergences"].sum()), "by_category": each}

    @property
    def idata(self) -> "xr.DataTree":
        """Draws of the overall parameters. A model that ran longer is thinned to fit the rest."""
        import xarray as xr

        fits, posterior = self.headline.draws, xr.Dataset()
        if fits:
            length = min(found.draws for found in self.headline.diagnostics.values())
            for name in next(iter(fits.values())):
                runs = [draws[name] for draws in fits.values()]
                values = np.stack([r[:, :: r.shape[1] // length][:, :length] for r in runs], axis=2)
                posterior[name] = ("chain", "draw", "category", "direction")[: values.ndim], values
            labels = {"category": list(fits), "direction": self.headline.directions}
            posterior = posterior.assign_coords(
                {dim: labels.get(str(dim), range(n)) for dim, n in posterior.sizes.items()}
            )
        return xr.DataTree.from_dict({"posterior": posterior})

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {name: getattr(self, name) for name in _TABLES.split()}

    def to_dict(self) -> dict[str, Any]:
        """Everything but `pairs`."""
        return {
            **self.size,
            "settings": self.settings,
            "sentences": self.sentences,
            **self._tables(),
            "diagnostics": self.diagnostics,
            "left_out": self.left_out,
            "notes": self.notes,
        }

    def save(self, directory: PathLike) -> None:
        """Write the tables, the printed summary and the trace. People appear only as numbers."""
        folder = Path(directory)
        pairs = self.pairs.drop(columns=["a_name", "b_name"])
        for name, table in (self._tables() | {"pairs": pairs}).items():
            write_csv(table, folder / f"{name}.csv")
        write_text(folder / "summary.txt", f"{self}\n")
        with atomic(folder / "trace.nc") as scratch:
            self.idata.to_netcdf(scratch, engine="h5netcdf")

    def __repr__(self) -> str:
        return repr(display.shown(self))

    def _repr_html_(self) -> str:
        return display.shown(self)._repr_html_()
