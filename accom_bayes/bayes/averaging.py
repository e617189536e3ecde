"""The rows over which an estimate is averaged.

A *cell* gives values to some of the model's columns. Those that are `held` choose rows of the data.
The others are then set in every chosen row, whatever it had. So with H the chosen rows,

    estimate(cell) = mean over i in H of f(the cell's values, row i's other predictors).

Cells that differ only in what is set share their rows. That is standardisation, or g-computation.
"""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from accom_bayes.bayes.groups import grouping_columns
from accom_bayes.bayes.matrices import ModelMatrices

CLOCKS = ("turn", "turn_c")
_CELL, _COUNT, _CENTRE = "__cell__", "__count__", "__centre__"


def fixed_by_groups(matrices: ModelMatrices, named: Collection[str]) -> dict[str, str]:
    """The other columns that a named group brings with it, each with the column of that group.

    They are constant within every group, as is the site of a conversation or the age of a person.
    """
    frame, grouping = matrices.frame, grouping_columns(matrices)
    others = sorted({*matrices.distinct, *grouping} - {*named, *CLOCKS, "is_within"})
    return {
        other: name
        for name in named
        if name in grouping and name not in matrices.distinct
        for other in others
        if frame.groupby(name)[other].nunique().max() == 1
    }


def completed(matrices: ModelMatrices, cells: pd.DataFrame) -> pd.DataFrame:
    """The cells with all that their groups bring. A new group lies in a new larger group."""
    for other, name in fixed_by_groups(matrices, list(cells)).items():
        values = matrices.frame.groupby(name)[other].first().reindex(cells[name])
        values = values.set_axis(cells.index)
        if other not in matrices.distinct:
            values = values.fillna(-1 - cells[name]).astype(int)
        cells = cells.assign(**{other: values})
    return cells


def averaged_rows(
    frame: pd.DataFrame, columns: set[str], cells: pd.DataFrame, held: list[str], at_once: int
) -> Iterator[tuple[pd.DataFrame, sparse.csr_array]]:
    """For some cells at a time: their rows, and (cell, row) weights that sum to 1 in each cell.

    The rows have the `columns`, and number about `at_once`.
    """
    one_clock = sum(name in cells and name not in held for name in CLOCKS) == 1
    follows = one_clock and not set(CLOCKS) <= set(cells)
    free = columns - set(cells) - set(CLOCKS if follows else ())
    kept = sorted({*free, *held} | ({"direction"} - set(cells)))
    counts = pd.DataFrame({_COUNT: [len(frame)]})
    if kept:
        counts = frame.groupby(kept, observed=True).size().reset_index(name=_COUNT)
    largest = counts.groupby(held, observed=True).size().max() if held else len(counts)
    step = max(at_once // largest, 1)
    for start in range(0, len(cells), step):
        some = cells.iloc[start : start + step]
        some = some.assign(**{_CELL: np.arange(len(some))})
        rows = some.merge(counts, on=held) if held else some.merge(counts, how="cross")
        cell, count = rows[_CELL].to_numpy(), rows[_COUNT].to_numpy()
        share = count / np.bincount(cell, count)[cell]
        weights = sparse.csr_array((share, (cell, np.arange(len(rows)))), (len(some), len(rows)))
        yield _with_other_clock(frame, rows) if follows else rows, weights


def _with_other_clock(frame: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """turn = turn_c + centre. The centre is the conversation's, or else its direction's mean."""
    sloped = frame[frame["turn_c"] != 0] if frame["turn_c"].any() else frame
    centres = (sloped["turn"] - sloped["turn_c"]).rename(_CENTRE)
    centre = pd.Series(np.nan, rows.index)
    for keys in (["conversation", "direction"], ["direction"]):
        if set(keys) <= set(rows):
            means = centres.groupby([sloped[key] for key in keys], observed=True).mean()
            centre = centre.fillna(rows.join(means, on=keys)[_CENTRE])
    centre = centre.fillna(centres.mean())
    if "turn" in rows:
        return rows.assign(turn_c=rows["turn"] - centre)
    return rows.assign(turn=rows["turn_c"] + centre)
