"""The conditional-effects plot: one term against one or two predictors."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from accom_bayes import style
from accom_bayes.bayes.contrasts import ADJUSTMENTS
from accom_bayes.results import number

CURVE = tuple(np.linspace(0.02, 0.98, 25))  # the quantiles at which a number's curve is drawn
LINES = (0.1, 0.5, 0.9)  # those of a second number, each of which has a curve


def plot(table: pd.DataFrame, x: str, second: str | None, curve: bool) -> style.Figure:
    """One term's rows of a summary, as curves with bands or as points with bars.

    Each direction has a colour, or a panel if the colours go to a `second` predictor.
    """
    directions = list(dict.fromkeys(table["direction"]))
    if second:
        table = table.assign(**{second: [f"{second} = {_text(v)}" for v in table[second]]})
        panels = {style.replies(d): table[table["direction"] == d] for d in directions}
    else:
        panels = {"": table}
    hue = second or "direction"
    colours, places = style.colours(table[hue]), list(dict.fromkeys(table[x]))
    width = max(4.2, 0 if curve else 0.3 * len(places))
    figure, axes = style.panels(1, len(panels), (1.8 + width * len(panels), 4), sharey=True)
    for ax, (title, panel) in zip(axes[0], panels.items(), strict=True):
        ax.axhline(0, color=style.GREY, linewidth=0.8)
        for i, (value, colour) in enumerate(colours.items()):
            rows = panel[panel[hue] == value]
            label = style.plain(value) if second else style.replies(value)
            if curve:
                rows = rows.sort_values(x)
                ax.fill_between(
                    rows[x], rows["lower"], rows["upper"], color=colour, alpha=0.2, lw=0
                )
                ax.plot(rows[x], rows["estimate"], color=colour, label=label)
            else:
                at = [places.index(v) + 0.5 * ((i + 0.5) / len(colours) - 0.5) for v in rows[x]]
                ax.vlines(at, rows["lower"], rows["upper"], color=colour)
                ax.plot(at, rows["estimate"], "o", color=colour, markersize=4, label=label)
        if not curve:
            slanted = {"rotation": 30, "ha": "right"} if len(places) > 4 else {}
            ax.set_xticks(range(len(places)), map(style.plain, places), **slanted)
            ax.set_xlim(-0.5, len(places) - 0.5)
        elif x == "turn":
            ax.locator_params("x", integer=True)
        ax.set(title=title, xlabel=style.plain(x))
    term = table["term"].iloc[0]
    axes[0, 0].set_ylabel(style.TERMS.get(term, term))
    for column in table.columns.intersection(ADJUSTMENTS):
        basis = f"{column.replace('_', ' ').capitalize()} {table[column].iloc[0]}"
        figure.suptitle(style.plain(basis), size="medium")
    style.legend(figure)
    return figure


def _text(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return str(int(value)) if value.is_integer() else number(value)
