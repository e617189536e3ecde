"""Cells of predictors' values: from a user's labels to the model's own coding, and back."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from accom_bayes.bayes.definition import Definition
from accom_bayes.bayes.groups import grouping_columns
from accom_bayes.errors import InputError

# One column, several, or for each the values to use (None for the usual ones).
type By = str | Sequence[str] | Mapping[str, Iterable[Any] | None]

QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)  # of a number, where no values are given
_FEW_VALUES, _MOST_CELLS, _SHOWN = 10, 1000, 12


def columns_of(model: Definition) -> set[str]:
    """Those that a cell can have."""
    return {*model.matrices.distinct, *grouping_columns(model.matrices)}


def is_number(model: Definition, name: str) -> bool:
    distinct = model.matrices.distinct
    return name in distinct and distinct[name].dtype.kind in "iuf"


def names_in(by: By) -> list[str]:
    return [by] if isinstance(by, str) else list(by)


def labels(model: Definition, name: str) -> pd.Index:
    """Of a category or a grouping column, by code. A loaded fit has only its groups' numbers."""
    rows = model.rows
    if isinstance(rows.frame[name].dtype, pd.CategoricalDtype):
        return rows.frame[name].cat.categories
    own = rows.ids if name == "conversation" else rows.labels.get(name)
    return pd.RangeIndex(rows.frame[name].max() + 1) if own is None else own


def labelled(model: Definition, cells: pd.DataFrame) -> pd.DataFrame:
    """With labels in place of groups' numbers."""
    numbered = [name for name in cells if name not in model.matrices.distinct]
    return cells.assign(**{name: labels(model, name)[cells[name]] for name in numbered})


def coded(model: Definition, cells: pd.DataFrame, *, new_groups: bool = False) -> pd.DataFrame:
    """As the model's rows have them. New groups, if allowed, are numbered after the others."""
    _check_names(model, cells)
    columns: dict[str, Any] = {}
    for name in cells:
        given = cells[name]
        if given.isna().any():
            raise InputError(f"{name!r} has blanks. To average over it, leave the column out.")
        if is_number(model, name):
            columns[name] = pd.to_numeric(given, errors="coerce").to_numpy(float)
            if (wrong := given[~np.isfinite(columns[name])]).size:
                raise InputError(f"{name!r} takes finite numbers, not {wrong.tolist()[0]!r}.")
            continue
        known = labels(model, name).astype(str)
        codes = known.get_indexer(given.astype(str))
        is_predictor, unseen = name in model.matrices.distinct, codes < 0
        if unseen.any() and (is_predictor or not new_groups):
            shown = ", ".join(known[:_SHOWN]) + (", ..." if len(known) > _SHOWN else "")
            raise InputError(
                f"No {name} {given[unseen].tolist()[0]!r}. There are, for {name}: {shown}."
            )
        codes[unseen] = len(known) + pd.factorize(given[unseen])[0]
        dtype = model.rows.frame[name].dtype
        columns[name] = pd.Categorical.from_codes(codes, dtype=dtype) if is_predictor else codes
    return pd.DataFrame(columns, index=range(len(cells)))


def grid(
    model: Definition, by: By, quantiles: Mapping[str, Sequence[float]], *, observed: bool
) -> pd.DataFrame:
    """Labelled cells for each direction and each value of `by`.

    Categories and groups come in the combinations that the data have. A number with many values
    is taken at its `quantiles`, or by default at `QUANTILES`; with `observed`, only in the cells
    whose rows have them.
    """
    frame, names = model.rows.frame, list(dict.fromkeys(["direction", *names_in(by)]))
    _check_names(model, names)
    given = {n: v for n, v in by.items() if v is not None} if isinstance(by, Mapping) else {}
    discrete = [name for name in names if not is_number(model, name)]
    cells = frame.groupby(discrete, observed=True).size().index.to_frame(index=False)
    for name in names:
        if name in given:
            values = coded(model, pd.DataFrame({name: _as_list(name, given[name])}))
        elif name in discrete:
            continue
        elif frame[name].nunique() > _FEW_VALUES:
            at = quantiles.get(name, QUANTILES)
            values = frame[[name]].quantile(list(at), interpolation="nearest")
        else:
            values = frame[[name]].sort_values(name)
        cells = cells.merge(values.drop_duplicates(), "inner" if name in discrete else "cross")
    if observed:
        chosen = [name for name in names if name in discrete or name not in given]
        cells = cells.merge(frame[chosen].drop_duplicates())
    if len(cells) > _MOST_CELLS:
        raise InputError(
            f"{' by '.join(names)} has {len(cells):,} values, and the most is {_MOST_CELLS:,}. "
            f"Choose some, as in by={{{names[-1]!r}: [...]}}, or see `group_effects`."
        )
    if cells.empty:
        raise InputError(f"No rows have these values of {' and '.join(given)} together.")
    return labelled(model, cells[names])


def _as_list(name: str, values: Any) -> list[Any]:
    values = list(values) if pd.api.types.is_list_like(values) else [values]
    if not values:
        raise InputError(f"Give at least one value of {name!r}.")
    return values


def _check_names(model: Definition, names: Iterable[str]) -> None:
    known = columns_of(model)
    if unknown := [name for name in names if name not in known]:
        raise InputError(
            f"{unknown[0]!r} is not a predictor in this model's formula, nor does it group. "
            f"There are: {', '.join(sorted(known - {'is_within'}))}."
        )
