"""Beta0 to beta3 from any formula, as average differences on the similarity scale.

Beta1 is the expected similarity to one's own partner less that to strangers, and beta3 its change
over one turn, each averaged over the rows of a direction. In equation 1 those averages are the
coefficients; in a model with moderators or a link function they keep the same meaning.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from accom_bayes.bayes import bounded
from accom_bayes.bayes import formula as text
from accom_bayes.bayes.design import MEAN, Design, stacked
from accom_bayes.bayes.priors import ON_DATA_SCALE
from accom_bayes.bayes.spec import Spec
from accom_bayes.errors import InputError
from accom_bayes.pairs.uptake import SCORES

DIRECTION = "replier"  # `direction` itself names a coefficient
TERMS = ("beta0", "beta1", "beta2", "beta3", *SCORES)

# Each term as weights on the prediction at (is_within, shift in turn).
type Recipe = dict[tuple[int, float], int]

_LEVEL: Recipe = {(1, 0): 1}
_RECIPES: dict[str, dict[str, Recipe]] = {
    **{score: {score: _LEVEL} for score in SCORES},
    "gap": {"beta1": _LEVEL, "beta3": {(1, 0.5): 1, (1, -0.5): -1}},
    "similarity": {
        "beta0": {(0, 0): 1},
        "beta1": {(1, 0): 1, (0, 0): -1},
        "beta2": {(0, 0.5): 1, (0, -0.5): -1},
        "beta3": {(1, 0.5): 1, (0, 0.5): -1, (1, -0.5): -1, (0, -0.5): 1},
    },
}
_ROWS_AT_ONCE = 50
_MAX_CELLS = 1000


class Estimands:
    def __init__(self, spec: Spec, design: Design, family: Any = None) -> None:
        self.spec, self.design, self.family = spec, design, family
        self.linear = spec.family in ON_DATA_SCALE
        self.directions = list(design.distinct["direction"].cat.categories)
        shaping = ("zoi", "coi") if spec.family == bounded.NAME else ()
        formulas = [f for f in spec.auxiliary if f.partition("~")[0].strip() in shaping]
        used = {name for f in (spec.formula, *formulas) for name in text.predictors(f)}
        self.clock = "turn" if "turn" in used else "turn_c"
        # A term that the formula fixes at zero is not an estimate.
        absent = set() if used & {"turn", "turn_c"} and self._has_slope() else {"beta2", "beta3"}
        if spec.response == "similarity" and "is_within" not in used:
            absent |= {"beta1", "beta3"}
        self.recipes = {t: r for t, r in _RECIPES[spec.response].items() if t not in absent}

    def _has_slope(self) -> bool:
        """Turn as a category, C(turn), has no value between turns."""
        try:
            for predictor in self.design.predictors.values():
                predictor.at(self.setting(1, 0.5).head(1))
        except ValueError:
            return False
        return True

    def variables(self, posterior: xr.Dataset) -> dict[str, xr.DataArray]:
        """Each term by direction, to store beside the parameters."""
        shape = (posterior.sizes["chain"], posterior.sizes["draw"], -1)
        coords = {
            "chain": posterior["chain"],
            "draw": posterior["draw"],
            DIRECTION: self.directions,
        }
        return {
            term: xr.DataArray(draws.reshape(shape), coords, dims=list(coords))
            for term, draws in self.draws(posterior, ["direction"])[1].items()
        }

    def cells(self, by: list[str]) -> pd.DataFrame:
        """Each combination of these predictors' values that the rows have."""
        by = list(dict.fromkeys(by))
        if unknown := set(by) - set(self.design.distinct.columns):
            raise InputError(f"{unknown.pop()!r} is not a predictor in this model's formula.")
        cells = self.design.distinct.groupby(by, observed=True).size().index.to_frame(index=False)
        if len(cells) > _MAX_CELLS:
            raise InputError(
                f"{' by '.join(by)} has {len(cells):,} values: cut it into a few bins."
            )
        return cells

    def draws(
        self, posterior: xr.Dataset, by: list[str]
    ) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
        """The cells of `by`, and each term's (draw, cell) values: NaN for a slope on one turn."""
        distinct, cells = self.design.distinct, self.cells(by)
        grouped = distinct.groupby(list(cells), observed=True)
        weights = np.zeros((len(cells), len(distinct)))
        weights[grouped.ngroup(), np.arange(len(distinct))] = self.design.weight
        weights /= weights.sum(axis=1, keepdims=True)
        found = {}
        for term, recipe in self.recipes.items():
            if self.linear:
                x = weights @ self.columns[term][0]
                found[term] = stacked(posterior, self.design.mean.common) @ x.T
            else:
                found[term] = sum(
                    sign * expected @ weights[:, part].T
                    for setting, sign in recipe.items()
                    for part, expected in self._expected(posterior, self.setting(*setting))
                )
            if term in ("beta2", "beta3"):
                found[term][:, grouped[self.clock].nunique().to_numpy() == 1] = np.nan
        return cells, found

    def cell(self, posterior: xr.Dataset, where: dict[str, Any]) -> dict[str, np.ndarray]:
        """Each term's draws over the rows whose predictors have these values."""
        cells, found = self.draws(posterior, list(where))
        match = np.flatnonzero((cells.astype(str) == [str(v) for v in where.values()]).all(axis=1))
        if not len(match):
            held = "; ".join(f"{n}: {', '.join(map(str, cells[n].unique()))}" for n in where)
            raise InputError(f"No rows have {where}. The values are, for {held}.")
        return {
            t: draws[:, match[0]] for t, draws in found.items() if not np.isnan(draws[0, match[0]])
        }

    @cached_property
    def columns(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """For each term and distinct row, its weights on the common and on the group effects."""
        settings = {setting for recipe in self.recipes.values() for setting in recipe}
        at = {setting: self.design.mean.at(self.setting(*setting)) for setting in settings}
        return {
            term: (
                np.sum([sign * at[setting][0] for setting, sign in recipe.items()], axis=0),
                np.sum([sign * at[setting][1] for setting, sign in recipe.items()], axis=0),
            )
            for term, recipe in self.recipes.items()
        }

    def setting(self, within: int, shift: float) -> pd.DataFrame:
        rows = self.design.distinct
        if not shift:
            return rows.assign(is_within=within)
        return rows.assign(
            is_within=within, turn=rows["turn"] + shift, turn_c=rows["turn_c"] + shift
        )

    def _expected(
        self, posterior: xr.Dataset, rows: pd.DataFrame
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Slices of `rows` with their (draw, row) mean response over new conversations."""
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            names = ("mu", "zoi", "coi") if self.spec.family == bounded.NAME else (MEAN,)
            means = [self._parameter(posterior, name, rows.iloc[part]) for name in names]
            yield part, bounded.mean(*means) if self.spec.family == bounded.NAME else means[0]

    def _parameter(self, posterior: xr.Dataset, name: str, rows: pd.DataFrame) -> np.ndarray:
        if name not in self.design.predictors:
            return posterior[name].values.reshape(-1, 1)
        predictor = self.design.predictors[name]
        x, z = predictor.at(rows)
        centre = stacked(posterior, predictor.common) @ x.T
        spread = np.sqrt(stacked(posterior, predictor.group) ** 2 @ z.T**2)
        nodes, weights = np.polynomial.hermite_e.hermegauss(21)
        inverse = self.family.link[name].linkinv
        return inverse(centre[..., None] + spread[..., None] * nodes) @ (weights / weights.sum())
