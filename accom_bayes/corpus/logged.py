"""Messages as they were logged: uncleaned, and with the system's. Only `replay` needs them."""

import numpy as np
import polars as pl

from accom_bayes.corpus.collect import Collector

_INSTRUCTING = ["system", "developer"]


def as_logged(
    every: pl.DataFrame, kept: pl.DataFrame, counts: np.ndarray, collector: Collector
) -> pl.DataFrame | None:
    """A row for each message of the corpus's conversations, in order; None if no text was kept.

    `every` has all the messages in order, and `kept` those of the corpus's turns, of which
    `counts` says how many make up each. The columns are:

    conversation, turn : rows of the corpus's tables. `turn` is null for a message that is in none.
    role : the `direction` of whoever said it; or `system`, `developer` or `tool`.
    speaker, person : the name that was logged, and the lasting person's id, if any.
    text : before any cleaning.
    id, reply_to : a number for the message, and that of the one that it is linked to, if any.
    follows : for the first message of a branch, the number of the last that it shares.
    """
    if collector.verbatim is None:
        return None
    numbers = kept["conversation"].unique(maintain_order=True)
    every = every.filter(pl.col("conversation").is_in(numbers.implode()))
    turn = pl.Series(np.repeat(np.arange(len(counts)), counts))
    spoken = kept.select("stored", "direction", "person", turn=turn)
    every = every.drop("person", "turn", "direction", strict=False)
    every = every.join(spoken, on="stored", how="left", maintain_order="left")
    label = pl.coalesce("role", "speaker").str.to_lowercase()
    # A message that cleaning emptied has the role of the others with its label.
    usual = pl.col("direction").drop_nulls().first()
    return every.select(
        pl.col("conversation").replace_strict(numbers, np.arange(len(numbers))),
        "turn",
        "speaker",
        "person",
        role=pl.coalesce(
            "direction",
            pl.when(label.is_in(_INSTRUCTING)).then(label),
            usual.over("conversation", label),
            pl.lit("tool"),
        ),
        text=pl.concat(collector.verbatim).gather(every["stored"]).fill_null(""),
        id="stored",
        reply_to="parent" if "parent" in every.columns else pl.lit(None),
        follows="follows" if "follows" in every.columns else pl.lit(None),
    )
