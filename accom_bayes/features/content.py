"""Rates less what each turn's content words predict: a control for topic, never a proof."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

from accom_bayes.features.counting import private_job, uncopied
from accom_bayes.features.function_words import FunctionWords
from accom_bayes.features.languages import COVERED
from accom_bayes.features.lexicon import stop_words
from accom_bayes.features.own_words import OwnWords
from accom_bayes.features.protocol import Arrays, Links
from accom_bayes.features.reader import Reader

_FOLDS = 5


def net_of_content(
    reader: Reader,
    counter: FunctionWords,
    own: OwnWords,
    rows: np.ndarray,
    cluster: np.ndarray,
    side: np.ndarray,
) -> OwnWords:
    """`own`, with the rates of the turns in `rows` less what their content words predict.

    With X the (row, word) TF-IDF of content words and Y the (row, category) rates, centred on the
    mean of each `side`, the prediction is from a ridge regression of Y on X in which turns are
    weighted by `own.trust`. It is cross-validated, so that no turn is predicted from its own
    `cluster`. Both `cluster` and `side` are (row,) integer codes.
    """
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import PredefinedSplit, cross_val_predict

    weight = own.trust[rows] + 1e-9
    centred = own.rates[rows]
    for on_side in (side == code for code in np.unique(side)):
        centred[on_side] -= np.average(centred[on_side], axis=0, weights=weight[on_side])

    predicted = cross_val_predict(
        Ridge(alpha=1, tol=1e-3),
        _tf_idf(reader, counter, rows),
        centred,
        cv=PredefinedSplit(cluster % _FOLDS),
        params={"sample_weight": weight},
    )
    rates = own.rates.copy()
    rates[rows] -= predicted.reshape(centred.shape)
    return replace(own, rates=rates)


def _tf_idf(reader: Reader, counter: FunctionWords, rows: np.ndarray) -> sparse.csr_matrix:
    """(row, distinct word + 1). The last column is empty, so that there is always one."""
    from sklearn.feature_extraction.text import TfidfTransformer

    job = partial(private_job, "Finding content words", _content_words)
    content = reader.run_by_language(counter, job)
    turn = np.repeat(np.arange(len(content["sizes"])), content["sizes"])
    row = pd.Index(rows).get_indexer(turn)
    hashes, row = content["hashes"][row >= 0], row[row >= 0]
    distinct, column = np.unique(hashes, return_inverse=True)
    counts = sparse.csr_matrix((np.ones(len(row)), (row, column)), (len(rows), len(distinct) + 1))
    return TfidfTransformer(sublinear_tf=True).fit_transform(counts)


def _content_words(counter: FunctionWords, texts: pl.Series, links: Links) -> Arrays:
    """Hashes of the words that are not copied, not in the lexicon, and not stop words."""
    words, kept = uncopied(counter, texts, links)
    vocabulary = counter.matcher.vocabulary(words)
    kept &= vocabulary.term[vocabulary.codes(words)] < 0
    if counter.language in COVERED:
        kept &= ~np.isin(
            words.hashes, counter.words(pl.Series(stop_words(counter.language))).hashes
        )
    return {"hashes": words.hashes[kept], "sizes": words.count(np.flatnonzero(kept))}
