"""`accom outcome`."""

import argparse
import csv
from typing import Any

import accom_bayes as ab
from accom_bayes.cli import options, saving
from accom_bayes.cli.printing import add_command
from accom_bayes.results import Result

_FILES = r"outcome\.png|outcome_(estimates|moderation|reliability|fifths)\.csv"


def register(commands: Any) -> None:
    summary = "whether conversations or turns with more alignment have better outcomes"
    parser = add_command(commands, "outcome", summary, _outcome)
    options.add_table_options(parser)
    option = parser.add_argument
    what = "of conversations, speakers or turns (repeatable)"
    option("--outcome", action="append", required=True, metavar="COLUMN", help=what)
    option("--outcome-type", choices=("continuous", "binary", "ordinal"), help="(recognised)")
    what = "a scale's labels, lowest first, as in 'poor,so-so,fine' (repeatable)"
    option("--order", action="append", default=[], type=_labels, metavar="LABELS", help=what)
    option("--term", default="beta1", help="beta1 (default), uptake, net_uptake or shift")
    what = "hold this fixed too, besides lengths and turns (repeatable)"
    option("--control", action="append", default=[], metavar="COLUMN", help=what)
    option("--moderator", metavar="COLUMN", help="ask whether the association depends on this")
    saving.add_output(parser, "a folder for tables and figure, or one .csv or figure")


def _labels(text: str) -> list[str]:
    """As a row of a CSV file, so that a label in double quotes may hold a comma."""
    return [label for row in csv.reader(text.splitlines(), skipinitialspace=True) for label in row]


def _outcome(args: argparse.Namespace) -> Result:
    saving.check_result(args, _FILES)
    analysis, pseudonyms = options.marked_analysis(args)
    result = ab.outcome(
        analysis,
        args.outcome,
        term=args.term,
        controls=args.control,
        moderator=args.moderator,
        type=args.outcome_type,
        order=args.order,
    )
    if args.output:
        saving.save_result(args, _FILES, result, "outcome", {}, pseudonyms)
    return result
