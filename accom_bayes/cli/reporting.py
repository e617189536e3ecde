"""`accom report` and `accom demo`."""

import argparse
from pathlib import Path
from typing import Any

import accom_bayes as ab
from accom_bayes.cli import options, saving
from accom_bayes.cli.printing import add_command
from accom_bayes.cli.reading import plan_of
from accom_bayes.output import check_folder
from accom_bayes.results import Result


def register(commands: Any) -> None:
    summary = "run the whole study and write an HTML page, from chats, a saved table or a saved fit"
    parser = add_command(commands, "report", summary, _report)
    options.add_table_options(parser)
    options.add_model_options(parser)
    saving.add_output(parser, "a folder", required=True)
    parser.add_argument("--by", metavar="COLUMN", help="compare these groups of conversations")

    summary = "run the whole study on simulated chats, with what was planted beside what is found"
    parser = add_command(commands, "demo", summary, _demo)
    saving.add_output(parser, "a folder (accom-demo)", names=False)
    parser.set_defaults(output=Path("accom-demo"))
    options.add_seed_option(parser)
    options.add_effort_options(parser)


def _report(args: argparse.Namespace) -> Result:
    from accom_bayes.report.page import FILES

    check_folder(args.output, FILES, args.overwrite)
    analysis = options.analysis_of(args)
    return ab.write_report(
        analysis, args.output, by=args.by, names=args.names, overwrite=args.overwrite
    )


def _demo(args: argparse.Namespace) -> Result:
    from accom_bayes.report.demo import demo

    return demo(args.output, plan_of(args), args.overwrite)
