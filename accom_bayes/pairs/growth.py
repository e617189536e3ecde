"""Growth: how a pair's likeness changes per turn, within conversations and at given lengths.

    gap = speaker in conversation + f(length of reply, length of turn answered) + growth * turn

`f` is quadratic in the log lengths, for each direction. The slope is one for all directions: both
sides' gaps rise when either moves, so neither can be credited. It is fitted over beta3's window
and over each half of it, since a straight line says nothing true of a hump. Greetings and farewells
are alike everywhere and leave little room for a gap, so two exchanges at each end are left out.

In a script, each turn's subject leaves its own room for a gap, in every conversation alike. So the
turns are crossed with the clusters, and the error allows for their scatter about the line.
"""

import numpy as np
import pandas as pd

from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.inference.fixed_effects import cleared
from accom_bayes.inference.regression import Regression
from accom_bayes.pairs.gaps import sloped
from accom_bayes.pairs.matching import END_EXCHANGES
from accom_bayes.plan import Window

GROWTH = Regression("growth", "net_gap", ["net_turn"], crossed_with="turn")
_LENGTHS = ["focal_tokens", "partner_tokens"]


def growth(pairs: pd.DataFrame, bootstrap: Bootstrap) -> dict[str, tuple[np.ndarray, Window]]:
    """The draws and the turns of `growth`, `early_growth` and `late_growth`, where each can be had.

    `pairs` has one row a pair, with its `cluster`.
    """
    turn, side = pairs["turn"], pairs["direction"]
    opens = turn.groupby(side, observed=True).transform("min") > 0  # so answers a turn later
    last = turn.groupby([pairs["conversation"], side], observed=True).transform("max")
    rows = pairs[sloped(pairs) & turn.between(END_EXCHANGES + opens, last - END_EXCHANGES)]
    if rows.empty:
        return {}
    middle = int(rows["turn"].median())
    windows = {"growth": rows}
    if rows["turn"].min() < middle < rows["turn"].max():
        windows["early_growth"] = rows[rows["turn"] <= middle]
        windows["late_growth"] = rows[rows["turn"] >= middle]
    slopes = {}
    for term, window in windows.items():
        net = _net_of_speakers_and_lengths(window)
        # A stretch's gaps share their baseline, so no part of one can stand for a whole.
        if net.get("stretch", net["cluster"]).nunique() < MIN_CLUSTERS:
            continue
        if (draws := GROWTH.draws(net, bootstrap)) is not None:
            slopes[term] = draws, (int(net["turn"].min()), int(net["turn"].max()))
    return slopes


def _net_of_speakers_and_lengths(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that say something of a slope, with `net_gap` and `net_turn`."""
    speaker = rows.groupby(["conversation", "direction"], observed=True).ngroup().to_numpy()
    # Under the `paper` baseline, strangers alone have a slope.
    gap = rows["gap"] - (rows["placebo"].fillna(0) if "placebo" in rows else 0)
    net = np.column_stack([gap, rows["turn"]])
    lengths = np.log1p(rows.filter(_LENGTHS).fillna(0).to_numpy(float))
    controls = np.column_stack([lengths, lengths**2, lengths.prod(axis=1)])
    for own in rows.groupby("direction", observed=True).indices.values():
        net[own] = cleared(net[own], speaker[own], controls[own], np.ones(len(own)))
    return rows.assign(net_gap=net[:, 0], net_turn=net[:, 1])[np.abs(net[:, 1]) > 1e-6]
