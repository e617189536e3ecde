"""The tables that the paper's checks refit: other windows, thresholds and responses."""

import numpy as np
import pandas as pd

from accom_bayes.errors import TooLittleData
from accom_bayes.pairs import Turns, about, long_table
from accom_bayes.pairs.turns import Window, ordered_directions
from accom_bayes.pairs.uptake import SCORES

THRESHOLDS = (7, 9)


def from_turn_zero(turns: Turns, table: pd.DataFrame, seed: int) -> pd.DataFrame:
    """A `paper` table with the turns before its window added, and its own strangers kept."""
    first = about(table)["window"][0]
    try:
        early = long_table(
            turns,
            list(table["measure"].unique()),
            "paper",
            (0, first - 1),
            about(table)["within"],
            seed,
        )
    except TooLittleData:
        return table
    joined = pd.concat([early.assign(pair=-1 - early["pair"]), table], ignore_index=True)
    cluster = pd.Series(turns.cluster, turns.conversations["conversation"])
    return joined.assign(
        direction=ordered_directions(joined["direction"].astype(str)),
        cluster=cluster[joined["conversation"]].to_numpy(),
    )


def windows(table: pd.DataFrame, window: Window) -> dict[str, pd.DataFrame]:
    """Sections 4.3 and 4.7.3, from `from_turn_zero`: turn 0 alone, from 0, and less either end."""
    first, last = window
    found = {}
    for a, b in dict.fromkeys([(0, 0), (0, last), (first, last - 1), (first + 1, last)]):
        rows = table[table["turn"].between(a, b)]
        if (a, b) != window and len(rows):
            found[f"turn {a}" if a == b else f"turns {a}-{b}"] = rows
    return found


def thresholds(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Section 3.5.1: only the conversations with several of a direction's turns in the window."""
    seen = table.groupby(["direction", "conversation"], observed=True)["turn"].transform("nunique")
    return {f"at least {least} turns": table[seen >= least] for least in THRESHOLDS}


def without_baseline(table: pd.DataFrame) -> pd.DataFrame:
    """The table with strangers at 0, so that a model of the gap is one of the value itself."""
    table = table.drop(columns=["placebo", *SCORES], errors="ignore")
    return table.assign(similarity=table["similarity"] * table["is_within"])


def rate_tables(turns: Turns, window: Window) -> dict[str, pd.DataFrame]:
    """For each category, such a table of its share of the words in each reply."""
    rows = turns.replies(window)
    rows = np.repeat(rows[turns.usable[rows]], 2)
    layout = pd.DataFrame(
        {
            "conversation": turns.conversation[rows],
            "cluster": turns.cluster[turns.conversation[rows]],
            "direction": turns.direction[rows],
            "turn": turns.turn[rows],
            "pair": rows,
            "is_within": 1 - np.arange(len(rows)) % 2,
        }
    )
    return {
        name: without_baseline(layout.assign(measure=name, similarity=rate[rows]))
        for name, rate in zip(turns.features.names, turns.features.rates.T, strict=True)
    }
