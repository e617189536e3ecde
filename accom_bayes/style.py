"""One look for every figure."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from io import BytesIO
from typing import TYPE_CHECKING, Any

from accom_bayes.statement import LABEL_END

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure as Figure

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, VERMILION, GREEN, PURPLE = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
ORANGE, SKY, GREY = "#E69F00", "#56B4E9", "#666666"
_PALETTE = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY)
FIGURE_FORMATS = (".png", ".svg", ".pdf")
CATEGORIES = {
    **{"i": "first person singular", "we": "first person plural", "you": "second person"},
    **{"third": "third person", "connective": "discourse connective"},
    **{"you_formal": "formal second person", "final_particle": "final particle"},
}
TERMS = {
    "beta1": "Likeness beyond baseline (beta1)",
    "d": "The same in sds (d)",
    "beta3": "Its change per turn (beta3)",
    "uptake": "Following or topic (uptake)",
    "net_uptake": "Following, at least (net uptake)",
    "mirroring": "Moving with the history (mirroring)",
    "adaptation": "Share taken from the partner (adaptation)",
    "marked_replies": "Change in the share of marked replies",
    "form_choice": "Wording shared (form choice)",
}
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


def panels(
    rows: int, columns: int, size: tuple[float, float], sharex: Any = False, sharey: Any = False
) -> tuple[Figure, Any]:
    """A figure outside pyplot's global state, and its axes as a 2-D array."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=size, layout="constrained")
    # Jupyter would otherwise draw it only once pyplot had been used.
    figure._repr_png_ = partial(_png, figure)  # type: ignore[attr-defined]
    axes = figure.subplots(rows, columns, squeeze=False, sharex=sharex, sharey=sharey)
    for ax in axes.flat:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def forest(estimates: pd.DataFrame, by: str) -> Figure:
    """95% intervals with a row for each value of `by`, a panel a term and a colour a direction."""
    terms = [term for term in TERMS if term in set(estimates["term"])]
    labels, hues = list(dict.fromkeys(estimates[by])), colours(estimates["direction"])
    size = (max(2 + 3.2 * len(terms), 7), 1.3 + (0.12 + 0.14 * len(hues)) * len(labels))
    figure, axes = panels(1, len(terms), size, sharey=True)
    for ax, term in zip(axes[0], terms, strict=True):
        ax.axvline(0, color=GREY, linewidth=0.8)
        for i, (direction, colour) in enumerate(hues.items()):
            rows = estimates[(estimates["term"] == term) & (estimates["direction"] == direction)]
            y = [labels.index(v) + 0.6 * ((i + 0.5) / len(hues) - 0.5) for v in rows[by]]
            ax.hlines(y, rows["lower"], rows["upper"], color=colour)
            ax.plot(rows["estimate"], y, "o", color=colour, markersize=4, label=replies(direction))
            if "placebo" in rows:
                ax.plot(rows["placebo"], y, "kx", markersize=5, label="Strangers alone (placebo)")
        ax.set_xlabel(TERMS[term])
        ax.locator_params(axis="x", nbins=5)
    words = CATEGORIES if by == "category" else {}
    axes[0, 0].set_yticks(range(len(labels)), [plain(words.get(v, v)) for v in labels])
    axes[0, 0].set_ylim(len(labels) - 0.5, -0.5)
    legend(figure)
    return figure


def matrix(estimates: pd.DataFrame) -> Figure:
    """A panel a term, with a row for each replier's role and a column for each source's."""
    terms = [term for term in TERMS if term in set(estimates["term"])]
    names = list(dict.fromkeys([*estimates["direction"], *estimates["source_role"]]))
    side = 1.2 + 0.55 * len(names)
    figure, axes = panels(1, len(terms), (1.2 + side * len(terms), side + 1.1), sharey=True)
    for ax, term in zip(axes[0], terms, strict=True):
        rows = estimates[estimates["term"] == term]
        grid = rows.pivot(index="direction", columns="source_role", values="estimate")
        # Scaled by the intervals, so that noise is not drawn as strongly as an effect.
        top = max(rows["upper"].max(), -rows["lower"].min())
        ax.imshow(grid.reindex(index=names, columns=names), cmap="RdBu_r", vmin=-top, vmax=top)
        for row in rows.to_dict("records"):
            clear = row["verdict"] in ("positive", "negative")
            ax.text(
                names.index(row["source_role"]),
                names.index(row["direction"]),
                f"{row['estimate']:+.3f}{'*' if clear else ''}",
                color="white" if abs(row["estimate"]) > 0.6 * top else "black",
                **{"ha": "center", "va": "center", "size": 8, "weight": "bold" if clear else None},
            )
        ax.set_xticks(range(len(names)), map(role, names), rotation=30, ha="right")
        ax.set_yticks(range(len(names)), map(role, names))
        ax.set_title(TERMS[term], size="medium")
        ax.spines[["left", "bottom"]].set_visible(False)
    axes[0, 0].set_ylabel("Who replies")
    figure.supxlabel("Who is answered (* clear, allowing for the number of cells)", size="medium")
    return figure


def replies(direction: str) -> str:
    return "All replies" if direction == "all" else f"Replies by {role(direction)}"


def role(direction: str) -> str:
    return f"role {direction}" if direction.isdigit() else plain(direction)


def legend(figure: Figure) -> None:
    """One legend below all panels, with each label once."""
    pairs = (zip(*ax.get_legend_handles_labels(), strict=True) for ax in figure.axes)
    handles = {label: handle for pair in pairs for handle, label in pair}
    handles = dict(sorted(handles.items(), key=lambda item: not item[0].startswith("Replies")))
    # A neutral label may take the place of a shorter name.
    lengths = (len(label.replace(LABEL_END, "speaker")) for label in handles)
    widest = 0.6 + 0.085 * max(lengths, default=0)  # inches
    columns = max(min(len(handles), 4, int(figure.get_figwidth() / widest + 0.15)), 1)
    figure.legend(
        handles.values(), handles, loc="outside lower center", ncols=columns, frameon=False
    )


def rewrite(figure: Figure, change: Callable[[str], str]) -> None:
    """Change every text in a figure."""
    from matplotlib.category import StrCategoryFormatter
    from matplotlib.text import Text
    from matplotlib.ticker import FixedFormatter, FuncFormatter

    def changed_tick(ticks: Any, value: float, place: int) -> str:
        return change(str(ticks(value, place)))

    for axis in (axis for ax in figure.axes for axis in (ax.xaxis, ax.yaxis)):
        # Ticks get their texts anew at each drawing.
        ticks = axis.get_major_formatter()
        if isinstance(ticks, FixedFormatter | FuncFormatter | StrCategoryFormatter):
            axis.set_major_formatter(partial(changed_tick, ticks))
    for text in figure.findobj(Text):
        text.set_text(change(text.get_text()))


def _png(figure: Figure) -> bytes:
    figure.savefig(buffer := BytesIO(), format="png")
    return buffer.getvalue()
