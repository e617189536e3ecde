"""Draws of single groups' effects, whether the sampler drew them or integrated them out."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from accom_bayes.bayes.engines.collapsed import Collapsed
from accom_bayes.bayes.matrices import MEAN, ModelMatrices
from accom_bayes.bayes.spec import Spec

NEW = -1  # in place of a group's number: one that the data do not have


def grouping_columns(matrices: ModelMatrices) -> set[str]:
    return {name for factor in matrices.groups for name in factor.split(":")}


def members(matrices: ModelMatrices, factor: str) -> pd.DataFrame:
    """A row for each of the factor's groups, in order, with the columns that define it."""
    first = np.unique(matrices.groups[factor], return_index=True)[1]
    return matrices.frame[factor.split(":")].iloc[first].reset_index(drop=True)


def effect_draws(
    spec: Spec, matrices: ModelMatrices, posterior: xr.Dataset, wanted: Mapping[str, np.ndarray]
) -> dict[tuple[str, str], np.ndarray]:
    """By parameter and factor, the (draw, group, effect) values of the `wanted` groups' numbers.

    A `NEW` group's are drawn from the population. The seeds are fixed, so that a group that was
    seen has the same draws in every call, and a contrast is the difference of two summaries.
    """
    rng, draws, integrated = np.random.default_rng(1), {}, {}
    for parameter, predictor in matrices.predictors.items():
        for factor in [each for each in wanted if each in predictor.factors]:
            groups, seen = wanted[factor], wanted[factor] != NEW
            root = predictor.root(posterior)[:, predictor.factors == factor]
            values = draws[parameter, factor] = np.empty((len(root), len(groups), root.shape[1]))
            values[:, ~seen] = rng.normal(size=(len(root), sum(~seen), root.shape[2])) @ root.mT
            if all(term.name in posterior for term in predictor.group if term.factor == factor):
                values[:, seen] = matrices.effects(posterior, factor, parameter)[:, groups[seen]]
            elif seen.any():
                # Any of the smallest groups that lie in a group holds that group's effects.
                inner = np.empty(matrices.groups[factor].max() + 1, int)
                inner[matrices.groups[factor]] = matrices.smallest_group
                integrated[factor] = np.where(seen, inner[groups], NEW)
    if integrated:
        for batch, effects in Collapsed(spec, matrices).group_effects(
            posterior, np.random.default_rng(0), np.concatenate(list(integrated.values()))
        ):
            for factor, smallest in integrated.items():
                place = pd.Index(batch).get_indexer(smallest)
                own = effects[:, place[place >= 0]][..., matrices.mean.factors == factor]
                draws[MEAN, factor][:, place >= 0] = own
    return draws


class NamedGroups:
    """The groups that some cells name, with their effects. Other factors' are averaged over.

    A factor is named if the cells have one of its columns, and the `columns` have the rest.
    """

    def __init__(
        self,
        spec: Spec,
        matrices: ModelMatrices,
        posterior: xr.Dataset,
        cells: pd.DataFrame,
        columns: set[str],
    ) -> None:
        self._matrices, self._groups, wanted = matrices, {}, {}
        for factor in matrices.groups:
            named = [name for name in factor.split(":") if name in cells]
            rest = [name for name in factor.split(":") if name not in cells]
            if not named or not columns.issuperset(rest):
                continue
            seen, groups = members(matrices, factor), cells[named].drop_duplicates()
            if rest:
                groups = groups.merge(seen[rest].drop_duplicates(), how="cross")
            self._groups[factor] = pd.MultiIndex.from_frame(groups[seen.columns])
            wanted[factor] = pd.MultiIndex.from_frame(seen).get_indexer(self._groups[factor])
        self._draws = effect_draws(spec, matrices, posterior, wanted)

    def share(
        self, parameter: str, z: np.ndarray, rows: pd.DataFrame, weights: sparse.csr_array
    ) -> tuple[np.ndarray | float, np.ndarray]:
        """What these groups add to a linear predictor, and the `z` of the factors that remain.

        `z` is (row, effect) and `weights` is (cell, row), so what they add is (draw, cell).
        """
        added: np.ndarray | float = 0.0
        factors = self._matrices.predictors[parameter].factors
        for factor in [each for each in self._groups if each in factors]:
            draws = self._draws[parameter, factor]
            group = self._groups[factor].get_indexer(
                pd.MultiIndex.from_frame(rows[factor.split(":")])
            )
            shape = (len(rows), draws.shape[1])
            for effect, values in enumerate(z.T[factors == factor]):
                design = sparse.csr_array((values, (np.arange(len(rows)), group)), shape)
                added = added + draws[..., effect] @ (weights @ design).T
        return added, z * ~np.isin(factors, list(self._groups))
