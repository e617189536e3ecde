"""`accom similarities`, `accom fit` and `accom summary`."""

import argparse
import logging
from pathlib import Path
from typing import Any

from accom_bayes.cli import options
from accom_bayes.cli.printing import add_json_option, show

log = logging.getLogger(__name__)


def register(commands: Any) -> None:
    summary = "write the long table of similarities to partners and to strangers"
    parser = options.add_command(commands, "similarities", summary, _similarities)
    options.add_table_options(parser)
    parser.add_argument("-o", "--output", required=True, type=Path, help=".parquet or .csv")
    add_json_option(parser)

    summary = "estimate who is alike, and who follows whom, from chats or a saved table"
    parser = options.add_command(commands, "fit", summary, _fit)
    options.add_table_options(parser)
    options.add_model_options(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="FIT.nc", help="save the trace")
    parser.add_argument("--by", metavar="COLUMN", help="compare groups, such as topic or model")
    _add_summary_options(parser)

    parser = options.add_command(commands, "summary", "summarise a saved fit", _summary)
    parser.add_argument("fit", metavar="FIT.nc")
    _add_summary_options(parser)


def _add_summary_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--rope", type=float, metavar="X", help="a smaller beta1, or difference, is negligible"
    )
    parser.add_argument("--ppc", type=Path, metavar="FIGURE", help="draw the predictive check")
    add_json_option(parser)


def _similarities(args: argparse.Namespace) -> None:
    from accom_bayes.pairs import save_table, similarities
    from accom_bayes.pairs.storage import describe_table, table_format

    table_format(args.output)
    options.check_output(args)
    chosen = options.table_options(args)
    if args.measure and "," in args.measure:
        chosen["measure"] = [name.strip() for name in args.measure.split(",")]
    table = similarities(options.read_conversations(args), **chosen)
    save_table(table, args.output)
    show(args, describe_table(table))
    log.info("Saved %s.", args.output)


def _fit(args: argparse.Namespace) -> None:
    from accom_bayes.bayes import Model
    from accom_bayes.bayes.contrasts import check_rope

    if args.by or args.measure == "categories":
        from accom_bayes.cli.comparing import fit_several

        return fit_several(args)
    check_rope(args.rope)
    options.check_output(args)
    model = Model(options.read_table(args), **options.model_options(args))
    fit = model.fit(args.seed, **options.effort(args))
    if args.output:
        fit.save(args.output)
        log.info("Saved %s.", args.output)
    _show_fit(args, fit)


def _summary(args: argparse.Namespace) -> None:
    from accom_bayes.bayes import load

    _show_fit(args, load(args.fit))


def _show_fit(args: argparse.Namespace, fit: Any) -> None:
    from accom_bayes.style import save_figure

    # On a very large corpus, the usual 100 replicates would take longer than the fit.
    check = fit.ppc(100 if len(fit.model.rows.frame) < 500_000 else 40)
    show(args, fit.result(args.rope, check))
    if args.ppc:
        save_figure(check.plot(), args.ppc)
