"""Text that recurs word for word: buttons, instructions and stock phrases, which are not speech."""

import numpy as np
import polars as pl

from accom_bayes.corpus import Corpus

_SAMPLE_BYTES = 30_000_000
_SHOWN, _LONGEST = 5, 80
_FEWEST, _SHARE = 5, 0.01  # times, and of a side's turns
_WORDS = 4  # a shorter sentence recurs in any conversation


def recurring(corpus: Corpus) -> list[str]:
    """Notes on the texts that recur most. A large corpus is sampled evenly.

    They quote the conversations, so they are for the terminal and must not be saved.
    """
    step = int(corpus.sizes.sum() // _SAMPLE_BYTES) + 1
    rows = np.flatnonzero(corpus.turns["conversation"] % step == 0)
    side = pl.Series(corpus.turns["direction"].iloc[rows].astype(str).to_numpy(), dtype=pl.String)
    turns = pl.DataFrame({"side": side, "text": corpus.texts(rows)}).with_row_index("turn")
    turns = turns.with_columns(size=pl.len().over("side"))
    text = pl.col("text")
    messages = turns.with_columns(text.str.split("\n")).filter(text.list.len() == 1).explode("text")
    sentences = turns.with_columns(text.str.extract_all(r"[^.!?\n]+[.!?]*")).explode("text")
    sentences = sentences.filter(text.str.count_matches(r"\p{L}[\w']*") >= _WORDS)
    commonest = (
        pl.concat([messages, sentences])
        .with_columns(text.str.strip_chars())
        .filter(text.str.contains(r"\w"))
        .group_by("side", "text", "size")
        .agg(turns=pl.col("turn").n_unique())
        .filter((pl.col("turns") >= _FEWEST) & (pl.col("turns") >= _SHARE * pl.col("size")))
        # A long text that recurs is more telling than "yes".
        .sort(pl.col("turns") * text.str.len_chars().clip(0, _LONGEST), "text", descending=True)
    )
    notes = [
        f"Recurs word for word in {row['turns'] / row['size']:.0%} of the turns by {row['side']}: "
        f"{row['text'][:_LONGEST]!r}{'...' if row['text'][_LONGEST:] else ''}."
        for row in commonest.head(_SHOWN).iter_rows(named=True)
    ]
    return (
        [*notes, "If no one typed or said one of those, give it to --drop-text."] if notes else []
    )
