"""What `outcome` says. It never says that alignment causes anything."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from accom_bayes.findings import PAIR, find, stated
from accom_bayes.questions.outcome.columns import Outcome
from accom_bayes.results import interval
from accom_bayes.sentences import listed, named, side
from accom_bayes.statement import findings_in

_SKEWED = 3


def sentences(ratings: Outcome, term: str, tables: dict[str, pd.DataFrame]) -> Iterator[str]:
    estimates, reliability = tables["estimates"], tables["reliability"].set_index("direction")
    unreliable = reliability[~reliability["enough"]]
    if reliability["enough"].any():
        pair = estimates[
            estimates["direction"] == (PAIR if len(reliability) > 1 else reliability.index[0])
        ]
        said = [_about_pair(row, ratings, term) for row in pair.to_dict("records")]
        yield from said
        if findings_in(said):
            yield "That shows no cause: something else may bring both about."
        if len(reliability) > 1:
            yield (
                "A side's own row is conditional on the other side's. It can be clear, and of "
                "either sign, for a side that does nothing, so it credits no one."
            )
    else:
        yield f"This corpus cannot answer whether {named(term)} goes with {ratings.name}."
    for direction, row in unreliable.iterrows():
        needed = (
            f"For a reliability of 0.5 they would need about {row['replies_needed']:,.0f} replies "
            f"by that side, and they have about {row['replies']:,}."
            if row["replies_needed"] > 0
            else "They may not differ at all, so no number of replies is sure to be enough."
        )
        yield (
            f"In {side(str(direction))}'s replies, single conversations can hardly be told apart "
            f"by {named(term)} (reliability {row['estimate']:.2f}). {needed}"
        )


def _about_pair(row: dict[Any, Any], ratings: Outcome, term: str) -> str:
    whose = f" for {side(row['outcome_of'])}" if "outcome_of" in row else ""
    by = ["outcome_of"] if whose else []
    kinds = ("goes_with_outcome", "unrelated_to_outcome")
    words = {"what": named(term), "higher": ratings.higher + whose, "name": ratings.name + whose}
    if findings := find([row | {"direction": PAIR}], kinds, by, column=ratings.name):
        return stated(
            findings[0], "association", more="more" if row["estimate"] > 0 else "less", **words
        )
    return (
        f"It is unclear whether the pair's {words['what']} goes with {words['name']} (association "
        f"{interval(row)})."
    )


def notes(ratings: Outcome, controls: list[str], has_lengths: bool) -> Iterator[str]:
    scale = (
        "the outcome" if ratings.type == "continuous" else "a normal variable behind the outcome"
    )
    fixed = listed([*["each side's length"] * has_lengths, "the number of turns", *controls])
    yield (
        f"`association` is in sds of {scale}, for one sd of a conversation's true alignment, with "
        f"{fixed} held fixed. A side's row also holds the other side's alignment fixed, and `both` "
        "is for their mean. Positive is " + ratings.higher + "."
    )
    yield (
        "`reliability` is the share of the differences between conversations that is not noise, "
        "and `replies_needed` would make it 0.5."
    )
    if ratings.averaged:
        yield f"{ratings.name} changes from turn to turn, so each conversation's mean is used."
    if ratings.type == "continuous" and ratings.values.skew().abs().max() > _SKEWED:
        yield "A few extreme values hold much of the variance: try --outcome-type ordinal."
