"""`accom check`: the first paper's analyses, in its own form and as posteriors."""

from __future__ import annotations

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from accom_bayes.cli import options
from accom_bayes.cli.printing import add_command
from accom_bayes.errors import InputError
from accom_bayes.output import write_csv
from accom_bayes.results import Result
from accom_bayes.style import save_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from accom_bayes.analysis import Analysis

log = logging.getLogger(__name__)


def register(commands: Any) -> None:
    summary = "fit the first paper's equation 1 with statsmodels, beside its posterior"
    parser = add_command(commands, "check", summary, _check)
    options.add_table_options(parser)
    option = parser.add_argument_group("analyses").add_argument
    option("--model", metavar="NAME_OR_TOML", help="paper for its recipe; or one to list beside it")
    option("--by", metavar="COLUMN", help="check each group, such as topic, model or source")
    option("--battery", action="store_true", help="every analysis in the paper, by its recipe")
    option("--syntax", action="store_true", help="add the syntactic rows to the battery (slow)")
    option("--mixedlm", action="store_true", help="statsmodels for all the battery's refits (slow)")
    options.add_effort_options(parser)
    option("-o", "--output", type=Path, metavar="FOLDER", help="write tables and figures here")


def _check(args: argparse.Namespace) -> Result:
    from accom_bayes.bayes.spec import load_spec

    if (args.syntax or args.mixedlm) and not args.battery:
        raise InputError("--syntax and --mixedlm go with --battery. Alone, use --measure syntax.")
    several = args.battery or args.by or args.measure == "categories"
    if several and load_spec(args.model or "paper").terms != load_spec("paper").terms:
        raise InputError(f"These checks fit equation 1. For `{args.model}`, use `accom fit`.")
    if args.output and args.output.is_file():
        raise InputError(f"{args.output} is a file: name a folder for the tables and figures.")
    pipeline = None
    if args.syntax:  # the battery's other rows do not parse
        pipeline, args.pipeline = args.pipeline, None
    result, figures = _run(args, options.analysis_of(args), pipeline)
    if args.output:
        for name, table in result.filled.items():
            write_csv(table, args.output / f"{name}.csv")
        for name, figure in figures.items():
            save_figure(figure, args.output / f"{name}.png")
    return result


def _run(
    args: argparse.Namespace, analysis: Analysis, pipeline: str | None
) -> tuple[Result, dict[str, Figure]]:
    from accom_bayes.replication import battery, parity, subsets
    from accom_bayes.report import paper_figures as draw

    if args.battery:
        recipe = analysis.vary(
            model=None, baseline=None if args.baseline == "paper" else args.baseline
        )
        syntax = pipeline or args.syntax
        found = battery.replicate(recipe, by=args.by, syntax=syntax, mixedlm=args.mixedlm)
        return found, draw.battery_figures(found)
    analysis = analysis.vary(uptake=False)
    if args.by:
        result = subsets.check_groups(analysis, args.by)
        return result, {"groups": draw.group_effects(result)}
    if args.measure == "categories":
        result = subsets.check_categories(analysis)
        return result, {"categories": draw.category_effects(result)}
    table, rows = analysis.table, analysis.on(analysis.table)
    if analysis.spec.published and not args.baseline and "placebo" not in table:
        log.info("This saved table keeps its own baseline, so this is not the paper's recipe.")
    result = parity.check(rows.vary(model=None), rows.fit if args.model else None)
    figures = {"trajectories": draw.trajectories(table), "directions": draw.static_effects(result)}
    if "beta3" in set(result.estimates["term"]):
        figures["slopes"] = draw.slope_distributions(table)
    return result, figures
