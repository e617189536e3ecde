"""Whether there are strangers enough, or else turns enough, and what to say if neither."""

import numpy as np
import pandas as pd

from accom_bayes.errors import TooLittleData
from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.pairs.gaps import about
from accom_bayes.pairs.turns import Turns
from accom_bayes.pairs.uptake import MIN_REPLIES
from accom_bayes.plan import Window
from accom_bayes.results import Result

MIN_LOCAL = 50  # replies in a direction, for an estimate from stretches
_UNCOMPARED = "pairs with too few other turns nearby to compare with"  # in a table's record


def needs_stretches(turns: Turns, window: Window) -> bool:
    """Too few clusters for an estimate, and either replies enough or no strangers at all."""
    reply = np.flatnonzero((turns.partner >= 0) & turns.usable & turns.usable[turns.partner])
    reply = reply[(window[0] <= turns.turn[reply]) & (turns.turn[reply] <= window[1])]
    cluster = pd.Series(turns.cluster[turns.conversation[reply]])
    sides = cluster.groupby(turns.direction.codes[reply]).agg(["nunique", "size"]).max()
    return bool(sides["nunique"] < (MIN_CLUSTERS if sides["size"] >= MIN_LOCAL else 3))


def by_stretch(table: pd.DataFrame) -> bool:
    """Whether stretches must stand in for people, there being too few of those."""
    return "stretch" in table and table["cluster"].nunique() < MIN_CLUSTERS


def shortfall(pairs: pd.DataFrame) -> TooLittleData:
    """From a row a reply, with its direction, conversation, cluster, length and similarity."""
    sides = pairs.groupby("direction", observed=True)
    described = sides.agg(
        conversations=("conversation", "nunique"),
        replies=("similarity", "size"),
        mean_similarity=("similarity", "mean"),
        **({"mean_words": ("focal_tokens", "mean")} if "focal_tokens" in pairs else {}),
    )
    clusters = int(sides["cluster" if "cluster" in pairs else "conversation"].nunique().max())
    replies = int(described["replies"].max())
    uncompared = about(pairs).get("left_out", {}).get(_UNCOMPARED, 0)
    if replies >= MIN_LOCAL and (pairs["baseline"] == "local").all():
        replies, uncompared = 0, len(pairs)  # enough of them, so none had a baseline
    needed = {"conversations": MIN_CLUSTERS - clusters, "replies": max(MIN_LOCAL - replies, 0)}
    in_general = (
        f"For people in general it takes {MIN_CLUSTERS} conversations that share no person, and "
        f"these pairs come from {clusters}{_more(needed['conversations'])}."
    )
    if replies >= MIN_LOCAL:
        message = (
            f"Too few conversations for an estimate against strangers. {in_general} For these "
            "speakers alone, use the default model with --baseline local."
        )
    elif replies + uncompared >= MIN_LOCAL:
        message = (
            "Too few conversations, and too few exchanges between the same two speakers, for an "
            f"estimate. {in_general} For these speakers alone it takes {MIN_LOCAL} replies by one "
            "side that can be compared with other turns nearby. "
            f"{replies or 'None'} can, and {uncompared:,} cannot: that takes about 12 turns "
            "between the same two speakers in one conversation."
        )
    else:
        message = (
            f"Too few conversations, and too few turns, for an estimate. {in_general} For these "
            f"speakers alone it takes {MIN_LOCAL} replies by one side ({MIN_REPLIES} for uptake) "
            f"in conversations of 12 turns or more, and the turns analysed have {replies}"
            f"{_more(needed['replies'])}."
        )
    said = "Similarity to the turn answered is no sign of accommodation without a baseline."
    tables = {"descriptives": described.reset_index()}
    facts = {"estimates": [], "more_needed": needed}
    return TooLittleData(message, Result("Descriptives only", tables, [message, said], facts=facts))


def _more(number: int) -> str:
    return f", so {number} more are needed" if number > 0 else ""
