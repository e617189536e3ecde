"""From a corpus to `Messages`: who wrote each, what it answers, and its categories."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from accom_bayes.analysis import Analysis
from accom_bayes.coordination.exchanges import Messages
from accom_bayes.coordination.tables import ALL_CATEGORIES
from accom_bayes.corpus import Corpus
from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.pairs.designs import design_of


def messages_of(
    analysis: Analysis, categories: Sequence[str] | None
) -> tuple[Messages, dict[str, int]]:
    """Each message's categories and their rates, and what was left out on the way."""
    turns, features = analysis.turns, analysis.turns.features
    offered = list(features.names)
    wanted = (
        [categories] if isinstance(categories, str) else list(dict.fromkeys(categories or offered))
    )
    if unknown := [name for name in wanted if name not in offered]:
        raise InputError(f"The word list has no {unknown[0]!r}. It has: {', '.join(offered)}.")
    if ALL_CATEGORIES in wanted:
        raise InputError(
            f"The name {ALL_CATEGORIES!r} is taken by the summary. Rename that category."
        )

    pairs = design_of(analysis.plan.baseline).pairs(turns, analysis.plan)
    uncovered = {
        "replies in conversations that the word list does not cover": int((~pairs.measured).sum())
    }
    pairs = pairs[pairs.measured]
    order, person = content_order(analysis.corpus)
    parent = np.full(len(order), -1)
    parent[pairs.reply] = np.argsort(order)[pairs.source]
    columns, own = [offered.index(name) for name in wanted], turns.own
    messages = Messages(
        person=person[order],
        parent=parent[order],
        tokens=np.where(own.doubtful, 0, own.tokens)[order],
        rates=own.rates[:, columns][order],
        present=(features.values[:, columns] > 0)[order],
        categories=tuple(wanted),
    )
    return messages, turns.left_out | uncovered


def content_order(corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """An order of the turns, and a number for each turn's person, that depend only on content.

    So the order of the file changes no result, and a saved number says nothing about a name.
    """
    key = corpus.conversations["key"].to_numpy()[corpus.turns["conversation"].to_numpy()]
    order = np.argsort(key, kind="stable")
    person = corpus.turns["person"].to_numpy().astype(np.int64)
    lasting = order[person[order] >= 0]
    person[lasting] = pd.factorize(person[lasting])[0]
    return order, person


def require_lasting_pairs(person: np.ndarray, parent: np.ndarray) -> None:
    """Refuse messages in which no lasting person answers another twice."""
    pairs = pd.DataFrame({"b": person, "a": person[parent]})[parent >= 0]
    pairs = pairs[(pairs >= 0).all(axis=1) & (pairs["a"] != pairs["b"])]
    if pairs.empty:
        raise TooLittleData(
            "Coordination needs people who answer each other many times, and no reply here has a "
            "lasting person on both sides: labels such as A and B, roles and AI models are not "
            "people. If a column identifies people, name it with --column person=NAME."
        )
    if not pairs.duplicated().any():
        raise TooLittleData(
            "Coordination needs people who answer each other many times, and here no one answers "
            "the same person twice."
        )
