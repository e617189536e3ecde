"""`accom coordination`."""

import argparse
from pathlib import Path
from typing import Any

import accom_bayes as ab
from accom_bayes.cli.options import add_seed_option, check_output
from accom_bayes.cli.printing import add_command
from accom_bayes.cli.reading import add_reading_options, plan_of, read_corpus
from accom_bayes.output import write_csv
from accom_bayes.results import Result
from accom_bayes.style import save_figure


def register(commands: Any) -> None:
    summary = "cohesion, accommodation, influence and symmetry among people who often talk"
    parser = add_command(commands, "coordination", summary, run)
    add_reading_options(parser)
    option = parser.add_argument
    option("--by", metavar="ATTRIBUTE", help="compare groups of speakers (default: their roles)")
    option("--category", action="append", metavar="NAME", help="use only this one; repeatable")
    option("--min-replies", type=int, default=10, metavar="N", help="pairs' least denominator (10)")
    option("--rope", type=float, default=0.01, metavar="X", help="less than this is none (0.01)")
    add_seed_option(parser)
    option("--draws", type=int, default=1500, metavar="N", help="in each chain, at first (1500)")
    option("--published-only", action="store_true", help="skip the posterior, which takes the time")
    option("-o", "--output", type=Path, metavar="FOLDER", help="save tables, figures and the trace")
    option("--named-pairs", type=Path, metavar="CSV", help="save each dyad's scores with its names")


def run(args: argparse.Namespace) -> Result:
    from accom_bayes.coordination.result import SAVED
    from accom_bayes.report.coordination_figures import FIGURES

    tables = [args.output / f"{name}.csv" for name in SAVED] if args.output else []
    check_output(args, *tables, args.named_pairs)
    result = ab.coordination(
        read_corpus(args),
        args.lexicon,
        args.by,
        seed=args.seed,
        categories=args.category,
        min_replies=args.min_replies,
        rope=args.rope,
        posterior=not args.published_only,
        draws=args.draws,
        any_language=args.any_language,
        cache=plan_of(args).cache,
        scheduler=args.scheduler,
    )
    if args.named_pairs:
        write_csv(result.pairs, args.named_pairs)
    if args.output:
        result.save(args.output)
        for name, draw in FIGURES.items():
            save_figure(draw(result), args.output / f"{name}.png")
    return result
