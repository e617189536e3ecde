"""The tables that the paper's checks refit: other windows, thresholds and responses."""

import pandas as pd

from accom_bayes.analysis import Analysis
from accom_bayes.errors import TooLittleData
from accom_bayes.pairs.designs import planned_pairs
from accom_bayes.pairs.table import rows
from accom_bayes.pairs.turns import ordered_directions
from accom_bayes.plan import Window

THRESHOLDS = (7, 9)


def from_turn_zero(analysis: Analysis) -> pd.DataFrame:
    """The table with the turns before its window added, and its own strangers kept."""
    table, turns, first = analysis.table, analysis.turns, analysis.plan.window[0]
    try:
        early = analysis.vary(turns=(0, first - 1)).table if first else table[:0]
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
    tables = {}
    for a, b in dict.fromkeys([(0, 0), (0, last), (first, last - 1), (first + 1, last)]):
        rows = table[table["turn"].between(a, b)]
        if (a, b) != window and len(rows):
            tables[f"turn {a}" if a == b else f"turns {a}-{b}"] = rows
    return tables


def thresholds(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Section 3.5.1: only the conversations with several of a direction's turns in the window."""
    seen = table.groupby(["direction", "conversation"], observed=True)["turn"].transform("nunique")
    return {f"at least {least} turns": table[seen >= least] for least in THRESHOLDS}


def without_baseline(table: pd.DataFrame) -> pd.DataFrame:
    """The table with strangers at 0, so that a model of the gap is one of the value itself."""
    table = table.drop(columns="placebo", errors="ignore")
    return table.assign(similarity=table["similarity"] * table["is_within"])


def rate_tables(analysis: Analysis) -> dict[str, pd.DataFrame]:
    """For each category, such a table of its share of the words in each reply."""
    turns, plan = analysis.turns, analysis.full_plan()
    pairs = planned_pairs(turns, plan)
    rates = turns.features.rates[pairs.reply].T[:, None]
    return {
        name: rows(pairs, [name], {"within": rate, "between": 0 * rate}, plan)
        for name, rate in zip(turns.features.names, rates, strict=True)
    }
