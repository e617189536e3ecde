"""`accom check`: the first paper's analyses, in its own form and as posteriors."""

import argparse
from typing import Any

from accom_bayes.cli import options, saving
from accom_bayes.cli.printing import add_command
from accom_bayes.errors import InputError
from accom_bayes.output import check_folder
from accom_bayes.results import Result

# The tables and the figures that each kind of check may write.
_FILES = {
    "one": ("estimates|variances|contrasts|your_model", "trajectories|directions|slopes"),
    "categories": ("estimates|not_estimated", "categories"),
    "groups": ("estimates|contrasts|direction_contrasts|groups", "groups"),
    "battery": (
        "descriptives|attrition|(syntax_)?(estimates|variances)|contrasts|default|categories"
        "|categories_from_turn_0|rates|rates_by_turn|slopes|survivorship|robustness|seeds"
        "|random_slope_variances|seed_summary|groups|group_contrasts|group_sizes",
        "figure_[1-6]_(syntax|function_words|directions|categories|slopes|groups)|rate_over_turns",
    ),
}


def register(commands: Any) -> None:
    summary = "fit the first paper's equation 1 with statsmodels, beside its posterior"
    parser = add_command(commands, "check", summary, _check)
    options.add_table_options(parser)
    option = parser.add_argument_group("analyses").add_argument
    option("--model", metavar="NAME_OR_TOML", help="paper for its recipe; or one to list beside it")
    option("--by", metavar="COLUMN", help="check each group, such as topic, model or source")
    option("--battery", action="store_true", help="every analysis in the paper, by its recipe")
    option("--syntax", action="store_true", help="add the syntactic rows to the battery (slow)")
    option("--mixedlm", action="store_true", help="statsmodels for all the battery's refits (slow)")
    options.add_effort_options(parser)
    saving.add_output(parser, "a folder for the tables and figures")


def _check(args: argparse.Namespace) -> Result:
    from accom_bayes.bayes.spec import load_spec
    from accom_bayes.report import checks

    if (args.syntax or args.mixedlm) and not args.battery:
        raise InputError("--syntax and --mixedlm go with --battery. Alone, use --measure syntax.")
    several = args.battery or args.by or args.measure == "categories"
    if several and load_spec(args.model or "paper").terms != load_spec("paper").terms:
        raise InputError(f"These checks fit equation 1. For `{args.model}`, use `accom fit`.")
    mode = (
        "battery" if args.battery else "groups" if args.by else "categories" if several else "one"
    )
    names = r"({})\.csv|({})\.png".format(*_FILES[mode])
    if args.output:
        check_folder(args.output, names, args.overwrite)
    pipeline = None
    if args.syntax:  # the battery's other rows do not parse
        pipeline, args.pipeline = args.pipeline, None
    analysis, pseudonyms = options.marked_analysis(args)
    if args.battery:
        result, figures = checks.battery(analysis, args.by, pipeline or args.syntax, args.mixedlm)
    else:
        result, figures = checks.equation_one(analysis, args.by)
    if args.output:
        saving.save_folder(args, names, result, figures, pseudonyms)
    return result
