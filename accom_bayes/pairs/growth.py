"""Growth: how a pair's likeness changes per turn, within conversations and at given lengths.

    gap = speaker in conversation + f(length of reply, length of turn answered) + growth * turn

`f` is quadratic in the log lengths, for each direction. The slope is one for all directions: both
sides' gaps rise when either moves, so neither can be credited. It is fitted over beta3's window
and over each half of it, since a straight line says nothing true of a hump. Greetings and farewells
are alike everywhere and leave little room for a gap, so two exchanges at each end are left out.
"""

from typing import Any

import numpy as np
import pandas as pd

from accom_bayes.pairs.clearing import cleared
from accom_bayes.pairs.clustered import Joint
from accom_bayes.pairs.gaps import END_EXCHANGES, sloped
from accom_bayes.pairs.people import MIN_CLUSTERS

_LENGTHS = ["focal_tokens", "partner_tokens"]


def growth(pairs: pd.DataFrame) -> list[dict[str, Any]]:
    """From one row a pair: `growth`, `early_growth` and `late_growth`, where each can be had."""
    turn, side = pairs["turn"], pairs["direction"]
    opens = turn.groupby(side, observed=True).transform("min") > 0  # so answers a turn later
    last = turn.groupby([pairs["conversation"], side], observed=True).transform("max")
    rows = pairs[sloped(pairs) & turn.between(END_EXCHANGES + opens, last - END_EXCHANGES)]
    if rows.empty:
        return []
    middle = int(rows["turn"].median())
    parts = {"growth": rows}
    if rows["turn"].min() < middle < rows["turn"].max():
        parts["early_growth"] = rows[rows["turn"] <= middle]
        parts["late_growth"] = rows[rows["turn"] >= middle]
    return [{"term": term, **row} for term, part in parts.items() if (row := _slope(part))]


def _slope(rows: pd.DataFrame) -> dict[str, Any]:
    unit = rows[next(name for name in ("stretch", "cluster", "conversation") if name in rows)]
    speaker = rows.groupby(["conversation", "direction"], observed=True).ngroup()
    # Under the `paper` baseline, strangers alone have a course.
    gap = rows["gap"] - (rows["placebo"].fillna(0) if "placebo" in rows else 0)
    columns, weight = np.column_stack([gap, rows["turn"]]), np.ones(len(rows))
    for own in rows.groupby("direction", observed=True).indices.values():
        lengths = np.log1p(rows.iloc[own].filter(_LENGTHS).fillna(0).to_numpy(float))
        controls = np.column_stack([lengths, lengths**2, lengths.prod(axis=1)])
        columns[own] = cleared(columns[own], speaker.iloc[own], controls, weight[own])
    informative = np.abs(columns[:, 1]) > 1e-6
    if unit[informative].nunique() < MIN_CLUSTERS:
        return {}
    y, x = columns[informative, 0], columns[informative, 1:]
    found = Joint.of(y, x, unit[informative].to_numpy(), weight[informative]).row([1])
    return {"first_turn": int(rows["turn"].min()), "last_turn": int(rows["turn"].max()), **found}
