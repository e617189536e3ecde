"""Rates less what each turn's content words predict: a control for topic, never a proof."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from scipy import sparse

from accom_bayes.corpus import Corpus
from accom_bayes.features import shards
from accom_bayes.features.function_words import FunctionWords
from accom_bayes.features.matcher import matcher_for
from accom_bayes.features.own_words import OwnWords
from accom_bayes.features.protocol import Arrays
from accom_bayes.features.reader import uncopied
from accom_bayes.features.tokens import tokenise

_FOLDS = 5


def net_of_content(
    corpus: Corpus,
    counter: FunctionWords,
    own: OwnWords,
    rows: np.ndarray,
    cluster: np.ndarray,
    side: np.ndarray,
) -> OwnWords:
    """`own` with the residuals of a ridge regression on TF-IDF in `rows`.

    Each `cluster` is predicted from the others, about the mean of each `side`.
    """
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.linear_model import Ridge

    job = shards.Job(
        "Finding content words", partial(_content, counter), None, "threads", 2_000_000, True
    )
    found = shards.joined(shards.run(job, corpus, rows, None, None))
    turn = np.repeat(np.arange(len(rows)), found["sizes"])
    words, word = np.unique(found["hashes"], return_inverse=True)
    counts = sparse.csr_matrix((np.ones(len(turn)), (turn, word)), (len(rows), len(words) + 1))
    x = TfidfTransformer(sublinear_tf=True).fit_transform(counts)

    weight = own.trust[rows] + 1e-9
    rates, fold = own.rates.copy(), cluster % _FOLDS
    y = rates[rows]
    for same in (side == code for code in np.unique(side)):
        y[same] -= np.average(y[same], axis=0, weights=weight[same])
    for held in (fold == code for code in np.unique(fold)):
        ridge = Ridge(alpha=1, tol=1e-3).fit(x[~held], y[~held], weight[~held])
        rates[rows[held]] -= ridge.predict(x[held]).reshape(held.sum(), -1)
    return replace(own, rates=rates)


def _content(counter: FunctionWords, texts: pl.Series, partner: np.ndarray) -> Arrays:
    """Hashes of the words that are not copied, not in the lexicon, and not stop words."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    words, kept = uncopied(texts, partner, counter.tokeniser)
    vocabulary = matcher_for(counter.lexicon, counter.tokeniser).vocabulary(words)
    kept &= vocabulary.term[vocabulary.codes(words)] < 0
    kept &= ~np.isin(words.hashes, tokenise(pl.Series(list(ENGLISH_STOP_WORDS))).hashes)
    return {"hashes": words.hashes[kept], "sizes": words.count(np.flatnonzero(kept))}
