"""`accom similarities`, `accom fit` and `accom summary`."""

import argparse
from pathlib import Path
from typing import Any

import accom_bayes as ab
from accom_bayes.cli import options
from accom_bayes.cli.printing import add_command
from accom_bayes.errors import InputError
from accom_bayes.output import write_csv
from accom_bayes.results import Result
from accom_bayes.style import save_figure


def register(commands: Any) -> None:
    summary = "write the long table of similarities to partners and to strangers"
    parser = add_command(commands, "similarities", summary, _similarities)
    options.add_table_options(parser)
    parser.add_argument("-o", "--output", required=True, type=Path, help=".parquet or .csv")

    summary = "estimate who is alike, and who follows whom, from chats or a saved table"
    parser = add_command(commands, "fit", summary, _fit)
    options.add_table_options(parser)
    options.add_model_options(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="FIT.nc", help="save the trace")
    parser.add_argument("--by", metavar="COLUMN", help="compare groups, such as topic or model")
    _add_summary_options(parser)

    parser = add_command(commands, "summary", "summarise a saved fit", _summary)
    parser.add_argument("fit", metavar="FIT.nc")
    _add_summary_options(parser)


def _add_summary_options(parser: argparse.ArgumentParser) -> None:
    what = "a smaller beta1, or difference, is negligible"
    parser.add_argument("--rope", type=float, metavar="X", help=what)
    parser.add_argument("--ppc", type=Path, metavar="FIGURE", help="draw the predictive check")


def _similarities(args: argparse.Namespace) -> Result:
    from accom_bayes.pairs.storage import describe_table, save_table, table_format

    table_format(args.output)
    options.check_output(args)
    table = ab.similarities(options.analysis_of(args))
    save_table(table, args.output)
    return describe_table(table)


def _fit(args: argparse.Namespace) -> Result:
    from accom_bayes.bayes.contrasts import check_rope

    check_rope(args.rope)
    options.check_output(args)
    if args.by or args.measure == "categories":
        return _several(args)
    analysis = options.analysis_of(args)
    fit = analysis.on(analysis.table).fit  # the table, so that a saved fit is refused
    if args.output:
        fit.save(args.output)
    return _summarised(args, fit)


def _several(args: argparse.Namespace) -> Result:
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
    analysis = options.analysis_of(args)
    analysis = analysis.vary(model=analysis.plan.model.but(spec=args.model or "paired"))
    result = ab.by_group(analysis, args.by, rope=args.rope) if args.by else ab.by_category(analysis)
    if args.output:
        write_csv(result.estimates, args.output)
    return result


def _summary(args: argparse.Namespace) -> Result:
    return _summarised(args, ab.load(args.fit))


def _summarised(args: argparse.Namespace, fit: Any) -> Result:
    # On a very large corpus, the usual 100 replicates would take longer than the fit.
    check = fit.ppc(100 if len(fit.model.rows.frame) < 500_000 else 40)
    if args.ppc:
        save_figure(check.plot(), args.ppc)
    return fit.result(args.rope, check)
