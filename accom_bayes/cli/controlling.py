"""`accom placebo`, `accom controls` and `accom uptake`."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import accom_bayes as ab
from accom_bayes.cli import options
from accom_bayes.cli.printing import add_command
from accom_bayes.output import write_csv
from accom_bayes.results import Result
from accom_bayes.style import FIGURE_FORMATS, save_figure

type Question = Callable[[Any, argparse.Namespace], Any]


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
    parser.add_argument(
        "-o", "--output", type=Path, help="a folder for tables and figure, or one .csv or figure"
    )
    return parser


def _run(ask: Question, args: argparse.Namespace) -> Result:
    output = args.output
    single = output and output.suffix.lower() in (".csv", *FIGURE_FORMATS)
    if single:
        options.check_output(args)
    result = ask(options.analysis_of(args), args)
    if output and not single:
        for name, table in result.filled.items():
            write_csv(table, output / f"{args.command}_{name}.csv")
        save_figure(result.plot(), output / f"{args.command}.png")
    elif output and output.suffix.lower() == ".csv":
        write_csv(result.estimates, output)
    elif output:
        save_figure(result.plot(), output)
    return result
