"""`accom compare`."""

import argparse
from typing import Any

import accom_bayes as ab
from accom_bayes.cli import options, saving
from accom_bayes.cli.printing import add_command
from accom_bayes.errors import InputError
from accom_bayes.results import Result

_SAVED = "a folder for tables and figure, or one .csv or figure"


def register(commands: Any) -> None:
    summary = "contrasts between corpora, saved tables or groups; it can fail a release"
    parser = add_command(commands, "compare", summary, _compare)
    options.add_table_options(parser)
    options.add_model_options(parser)
    option = parser.add_argument
    option("--by", metavar="COLUMN", help="compare groups of the input")
    option("--groups", nargs="+", metavar="VALUE", help="two or more (all, in sorted order)")
    what = "the planned question, as in model:uptake; the rest are then exploratory"
    option("--primary", metavar="SIDE:TERM", help=what)
    option("--term", help="only beta1, beta3, uptake or mirroring (a check: the last two)")
    option("--direction", metavar="SIDE", help="only this side, or both pooled (a check: model)")
    what = "exit 1 if B exceeds A by more than X, with 95%% probability"
    option("--fail-above", type=float, metavar="X", help=what)
    option("--fail-unclear", action="store_true", help="also if the data are too few to tell")
    option("--randomised", action="store_true", help="the conditions were assigned at random")
    saving.add_output(parser, _SAVED)


def _compare(args: argparse.Namespace) -> Result:
    from accom_bayes.questions.grouping import bare

    names = r"compare\.png|compare_(estimates|contrasts)\.csv"
    saving.check_result(args, names)
    if not args.by and len(args.inputs) < 2:
        raise InputError(
            "Give two inputs, A and B, or more; or name the column of groups with --by."
        )
    inputs = [args.inputs] if args.by else [[each] for each in args.inputs]
    sources, pseudonyms = options.marked_analyses(args, inputs)
    groups = [pseudonyms.mark(bare(args.by or ""), group) for group in args.groups or ()]
    direction = args.direction and pseudonyms.mark("direction", args.direction)
    as_given = ("by", "term", "fail_above", "fail_unclear", "randomised")
    asked = {name: getattr(args, name) for name in as_given}
    if args.primary is not None:
        side, colon, term = args.primary.rpartition(":")
        asked["primary"] = pseudonyms.mark("direction", side) + colon + term
    result = ab.compare(*sources, groups=groups, direction=direction, **asked)
    if args.output and len(result.contrasts):
        saving.save_result(args, names, result, "compare", {}, pseudonyms)
    return result
