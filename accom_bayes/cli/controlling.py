"""`accom placebo`, `accom controls` and `accom uptake`."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import accom_bayes as ab
from accom_bayes.cli import options, saving
from accom_bayes.cli.printing import add_command
from accom_bayes.results import Result
from accom_bayes.style import forest, matrix

type Question = Callable[[Any, argparse.Namespace], Any]

_TABLES = "estimates|contrasts|variances|not_estimated|length_coordination|roles|forms"


def register(commands: Any) -> None:
    summary = "set each effect against speakers spliced with strangers"
    parser = _command(
        commands, "placebo", summary, lambda a, args: ab.placebo(a, splices=args.splices)
    )
    parser.add_argument("--splices", type=int, default=200, metavar="N", help="(200)")

    summary = "each effect under each baseline, window and control"
    _command(commands, "controls", summary, lambda a, _: ab.ladder(a))

    summary = "who follows whom: uptake and net uptake, overall and by category, and form choice"
    parser = _command(
        commands,
        "uptake",
        summary,
        lambda a, args: ab.uptake(a, categories=not args.overall, forms=args.forms),
    )
    parser.add_argument("--overall", action="store_true", help="skip the categories")
    parser.add_argument(
        "--forms", metavar="FILE", help="sets of equivalent forms, in place of ours"
    )


def _command(commands: Any, name: str, summary: str, ask: Question) -> argparse.ArgumentParser:
    parser = add_command(commands, name, summary, partial(_run, ask))
    options.add_table_options(parser)
    options.add_model_options(parser)
    saving.add_output(parser, "a folder for tables and figure, or one .csv or figure")
    return parser


def _run(ask: Question, args: argparse.Namespace) -> Result:
    command = args.command
    names = rf"{command}(_roles|_forms)?\.png|{command}_({_TABLES})\.csv"
    saving.check_result(args, names)
    analysis, pseudonyms = options.marked_analysis(args)
    result = ask(analysis, args)
    if args.output:
        figures = {
            f"{command}_{name}": draw(result.tables[name])
            for name, draw in (("roles", matrix), ("forms", partial(forest, by="set")))
            if name in result.filled
        }
        saving.save_result(args, names, result, command, figures, pseudonyms)
    return result
