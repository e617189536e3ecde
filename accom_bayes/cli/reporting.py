"""`accom report` and `accom demo`."""

import argparse
import logging
from pathlib import Path
from typing import Any

from accom_bayes.cli import options
from accom_bayes.cli.printing import add_json_option, show
from accom_bayes.errors import InputError


def register(commands: Any) -> None:
    summary = "run the whole study and write an HTML page, from chats, a saved table or a saved fit"
    parser = options.add_command(commands, "report", summary, _report)
    options.add_table_options(parser)
    options.add_model_options(parser)
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="FOLDER")
    parser.add_argument("--by", metavar="COLUMN", help="compare these groups of conversations")
    add_json_option(parser)

    summary = "run the whole study on simulated chats, with what was planted beside what is found"
    parser = options.add_command(commands, "demo", summary, _demo)
    default = Path("accom-demo")
    parser.add_argument("-o", "--output", default=default, type=Path, help=f"a folder ({default})")
    options.add_seed_option(parser)
    options.add_effort_options(parser)
    add_json_option(parser)


def _report(args: argparse.Namespace) -> None:
    from accom_bayes.bayes import load
    from accom_bayes.report.build import write_report

    keywords = options.given(args, "seed", "by")
    keywords["effort"] = options.effort(args)
    if Path(args.inputs[0]).suffix.lower() == ".nc":
        if len(args.inputs) > 1:
            raise InputError("A report starts from one saved fit.")
        options.refuse_for_saved(args, "fit")
        source: Any = load(args.inputs[0])
    else:
        keywords |= options.table_options(args) | {"model": options.model_options(args)}
        source = options.read_input(args)
    _quieten()
    show(args, write_report(source, args.output, **keywords))


def _demo(args: argparse.Namespace) -> None:
    from accom_bayes.report.demo import demo

    _quieten()
    show(args, demo(args.output, effort=options.effort(args), **options.given(args, "seed")))


def _quieten() -> None:
    """A study has dozens of fits, so its progress is told by section."""
    logging.getLogger("accom_bayes.bayes.model").setLevel(logging.WARNING)
