"""Whether there are strangers enough, or else turns enough, and what to say if neither."""

import numpy as np
import pandas as pd

from accom_bayes.errors import TooLittleData
from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.pairs.designs import MIN_LOCAL, Design, design_of_table
from accom_bayes.pairs.pairs import Pairs
from accom_bayes.pairs.provenance import Provenance
from accom_bayes.pairs.turns import Turns
from accom_bayes.pairs.uptake import MIN_REPLIES
from accom_bayes.plan import Plan, Window, span
from accom_bayes.results import Result


def needs_stretches(turns: Turns, window: Window) -> bool:
    """Too few clusters for an estimate, and either replies enough or no strangers at all."""
    reply = np.flatnonzero((turns.partner >= 0) & turns.usable & turns.usable[turns.partner])
    reply = reply[(window[0] <= turns.turn[reply]) & (turns.turn[reply] <= window[1])]
    cluster = pd.Series(turns.cluster[turns.conversation[reply]])
    sides = cluster.groupby(turns.direction.codes[reply]).agg(["nunique", "size"]).max()
    return bool(sides["nunique"] < (MIN_CLUSTERS if sides["size"] >= MIN_LOCAL else 3))


def uncompared(design: Design) -> str:
    """The reason, in a table's provenance, for pairs that have no baseline."""
    return f"pairs with too few {design.others if design.nearby else 'strangers'} to compare with"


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
    design = design_of_table(pairs)
    without_baseline = 0
    if design.nearby:
        without_baseline = Provenance.of(pairs).left_out.get(uncompared(design), 0)
        if replies >= MIN_LOCAL:  # enough of them, so none had one
            replies, without_baseline = 0, len(pairs)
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
    elif replies + without_baseline >= MIN_LOCAL:
        message = (
            "Too few conversations, and too few exchanges between the same two speakers, for an "
            f"estimate. {in_general} For these speakers alone it takes {MIN_LOCAL} replies by one "
            "side that can be compared with other turns nearby. "
            f"{replies or 'None'} can, and {without_baseline:,} cannot: that takes about 12 turns "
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


def why_no_pairs(measured: Pairs, plan: Plan) -> str:
    if not len(measured):
        return "No turn answers another: each conversation has one speaker, or only empty replies."
    turn = measured.turns.turn[measured.reply]
    return (
        f"No conversation reaches turns {span(plan.window)}: replies here are at turns "
        f"{turn.min()} to {turn.max()}. Choose a window among those with --turns."
    )


def why_no_strangers(pairs: Pairs, plan: Plan) -> str:
    turns = pairs.turns
    conversation, stratum = (
        pd.Series(turns.conversation[pairs.reply]),
        pairs.strata.code[pairs.reply],
    )
    roles = [turns.direction.codes[pairs.reply], turns.direction.codes[pairs.source]]
    total = conversation.nunique()
    largest = conversation.groupby(stratum).nunique().max()
    with_same_roles = conversation.groupby(roles).nunique().max()
    need = (
        f"Under the `{plan.baseline}` baseline a reply needs strangers to be compared with: two at "
        "its position, in conversations that share no person with it."
    )
    if with_same_roles < min(total, 3):
        return (
            f"Strangers must have the same two roles, and at most {with_same_roles} of the "
            f"{total:,} conversations do. {need} If these are people and not roles, say so: "
            "--column speaker=NAME --column role="
        )
    if largest < total:
        shared = list(pairs.strata.columns)
        if turns.people.given:
            shared.append("recurring speaker (such as an interviewer)")
        near = " For about the same number, write its name as in --within '~age'."
        return (
            f"Strangers must have the same {' and '.join(shared) or 'language'}, and at most "
            f"{largest} of the {total:,} conversations do. {need}{near if plan.within else ''}"
        )
    clusters = len(np.unique(pairs.turns.cluster[conversation]))
    return (
        f"Too few conversations: {largest:,} have replies, and {clusters:,} are independent. {need}"
    )
