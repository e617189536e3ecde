"""Figures of one fit."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import gaussian_kde

from accom_bayes import style
from accom_bayes.bayes import Fit
from accom_bayes.results import heading

# Beyond this many directions, the contrasts are too many to draw.
_MOST_CONTRASTED = 3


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
