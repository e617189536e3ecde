"""`accom dynamics`."""

import argparse
from typing import Any

import accom_bayes as ab
from accom_bayes.cli import options, saving
from accom_bayes.cli.printing import add_command
from accom_bayes.results import Result

_FILES = (
    r"(dynamics|gap_by_turn)\.png"
    r"|dynamics_(estimates|growth|gap_by_turn|curve|contrasts|words)\.csv"
)


def register(commands: Any) -> None:
    summary = "whether partners converge; decay, drift and the adoption of words"
    parser = add_command(commands, "dynamics", summary, _run)
    options.add_table_options(parser)
    option = parser.add_argument
    option("--lags", type=int, metavar="N", help="how many turns back to look (10)")
    option("--over", metavar="COLUMN", help="dates, ages or visits, for drift in place of turns")
    option("--by", metavar="COLUMN", help="compare drift between these groups")
    option("--words", metavar="LIST_OR_FILE", help="whose adoption to test, as 'delv*,tapestry'")
    saving.add_output(parser, "a folder for tables and figure, or one .csv or figure")


def _run(args: argparse.Namespace) -> Result:
    saving.check_result(args, _FILES)
    asked = {name: getattr(args, name) for name in ("lags", "over", "by", "words")}
    analysis, pseudonyms = options.marked_analysis(args)
    result = ab.dynamics(analysis, **asked)
    if args.output:
        curve = {"gap_by_turn": result.plot_gap()} if len(result.gap_by_turn) else {}
        saving.save_result(args, _FILES, result, "dynamics", curve, pseudonyms)
    return result
