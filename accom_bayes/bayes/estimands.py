"""Beta0 to beta3 from any formula, as average differences on the similarity scale.

Beta1 is the expected similarity to one's own partner less that to strangers, and beta3 its change
over one turn, each averaged over the rows of a direction. In equation 1 those averages are the
coefficients; in a model with moderators or a link function they keep the same meaning.
"""

from functools import cached_property, partial

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from accom_bayes.bayes.averaging import CLOCKS, averaged_rows
from accom_bayes.bayes.expectation import expected_response, is_linear, predictors_of_mean
from accom_bayes.bayes.groups import NamedGroups
from accom_bayes.bayes.matrices import MEAN, ModelMatrices, stacked
from accom_bayes.bayes.spec import Spec
from accom_bayes.errors import InputError
from accom_bayes.pairs.uptake import EVERY_SCORE

DIRECTION = "replier"  # `direction` itself names a coefficient
TERMS = ("beta0", "beta1", "beta2", "beta3", *EVERY_SCORE)

type Setting = tuple[int | None, float]  # is_within, or None for the row's own; and a shift in turn
type Recipe = dict[Setting, int]  # a term, as weights on the predictions at some settings

AS_GIVEN: Recipe = {(None, 0): 1}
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
# With a link, every row has a value in every draw, so fewer fit in memory.
_ROWS_AT_ONCE, _ROWS_AT_ONCE_WITH_LINK = 200_000, 2000


class Estimands:
    def __init__(self, spec: Spec, matrices: ModelMatrices) -> None:
        self.spec, self.matrices = spec, matrices
        self.linear = is_linear(spec)
        self.directions = list(matrices.distinct["direction"].cat.categories)
        self.used = used = predictors_of_mean(spec)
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
                predictor.at(_at(self.matrices.distinct.head(1), 1, 0.5))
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
        cells = self.matrices.distinct[["direction"]].drop_duplicates().sort_values("direction")
        return {
            term: xr.DataArray(draws.reshape(shape), coords, dims=list(coords))
            for term, draws in self.averages(posterior, cells, ["direction"]).items()
        }

    def averages(
        self,
        posterior: xr.Dataset,
        cells: pd.DataFrame,
        held: list[str],
        recipes: dict[str, Recipe] | None = None,
    ) -> dict[str, np.ndarray]:
        """Each term's (draw, cell) values. Every summary, contrast and prediction is made of these.

        `averaging` says how `cells` and `held` give the rows. A group that a cell names has its own
        effects, and any other factor is averaged over its population. A slope is NaN where the
        cell's data have one turn.
        """
        recipes, frame = recipes or self.recipes, self.matrices.frame
        groups = NamedGroups(self.spec, self.matrices, posterior, cells, {*self.used, "direction"})
        average = self._linear if self.linear else self._through_link
        at_once = _ROWS_AT_ONCE if self.linear else _ROWS_AT_ONCE_WITH_LINK
        settings, parts = {at for recipe in recipes.values() for at in recipe}, []
        for rows, weights in averaged_rows(frame, self.used, cells, held, at_once):
            parts.append({at: average(posterior, groups, rows, weights, at) for at in settings})
        by_term = {
            term: np.hstack([sum(sign * part[at] for at, sign in recipe.items()) for part in parts])
            for term, recipe in recipes.items()
        }
        if keys := [name for name in cells if name in (*held, "direction")]:
            turns = frame.groupby(keys, observed=True)[self.clock].nunique().rename("__turns__")
            one_turn = (cells.join(turns, on=keys)["__turns__"] == 1).to_numpy()
            for slope in by_term.keys() & {"beta2", "beta3"}:
                by_term[slope][:, one_turn] = np.nan
        return by_term

    def _linear(
        self,
        posterior: xr.Dataset,
        groups: NamedGroups,
        rows: pd.DataFrame,
        weights: sparse.csr_array,
        at: Setting,
    ) -> np.ndarray:
        """(draw, cell) mean response, for which the design can be averaged first."""
        x, z = self._design(_at(rows, *at))
        common = stacked(posterior, self.matrices.mean.common) @ (weights @ x).T
        return common + groups.share(MEAN, z, rows, weights)[0]

    def _through_link(
        self,
        posterior: xr.Dataset,
        groups: NamedGroups,
        rows: pd.DataFrame,
        weights: sparse.csr_array,
        at: Setting,
    ) -> np.ndarray:
        """(draw, cell) mean response, for which each row's must be found first."""
        moved = _at(rows, *at)
        self._design(moved)
        own = partial(groups.share, rows=rows, weights=sparse.eye_array(len(rows), format="csr"))
        return expected_response(self.spec, self.matrices, posterior, moved, own) @ weights.T

    def _design(self, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The mean's `x` and `z`, refusing values at which the formula is not defined."""
        try:
            with np.errstate(all="ignore"):
                x, z = self.matrices.mean.at(rows)
        except ValueError as error:
            raise InputError(f"The formula cannot be taken at these values: {error}") from error
        if not (np.isfinite(x).all() and np.isfinite(z).all()):
            raise InputError("The formula is not finite at these values (the log of 0?).")
        return x, z

    @property
    def pooled(self) -> bool:
        """Whether directions are groups, each with effects of its own."""
        return self.linear and "direction" in self.matrices.crossed

    @cached_property
    def columns(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """For each term and distinct row, its weights on the common and on the group effects."""
        settings = {setting for recipe in self.recipes.values() for setting in recipe}
        at = {setting: self._design(_at(self.matrices.distinct, *setting)) for setting in settings}
        return {
            term: (
                np.sum([sign * at[setting][0] for setting, sign in recipe.items()], axis=0),
                np.sum([sign * at[setting][1] for setting, sign in recipe.items()], axis=0),
            )
            for term, recipe in self.recipes.items()
        }


def _at(rows: pd.DataFrame, within: int | None, shift: float) -> pd.DataFrame:
    moved = {name: rows[name] + shift for name in CLOCKS if shift and name in rows}
    return rows.assign(**moved, **({} if within is None else {"is_within": within}))
