"""The conversations that have an outcome, every control, and a measure of their alignment."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.findings import PAIR
from accom_bayes.inference.clusters import MIN_CLUSTERS, PEOPLE
from accom_bayes.questions.outcome.alignment import Alignment, of_means, of_slopes
from accom_bayes.questions.outcome.columns import Outcome
from accom_bayes.questions.outcome.slopes import orthonormal
from accom_bayes.sentences import named

_FEWEST, _MOST_SIDES = 30, 6


@dataclass(frozen=True)
class RatedSample:
    """Every array has a row for each of `conversations`.

    Attributes
    ----------
    conversations : by id, each one's `cluster`; and where the table has them, the two `PEOPLE`
        of its first reply.
    controls : (conversation, control) values, orthonormal.
    sides : the directions, in the order of `alignment`'s columns.
    """

    conversations: pd.DataFrame
    controls: np.ndarray
    sides: list[str]
    alignment: Alignment
    left_out: dict[str, int]

    @classmethod
    def of(
        cls,
        pairs: pd.DataFrame,
        replies: pd.DataFrame,
        outcomes: list[Outcome],
        controls: pd.DataFrame,
        term: str,
    ) -> "RatedSample":
        """`replies` have a `value` of the term. `controls` are indexed by conversation."""
        # In the table's order, which is one of content.
        conversations = pairs.drop_duplicates("conversation").set_index("conversation")
        conversations, left_out = conversations.filter(["cluster", *PEOPLE]), {}
        rated = pd.concat([each.values for each in outcomes], axis=1).dropna(how="all").index
        for lacking, having in (
            (outcomes[0].name if len(outcomes) == 1 else "every outcome", rated),
            ("a control", controls.index),
            (named(term), replies["conversation"].unique()),
        ):
            has = conversations.index.isin(having)
            left_out[f"conversations that lack {lacking}"] = int((~has).sum())
            conversations = conversations[has]
        conversations = conversations.assign(cluster=pd.factorize(conversations["cluster"])[0])
        replies = replies[replies["conversation"].isin(conversations.index)]
        common = replies.groupby("direction")["conversation"].transform("nunique") >= _FEWEST
        left_out[f"replies by a role in under {_FEWEST} conversations"] = int((~common).sum())
        replies = replies[common]
        x = orthonormal(controls.loc[conversations.index].to_numpy())
        needed, clusters = rows_needed(x), conversations["cluster"].nunique()
        if replies.empty or len(conversations) < needed or clusters < MIN_CLUSTERS:
            raise TooLittleData(
                f"An outcome needs {needed} conversations that have it, every control and "
                f"{named(term)}, and {MIN_CLUSTERS} that share no person. There are "
                f"{len(conversations):,} and {clusters:,}."
            )
        side, sides = pd.factorize(replies["direction"], sort=True)
        if len(sides) > _MOST_SIDES:
            raise InputError(
                f"An outcome takes up to {_MOST_SIDES} roles, and there are {len(sides)}."
            )
        numbers = conversations.index.get_indexer(replies["conversation"])
        replies = replies.assign(conversation=numbers, side=side)
        alignment = of_slopes(replies, x) if term == "shift" else of_means(replies, x)
        return cls(conversations, x, list(sides), alignment, left_out)

    @property
    def headline(self) -> str:
        """The direction that sentences are about: the pair's, unless only one side replies."""
        return PAIR if len(self.sides) > 1 else self.sides[0]

    @property
    def measured(self) -> pd.DataFrame:
        """By conversation, the mean of its sides' alignment, and then each side's or a blank."""
        sides = pd.DataFrame(self.alignment.measured, self.conversations.index, self.sides)
        sides = sides.where(self.alignment.replies > 0)
        return pd.DataFrame({self.headline: sides.mean(axis=1), **sides})


def rows_needed(controls: np.ndarray) -> int:
    """At least three for each of the (row, control) array's controls."""
    return max(_FEWEST, 3 * controls.shape[1])
