"""`accom similarities`, `accom fit` and `accom summary`."""

import argparse
from pathlib import Path
from typing import Any

import accom_bayes as ab
from accom_bayes.cli import options, saving
from accom_bayes.cli.printing import add_command
from accom_bayes.errors import InputError
from accom_bayes.results import Result
from accom_bayes.style import FIGURE_FORMATS


def register(commands: Any) -> None:
    summary = "write the long table of similarities to partners and to strangers"
    parser = add_command(commands, "similarities", summary, _similarities)
    options.add_table_options(parser)
    saving.add_output(parser, ".parquet or .csv", required=True)
    what = "save this column of metadata too (repeatable)"
    parser.add_argument("--keep", action="append", default=[], metavar="COLUMN", help=what)

    summary = "estimate who is alike, and who follows whom, from chats or a saved table"
    parser = add_command(commands, "fit", summary, _fit)
    options.add_table_options(parser)
    options.add_model_options(parser)
    saving.add_output(parser, "a .nc file for the trace; with several fits, .csv for the estimates")
    parser.add_argument("--by", metavar="COLUMN", help="compare groups; a number gives a slope")
    _add_summary_options(parser)

    parser = add_command(commands, "summary", "summarise a saved fit", _summary)
    parser.add_argument("fit", metavar="FIT.nc")
    parser.add_argument("--overwrite", action="store_true", help="replace any file at --ppc")
    _add_summary_options(parser)


def _add_summary_options(parser: argparse.ArgumentParser) -> None:
    what = "a smaller beta1, or difference, is negligible"
    parser.add_argument("--rope", type=float, metavar="X", help=what)
    parser.add_argument("--ppc", type=Path, metavar="FIGURE", help="draw the predictive check")


def _similarities(args: argparse.Namespace) -> Result:
    from accom_bayes.pairs.storage import ENDINGS, describe_table, save_table

    saving.check(args, args.output, ENDINGS, "a similarity table")
    keep = [name for names in args.keep for name in names.split(",")]
    table = ab.similarities(options.analysis_of(args), keep=keep)
    save_table(table, args.output, names=args.names, overwrite=args.overwrite)
    return describe_table(table)


def _fit(args: argparse.Namespace) -> Result:
    from accom_bayes.bayes.contrasts import check_rope
    from accom_bayes.bayes.trace import ENDINGS
    from accom_bayes.questions.roles import with_roles

    check_rope(args.rope)
    if args.by or args.measure == "categories":
        return _several(args)
    saving.check(args, args.output, ENDINGS, "a saved fit")
    saving.check(args, args.ppc, FIGURE_FORMATS, "a figure")
    analysis = options.analysis_of(args)
    fit = analysis.on(analysis.table).fit  # the table, so that a saved fit is refused
    saved = fit.anonymous() if (args.output or args.ppc) and not args.names else fit
    if args.output:
        saved.save(args.output, names=True, overwrite=args.overwrite)
    return with_roles(_summarised(args, fit, saved), analysis)


def _several(args: argparse.Namespace) -> Result:
    import pandas as pd

    what = "--by" if args.by else "--measure categories"
    if args.ppc:
        raise InputError(f"{what} makes several fits, and --ppc draws one: leave it out.")
    if args.output and args.output.suffix.lower() != ".csv":
        raise InputError(
            f"{what} makes several fits, so there is no one trace to save. Name a .csv file for "
            "the estimates, or use --json for every table."
        )
    if args.rope is not None and not args.by:
        raise InputError(f"{what} makes no contrasts: leave --rope out.")
    saving.check(args, args.output, [".csv"], "the estimates")
    analysis = options.publishable(args)
    analysis = analysis.vary(model=analysis.plan.model.but(spec=args.model or "paired"))
    result = ab.by_group(analysis, args.by, rope=args.rope) if args.by else ab.by_category(analysis)
    if args.output:
        rows = [result.estimates]
        if "slopes" in result.tables:
            rows.append(result.slopes.assign(group="slope"))
        saving.save(args, args.output, pd.concat(rows, ignore_index=True))
    return result


def _summary(args: argparse.Namespace) -> Result:
    saving.check(args, args.ppc, FIGURE_FORMATS, "a figure")
    fit = ab.load(args.fit)
    return _summarised(args, fit, fit)


def _summarised(args: argparse.Namespace, fit: Any, saved: Any) -> Result:
    # On a very large corpus, the usual 100 replicates would take longer than the fit.
    draws = 100 if len(fit.model.rows.frame) < 500_000 else 40
    if args.ppc:
        saving.save(args, args.ppc, saved.ppc(draws).plot())
    return fit.result(args.rope, fit.ppc(draws))
