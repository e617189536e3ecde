"""`accom check`: the first paper's analyses, in its own form and as posteriors."""

from __future__ import annotations

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from accom_bayes.cli import options
from accom_bayes.cli.printing import add_json_option, show
from accom_bayes.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Callable

    from matplotlib.figure import Figure

    from accom_bayes.results import Result

    type Checked = tuple[Result, Callable[[], dict[str, Figure]]]

log = logging.getLogger(__name__)


def register(commands: Any) -> None:
    summary = "fit the first paper's equation 1 with statsmodels, beside its posterior"
    parser = options.add_command(commands, "check", summary, _check)
    options.add_table_options(parser)
    option = parser.add_argument_group("analyses").add_argument
    option(
        "--model",
        metavar="NAME_OR_TOML",
        help="paper for the published recipe; another is fitted too, and listed beside the check",
    )
    option("--by", metavar="COLUMN", help="check each group, such as topic, model or source")
    option("--battery", action="store_true", help="every analysis in the paper, by its recipe")
    option("--syntax", action="store_true", help="add the syntactic rows to the battery (slow)")
    option("--mixedlm", action="store_true", help="statsmodels for all the battery's refits (slow)")
    options.add_effort_options(parser)
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FOLDER", help="write tables and figures here"
    )
    add_json_option(parser)


def _check(args: argparse.Namespace) -> None:
    from accom_bayes.output import write_csv
    from accom_bayes.style import save_figure

    if (args.syntax or args.mixedlm) and not args.battery:
        raise InputError("--syntax and --mixedlm go with --battery. Alone, use --measure syntax.")
    several = args.battery or args.by or args.measure == "categories"
    if several and args.model not in (None, "paper"):
        raise InputError(f"These checks fit equation 1. For `{args.model}`, use `accom fit`.")
    _check_folder(args)
    run = _battery if args.battery else _groups if args.by else _categories if several else _one
    result, figures = run(args)
    show(args, result)
    if args.output:
        for name, table in result.tables.items():
            if len(table):
                write_csv(table, args.output / f"{name}.csv")
        for name, figure in figures().items():
            save_figure(figure, args.output / f"{name}.png")
        log.info("Saved the tables and figures in %s.", args.output)


def _check_folder(args: argparse.Namespace) -> None:
    """Fail before the long part, and never write among the inputs."""
    if not args.output:
        return
    folder = args.output.resolve()
    if folder.is_file():
        raise InputError(f"{args.output} is a file: name a folder for the tables and figures.")
    for path in (Path(name).resolve() for name in args.inputs):
        if folder.is_relative_to(path) or (folder == path.parent and path.suffix == ".csv"):
            raise InputError(f"{args.output} holds an input: name another folder for the output.")
    folder.mkdir(parents=True, exist_ok=True)


def _one(args: argparse.Namespace) -> Checked:
    from accom_bayes.bayes import Model
    from accom_bayes.controls.parity import frequentist_check
    from accom_bayes.report import paper_figures as draw

    table, effort = _table(args), options.effort(args)
    fit = Model(table, args.model).fit(args.seed, uptake=False, **effort) if args.model else None
    result = frequentist_check(table, fit, seed=args.seed, **effort)

    def figures() -> dict[str, Figure]:
        found = {
            "trajectories": draw.trajectories(table),
            "directions": draw.static_effects(result),
        }
        sloped = "beta3" in set(result.estimates["term"])
        return found | ({"slopes": draw.slope_distributions(table)} if sloped else {})

    return result, figures


def _categories(args: argparse.Namespace) -> Checked:
    from accom_bayes.controls.categories import check_categories
    from accom_bayes.report.paper_figures import category_effects

    result = check_categories(_table(args), seed=args.seed, **options.effort(args))
    return result, lambda: {"categories": category_effects(result)}


def _groups(args: argparse.Namespace) -> Checked:
    from accom_bayes.controls.groups import check_groups
    from accom_bayes.report.paper_figures import group_effects

    keywords = options.table_options(args)
    result = check_groups(
        options.read_input(args), args.by, effort=options.effort(args), **keywords
    )
    return result, lambda: {"groups": group_effects(result)}


def _battery(args: argparse.Namespace) -> Checked:
    from accom_bayes.controls.battery import replicate
    from accom_bayes.report.paper_figures import battery_figures

    if args.measure or args.baseline not in (None, "paper"):
        raise InputError(
            "--battery follows the paper's recipe, with its measures and baseline: leave "
            "--measure and --baseline out. --syntax adds the syntactic rows."
        )
    if args.pipeline and not args.syntax:
        raise InputError("--pipeline goes with --syntax.")
    result = replicate(
        options.read_conversations(args),
        syntax=args.syntax and (args.pipeline or True),
        mixedlm=args.mixedlm,
        effort=options.effort(args),
        **options.given(args, "by", "turns", "within", "seed", "lexicon", "tokeniser"),
        **options.extraction_options(args),
    )
    return result, lambda: battery_figures(result)


def _table(args: argparse.Namespace) -> Any:
    table = options.read_table(args)
    if args.model == "paper" and not args.baseline and "placebo" not in table:
        log.info("This saved table keeps its own baseline, so this is not the paper's recipe.")
    return table
