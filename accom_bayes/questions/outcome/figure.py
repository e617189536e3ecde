"""The figure of `outcome`, and the means behind it."""

import numpy as np
import pandas as pd

from accom_bayes import style
from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.questions.cell_means import cell_means
from accom_bayes.questions.outcome.columns import Outcome
from accom_bayes.questions.outcome.sample import RatedSample
from accom_bayes.results import Result
from accom_bayes.sentences import named


def fifths(sample: RatedSample, ratings: Outcome, bootstrap: Bootstrap) -> pd.DataFrame:
    """The outcome net of the controls, by a side's measured alignment. No row is a conversation."""
    tables = []
    for whose, values in ratings.values.items():
        for side, direction in enumerate(sample.sides):
            known = values.notna().to_numpy() & (sample.alignment.replies[:, side] > 0)
            if not known.any():
                continue
            y, x = values.to_numpy()[known], sample.controls[known]
            x = x - x.mean(axis=0)
            rank = sample.alignment.measured[known, side].argsort().argsort()
            rows = sample.conversations[known].assign(
                outcome=y - x @ np.linalg.lstsq(x, y)[0], fifth=1 + rank * 5 // len(y)
            )
            means = cell_means(rows, "outcome", "fifth", bootstrap)
            labels = {"outcome_of": whose, "direction": direction, "fifth": means.index}
            tables.append(means.assign(**labels)[[*labels, *means]])
    return pd.concat(tables, ignore_index=True)


def draw(result: Result) -> "style.Figure":
    name, groups = style.plain(result.facts["outcome"]), list(result.fifths.groupby("outcome_of"))
    hues = style.colours(result.reliability["direction"]) | {"both": style.GREY}
    figure, axes = style.panels(len(groups), 2, (9, 0.5 + 3.1 * len(groups)))
    for (left, right), (whose, means) in zip(axes, groups, strict=True):
        rows = (
            result.estimates[result.estimates["outcome_of"] == whose] if whose else result.estimates
        )
        left.axvline(0, color=style.GREY, linewidth=0.8)
        for y, row in enumerate(rows.to_dict("records")):
            left.hlines(y, row["lower"], row["upper"], color=hues[row["direction"]])
            left.plot(row["estimate"], y, "o", color=hues[row["direction"]], markersize=4)
        left.set_yticks(range(len(rows)), map(style.role, rows["direction"]))
        left.set(ylim=(len(rows) - 0.5, -0.5), xlabel="Association, in sds for one sd")
        left.set_title(f"{name} of {style.role(str(whose))}" if whose else name, size="medium")
        for n, (direction, part) in enumerate(means.groupby("direction", sort=False)):
            x, colour = part["fifth"] + 0.08 * n, hues[str(direction)]
            right.vlines(x, part["lower"], part["upper"], color=colour)
            right.plot(
                x,
                part["estimate"],
                "o-",
                color=colour,
                markersize=4,
                label=style.replies(str(direction)),
            )
        right.set_xlabel(f"Fifth of conversations, by measured {named(result.facts['predictor'])}")
        right.set(xticks=range(1, 6), ylabel=f"Mean {name}, net of controls")
    style.legend(figure)
    return figure
