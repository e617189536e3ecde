"""A corpus of chosen texts, so that they can be measured just as a corpus's turns are."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl

from accom_bayes.corpus.corpus import Corpus
from accom_bayes.corpus.covariates import Covariates
from accom_bayes.corpus.store import TextStore, TurnTexts


def excerpts(corpus: Corpus, texts: pl.DataFrame) -> Corpus:
    """A turn for each row of `texts`, with the settings that `corpus` was read with.

    `texts` has `excerpt` (rising numbers from 0, each of which becomes a conversation), `language`,
    `speaker` (0 or 1) and `text`. A turn by speaker 1 answers the turn before it.
    """
    excerpt, speaker = texts["excerpt"].to_numpy(), texts["speaker"].to_numpy()
    rows = np.arange(len(texts))
    side = pd.Categorical.from_codes(speaker, ["first", "second"])
    turns = pd.DataFrame(
        {
            "conversation": excerpt,
            "speaker": side,
            "direction": side,
            "turn": pd.Series(rows).groupby([excerpt, speaker]).cumcount(),
            "partner": np.where(speaker == 1, rows - 1, -1),
            "person": -1,
            "empty": (texts["text"] == "").to_numpy(),
        }
    )
    language = texts.unique("excerpt", maintain_order=True)["language"].to_numpy()
    numbers = np.arange(len(language), dtype=np.uint64)
    store = TextStore()
    store.add(texts["text"])
    return replace(
        corpus,
        turns=turns,
        conversations=pd.DataFrame(
            {"conversation": numbers, "key": numbers, "language": language, "topic": ""}
        ),
        covariates=Covariates(),
        draws=corpus.draws.clear(),
        teams=np.full(len(numbers), -1),
        constant=[],
        left_out={},
        _texts=TurnTexts(store, rows, np.ones(len(rows), int)),
    )
