"""`accom report` and `accom demo`."""

import argparse
from pathlib import Path
from typing import Any

import accom_bayes as ab
from accom_bayes.cli import options
from accom_bayes.cli.printing import add_command
from accom_bayes.cli.reading import plan_of
from accom_bayes.results import Result


def register(commands: Any) -> None:
    summary = "run the whole study and write an HTML page, from chats, a saved table or a saved fit"
    parser = add_command(commands, "report", summary, _report)
    options.add_table_options(parser)
    options.add_model_options(parser)
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="FOLDER")
    parser.add_argument("--by", metavar="COLUMN", help="compare these groups of conversations")

    summary = "run the whole study on simulated chats, with what was planted beside what is found"
    parser = add_command(commands, "demo", summary, _demo)
    default = Path("accom-demo")
    parser.add_argument("-o", "--output", default=default, type=Path, help=f"a folder ({default})")
    options.add_seed_option(parser)
    options.add_effort_options(parser)


def _report(args: argparse.Namespace) -> Result:
    return ab.write_report(options.analysis_of(args), args.output, by=args.by)


def _demo(args: argparse.Namespace) -> Result:
    from accom_bayes.report.demo import demo

    return demo(args.output, plan_of(args))
