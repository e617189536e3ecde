"""Figures 1 to 4 of *Mark My Words*, and the posterior slopes."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from accom_bayes.coordination import Coordination
from accom_bayes.coordination.tables import EVERYONE
from accom_bayes.style import BLUE, ORANGE, VERMILION, colours, panels, plain

BLACK = "black"
_MOST_DIRECTIONS = 6
_NO_PAIR = "no pair qualifies"
_SHUFFLED: dict[str, Any] = {"color": BLACK, "marker": "|", "linestyle": "", "markersize": 9}


def cohesion_figure(result: Coordination) -> Figure:
    """Figure 1: how often both messages have a category, in real turns and in fake ones."""
    table = result.cohesion.sort_values("estimate", ascending=False)
    figure, axes, y = _rows(table["category"], "Stylistic cohesion")
    axes.barh(y, table["fake"], 0.7, color=BLUE, label="Messages paired at random")
    # Thinner, so that a negative difference shows over the bar that it shortens.
    height = np.where(table["estimate"] < 0, 0.35, 0.7)
    label = "Difference in real turns (cohesion)"
    axes.barh(y, table["estimate"], height, table["fake"], color=VERMILION, label=label)
    return _finish(figure, axes, "Chance that both messages have the category")


def accommodation_figure(result: Coordination) -> Figure:
    """Figure 2: how often a reply has a category, after any prompt and after one that has it."""
    table = result.accommodation.sort_values("estimate", ascending=False)
    figure, axes, y = _rows(table["category"], "Accommodation as published, ignoring length")
    axes.barh(y - 0.19, table["baseline"], 0.38, color=BLUE, label="After any prompt")
    axes.barh(
        y + 0.19, table["prompted"], 0.38, color=VERMILION, label="After a prompt that has it"
    )
    _explain(axes, y[table["estimate"].isna()], _NO_PAIR)
    return _finish(figure, axes, "Chance that the reply has the category (mean over pairs)")


def influence_figure(result: Coordination) -> Figure:
    """Figure 3: each dyad's lesser and greater score, and the same after shuffling replies."""
    table = result.imbalance
    table = table.loc[(table["most"] - table["least"]).sort_values(ascending=False).index]
    figure, axes, y = _rows(table["category"], "Influence as published, beside noise")
    axes.barh(y - 0.19, table["least"], 0.38, color=VERMILION, label="Less accommodating")
    axes.barh(y + 0.19, table["most"], 0.38, color=BLUE, label="More accommodating")
    shuffled = np.r_[table["least_shuffled"], table["most_shuffled"]]
    axes.plot(shuffled, np.r_[y - 0.19, y + 0.19], label="With replies shuffled", **_SHUFFLED)
    axes.axvline(0, color=BLACK, linewidth=0.8)
    _explain(axes, y[table["most"].isna()], f"{_NO_PAIR} both ways")
    label = (
        "Accommodation of the two people in a dyad (mean over dyads)\n"
        "Influence is the gap between the bars' ends; noise alone gives the gap between the ticks"
    )
    return _finish(figure, axes, label)


def symmetry_figure(result: Coordination) -> Figure:
    """Figure 4: the three kinds of accommodating dyad, and the split after shuffling replies."""
    table = result.imbalance.sort_values("symmetric", ascending=False)
    figure, axes, y = _rows(table["category"], "Symmetry as published, beside noise")
    left = np.zeros(len(table))
    for kind, colour in (("symmetric", BLUE), ("default", ORANGE), ("divergent", VERMILION)):
        share = table[kind].fillna(0).to_numpy(float)
        label = "Symmetric" if kind == "symmetric" else f"{kind.capitalize()} asymmetry"
        axes.barh(y, share, 0.7, left, color=colour, label=label)
        left = left + share
    shuffled = table["symmetric_shuffled"].where(table["symmetric"].notna())
    axes.plot(shuffled, y, label="Symmetric, with replies shuffled", **_SHUFFLED)
    axes.set_xlim(0, 1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    _explain(axes, y[table["symmetric"].isna()], "no accommodating dyad qualifies both ways")
    return _finish(figure, axes, "Share of accommodating dyads")


def posterior_figure(result: Coordination) -> Figure:
    """How far replies track their prompts in each category, overall and between groups."""
    table = result.adjusted
    overall = table[table["direction"] == EVERYONE]
    known = table.dropna(subset="estimate")
    # Of many directions, those with the most pairs, as far as there are colours.
    sizes = known[known["direction"] != EVERYONE].groupby("direction")["pairs"].max()
    shown = [EVERYONE, *sorted(sizes.sort_values(ascending=False).index[:_MOST_DIRECTIONS])]
    title = "How far replies track their prompts"
    if len(sizes) > _MOST_DIRECTIONS:
        title += f" ({_MOST_DIRECTIONS} largest of {len(sizes)} directions)"
    figure, axes, y = _rows(overall["category"], title, 0.22 + 0.08 * len(shown))
    offsets = (np.arange(len(shown)) - (len(shown) - 1) / 2) * 0.7 / len(shown)
    palette = {EVERYONE: BLACK} | colours(shown[1:])
    for (direction, colour), offset in zip(palette.items(), offsets, strict=True):
        rows = known[known["direction"] == direction].set_index("category")
        rows = rows.reindex(overall["category"])[["estimate", "lower", "upper"]].astype(float)
        axes.hlines(y + offset, rows["lower"], rows["upper"], color=colour)
        label = "Everyone" if direction == EVERYONE else plain(direction)
        axes.plot(rows["estimate"], y + offset, "o", color=colour, markersize=4, label=label)
    axes.axvline(0, color=BLACK, linewidth=0.8)
    for row, note in zip(y, overall["note"], strict=True):
        if pd.notna(note):
            _explain(axes, [row], note)
    if overall.empty:
        _explain(axes, [0], "the posterior was not computed")
    label = (
        "Slope of the reply's rate on the prompt's, at given lengths (mean and 95% interval)\n"
        "A topic raises it most after long prompts, so a larger slope need not be more following"
    )
    return _finish(figure, axes, label)


FIGURES = {
    "posterior": posterior_figure,
    "cohesion": cohesion_figure,
    "accommodation": accommodation_figure,
    "influence": influence_figure,
    "symmetry": symmetry_figure,
}


def _rows(names: pd.Series, title: str, height: float = 0.32) -> tuple[Figure, Axes, np.ndarray]:
    figure, grid = panels(1, 1, (7.5, 1.8 + height * len(names)))
    axes, y = grid[0, 0], np.arange(len(names))
    axes.set_yticks(y, [plain(name) for name in names])
    axes.set_ylim(max(len(names), 1) - 0.4, -0.6)
    axes.set_title(title, loc="left")
    return figure, axes, y


def _explain(axes: Axes, rows: Iterable[int], why: str) -> None:
    backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
    for row in rows:
        axes.text(0.02, row, why, va="center", transform=axes.get_yaxis_transform(), bbox=backing)


def _finish(figure: Figure, axes: Axes, label: str) -> Figure:
    axes.set_xlabel(label)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure
