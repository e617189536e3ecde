"""`accom placebo`, `accom controls` and `accom uptake`."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import accom_bayes as ab
from accom_bayes.cli import options, saving
from accom_bayes.cli.printing import add_command
from accom_bayes.output import check_file, check_folder
from accom_bayes.results import Result
from accom_bayes.style import FIGURE_FORMATS, matrix

type Question = Callable[[Any, argparse.Namespace], Any]

_TABLES = "estimates|contrasts|variances|not_estimated|length_coordination|roles"


def register(commands: Any) -> None:
    summary = "set each effect against speakers spliced with strangers"
    parser = _command(
        commands, "placebo", summary, lambda a, args: ab.placebo(a, splices=args.splices)
    )
    parser.add_argument("--splices", type=int, default=200, metavar="N", help="(200)")

    summary = "each effect under each baseline, window and control"
    _command(commands, "controls", summary, lambda a, _: ab.ladder(a))

    summary = "who follows whom: uptake and net uptake, overall and by category"
    parser = _command(
        commands, "uptake", summary, lambda a, args: ab.uptake(a, categories=not args.overall)
    )
    parser.add_argument("--overall", action="store_true", help="skip the categories")


def _command(commands: Any, name: str, summary: str, ask: Question) -> argparse.ArgumentParser:
    parser = add_command(commands, name, summary, partial(_run, ask))
    options.add_table_options(parser)
    options.add_model_options(parser)
    saving.add_output(parser, "a folder for tables and figure, or one .csv or figure")
    return parser


def _run(ask: Question, args: argparse.Namespace) -> Result:
    path, command = args.output, args.command
    single = path and path.suffix.lower() in (".csv", *FIGURE_FORMATS)
    names = rf"{command}(_roles)?\.png|{command}_({_TABLES})\.csv"
    if single:
        check_file(path, args.overwrite)
    elif path:
        check_folder(path, names, args.overwrite)
    result = ask(options.publishable(args), args)
    if single:
        saving.save(
            args, path, result.estimates if path.suffix.lower() == ".csv" else result.plot()
        )
    elif path:
        figures = {command: result.plot()}
        if "roles" in result.tables:
            figures[f"{command}_roles"] = matrix(result.roles)
        saving.save_folder(args, names, result, figures, f"{command}_")
    return result
