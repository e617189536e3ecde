"""One look for every figure."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from accom_bayes.errors import InputError
from accom_bayes.output import PathLike, atomic

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, VERMILION, GREEN, PURPLE = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
ORANGE, SKY, GREY = "#E69F00", "#56B4E9", "#666666"
_PALETTE = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY)
_FIXED = {"user": BLUE, "opener": BLUE, "model": VERMILION, "responder": VERMILION}


def colours(directions: Iterable[str]) -> dict[str, str]:
    """A colour for each direction that does not depend on their order in a table."""
    names = list(dict.fromkeys(directions))
    taken = {_FIXED[name] for name in names if name in _FIXED}
    free = [colour for colour in _PALETTE if colour not in taken]
    others = sorted(set(names) - set(_FIXED))
    return {n: _FIXED.get(n) or free[others.index(n) % len(free)] for n in names}


def plain(label: Any) -> str:
    """A user's label, safe from Matplotlib's mathtext and from its rule for hiding legends."""
    return str(label).replace("$", r"\$").lstrip("_")


def panels(rows: int, columns: int, size: tuple[float, float], **shared: Any) -> tuple[Figure, Any]:
    """A figure outside pyplot's global state, and its axes as a 2-D array."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **shared)
    for ax in axes.flat:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def save_figure(figure: Figure, path: PathLike) -> None:
    if Path(path).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{path}: name a figure .png, .svg or .pdf.")
    with atomic(path) as scratch:
        figure.savefig(scratch, dpi=150)
