"""What `coordination` returns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from accom_bayes.bayes.trace import write_netcdf
from accom_bayes.coordination.posterior import EVERYONE, TABLES, Headline, is_main
from accom_bayes.coordination.published import KINDS
from accom_bayes.corpus.marks import Pseudonyms
from accom_bayes.output import PathLike, atomic_folder, write_csv
from accom_bayes.results import Result

if TYPE_CHECKING:
    import xarray as xr

_SAVED = (
    *("estimates", *TABLES, "cohesion", "accommodation", "comparisons", "imbalance", "status"),
    *("prediction", "pairs"),
)
# Earlier releases also wrote symmetry.csv, and their folders can still be overwritten.
FILES = rf"({'|'.join(_SAVED)}|symmetry)\.csv|summary\.txt|trace\.nc"
_SPAN = ["estimate", "lower", "upper"]
_MOST = 10
_KEYS = {
    "difference_from_the_reverse_direction": "Unequal lengths alone can make either difference "
    "clear, but push the two in opposite ways.",
    "published_accommodation": "Published figures allow neither for length nor for people who are "
    "in many pairs.",
    "published_influence_and_symmetry": "Noise alone makes the published t large: compare it with "
    "t_shuffled, and the share of symmetric dyads with the shuffled one beside it.",
    "published_differences": f"At most {_MOST} differences are shown, each with p_holm under 0.05.",
    "published_status": "For status, each category's strongest correlation is shown, then how "
    "often a decision tree and the majority class name the one with the higher published "
    "influence. That score depends on who writes more, and status often does too.",
}


@dataclass(frozen=True, repr=False, kw_only=True)
class Coordination(Result):
    """Who follows whom. docs/coordination.md describes every table.

    Attributes
    ----------
    estimates : one row a direction, term and category; `note` says why a row has no estimate.
    adjusted : posterior slopes of the reply's rates on the prompt's, at given lengths.
    contrasts, influence : two differences between opposite directions, for groups and for people.
    cohesion, accommodation, comparisons, imbalance, status, prediction : the published estimators.
    pairs : both kinds, for each dyad and category. It alone names people, so it is not in `tables`.
    marked, pseudonyms : the same with private labels marked, and the key that hides them in files.
    """

    pairs: pd.DataFrame
    headline: Headline
    pseudonyms: Pseudonyms
    marked: Coordination | None = None

    @property
    def idata(self) -> xr.DataTree:
        return self.headline.idata()

    def summary(self) -> Result:
        """What is printed: the rows and columns that most readers want."""
        tables = Result("", self._posterior() | self._published()).filled
        notes = [key for name, key in _KEYS.items() if name in tables] + self.notes
        return Result(self.title, tables, self.sentences, notes, self.left_out)

    def _posterior(self) -> dict[str, pd.DataFrame]:
        adjusted = self.adjusted.dropna(subset="estimate").astype({"pairs": int})
        overall = adjusted["direction"] == EVERYONE
        main = adjusted.loc[is_main(adjusted), "category"]
        groups = ~overall & adjusted["category"].isin(main)
        return {
            "adjusted_accommodation": adjusted.loc[overall, ["category", *_SPAN, "pairs"]],
            "by_group": adjusted.loc[groups, ["category", "direction", *_SPAN, "pairs"]],
            "difference_from_the_reverse_direction": self.contrasts.loc[
                self.contrasts["category"].isin(main), ["category", "direction", "term", *_SPAN]
            ],
        }

    def _published(self) -> dict[str, pd.DataFrame]:
        scores = ["category", *_SPAN, "p_value"]
        imbalance = ["category", "dyads", "t", "t_shuffled", "p_permutation", "symmetric_shuffled"]
        clear = self.comparisons[self.comparisons["p_holm"] < 0.05].sort_values("p_holm")
        status = self.status.dropna(subset="estimate")
        strongest = status["estimate"].abs().groupby(status["category"], sort=False).idxmax()
        return {
            "published_cohesion": self.cohesion[scores],
            "published_accommodation": self.accommodation[
                [*scores, "pairs", "pairs_below_threshold"]
            ],
            "published_influence_and_symmetry": self.imbalance.loc[
                self.imbalance["dyads"] > 0, [*imbalance, *KINDS]
            ],
            "published_differences": clear[["category", "versus", "difference", "p_holm"]][:_MOST],
            "published_status": status.loc[strongest, ["category", "attribute", *_SPAN]].merge(
                self.prediction[["category", "accuracy", "majority"]]
            ),
        }

    def rewritten(self, change: Callable[[Any], Any]) -> Coordination:
        """With its labels changed, in its draws too."""
        return replace(change(self), headline=Headline(**change(vars(self.headline))))

    def anonymous(self) -> Coordination:
        """With neutral labels for people, whose key goes to the terminal."""
        hidden = (self.marked or self).rewritten(self.pseudonyms.hide)
        self.pseudonyms.announce()
        return hidden

    def save(self, directory: PathLike, *, names: bool = False, overwrite: bool = False) -> None:
        """Write the tables, the printed summary and the trace.

        People appear as numbers, and groups that may be people get neutral labels, unless `names`.
        """
        with atomic_folder(directory, FILES, overwrite) as folder:
            (self if names else self.anonymous()).write(folder)

    def write(self, scratch: Path) -> None:
        pairs = self.pairs.drop(columns=["a_name", "b_name"])
        for name in _SAVED:
            write_csv(pairs if name == "pairs" else self.tables[name], scratch / f"{name}.csv")
        (scratch / "summary.txt").write_text(f"{self}\n", encoding="utf-8")
        write_netcdf(self.idata, scratch / "trace.nc")
