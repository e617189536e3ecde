"""`accom simulate` and `accom power`."""

import argparse
from dataclasses import asdict
from typing import Any

import accom_bayes as ab
from accom_bayes.cli import options, saving
from accom_bayes.cli.printing import add_command
from accom_bayes.errors import InputError
from accom_bayes.results import Result
from accom_bayes.simulation.worlds import WORLDS, choose_world

_POWER_OPTIONS = (
    *("effect", "conversations", "primary", "term", "direction", "by", "arms", "design"),
    *("per_person", "target", "words", "corpora", "seed"),
)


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
    option("--turns", type=int, default=11, metavar="N", help="a side in each conversation (11)")
    option("--words", type=float, default=30, metavar="N", help="in the median turn (30)")
    options.add_seed_option(parser)
    what = "so many other draws of each reply, and one for a restyled prompt"
    option("--unseen", type=int, default=0, metavar="N", help=what)

    summary = "the size that a planned study needs, from your pilot or from simulated chats"
    _add_power_options(add_command(commands, "power", summary, _power))


def _add_power_options(parser: argparse.ArgumentParser) -> None:
    options.add_table_options(parser)
    shared = {action.dest: action for action in parser._actions}
    shared["inputs"].nargs, shared["inputs"].required = "*", False
    shared["inputs"].metavar, shared["inputs"].help = "PILOT", "conversations, or a saved table"
    shared["turns"].help = "of a pilot, as in 1-10; or without one, how many a side (11)"
    option = parser.add_argument_group("the question").add_argument
    option("--effect", type=float, metavar="X", help="its true value, or highest less lowest arm")
    option("--primary", metavar="SIDE:TERM", help="as in model:uptake, for the next two")
    option("--term", help="beta1 (default), beta3, uptake, net_uptake; with arms, mirroring")
    option("--direction", metavar="SIDE", help="whose replies (model)")
    option("--conversations", type=int, nargs="+", metavar="N", help="in all; one or several")
    option = parser.add_argument_group("with a pilot").add_argument
    option("--by", metavar="COLUMN", help="the pilot's own arms")
    option("--arms", type=int, metavar="N", help="planned (as many as --by has, or 1)")
    option("--design", choices=("between", "within"), help="people (between)")
    option("--per-person", type=int, metavar="N", help="a person's conversations in an arm (1)")
    option("--target", type=float, metavar="P", help="the power that is wanted (0.8)")
    option = parser.add_argument_group("without a pilot").add_argument
    option("--words", type=float, metavar="N", help="in the median turn (30)")
    option("--corpora", type=int, metavar="N", help="studies to simulate (200)")


def _simulate(args: argparse.Namespace) -> Result:
    from accom_bayes.simulation.text import ENDINGS, save_messages

    saving.check(args, args.output, ENDINGS, "the output")
    world = choose_world(args.world, args.user, args.model)
    messages = ab.simulate(
        world,
        args.conversations,
        turns=args.turns,
        words=args.words,
        unseen=args.unseen,
        seed=args.seed or 0,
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
    asked = {name: getattr(args, name) for name in _POWER_OPTIONS}
    if args.inputs:
        return ab.power(pilot=options.analysis_of(args), **asked)
    used = {*_POWER_OPTIONS, "turns", "json", "run", "command"}
    if unused := [name for name, value in vars(args).items() if value and name not in used]:
        raise InputError(f"--{unused[0].replace('_', '-')} is for a pilot: give its conversations.")
    if args.turns is not None and not args.turns.isdecimal():
        raise InputError(f"Without a pilot, --turns is a number of turns, not {args.turns!r}.")
    return ab.power(turns=args.turns and int(args.turns), **asked)
