"""`accom simulate` and `accom power`."""

import argparse
from dataclasses import asdict
from typing import Any

import accom_bayes as ab
from accom_bayes.cli import options, saving
from accom_bayes.cli.printing import add_command
from accom_bayes.results import Result
from accom_bayes.simulation.worlds import WORLDS, choose_world


def register(commands: Any) -> None:
    summary = "write conversations with a known amount of accommodation on each side"
    parser = add_command(commands, "simulate", summary, _simulate)
    option = parser.add_argument
    saving.add_output(parser, ".jsonl, .json, .csv or .parquet", required=True, names=False)
    option("--world", default="both-adapt", choices=WORLDS, metavar="NAME", help="%(choices)s")
    option("--conversations", type=int, default=200, metavar="N", help="(200)")
    for side in ("user", "model"):
        what = f"of the {side}'s words that follow the partner, from 0 to 1"
        option(f"--{side}-adapts", dest=side, type=float, metavar="SHARE", help=what)
    _add_shape(parser)

    summary = "the chance that a planned study detects a given effect"
    parser = add_command(commands, "power", summary, _power)
    option = parser.add_argument
    option("--effect", required=True, type=float, metavar="X", help="the term's true value")
    option("--term", default="beta1", help="beta1 (default), beta3, uptake or net_uptake")
    option("--direction", default="model", help="the side that follows: model (default) or user")
    option("--conversations", type=int, nargs="+", default=100, metavar="N", help="one or several")
    option("--corpora", type=int, default=200, metavar="N", help="studies to simulate (200)")
    _add_shape(parser)


def _add_shape(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--turns", type=int, default=11, metavar="N", help="a side in each conversation (11)"
    )
    parser.add_argument(
        "--words", type=float, default=30, metavar="N", help="in the median turn (30)"
    )
    options.add_seed_option(parser)


def _simulate(args: argparse.Namespace) -> Result:
    from accom_bayes.simulation.text import ENDINGS, save_messages

    saving.check(args, args.output, ENDINGS, "the output")
    world = choose_world(args.world, args.user, args.model)
    messages = ab.simulate(
        world, args.conversations, turns=args.turns, words=args.words, seed=args.seed or 0
    )
    save_messages(messages, args.output, args.overwrite)
    counts = {"conversations": messages["conversation"].nunique(), "turns": len(messages)}
    title = f"Wrote {counts['conversations']:,} simulated conversations to {args.output}"
    planted = (
        f"{world.user:.0%} of the user's words and {world.model:.0%} of the model's follow the "
        f"partner's last turn{' by the end' if world.growing else ''}."
    )
    return Result(title, {}, [planted], facts=counts | {"world": asdict(world)})


def _power(args: argparse.Namespace) -> Result:
    return ab.power(
        args.effect,
        args.conversations,
        term=args.term,
        direction=args.direction,
        turns=args.turns,
        words=args.words,
        corpora=args.corpora,
        seed=args.seed or 0,
    )
