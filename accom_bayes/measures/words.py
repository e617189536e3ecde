"""The cosine of two turns' counts of words."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from accom_bayes.features import Features
from accom_bayes.features.bags import Bag
from accom_bayes.features.protocol import BAG
from accom_bayes.measures.measure import Measure
from accom_bayes.plan import Plan


def bag(plan: Plan, **settings: Any) -> Bag:
    tokeniser = plan.tokeniser or "default"
    return Bag(
        content_words=plan.content_words,
        tokeniser=tokeniser,
        drop_copied=plan.drop_copied,
        **settings,
    )


def dot(a: csr_array, b: csr_array) -> np.ndarray:
    """(n,) dot products of the rows of two (n, item) matrices."""
    return (a * b).sum(axis=1)


def _unit_vectors(features: Features) -> csr_array:
    values = features.values.astype(float)
    values.data /= np.repeat(np.sqrt(dot(values, values)), np.diff(values.indptr))
    return values


def _crossed(vectors: csr_array, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(block, n, n) dot products of each left with each right, from (block, n) rows of `vectors`.

    Each block gets columns of its own. Then the one sparse product of all lefts with all rights is
    block diagonal, and nothing is computed between blocks.
    """
    blocks, n = left.shape
    both = vectors[np.r_[left.ravel(), right.ravel()]]
    block_of_entry = np.repeat(np.arange(2 * left.size) // n % blocks, np.diff(both.indptr))
    columns, used = pd.factorize(block_of_entry * vectors.shape[1] + both.indices)
    both = csr_array((both.data, columns, both.indptr), (2 * left.size, len(used)))

    product = (both[: left.size] @ both[left.size :].T).tocoo()
    similarities = np.zeros((left.size, n))
    similarities[product.row, product.col % n] = product.data
    return similarities.reshape(blocks, n, n)


MEASURE = Measure(
    "words",
    "Similarity in words",
    "the cosine of those counts (0 where a turn had none)",
    _unit_vectors,
    dot,
    extractor=bag,
    options=("content_words", "drop_copied"),
    kinds=(BAG,),
    parts=None,
    rare=True,
    crossed=_crossed,
    bounds=(0, 1),
)
