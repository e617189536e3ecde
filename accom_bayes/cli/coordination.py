"""`accom coordination`."""

import argparse
from pathlib import Path
from typing import Any

from accom_bayes.cli.options import add_command, add_seed_option, check_output, given
from accom_bayes.cli.printing import add_json_option, show
from accom_bayes.cli.reading import add_reading_options, extraction_options, read_corpus


def register(commands: Any) -> None:
    summary = "cohesion, accommodation, influence and symmetry among people who often talk"
    parser = add_command(commands, "coordination", summary, run)
    add_reading_options(parser)
    option = parser.add_argument
    option("--by", metavar="ATTRIBUTE", help="compare groups of speakers (default: their roles)")
    option("--category", action="append", metavar="NAME", help="use only this one; repeatable")
    option(
        "--min-replies", type=int, metavar="N", help="least denominator of a published score (10)"
    )
    option("--rope", type=float, metavar="X", help="less accommodation than this is none (0.01)")
    add_seed_option(parser)
    option("--draws", type=int, metavar="N", help="in each chain, to begin with (1500)")
    option("--published-only", action="store_true", help="skip the posterior, which takes the time")
    option("-o", "--output", type=Path, metavar="FOLDER", help="save tables, figures and the trace")
    option("--named-pairs", type=Path, metavar="CSV", help="save each dyad's scores with its names")
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
    from accom_bayes.coordination import analyse
    from accom_bayes.coordination.result import SAVED
    from accom_bayes.output import write_csv

    tables = [args.output / f"{name}.csv" for name in SAVED] if args.output else []
    check_output(args, *tables, args.named_pairs)
    result = analyse(
        read_corpus(args),
        args.lexicon,
        args.by,
        categories=args.category,
        posterior=not args.published_only,
        **given(args, "seed", "min_replies", "rope", "draws"),
        **extraction_options(args),
    )
    if args.named_pairs:
        write_csv(result.pairs, args.named_pairs)
    if args.output:
        from accom_bayes.report.coordination_figures import FIGURES
        from accom_bayes.style import save_figure

        result.save(args.output)
        for name, draw in FIGURES.items():
            save_figure(draw(result), args.output / f"{name}.png")
    show(args, result)
