"""The designs' one estimator: the share of what a speaker heard that returns in what they say.

For each row and each feature k, such as a category of words,

    said[k] = fixed effects[k] + controls @ c[k] + share * heard[k] + error[k]

A shared topic, or the partner's own following, ties `heard` to the error. So the slope is taken
through an instrument: a part of `heard` that varies by chance. Features count by 1 / variance.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.estimate import BOOTSTRAP, Estimate
from accom_bayes.inference.fixed_effects import absorbed, cleared
from accom_bayes.inference.instrumental import instrumental_draws
from accom_bayes.pairs.uptake import category_weights
from accom_bayes.questions.adaptation.usage import FORM_CHOICE, Usage

ADAPTATION, GROWTH, OVERALL = "adaptation", "adaptation_growth", "all"
_PERIODS = 3


@dataclass(frozen=True)
class Residuals:
    """One side's rows, cleared of fixed effects and controls, and times the root of their weight.

    Attributes
    ----------
    rows : each has a `cluster`, as `Sums` needs, and the `voice` and `turn` of its speaker.
    said, heard, instrument : (row, feature).
    importance : (feature,) its weight in the overall share.
    """

    usage: Usage
    rows: pd.DataFrame
    said: np.ndarray
    heard: np.ndarray
    instrument: np.ndarray
    importance: np.ndarray

    @classmethod
    def of(
        cls,
        usage: Usage,
        rows: pd.DataFrame,
        columns: Sequence[np.ndarray],
        weight: np.ndarray,
        fixed_effects: Sequence[np.ndarray],
    ) -> "Residuals":
        """`columns` are what was said, what was heard, the instrument, and then the controls.

        Each is (row, feature), as `weight` is, or (row, 1). A fixed effect is (row,) labels.
        """
        factors = [pd.factorize(labels)[0] for labels in fixed_effects]
        columns = np.broadcast_arrays(*columns)
        residuals = np.empty((3, *weight.shape))
        for k, own_weight in enumerate(weight.T):
            values = np.column_stack([each[:, k] for each in columns])
            size = np.abs(values).max(axis=0)
            values = absorbed(values, factors, own_weight)
            values[np.abs(values) < 1e-5 * size] = 0  # what is left of an absorbed column
            residuals[..., k] = cleared(values[:, :3], factors[0], values[:, 3:], own_weight).T
        importance = usage.pooled * category_weights(residuals[0], weight)
        said, heard, instrument = residuals * np.sqrt(weight)
        return cls(usage, rows, said, heard, instrument, importance)

    def products(self, importance: np.ndarray | None = None) -> np.ndarray:
        """(row, 3): the instrument times what was said, what was heard, and itself."""
        weighted = self.instrument * (self.importance if importance is None else importance)
        factors = (self.said, self.heard, self.instrument)
        return np.column_stack([np.einsum("rk,rk->r", weighted, each) for each in factors])

    def estimate(
        self, products: np.ndarray, bootstrap: Bootstrap, **labels: object
    ) -> list[Estimate]:
        """The slope that these products give, as a list that is empty if they give none."""
        draws = instrumental_draws(self.rows, products, bootstrap)
        whole = FORM_CHOICE if self.usage.measure == FORM_CHOICE else OVERALL
        labels = {"measure": self.usage.measure, "category": whole, "term": ADAPTATION} | labels
        if draws is None or not draws.any():  # as where the speakers never use a category
            return []
        return [Estimate(draws, BOOTSTRAP, labels, skewed=True)]

    def overall(self, bootstrap: Bootstrap) -> list[Estimate]:
        return self.estimate(self.products(), bootstrap)

    def by_category(self, bootstrap: Bootstrap) -> list[Estimate]:
        alone = np.eye(len(self.usage.categories))
        return [
            each
            for name, importance in zip(self.usage.categories, alone, strict=True)
            for each in self.estimate(self.products(importance), bootstrap, category=name)
        ]

    def by_turn(self, bootstrap: Bootstrap) -> list[Estimate]:
        """The share in each period of the conversations, and then its growth a turn."""
        products, estimates = self.products(), []
        for _, rows in self.rows.groupby("period"):
            within = self.rows["period"].to_numpy() == rows["period"].iloc[0]
            turns = {"first_turn": rows["first_turn"].min(), "last_turn": rows["last_turn"].max()}
            estimates += [
                replace(each, details=turns)
                for each in self.estimate(products * within[:, None], bootstrap)
            ]
        return estimates + self.estimate(self._growth_products(products), bootstrap, term=GROWTH)

    def _growth_products(self, products: np.ndarray) -> np.ndarray:
        """For the slope of the share on the turn, within each speaker's conversation.

        Turns are centred there, or the speakers who stay longest would pass for growth.
        """
        said, heard, information = products.T
        voice, turn = pd.factorize(self.rows["voice"])[0], self.rows["turn"].to_numpy()
        total = np.maximum(np.bincount(voice, information), 1e-300)
        later = turn - (np.bincount(voice, information * turn) / total)[voice]
        later[np.abs(later) < 1e-6] = 0
        unexplained = said - heard * said.sum() / heard.sum()
        return np.column_stack([later * unexplained, later**2 * heard, later**2 * information])


def periods(turn: np.ndarray) -> np.ndarray:
    """For each reply, whether it is among the early, the middle or the late third of them."""
    ends = np.quantile(turn, np.arange(1, _PERIODS) / _PERIODS)
    return np.searchsorted(ends, turn)
