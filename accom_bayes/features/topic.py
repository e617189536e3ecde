"""The topic of each conversation, by the keywords of *Who Accommodates Whom*, section 3.9."""

import numpy as np
import pandas as pd
import polars as pl

from accom_bayes.corpus import Corpus
from accom_bayes.features.shards import cut

KEYWORDS = {
    "coding": "code|python|function|error|debug|javascript|html|css|sql|api|compile|syntax",
    "creative writing": "write|story|poem|essay|fiction|novel|script|dialogue|narrative",
    "factual QA": "explain|what is|how does|define|tell me about|describe",
    "advice": "help me|advice|recommend|suggest|should i",
}
OTHER = "other"


def topics(corpus: Corpus) -> pd.Series:
    """The first topic with a keyword in the user's first turn, or the opener's if there is no AI.

    A keyword counts at the start of a word: "errors" is coding, and "capital" (api) is not.
    """
    turns = corpus.turns
    ranked = pd.DataFrame({"empty": turns["empty"], "model": turns["direction"] == "model"})
    ranked = ranked.assign(conversation=turns["conversation"])
    first = ranked.sort_values(["conversation", "model", "empty"], kind="stable")
    rows = first.drop_duplicates("conversation").index.to_numpy()
    text = pl.col("text")
    topic = pl.coalesce(
        *(
            pl.when(text.str.contains(rf"(?i)\b(?:{words})".replace(" ", r"\s+"))).then(
                pl.lit(name)
            )
            for name, words in KEYWORDS.items()
        ),
        pl.lit(OTHER),
    )
    by_shard = [
        corpus.texts(shard).to_frame("text").select(topic).to_series().to_numpy()
        for shard in cut(corpus, rows)
    ]
    return pd.Series(
        np.concatenate(by_shard), corpus.conversations.index, dtype="str", name="topic"
    )
