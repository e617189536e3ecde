"""Sections as one self-contained HTML page, with their files beside it."""

import base64
import re
from io import BytesIO
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
import pandas as pd
from markupsafe import Markup, escape
from matplotlib.figure import Figure

from accom_bayes import __version__
from accom_bayes.bayes import Fit
from accom_bayes.bayes.trace import write_netcdf
from accom_bayes.output import atomic_folder, write_csv
from accom_bayes.progress import progress
from accom_bayes.report.sections import Section
from accom_bayes.results import heading, readable

type Chapters = dict[str, dict[str, Section]]

PAGE, OPENING = "report.html", "The answer"
_SECTIONS = (
    "trajectories|posteriors|estimates|following|growth|contrasts|coefficients|placebo|controls|categories|roles|groups"
    "|spread|variances|share_positive|predictive_check|convergence|priors|statsmodels|left_out"
    "|model_priors|fit|coordination|answer|sizes|levels|wording|dynamics|outcome|languages"
    "|gap_by_turn|adaptation"
)
# Every file that a report may write.
FILES = (
    rf"report\.html|plan\.json|(figures|tables|traces)/(({_SECTIONS})(-\w+)?"
    r"|coordination_(posterior|cohesion|accommodation|influence|symmetry))\.(svg|png|csv|tex|nc)"
)
_MOST_CHARACTERS = 110
_DPI = 200
# As text, a label is drawn by the browser, which has fonts for every script.
_SVG: Any = {"svg.fonttype": "none", "svg.hashsalt": "accom"}


def publish(
    chapters: Chapters, folder: Path, banner: str, overwrite: bool = False, plan: str = "{}"
) -> None:
    every = [section for chapter in chapters.values() for section in chapter.values()]
    with atomic_folder(folder, FILES, overwrite) as stage, matplotlib.rc_context(_SVG):
        for section in progress(every, "Drawing"):
            _write_files(section, stage)
        (stage / "plan.json").write_text(f"{plan}\n", encoding="utf-8")
        (stage / PAGE).write_text(_render(chapters, stage, banner), encoding="utf-8")


def latex(table: pd.DataFrame) -> str:
    shown = readable(table).astype(str)
    sides = "".join("r" if _numeric(table[name]) else "l" for name in shown)
    text = shown.to_latex(index=False, escape=True, column_format=sides)
    # After a line's end, LaTeX would take a row's first bracket or star as an argument.
    return re.sub(r"(?m)^(?=[\[*])", "{}", text)


def _write_files(section: Section, stage: Path) -> None:
    for kind in ("figures", "tables", "traces"):
        (stage / kind).mkdir(exist_ok=True)
    for name, (figure, _) in section.figures.items():
        figure.savefig(stage / "figures" / f"{name}.png", dpi=_DPI)
        figure.set_layout_engine("none")  # once is enough, and it is most of the drawing's time
        figure.savefig(stage / "figures" / f"{name}.svg", metadata={"Date": None})
    for name, table in section.tables.items():
        if len(table):
            write_csv(table, stage / "tables" / f"{name}.csv")
            (stage / "tables" / f"{name}.tex").write_text(latex(table), encoding="utf-8")
    for name, trace in section.traces.items():
        path = stage / "traces" / f"{name}.nc"
        if isinstance(trace, Fit):
            trace.save(path, names=True)  # the whole report has had its labels settled
        else:
            write_netcdf(trace.idata, path)


def _render(chapters: Chapters, stage: Path, banner: str) -> str:
    def embedded(figure: str | Figure) -> str:
        if isinstance(figure, str):
            svg = (stage / "figures" / f"{figure}.svg").read_bytes()
        else:
            figure.savefig(buffer := BytesIO(), format="svg", metadata={"Date": None})
            svg = buffer.getvalue()
        # As an image, an SVG can run nothing and fetch nothing.
        return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"

    loader = jinja2.PackageLoader(__package__, ".")
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters |= {"heading": heading, "pieces": _pieces, "prose": _prose, "embedded": embedded}
    pages.tests["numeric"] = _numeric
    return pages.get_template("page.html").render(
        chapters=chapters, opening=OPENING, banner=banner, version=__version__
    )


def _prose(text: str) -> Markup:
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _pieces(table: pd.DataFrame) -> list[pd.DataFrame]:
    """The table as text, cut into parts that fit a page, each with the rows' labels."""
    shown = readable(table)
    labels = [name for name in shown if table[name].dtype.kind not in "biuf"]
    values = shown.columns.drop(labels)
    width = sum(max(9, *map(len, str(name).split("_"))) for name in values)
    parts = max(-(-width // max(_MOST_CHARACTERS - 9 * len(labels), 40)), 1)
    if parts == 1:
        return [shown]
    return [shown[[*labels, *names]] for names in np.array_split(values.to_numpy(), parts)]


def _numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"
