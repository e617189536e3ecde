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
    option = parser.add_argument
    option("--outcome", metavar="COLUMN", help="relate alignment to this")
    option("--sections", type=_names, metavar="A,B", help="only these; or default,placebo; or all")
    option("--skip", type=_names, metavar="A,B", help="leave these sections out")
    option("--plan", type=Path, metavar="PLAN.json", help="run a saved report's study again")

    summary = "run the whole study on simulated chats, with what was planted beside what is found"
    parser = add_command(commands, "demo", summary, _demo)
    saving.add_output(parser, "a folder (accom-demo)", names=False)
    parser.set_defaults(output=Path("accom-demo"))
    options.add_seed_option(parser)
    options.add_effort_options(parser)


def _report(args: argparse.Namespace) -> Result:
    from accom_bayes.analysis import start
    from accom_bayes.bayes.spec import chosen_spec
    from accom_bayes.report.contents import chosen
    from accom_bayes.report.page import FILES
    from accom_bayes.report.recipe import Recipe

    check_folder(args.output, FILES, args.overwrite)
    plan, saved = plan_of(args), Recipe.load(args.plan) if args.plan else None
    chosen_spec(plan.model)  # a bad model or section should not wait for a long read
    chosen(args.sections, args.skip)
    source = options.source_of(args, saved.read_with if saved else None)
    asked = {name: getattr(args, name) for name in ("by", "outcome", "sections", "skip", "plan")}
    analysis = start(source, saved.applied(source, plan) if saved else plan)
    return ab.write_report(
        analysis, args.output, **asked, names=args.names, overwrite=args.overwrite
    )


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _demo(args: argparse.Namespace) -> Result:
    from accom_bayes.report.demo import demo

    return demo(args.output, plan_of(args), args.overwrite)
