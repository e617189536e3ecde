"""Figures of one fit."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import gaussian_kde

from accom_bayes import style
from accom_bayes.bayes import Fit, following
from accom_bayes.findings import find
from accom_bayes.inference.verdict import CLEAR
from accom_bayes.results import heading

# Beyond this many directions, the contrasts are too many to draw.
_MOST_CONTRASTED = 3
_CENTRED: dict[str, Any] = {"ha": "center", "va": "center"}


def glance(rows: pd.DataFrame, narrow: bool = False) -> Figure:
    """Likeness and the range of following, with a row a `level` and a colour a direction."""
    panels = {term: draw for term, draw in _PANELS.items() if term in set(rows["term"])}
    levels, hues = list(dict.fromkeys(rows["level"])), style.colours(rows["direction"])
    height = 0.85 + (0.17 + 0.13 * len(hues)) * len(levels)
    if narrow:
        size = (4.2, max(0.8 * height - 0.1, 1.2) * len(panels) + 0.3 + 0.2 * max(len(hues) - 2, 0))
        figure, axes = style.panels(len(panels), 1, size)
    else:
        size = (max(1.5 + 3.6 * len(panels), 6), height + 0.5)
        figure, axes = style.panels(1, len(panels), size, sharey=True)
    for ax, (term, draw) in zip(axes.flat, panels.items(), strict=True):
        ax.axvline(0, color=style.GREY, linewidth=0.8)
        for place, level in enumerate(levels):
            ax.axhspan(place - 0.5, place + 0.5, color="#F3F3F3", zorder=0, visible=place % 2 == 0)
            here = rows[rows["level"] == level]
            if term not in set(here["term"]):
                middle = {"transform": ax.get_yaxis_transform(), **_CENTRED}
                ax.text(0.5, place, "untestable", color=style.GREY, size="small", **middle)
            for i, (direction, colour) in enumerate(hues.items()):
                if term in set((own := here[here["direction"] == direction])["term"]):
                    draw(ax, own, place + 0.7 * ((i + 0.5) / len(hues) - 0.5), colour)
        for direction, colour in hues.items():
            ax.plot([], [], "o-", color=colour, label=style.replies(direction))
        ax.set_ylim(len(levels) - 0.5, -0.5)
        ax.set_yticks(range(len(levels)), map(style.plain, levels))
        ax.tick_params(axis="y", length=0)
        ax.spines["left"].set_visible(False)
        ax.locator_params(axis="x", nbins=5)
    style.legend(figure)
    return figure


def _likeness(ax: Any, rows: pd.DataFrame, y: float, colour: str) -> None:
    (row,) = rows[rows["term"] == "beta1"].to_dict("records")
    columns, unit = ["estimate", "lower", "upper"], "beyond the baseline (beta1)"
    if pd.notna(row.get("d")):
        columns, unit = ["d", "d_lower", "d_upper"], "standard deviations (d)"
    estimate, lower, upper = (row[name] for name in columns)
    ax.hlines(y, lower, upper, color=colour, linewidth=1.6)
    inside = colour if row["verdict"] in CLEAR else "white"
    ax.scatter(estimate, y, 32, inside, edgecolors=colour, zorder=3)
    ax.set_title("Alike?", weight="bold", size="medium")
    ax.set_xlabel(unit)


def _following(ax: Any, rows: pd.DataFrame, y: float, colour: str) -> None:
    (row,) = following.ranges(rows).to_dict("records")
    ax.hlines(y, row["lower"], row["upper"], color=colour, linewidth=1)
    ends = [row["least"], row["most"]]
    ax.plot(ends, [y, y], color=colour, linewidth=7, solid_capstyle="projecting")
    if not find(rows, ["follows"]):
        ax.plot(ends, [y, y], color="white", linewidth=4.6, solid_capstyle="projecting")
    ax.set_title("How far does each side follow?", weight="bold", size="medium")
    ax.set_xlabel("least (net uptake) to most (uptake)")


_PANELS = {"beta1": _likeness, "uptake": _following}


def posteriors(fit: Fit) -> Figure:
    """Beta1, beta3 and uptake by direction, above the differences between directions."""
    draws = {direction: fit.draws(direction) for direction in fit.directions}
    terms = [term for term in style.TERMS if any(term in by_term for by_term in draws.values())]
    hues = style.colours(fit.directions)
    pairs = fit.contrasts() if len(hues) <= _MOST_CONTRASTED else []
    size = (max(3.5 * len(terms), 5), 2.9 + 1.9 * len(pairs))
    figure, axes = style.panels(1 + len(pairs), len(terms), size)
    for term, column in zip(terms, axes.T, strict=True):
        for direction, colour in hues.items():
            if term in draws[direction]:
                _density(column[0], draws[direction][term], colour, style.replies(direction))
        column[0].set_xlabel(style.TERMS[term])
        for contrast, ax in zip(pairs, column[1:], strict=True):
            (b, a), difference = contrast.names, contrast.draws.get(term)
            ax.set_visible(difference is not None)
            if difference is not None:
                _density(ax, difference, style.GREY, "Difference")
                ax.set_xlabel(f"{heading(term)}: {style.role(b)} minus {style.role(a)}")
    for ax in axes.flat:
        ax.axvline(0, color="black", linewidth=0.8)
        ax.spines["left"].set_visible(False)
        ax.set(yticks=[], ylim=(0, None))
        ax.locator_params(axis="x", nbins=5)
    style.legend(figure)
    return figure


def spread(effects: pd.DataFrame) -> Figure:
    """Histograms of the posterior means in `Fit.conversations().effects`."""
    terms = [term for term in style.TERMS if term in set(effects["term"])]
    figure, axes = style.panels(1, len(terms), (max(4.2 * len(terms), 5), 3))
    for term, ax in zip(terms, axes[0], strict=True):
        rows = effects[effects["term"] == term]
        edges = np.histogram_bin_edges(rows["estimate"], 30)
        for direction, colour in style.colours(effects["direction"]).items():
            own = rows.loc[rows["direction"] == direction, "estimate"]
            ax.hist(own, edges, color=colour, alpha=0.5, label=style.replies(direction))
        ax.axvline(0, color="black", linewidth=0.8)
        ax.set_xlabel(style.TERMS[term])
        ax.locator_params(axis="x", nbins=5)
        ax.locator_params(axis="y", integer=True)
    axes[0, 0].set_ylabel("Conversations")
    style.legend(figure)
    return figure


def _density(ax: Any, draws: np.ndarray, colour: str, label: str) -> None:
    x = np.linspace(draws.min(), draws.max(), 200)
    y = gaussian_kde(draws, 0.25)(x)
    lower, upper = np.quantile(draws, [0.025, 0.975])
    ax.plot(x, y, color=colour, label=label)
    ax.fill_between(x, y, where=(x >= lower) & (x <= upper), color=colour, alpha=0.3, linewidth=0)
