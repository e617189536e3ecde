"""Beta0 to beta3 from any formula, as average differences on the similarity scale.

Beta1 is the expected similarity to one's own partner less that to strangers, and beta3 its change
over one turn, each averaged over the rows of a direction. In equation 1 those averages are the
coefficients; in a model with moderators or a link function they keep the same meaning.
"""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from accom_bayes.bayes.expectation import expected_response, is_linear, predictors_of_mean
from accom_bayes.bayes.matrices import ModelMatrices, stacked
from accom_bayes.bayes.spec import Spec
from accom_bayes.errors import InputError
from accom_bayes.pairs.uptake import EVERY_SCORE

DIRECTION = "replier"  # `direction` itself names a coefficient
TERMS = ("beta0", "beta1", "beta2", "beta3", *EVERY_SCORE)

# Each term as weights on the prediction at (is_within, shift in turn).
type Recipe = dict[tuple[int, float], int]

_LEVEL: Recipe = {(1, 0): 1}
_RECIPES: dict[str, dict[str, Recipe]] = {
    **{score: {score: _LEVEL} for score in EVERY_SCORE},
    "gap": {"beta1": _LEVEL, "beta3": {(1, 0.5): 1, (1, -0.5): -1}},
    "similarity": {
        "beta0": {(0, 0): 1},
        "beta1": {(1, 0): 1, (0, 0): -1},
        "beta2": {(0, 0.5): 1, (0, -0.5): -1},
        "beta3": {(1, 0.5): 1, (0, 0.5): -1, (1, -0.5): -1, (0, -0.5): 1},
    },
}
_MAX_CELLS = 1000


class Estimands:
    def __init__(self, spec: Spec, matrices: ModelMatrices) -> None:
        self.spec, self.matrices = spec, matrices
        self.linear = is_linear(spec)
        self.directions = list(matrices.distinct["direction"].cat.categories)
        used = predictors_of_mean(spec)
        self._used = sorted(used)
        self.clock = "turn" if "turn" in used else "turn_c"
        # A term that the formula fixes at zero is not an estimate.
        absent = set() if used & {"turn", "turn_c"} and self._has_slope() else {"beta2", "beta3"}
        if spec.response == "similarity" and "is_within" not in used:
            absent |= {"beta1", "beta3"}
        self.recipes = {t: r for t, r in _RECIPES[spec.response].items() if t not in absent}

    def _has_slope(self) -> bool:
        """Turn as a category, C(turn), has no value between turns."""
        try:
            for predictor in self.matrices.predictors.values():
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
        if unknown := set(by) - set(self.matrices.distinct.columns):
            raise InputError(f"{unknown.pop()!r} is not a predictor in this model's formula.")
        cells = self.matrices.distinct.groupby(by, observed=True).size().index.to_frame(index=False)
        if len(cells) > _MAX_CELLS:
            raise InputError(
                f"{' by '.join(by)} has {len(cells):,} values: cut it into a few bins."
            )
        return cells

    def draws(
        self, posterior: xr.Dataset, by: list[str]
    ) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
        """The cells of `by`, and each term's (draw, cell) values: NaN for a slope on one turn."""
        distinct, cells = self.matrices.distinct, self.cells(by)
        grouped = distinct.groupby(list(cells), observed=True)
        weights = np.zeros((len(cells), len(distinct)))
        weights[grouped.ngroup(), np.arange(len(distinct))] = self.matrices.weight
        weights /= weights.sum(axis=1, keepdims=True)
        by_term, settings = {}, {at for recipe in self.recipes.values() for at in recipe}
        expected = {
            at: self._expected(posterior, at, weights) for at in settings if not self.linear
        }
        for term, recipe in self.recipes.items():
            if self.linear:
                x, z = (weights @ columns for columns in self.columns[term])
                by_term[term] = stacked(posterior, self.matrices.mean.common) @ x.T
                if "direction" in cells and self.pooled:
                    by_term[term] += self._own(posterior, cells["direction"], z)
            else:
                by_term[term] = sum(sign * expected[at] for at, sign in recipe.items())
            if term in ("beta2", "beta3"):
                by_term[term][:, grouped[self.clock].nunique().to_numpy() == 1] = np.nan
        return cells, by_term

    @property
    def pooled(self) -> bool:
        """Whether directions are groups, each with effects of its own."""
        return self.linear and "direction" in self.matrices.crossed

    def _own(self, posterior: xr.Dataset, directions: pd.Series, z: np.ndarray) -> np.ndarray:
        group = pd.Index(self.matrices.labels("direction")).get_indexer(directions.astype(str))
        effects = self.matrices.effects(posterior, "direction")[:, group]
        return (effects * z[:, self.matrices.mean.factors == "direction"]).sum(axis=-1)

    def cell(self, posterior: xr.Dataset, where: dict[str, Any]) -> dict[str, np.ndarray]:
        """Each term's draws over the rows whose predictors have these values."""
        cells, by_term = self.draws(posterior, list(where))
        match = np.flatnonzero((cells.astype(str) == [str(v) for v in where.values()]).all(axis=1))
        if not len(match):
            held = "; ".join(f"{n}: {', '.join(map(str, cells[n].unique()))}" for n in where)
            raise InputError(f"No rows have {where}. The values are, for {held}.")
        return {
            t: draws[:, match[0]]
            for t, draws in by_term.items()
            if not np.isnan(draws[0, match[0]])
        }

    @cached_property
    def columns(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """For each term and distinct row, its weights on the common and on the group effects."""
        settings = {setting for recipe in self.recipes.values() for setting in recipe}
        at = {setting: self.matrices.mean.at(self.setting(*setting)) for setting in settings}
        return {
            term: (
                np.sum([sign * at[setting][0] for setting, sign in recipe.items()], axis=0),
                np.sum([sign * at[setting][1] for setting, sign in recipe.items()], axis=0),
            )
            for term, recipe in self.recipes.items()
        }

    def setting(self, within: int, shift: float) -> pd.DataFrame:
        rows = self.matrices.distinct
        if not shift:
            return rows.assign(is_within=within)
        return rows.assign(
            is_within=within, turn=rows["turn"] + shift, turn_c=rows["turn_c"] + shift
        )

    def _expected(
        self, posterior: xr.Dataset, at: tuple[int, float], weights: np.ndarray
    ) -> np.ndarray:
        """(draw, cell) mean response over new conversations."""
        rows = self.setting(*at)
        code = rows.groupby(self._used, observed=True).ngroup() if self._used else [0] * len(rows)
        rows = rows.iloc[np.unique(code, return_index=True)[1]]
        weights = pd.DataFrame(weights.T).groupby(np.asarray(code)).sum().to_numpy()
        return expected_response(self.spec, self.matrices, posterior, rows) @ weights
