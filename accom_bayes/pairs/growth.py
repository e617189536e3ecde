"""Growth: how a pair's likeness changes per turn, within conversations and at given lengths.

    gap = speaker in conversation + f(length of reply, length of turn answered) + growth * turn

`f` is quadratic in the log lengths, for each direction. The slope is one for all directions: both
sides' gaps rise when either moves, so neither can be credited. It is fitted over beta3's window
and over each half of it, since a straight line says nothing true of a hump. Greetings and farewells
are alike everywhere and leave little room for a gap, so two exchanges at each end are left out.

In a script, each turn's subject leaves its own room for a gap, in every conversation alike. So the
slope's error allows for the turns' scatter about the line, as well as for the clusters'.
"""

from typing import Any

import numpy as np
import pandas as pd

from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.inference.fixed_effects import cleared
from accom_bayes.intervals import t_interval
from accom_bayes.pairs.clustered import Joint
from accom_bayes.pairs.gaps import END_EXCHANGES, sloped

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
    line = Joint.of(y, x, unit[informative].to_numpy(), weight[informative])
    slope, sampling = line.mean[0], line.covariance[0, 0]
    turn = rows["turn"][informative].to_numpy()
    scatter, spare_turns = _from_turns(y - slope * x[:, 0], x[:, 0], turn)
    variance = max(sampling + scatter, 1e-100)
    # Satterthwaite's degrees of freedom for the sum of the two.
    freedom = 1 / max(
        (sampling / variance) ** 2 / line.freedom + (scatter / variance) ** 2 / spare_turns, 1e-9
    )
    window = {"first_turn": int(turn.min()), "last_turn": int(turn.max())}
    return window | t_interval(float(slope), float(np.sqrt(variance)), float(freedom))


def _from_turns(residual: np.ndarray, x: np.ndarray, turn: np.ndarray) -> tuple[float, int]:
    """What the turns' own ups and downs add to the slope's variance, and its degrees of freedom.

    Their variance `tau^2` is the excess of the turns' mean residuals over sampling error, by the
    method of moments, as in a random-effects meta-regression.
    """
    code = pd.factorize(turn)[0]
    size = np.bincount(code)
    spare = max(len(size) - 2, 1)
    mean_square = (np.bincount(code, residual) ** 2 / size).sum() / spare
    tau_squared = max(mean_square - residual.var(), 0) / size.mean()
    return tau_squared * ((np.bincount(code, x) / (x @ x)) ** 2).sum(), spare
