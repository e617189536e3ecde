"""Rates less what each turn's content words predict: a control for topic, never a proof."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

from accom_bayes.features.function_words import FunctionWords
from accom_bayes.features.languages import COVERED
from accom_bayes.features.lexicon import stop_words
from accom_bayes.features.own_words import OwnWords
from accom_bayes.features.protocol import Arrays, Links
from accom_bayes.features.reader import Reader, private_job, uncopied

_FOLDS = 5


def net_of_content(
    reader: Reader,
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

    found = reader.each(counter, partial(private_job, "Finding content words", _content))
    turn = pd.Index(rows).get_indexer(np.repeat(np.arange(len(own.tokens)), found["sizes"]))
    hashes, turn = found["hashes"][turn >= 0], turn[turn >= 0]
    words, word = np.unique(hashes, return_inverse=True)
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


def _content(counter: FunctionWords, texts: pl.Series, links: Links) -> Arrays:
    """Hashes of the words that are not copied, not in the lexicon, and not stop words."""
    words, kept = uncopied(counter, texts, links)
    vocabulary = counter.matcher.vocabulary(words)
    kept &= vocabulary.term[vocabulary.codes(words)] < 0
    if counter.language in COVERED:
        kept &= ~np.isin(
            words.hashes, counter.words(pl.Series(stop_words(counter.language))).hashes
        )
    return {"hashes": words.hashes[kept], "sizes": words.count(np.flatnonzero(kept))}
