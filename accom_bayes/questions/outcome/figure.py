"""The figure of `outcome`: for each outcome, its associations and its means by fifths."""

from typing import Any

import pandas as pd

from accom_bayes import style
from accom_bayes.findings.columns import BY_TURN, CORRECTED, OBSERVED, WITHIN_PERSON
from accom_bayes.results import Result
from accom_bayes.sentences import named

_KEYS = ["outcome", "outcome_of"]
_TERMS = {
    BY_TURN: "single replies",
    OBSERVED: "observed",
    WITHIN_PERSON: "within a person",
    CORRECTED: "corrected",
}


def draw(result: Result) -> "style.Figure":
    def labelled(table: pd.DataFrame) -> pd.DataFrame:
        usual = {"outcome": result.facts["outcome"], "outcome_of": ""}
        return table.assign(**{key: usual[key] for key in _KEYS if key not in table})

    rows = labelled(result.summary().estimates)
    rows["label"] = [
        f"{style.role(row.direction)}, {_TERMS[row.term]}" for row in rows.itertuples()
    ]
    if len(result.moderation):
        groups = labelled(result.moderation[result.moderation["group"] != ""])
        groups = groups[groups["versus"] == ""]
        label = groups["direction"].map(style.role) + ", " + groups["group"].map(style.plain)
        rows = pd.concat([rows, groups.assign(label=label)])
    hues = style.colours(rows["direction"][rows["direction"] != "both"]) | {"both": style.GREY}
    by_outcome = list(labelled(result.fifths).groupby(_KEYS, sort=False))
    figure, axes = style.panels(len(by_outcome), 2, (10, 0.5 + 3.1 * len(by_outcome)))
    for (left, right), ((name, whose), means) in zip(axes, by_outcome, strict=True):
        own = rows[(rows["outcome"] == name) & (rows["outcome_of"] == whose)]
        _associations(left, own, hues)
        title = style.plain(name) + (f" of {style.role(str(whose))}" if whose else "")
        left.set_title(title, size="medium")
        _fifths(right, means, hues)
        unit = "replies" if (own["term"] == BY_TURN).any() else "conversations"
        right.set_xlabel(f"Fifth of {unit}, by measured {named(result.facts['predictor'])}")
    style.legend(figure)
    return figure


def _associations(axis: Any, rows: pd.DataFrame, hues: dict[str, str]) -> None:
    axis.axvline(0, color=style.GREY, linewidth=0.8)
    for y, row in enumerate(rows.to_dict("records")):
        axis.hlines(y, row["lower"], row["upper"], color=hues[row["direction"]])
        axis.plot(row["estimate"], y, "o", color=hues[row["direction"]], markersize=4)
    axis.set_yticks(range(len(rows)), rows["label"])
    axis.set(ylim=(len(rows) - 0.5, -0.5), xlabel="Association, in sds for one sd")


def _fifths(axis: Any, means: pd.DataFrame, hues: dict[str, str]) -> None:
    for n, (direction, part) in enumerate(means.groupby("direction", sort=False)):
        x, colour = part["fifth"] + 0.08 * n, hues[str(direction)]
        label = "Both sides' replies" if direction == "both" else style.replies(str(direction))
        axis.vlines(x, part["lower"], part["upper"], color=colour)
        axis.plot(x, part["estimate"], "o-", color=colour, markersize=4, label=label)
    axis.set(xticks=range(1, 6), ylabel="Mean outcome, net of controls")
