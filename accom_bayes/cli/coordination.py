"""`accom coordination`."""

import argparse
from pathlib import Path
from typing import Any

import accom_bayes as ab
from accom_bayes.cli import saving
from accom_bayes.cli.options import add_seed_option
from accom_bayes.cli.printing import add_command
from accom_bayes.cli.reading import add_reading_options, plan_of, read_corpus
from accom_bayes.output import atomic_folder, check_folder
from accom_bayes.results import Result


def register(commands: Any) -> None:
    summary = "cohesion, accommodation, influence and symmetry among people who often talk"
    parser = add_command(commands, "coordination", summary, run)
    add_reading_options(parser)
    option = parser.add_argument
    what = "compare groups of speakers, which may change over time (default: their roles)"
    option("--by", metavar="COLUMN", help=what)
    option("--category", action="append", metavar="NAME", help="use only this one; repeatable")
    option("--min-replies", type=int, default=10, metavar="N", help="pairs' least denominator (10)")
    add_seed_option(parser)
    option("--draws", type=int, default=1500, metavar="N", help="in each chain, at first (1500)")
    option("--published-only", action="store_true", help="skip the posterior, which takes the time")
    saving.add_output(parser, "a folder for tables, figures and the trace")
    option("--named-pairs", type=Path, metavar="CSV", help="save each dyad's scores with its names")


def run(args: argparse.Namespace) -> Result:
    from accom_bayes.coordination.result import FILES
    from accom_bayes.report.coordination_figures import FIGURES

    names = rf"{FILES}|({'|'.join(FIGURES)})\.png"
    if args.output:
        check_folder(args.output, names, args.overwrite)
    saving.check(args, args.named_pairs, [".csv"], "the pairs")
    result = ab.coordination(
        read_corpus(args),
        args.lexicon,
        args.by,
        seed=args.seed,
        categories=args.category,
        min_replies=args.min_replies,
        posterior=not args.published_only,
        draws=args.draws,
        any_language=args.any_language,
        cache=plan_of(args).cache,
        scheduler=args.scheduler,
    )
    if args.named_pairs:
        saving.save(args, args.named_pairs, result.pairs)
    if args.output:
        saved = result if args.names else result.anonymous()
        with atomic_folder(args.output, names, args.overwrite) as scratch:
            saved.write(scratch)
            for name, draw in FIGURES.items():
                saving.write(draw(saved), scratch / f"{name}.png")
    return result
