"""`accom simulate` and `accom power`."""

import argparse
from pathlib import Path
from typing import Any

from accom_bayes.cli import options
from accom_bayes.cli.printing import add_json_option, show
from accom_bayes.simulation.worlds import WORLDS, choose_world


def register(commands: Any) -> None:
    summary = "write conversations with a known amount of accommodation on each side"
    parser = options.add_command(commands, "simulate", summary, _simulate)
    option = parser.add_argument
    option("-o", "--output", required=True, type=Path, help=".jsonl, .json, .csv or .parquet")
    option(
        "--world",
        default="both-adapt",
        metavar="NAME",
        help=f"one of {', '.join(WORLDS)} (both-adapt)",
    )
    option("--conversations", type=int, metavar="N", help="(200)")
    for side in ("user", "model"):
        what = f"of the {side}'s words that follow the partner, from 0 to 1"
        option(f"--{side}-adapts", dest=side, type=float, metavar="SHARE", help=what)
    _add_shape(parser)

    summary = "the chance that a planned study detects a given effect"
    parser = options.add_command(commands, "power", summary, _power)
    option = parser.add_argument
    option("--effect", required=True, type=float, metavar="X", help="the term's true value")
    option("--term", choices=("beta1", "beta3", "uptake", "net_uptake"), help="(beta1)")
    option("--direction", choices=("user", "model"), help="the side that follows (model)")
    option("--conversations", type=int, nargs="+", metavar="N", help="one number or several (100)")
    option("--corpora", type=int, metavar="N", help="studies to simulate (200)")
    _add_shape(parser)


def _add_shape(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--turns", type=int, metavar="N", help="a side in each conversation (11)")
    parser.add_argument("--words", type=float, metavar="N", help="in the median turn (30)")
    options.add_seed_option(parser)
    add_json_option(parser)


def _simulate(args: argparse.Namespace) -> None:
    from dataclasses import asdict

    from accom_bayes.results import Result
    from accom_bayes.simulation.text import save_messages, simulate

    world = choose_world(args.world, args.user, args.model)
    messages = simulate(world, **options.given(args, "conversations", "turns", "words", "seed"))
    save_messages(messages, args.output)
    counts = {"conversations": messages["conversation"].nunique(), "turns": len(messages)}
    title = f"Wrote {counts['conversations']:,} simulated conversations to {args.output}"
    planted = (
        f"{world.user:.0%} of the user's words and {world.model:.0%} of the model's follow the "
        f"partner's last turn{' by the end' if world.growing else ''}."
    )
    show(args, Result(title, {}, [planted], facts=counts | {"world": asdict(world)}))


def _power(args: argparse.Namespace) -> None:
    from accom_bayes.controls.power import power

    names = ("conversations", "term", "direction", "turns", "words", "corpora", "seed")
    show(args, power(args.effect, **options.given(args, *names)))
