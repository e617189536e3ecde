"""What a corpus holds: the paper's tables 1 and 2."""

import numpy as np
import pandas as pd

from accom_bayes.pairs import Turns
from accom_bayes.pairs.gaps import directions
from accom_bayes.replication.trends import own_rows


def lengths(turns: Turns) -> pd.Series:
    """Turns in each whole conversation, by its id."""
    size = np.bincount(turns.conversation, minlength=len(turns.conversations))
    return pd.Series(size, turns.conversations["conversation"])


def attrition(table: pd.DataFrame) -> pd.DataFrame:
    """Conversations with a pair at each turn, one row a direction."""
    counts = own_rows(table).groupby(["direction", "turn"], observed=True)["conversation"].nunique()
    wide = counts.unstack(fill_value=0).sort_index(axis=1).add_prefix("turn_")
    return wide.rename_axis(columns=None).reset_index()


def descriptives(turns: Turns, table: pd.DataFrame) -> pd.DataFrame:
    """The conversations that have a pair in `table`, whole: each direction, then all together."""
    analysed = turns.conversations["conversation"].isin(table["conversation"]).to_numpy()
    kept = analysed[turns.conversation]
    sides = [
        (name, kept & (turns.direction == name), len(rows)) for name, rows in directions(table)
    ]
    described = []
    for name, chosen, observations in [*sides, ("together", kept, len(table))]:
        conversations = len(np.unique(turns.conversation[chosen]))
        tokens = turns.features.tokens[chosen & turns.usable]
        described.append(
            {
                "direction": name,
                "conversations": conversations,
                "turns": chosen.sum(),
                "turns_per_conversation": chosen.sum() / conversations,
                "observations": observations,
                "mean_tokens": tokens.mean(),
                "median_tokens": np.median(tokens),
            }
        )
    return pd.DataFrame(described)
