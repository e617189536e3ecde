"""The figure of `dynamics`: a panel for each part that could be estimated."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from accom_bayes import style
from accom_bayes.bayes import course_plot
from accom_bayes.results import Result
from accom_bayes.sentences import is_score

_LINES = ("-", "--", ":", "-.")


def draw(result: Result) -> "style.Figure":
    rows = result.estimates
    hues, of = style.colours(rows["direction"]), dict(list(rows.groupby("term")))
    parts: list[Any] = []
    if len(curve := result.tables.get("gap_by_turn", [])):
        parts.append(partial(_gap, curve))
    if "likeness" in of:
        parts += [partial(_decay, part) for _, part in of["likeness"].groupby("source")]
    if "shift" in of:
        parts.append(partial(_shift, of["shift"]))
    if "drift" in of:
        what = "scores" if is_score(result.facts["measure"]) else "styles"
        parts.append(partial(_drift, result.curve, result.facts["over"], what))
    if "adoption" in of:
        parts.append(partial(_adoption, rows[rows["ratio"].notna()]))
    columns = 3 if len(parts) in (3, 5, 6) else 1 + (len(parts) > 1)
    lines = max(-(-len(parts) // columns), 1)
    figure, axes = style.panels(lines, columns, (max(4.4 * columns, 6), 3.4 * lines + 0.4))
    for ax, part in zip(axes.flat, parts, strict=False):
        part(ax, hues)
    for ax in axes.flat[len(parts) :]:
        ax.set_visible(False)
    style.legend(figure)
    return figure


def _band(ax: Any, x: Any, rows: pd.DataFrame, colour: str, label: str, line: str = "-") -> None:
    ax.fill_between(x, rows["lower"], rows["upper"], color=colour, alpha=0.15, linewidth=0)
    ax.plot(x, rows["estimate"], f"o{line}", color=colour, markersize=3, label=label)


def _gap(curve: pd.DataFrame, ax: Any, hues: dict[str, str]) -> None:
    course_plot.draw(ax, curve)
    ax.set_title("The pair's likeness by turn")


def _decay(rows: pd.DataFrame, ax: Any, hues: dict[str, str]) -> None:
    ax.axhline(0, color=style.GREY, linewidth=0.8)
    for direction, part in rows.groupby("direction", sort=False):
        _band(
            ax, part["lag"].astype(int), part, hues[str(direction)], style.replies(str(direction))
        )
    whose = "one's own" if rows["source"].iloc[0] == "self" else "the partner's"
    ax.set(title=f"Likeness to {whose} turns", xlabel="Turns back", ylabel="Beyond the baseline")
    ax.set_xticks(np.unique(rows["lag"].astype(int))[:: 1 + rows["lag"].nunique() // 11])


def _shift(rows: pd.DataFrame, ax: Any, hues: dict[str, str]) -> None:
    ax.axvline(0, color=style.GREY, linewidth=0.8)
    for y, row in enumerate(rows.to_dict("records")):
        colour, label = hues[row["direction"]], style.replies(row["direction"])
        ax.hlines(y, row["lower"], row["upper"], color=colour)
        ax.plot(row["estimate"], y, "o", color=colour, markersize=4, label=label)
    ax.set_yticks(range(len(rows)), map(style.role, rows["direction"]))
    ax.set(title="Shift toward the partner's opening", ylim=(len(rows) - 0.5, -0.5))
    ax.set_xlabel("Only a rise is a finding")


def _drift(curve: pd.DataFrame, over: str, what: str, ax: Any, hues: dict[str, str]) -> None:
    ax.axhline(0, color=style.GREY, linewidth=0.8)
    groups = curve["group"] if "group" in curve else pd.Series("", curve.index)
    dated = curve["time"].dtype.kind == "M"
    for n, (group, rows) in enumerate(curve.groupby(groups)):
        for direction, part in rows.groupby("direction", sort=False):
            label = style.replies(str(direction)) + (f", {style.plain(group)}" if group else "")
            _band(ax, part["time"], part, hues[str(direction)], label, _LINES[n % len(_LINES)])
    ax.set(title=f"Place between the sides' {what}", ylabel="Own mean 0, other side's 1")
    ax.set_xlabel(style.plain(over.capitalize()))
    ax.tick_params(axis="x", labelrotation=30 * dated)


def _adoption(rows: pd.DataFrame, ax: Any, hues: dict[str, str]) -> None:
    rows = rows[rows["term"] != "net_adoption"]
    names = rows["term"].map({"later_use": "later", "adoption": "ever"})
    if "last_lag" in rows:
        names = names.fillna(rows["lag"].astype(str) + "-" + rows["last_lag"].astype(str))
    order = sorted(names.unique(), key=lambda name: (name[0].isdigit(), len(name), name))
    ax.axhline(1, color=style.GREY, linewidth=0.8)
    for n, (direction, part) in enumerate(rows.groupby("direction", sort=False)):
        x, colour = names[part.index].map(order.index) + 0.12 * n, hues[str(direction)]
        ax.vlines(x, np.exp(part["lower"]), np.exp(part["upper"]), color=colour)
        ax.plot(
            x, part["ratio"], "o", color=colour, markersize=4, label=style.replies(str(direction))
        )
    ax.set_yscale("log", base=2)
    ax.set(title="Adoption of the words", ylabel="First uses, times as often")
    ax.set_xticks(range(len(order)), order)
    ax.set_xlabel("When the partner used it, in turns before")
    ax.yaxis.set_major_formatter("{x:g}")
