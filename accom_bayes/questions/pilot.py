"""What a pilot says of a term's noise: its sd for one conversation, and the share that is people's.

The term's squared error is found twice, with conversations and then with people as the clusters.
For n conversations, of which a conversation's person has m on average (Kish, 1965):

    n * se^2 by conversation = sd^2
    n * se^2 by person       = sd^2 * (1 + (m - 1) * icc)
"""

from dataclasses import dataclass
from math import sqrt

import numpy as np
import pandas as pd

from accom_bayes.analysis import Analysis
from accom_bayes.bayes.contrasts import CONTRASTED
from accom_bayes.bayes.terms import Terms
from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.findings import PAIR
from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.clusters import MIN_CLUSTERS, PEOPLE
from accom_bayes.inference.estimate import Estimate, select
from accom_bayes.inference.precision import conversation_sd
from accom_bayes.pairs.designs import design_of_table
from accom_bayes.pairs.gaps import gaps, one_measure, subset
from accom_bayes.pairs.uptake import EVERY_SCORE, MIN_REPLIES, MIRRORING
from accom_bayes.questions.grouping import bare, grouped
from accom_bayes.questions.primary import subject
from accom_bayes.questions.sides import are_mere_labels, with_sides_pooled

PLANNED_TERMS = (*CONTRASTED, "net_uptake")
_LARGEST_ICC = 0.9  # at 1, a study within people would seem to need no one


@dataclass(frozen=True)
class Pilot:
    """
    Attributes
    ----------
    terms : the pilot's own, over all its arms.
    sd : of the term, for one conversation.
    icc : the correlation of two conversations of one person; None if too few people repeat.
    fewest : the conversations that an arm needs, to have the term at all.
    """

    terms: Terms
    direction: str
    term: str
    arms: int
    conversations: int
    people: int
    sd: float
    icc: float | None
    fewest: int

    @classmethod
    def of(cls, analysis: Analysis, direction: str | None, term: str, by: str | None) -> "Pilot":
        if term not in PLANNED_TERMS:
            raise InputError(f"--term takes one of {', '.join(PLANNED_TERMS)}, not {term!r}.")
        table, arms = _within_arms(analysis.vary(mirroring=term == MIRRORING), term, by)
        if (design := design_of_table(table)).few:
            raise TooLittleData(
                f"A pilot needs {MIN_CLUSTERS} conversations that share no person, to show how "
                "much people differ."
            )
        direction = _direction(direction, list(table["direction"].unique()))
        by_person = design.clustered(table)
        unlinked = table.drop(columns=PEOPLE, errors="ignore")
        by_conversation = unlinked.assign(cluster=pd.factorize(table["conversation"])[0])
        terms, clustered = _estimate(by_person, direction, term, analysis.bootstrap)
        _, independent = _estimate(by_conversation, direction, term, analysis.bootstrap)

        rows = gaps(by_person).dropna(subset=[term] if term in EVERY_SCORE else ["gap"])
        rows = rows if direction == PAIR else rows[rows["direction"] == direction]
        each = rows.groupby("cluster")["conversation"].nunique().to_numpy()  # (person,)
        size, typical = int(each.sum()), float(each @ each / each.sum())
        variance = _variance(independent, size, size)
        icc = None
        if (each > 1).sum() >= MIN_CLUSTERS:
            design_effect = _variance(clustered, size, size / typical) / variance
            icc = float(np.clip((design_effect - 1) / (typical - 1), 0, _LARGEST_ICC))
        replies = rows.groupby("direction", observed=True).size().min() / size
        fewest = int(np.ceil(MIN_REPLIES / replies)) if term in EVERY_SCORE else 0
        return cls(terms, direction, term, arms, size, len(each), sqrt(variance), icc, fewest)


def _within_arms(analysis: Analysis, term: str, by: str | None) -> tuple[pd.DataFrame, int]:
    """The table, with each side's mean made the same in every arm; and the number of arms."""
    if by is None:
        return one_measure(analysis.table), 1
    grouping = grouped(analysis, f"C({bare(by)})")
    table = subset(grouping.table, grouping.labels.notna(), f"pairs with no {grouping.column}")
    labels = grouping.labels.dropna()
    column = term if term in EVERY_SCORE else "similarity"
    if column in table:  # or else the estimate says why not
        keys = [table["direction"], table["is_within"]]
        overall, in_arm = (
            table[column].groupby(each, observed=True).transform("mean")
            for each in (keys, [*keys, labels])
        )
        table = table.assign(**{column: table[column] - in_arm + overall})
    return table, labels.nunique()


def _direction(wanted: str | None, sides: list[str]) -> str:
    usual = PAIR if are_mere_labels(sides) else sides[0] if len(sides) == 1 else "model"
    if (direction := wanted or usual) not in (*sides, PAIR):
        raise InputError(
            f"The pilot has no direction {direction!r}. With --primary SIDE:TERM, name one of: "
            f"{', '.join([*sides, PAIR])}."
        )
    return direction


def _estimate(
    table: pd.DataFrame, direction: str, term: str, bootstrap: Bootstrap
) -> tuple[Terms, Estimate]:
    terms = with_sides_pooled(Terms.by_bootstrap(table, [term], bootstrap))
    if not (found := select(terms.estimates, direction=direction)):
        raise TooLittleData(f"The pilot has too few replies to give {subject(direction, term)}.")
    return terms, found[0]


def _variance(estimate: Estimate, conversations: int, clusters: float) -> float:
    """For one conversation, without the t tails that the draws have for so few `clusters`."""
    freedom = max(clusters - 1, 3)
    return conversation_sd(estimate, conversations) ** 2 * (freedom - 2) / freedom
