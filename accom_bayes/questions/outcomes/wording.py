"""What `outcome` says. It never says that alignment causes anything."""

from collections.abc import Iterator

import pandas as pd

from accom_bayes.questions.outcomes.columns import Outcome
from accom_bayes.results import interval
from accom_bayes.sentences import capital, listed, named, side
from accom_bayes.verdict import CLEAR, NEGATIVE, NEGLIGIBLE, POSITIVE, UNCLEAR

_SAYS = {
    POSITIVE: "conversations with more of {what} tend to have {higher}",
    NEGATIVE: "conversations with less of {what} tend to have {higher}",
    NEGLIGIBLE: "{what} hardly goes with {name}",
    UNCLEAR: "it is unclear whether {what} goes with {name}",
}
_SKEWED = 3


def sentences(result: Outcome, term: str, tables: dict[str, pd.DataFrame]) -> Iterator[str]:
    estimates, reliability = tables["estimates"], tables["reliability"].set_index("direction")
    for direction, row in reliability[~reliability["enough"]].iterrows():
        needed = (
            f"at least {row['replies_needed']:,.0f}" if row["replies_needed"] > 0 else "far more"
        )
        yield (
            f"This corpus cannot answer for {side(str(direction))}: single conversations can "
            f"hardly be told apart by {named(term)} (reliability {row['estimate']:.2f}). For a "
            f"reliability of 0.5 they would need {needed} replies by that side, and they have "
            f"about {row['replies']:,}."
        )
    enough = dict(reliability["enough"]) | {"both": reliability["enough"].any()}
    for found in estimates[estimates["direction"].map(enough)].to_dict("records"):
        who = "the sides' mean" if found["direction"] == "both" else f"{side(found['direction'])}'s"
        whose = f" for {side(found['outcome_of'])}" if "outcome_of" in found else ""
        claim = _SAYS[found["verdict"]].format(
            what=f"{who} {named(term)}", higher=result.higher + whose, name=result.name + whose
        )
        yield capital(f"{claim} (association {interval(found)}).")
    if estimates["verdict"].isin(CLEAR).any():
        yield "That shows no cause: something else may bring both about."


def notes(result: Outcome, controls: list[str]) -> Iterator[str]:
    scale = "the outcome" if result.type == "continuous" else "a normal variable behind the outcome"
    fixed = listed(["each side's length", "the number of turns", *controls])
    yield (
        f"`association` is in sds of {scale}, for one sd of a conversation's true alignment, with "
        f"{fixed} held fixed. A side's row also holds the other side's alignment fixed, and `both` "
        "is for their mean. Positive is " + result.higher + "."
    )
    yield (
        "`reliability` is the share of the differences between conversations that is not noise, "
        "and `replies_needed` would make it 0.5."
    )
    if result.averaged:
        yield f"{result.name} changes from turn to turn, so each conversation's mean is used."
    if result.type == "continuous" and result.values.skew().abs().max() > _SKEWED:
        yield "A few extreme values hold much of the variance: try --outcome-type ordinal."
