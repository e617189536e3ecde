"""A corpus in which some turns stop early."""

from dataclasses import replace

import numpy as np
import polars as pl

from accom_bayes.corpus.corpus import Corpus
from accom_bayes.corpus.store import TurnTexts


class _ShortenedTexts(TurnTexts):
    def __init__(self, whole: TurnTexts, sizes: np.ndarray) -> None:
        self._whole, self.sizes = whole, sizes

    def take(self, rows: np.ndarray) -> pl.Series:
        kept = self.sizes[rows] / self._whole.sizes[rows]
        texts = pl.DataFrame({"text": self._whole.take(rows), "kept": kept})
        text, share = pl.col("text"), pl.col("kept")
        start = text.str.head((text.str.len_chars() * share).ceil().cast(pl.Int64) + 1)
        whole_words = start.str.replace(r"\s+\S*$", "")
        return texts.select(pl.when(share < 1).then(whole_words).otherwise(text)).to_series()


def shortened(corpus: Corpus, sizes: np.ndarray, why: str) -> Corpus:
    """Each turn's opening, of about `sizes` bytes. Those that lose their ends are counted."""
    left_out = corpus.left_out | {why: int((sizes < corpus.sizes).sum())}
    return replace(corpus, _texts=_ShortenedTexts(corpus._texts, sizes), left_out=left_out)
