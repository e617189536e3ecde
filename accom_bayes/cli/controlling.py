"""`accom placebo`, `accom controls` and `accom uptake`."""

import argparse
import logging
from pathlib import Path
from typing import Any

from accom_bayes.cli import options
from accom_bayes.cli.printing import add_json_option, show

log = logging.getLogger(__name__)


def register(commands: Any) -> None:
    summary = "set each effect against speakers spliced with strangers"
    parser = _command(commands, "placebo", summary, _placebo, baseline=True)
    parser.add_argument("--splices", type=int, metavar="N", help="(200)")

    summary = "each effect under each baseline, window and control"
    _command(commands, "controls", summary, _controls)

    summary = "who follows whom: uptake and net uptake, overall and by category"
    parser = _command(commands, "uptake", summary, _uptake)
    parser.add_argument("--overall", action="store_true", help="skip the categories")


def _command(
    commands: Any, name: str, summary: str, run: Any, baseline: bool = False
) -> argparse.ArgumentParser:
    parser = options.add_command(commands, name, summary, run)
    options.add_table_options(parser, baseline=baseline)
    options.add_effort_options(parser)
    parser.add_argument(
        "-o", "--output", type=Path, help="a folder for tables and figure, or one .csv or figure"
    )
    add_json_option(parser)
    return parser


def _placebo(args: argparse.Namespace) -> None:
    from accom_bayes.controls.placebo import placebo

    _run(args, placebo, options.read_conversations, **options.given(args, "splices"))


def _controls(args: argparse.Namespace) -> None:
    from accom_bayes.controls.ladder import ladder

    _run(args, ladder, options.read_conversations)


def _uptake(args: argparse.Namespace) -> None:
    from accom_bayes.controls.uptake import uptake

    _run(args, uptake, options.read_input, categories=not args.overall)


def _run(args: argparse.Namespace, analyse: Any, read: Any, **extra: Any) -> None:
    from accom_bayes.output import write_csv
    from accom_bayes.style import FIGURE_FORMATS, save_figure

    output = args.output
    single = output and output.suffix.lower() in (".csv", *FIGURE_FORMATS)
    if single:
        options.check_output(args)
    elif output:
        output.mkdir(parents=True, exist_ok=True)
    chosen = options.table_options(args) | extra
    result = analyse(read(args), effort=options.effort(args), **chosen)
    show(args, result)
    if not output:
        return
    if not single:
        for name, table in result.tables.items():
            if len(table):
                write_csv(table, output / f"{args.command}_{name}.csv")
        save_figure(result.plot(), output / f"{args.command}.png")
    elif output.suffix.lower() == ".csv":
        write_csv(result.estimates, output)
    else:
        save_figure(result.plot(), output)
    log.info("Saved %s.", output)
