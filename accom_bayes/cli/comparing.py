"""`accom fit --by COLUMN` and `accom fit --measure categories`: several fits in one result."""

import argparse
import logging

from accom_bayes.cli import options
from accom_bayes.cli.printing import show
from accom_bayes.errors import InputError

log = logging.getLogger(__name__)


def fit_several(args: argparse.Namespace) -> None:
    from accom_bayes.controls.categories import by_category
    from accom_bayes.controls.groups import by_group
    from accom_bayes.output import write_csv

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
    options.check_output(args)
    keywords = options.table_options(args)
    keywords |= {"model": options.model_options(args), "effort": options.effort(args)}
    if args.by:
        result = by_group(options.read_input(args), args.by, rope=args.rope, **keywords)
    else:
        result = by_category(options.read_input(args), **keywords)
    show(args, result)
    if args.output:
        write_csv(result.estimates, args.output)
        log.info("Saved %s.", args.output)
