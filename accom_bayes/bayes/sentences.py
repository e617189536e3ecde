"""Estimates in plain words. Only uptake supports saying that a side adapts."""

from typing import Any

import pandas as pd

from accom_bayes.bayes.intervals import sign
from accom_bayes.results import interval, number

_SAYS = {
    "beta1": {
        1: "{Replies} are more like the turn they answer than like a stranger's",
        -1: "{Replies} are less like the turn they answer than like a stranger's",
        0: "It is unclear whether {replies} are more like the turn they answer than a stranger's",
    },
    "beta3": {
        1: "For {replies} the gap over strangers rises from turn to turn",
        -1: "For {replies} the gap over strangers falls from turn to turn",
        0: "It is unclear whether that gap changes over turns for {replies}",
    },
    "uptake": {
        1: "{Side} adapts, following what is new in the partner's last turn",
        -1: "{Side} moves away from what is new in the partner's last turn",
        0: "It is unclear whether {side} adapts to the partner's last turn",
    },
}


def side(direction: str, *, capital: bool = False) -> str:
    usual = direction in ("user", "model", "opener", "responder")
    name = f"the {direction}" if usual else f"role “{direction}”"
    name = f"role {direction}" if direction.isdigit() else name
    name = "the speaker" if direction == "all" else name
    return name[0].upper() + name[1:] if capital else name


def sentences(estimates: pd.DataFrame) -> list[str]:
    return [
        _sentence(row)
        for term in _SAYS
        for row in estimates[estimates["term"] == term].to_dict("records")
    ]


def verdict(row: dict[str, Any]) -> int:
    """The sign of an estimate that is clear of zero, and of its placebo if it has one."""
    found, placebo = sign(row["lower"], row["upper"]), row.get("placebo")
    if placebo is None or pd.isna(placebo):
        return found
    return found if found == sign(row["lower"] - placebo, row["upper"] - placebo) else 0


def _sentence(row: dict[str, Any]) -> str:
    who, first = side(row["direction"]), side(row["direction"], capital=True)
    words = {
        "side": who,
        "Side": first,
        "replies": f"{who}'s replies",
        "Replies": f"{first}'s replies",
    }
    found = sign(row["lower"], row["upper"])
    text = f"{_SAYS[row['term']][found].format(**words)} ({row['term']} {interval(row)})."
    placebo = row.get("placebo")
    if placebo is None or pd.isna(placebo):
        return text
    text += f" Strangers alone give {number(placebo, signed=True)} with this baseline"
    return text + (", which accounts for it." if found != verdict(row) else ".")
