"""`accom adaptation`."""

import argparse
from dataclasses import replace
from typing import Any

import accom_bayes as ab
from accom_bayes.cli import options, saving
from accom_bayes.cli.printing import add_command
from accom_bayes.results import Result

_FILES = (
    r"adaptation\.png|adaptation_(estimates|by_turn|people|by_side|balance|marked_replies)\.csv"
)


def register(commands: Any) -> None:
    summary = "each side's own adaptation, by partners' habits, unseen replies or restyled prompts"
    parser = add_command(commands, "adaptation", summary, _run)
    options.add_table_options(parser)
    parser.add_argument(
        "--randomised", action="store_true", help="partners were assigned at random"
    )
    parser.add_argument("--styles", metavar="FILE", help="your own styles, as given to replay")
    saving.add_output(parser, "a folder for tables and figure, or one .csv or figure")


def _run(args: argparse.Namespace) -> Result:
    saving.check_result(args, _FILES)
    analysis, pseudonyms = options.marked_analysis(args)
    result = ab.adaptation(analysis, randomised=args.randomised, styles=args.styles)
    if args.output and result.every_share.empty:
        return replace(result, notes=[*result.notes, "Nothing was saved, as there is no share."])
    if args.output:
        saving.save_result(args, _FILES, result, "adaptation", {}, pseudonyms)
    return result
