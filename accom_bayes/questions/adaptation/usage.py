"""What each turn shows of its speaker's usage, in one form for rates, scores and form choice."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from accom_bayes.analysis import Analysis
from accom_bayes.errors import InputError
from accom_bayes.features.forms import form_choices
from accom_bayes.features.own_words import HALF_WEIGHT
from accom_bayes.features.protocol import SCORED
from accom_bayes.pairs.wide import COMMON

FORM_CHOICE = "form_choice"


@dataclass(frozen=True)
class Usage:
    """
    Attributes
    ----------
    measure : its name, or `FORM_CHOICE`.
    values : (turn, feature) rates among a turn's own words; or 1 and 2 for a set's two forms.
    amount : (turn, feature) how much a value rests on, where 1 is 20 words, a score or a choice.
        It is 0 where there is no value.
    length : (turn,) the log of the number of words.
    pooled : (feature,) whether it enters the overall share. "I" and "you" do not.
    categories : the features' names, where each is worth a share of its own.
    notes : what a reader must know of the languages.
    """

    measure: str
    values: np.ndarray
    amount: np.ndarray
    length: np.ndarray
    pooled: np.ndarray
    categories: tuple[str, ...] = ()
    notes: Sequence[str] = ()

    @property
    def trust(self) -> np.ndarray:
        """(turn, feature) weights, from 0 to 1."""
        return self.amount / (self.amount + 1)


def usages(analysis: Analysis) -> list[Usage]:
    """One for each measure; and form choice, where the text's language has sets of forms."""
    each = [_rates(analysis.for_measure(measure.name)) for measure in analysis.measures]
    if analysis.has_text and (forms := _forms(analysis, each[0].length)).pooled.any():
        each.append(forms)
    return each


def _rates(analysis: Analysis) -> Usage:
    measure, turns = analysis.measures[0], analysis.turns
    if not measure.uptake or turns.own_words is None or measure.column is not None:
        raise InputError(
            f"Adaptation is a share of rates, and the measure `{measure.name}` has none. Use one "
            "such as cosine, which gives every category too, words or formatting."
        )
    own, features = turns.own, turns.features
    usable = turns.usable & ~own.doubtful
    amount = usable * (1 if features.kind == SCORED else own.tokens / HALF_WEIGHT)
    values, pooled = own.rates, own.pooled
    if sparse.issparse(values):
        values = values[:, np.argsort(-(usable @ values), kind="stable")[:COMMON]].toarray()
        pooled = np.ones(values.shape[1], bool)
    return Usage(
        measure.name,
        values,
        np.broadcast_to(amount[:, None], values.shape),
        np.log1p(features.tokens),
        pooled,
        features.names if measure.parts and len(features.names) > 1 else (),
        features.notes,
    )


def _forms(analysis: Analysis, length: np.ndarray) -> Usage:
    """A turn's value in a set is the mean of its first and last choice."""
    choices, names = form_choices(analysis.reader)
    values = choices.mean(axis=1)
    return Usage(FORM_CHOICE, values, (values > 0) * 1.0, length, np.ones(len(names), bool))
