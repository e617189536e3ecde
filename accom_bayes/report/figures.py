"""Figures of one fit."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import gaussian_kde

from accom_bayes import style
from accom_bayes.bayes import Fit
from accom_bayes.results import heading
from accom_bayes.verdict import CLEAR

# Beyond this many directions, the contrasts are too many to draw.
_MOST_CONTRASTED = 3
_QUESTIONS = {
    "beta1": ("Alike?", "beyond the baseline (beta1)"),
    "uptake": ("Tracks the last turn?", "share taken up (uptake)"),
    "net_uptake": ("Follows more than it leads?", "net uptake"),
}
_CENTRED: dict[str, Any] = {"ha": "center", "va": "center"}


def glance(rows: pd.DataFrame, narrow: bool = False) -> Figure:
    """Alike, tracks and follows, with a row a `level` and a colour a direction."""
    terms = [term for term in _QUESTIONS if term in set(rows["term"])]
    levels, hues = list(dict.fromkeys(rows["level"])), style.colours(rows["direction"])
    height = 0.85 + (0.17 + 0.13 * len(hues)) * len(levels)
    if narrow:
        size = (4.2, max(0.8 * height - 0.1, 1.2) * len(terms) + 0.3 + 0.2 * max(len(hues) - 2, 0))
        figure, axes = style.panels(len(terms), 1, size)
    else:
        figure, axes = style.panels(
            1, len(terms), (max(1.5 + 2.6 * len(terms), 6), height + 0.5), sharey=True
        )
    for ax, term in zip(axes.flat, terms, strict=True):
        (title, unit), own = _QUESTIONS[term], rows[rows["term"] == term]
        columns = ["estimate", "lower", "upper"]
        if term == "beta1" and "d" in own:
            columns, unit = ["d", "d_lower", "d_upper"], "standard deviations (d)"
        ax.axvline(0, color=style.GREY, linewidth=0.8)
        for i, (direction, colour) in enumerate(hues.items()):
            mine = own[own["direction"] == direction]
            y = [levels.index(v) + 0.7 * ((i + 0.5) / len(hues) - 0.5) for v in mine["level"]]
            ax.hlines(y, mine[columns[1]], mine[columns[2]], color=colour, linewidth=1.6)
            filled = np.where(mine["verdict"].isin(CLEAR), colour, "white")
            ax.scatter(mine[columns[0]], y, 32, filled, edgecolors=colour, zorder=3)
            ax.plot([], [], "o-", color=colour, label=style.replies(direction))
        for place, level in enumerate(levels):
            ax.axhspan(place - 0.5, place + 0.5, color="#F3F3F3", zorder=0, visible=place % 2 == 0)
            if level not in set(own["level"]):
                ax.text(
                    0.5,
                    place,
                    "untestable",
                    color=style.GREY,
                    size="small",
                    **_CENTRED,
                    transform=ax.get_yaxis_transform(),
                )
        ax.set_title(title, weight="bold", size="medium")
        ax.set(xlabel=unit, ylim=(len(levels) - 0.5, -0.5))
        ax.set_yticks(range(len(levels)), map(style.plain, levels))
        ax.tick_params(axis="y", length=0)
        ax.spines["left"].set_visible(False)
        ax.locator_params(axis="x", nbins=4)
    style.legend(figure)
    return figure


def posteriors(fit: Fit) -> Figure:
    """Beta1, beta3 and uptake by direction, above the differences between directions."""
    draws = {direction: fit.draws(direction) for direction in fit.directions}
    terms = [term for term in style.TERMS if any(term in found for found in draws.values())]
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
