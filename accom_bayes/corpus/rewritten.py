"""An application may send a message in one form, and keep it in the history in another.

It adds retrieved passages to the newest prompt, or cuts the sources off a reply. The next call
then repeats all of a call but that message, and would not be seen to continue it.
"""

import numpy as np
import polars as pl

from accom_bayes.corpus.calls import RESENT
from accom_bayes.corpus.collect import Collector
from accom_bayes.corpus.context import Context
from accom_bayes.corpus.sequences import LONG, Sequences


def as_in_history(
    messages: pl.DataFrame,
    sequences: Sequences,
    facts: pl.DataFrame,
    collector: Collector,
    context: Context,
) -> pl.DataFrame:
    """A prompt becomes what its user wrote. A reply stays whole, and is known by its short form."""
    answered = sequences.conversations.filter(pl.col("length") > 1)
    ends = (answered["start"] + answered["length"] - 1).to_numpy()
    prompts = _shorter_forms(ends - 1, 1, sequences, collector)
    replies = _shorter_forms(ends, -1, sequences, collector)
    if len(prompts) + len(replies) < RESENT * len(sequences.conversations):
        return messages
    context.left_out["passages that an application added to a prompt"] += len(prompts)
    collector.keep_from_copies(prompts["sent"], prompts["kept"])
    rows = messages["stored"].arg_sort()  # from a place among the sorted numbers to its row
    for names, pairs in ((("said", "stored", "digest"), prompts), (("said",), replies)):
        sent, kept = (rows[messages["stored"].sort().search_sorted(column)] for column in pairs)
        messages = messages.with_columns(
            messages[name].clone().scatter(sent, messages[name][kept]) for name in names
        )
    return messages


def _shorter_forms(
    rows: np.ndarray, beside: int, sequences: Sequences, collector: Collector
) -> pl.DataFrame:
    """The stored numbers of these `rows` as `sent`, and of a part of each that a history `kept`.

    The other half of the exchange, `beside` rows away, shows where in a history to look.
    """
    stored, sizes = sequences.messages["stored"], sequences.messages["size"].to_numpy()
    tokens, owner = sequences.tokens, sequences.owner
    rows = rows[sizes[rows + beside] >= LONG]
    anchors = np.flatnonzero(pl.Series(tokens).is_in(pl.Series(tokens[rows + beside]).implode()))
    # In a history, both halves are in one call and more follows them.
    place = sequences.position[anchors]
    length = sequences.conversations["length"].to_numpy()[owner[anchors]]
    others = (anchors - beside)[
        (place >= beside) & (np.maximum(place, place - beside) + 1 < length)
    ]

    sent, kept = (
        pl.DataFrame({"anchor": tokens[at + beside], "token": tokens[at], name: stored[at]})
        for name, at in (("sent", rows), ("kept", others))
    )
    kept = kept.unique(["anchor", "token"], keep="first").unique("anchor", keep="none")
    pairs = sent.join(kept, on="anchor").filter(pl.col("token") != pl.col("token_right"))
    pairs = pairs.select("sent", "kept")
    long, short = (
        collector.store.join(column.to_numpy().astype(int), np.ones(len(pairs), int))
        for column in pairs
    )
    return pairs.filter(pl.lit(long).str.contains(pl.lit(short), literal=True), short != "")
