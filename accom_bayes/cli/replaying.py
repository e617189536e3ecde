"""`accom replay`."""

import argparse
import json
from typing import Any

import accom_bayes as ab
from accom_bayes.cli import options, saving
from accom_bayes.cli.printing import add_command
from accom_bayes.cli.reading import add_reading_options, plan_of, read_corpus
from accom_bayes.errors import InputError
from accom_bayes.results import Result


def register(commands: Any) -> None:
    summary = "ask a model for unseen replies, or for replies to restyled prompts"
    parser = add_command(commands, "replay", summary, _replay)
    add_reading_options(parser)
    options.add_seed_option(parser)
    option = parser.add_argument_group("the server, to which the text is sent").add_argument
    what = "OpenAI-compatible, as in http://localhost:8000/v1; any key is in OPENAI_API_KEY"
    option("--url", required=True, help=what)
    option("--llm", required=True, metavar="NAME", help="the model, as the server knows it")
    what = "as in temperature=0.7 or system_prompt=TEXT, in place of the log's (repeatable)"
    option("--set", action="append", type=_setting, metavar="NAME=VALUE", help=what)
    option("--max-calls", type=int, metavar="N", help="in all runs for this output (2000)")
    option("--concurrency", type=int, metavar="N", help="calls at a time (4)")
    option("--timeout", type=float, metavar="SECONDS", help="for each call (300)")
    option("--dry-run", action="store_true", help="only count the calls and tokens")
    option = parser.add_argument_group("what to ask").add_argument
    option("--restyle", action="store_true", help="the user's last turn, unchanged and restyled")
    option("--style", action="append", metavar="NAME", help="restyle in this only (repeatable)")
    option("--styles", metavar="FILE", help="your own styles, in TOML, besides ours")
    option("--repeats", type=int, metavar="N", help="draws for each prompt (1)")
    saving.add_output(parser, "the log with the draws, .jsonl; it holds text", required=True)


def _replay(args: argparse.Namespace) -> Result:
    from accom_bayes.replay.server import checked_address

    checked_address(args.url)
    saving.check(args, args.output, [".jsonl"], "the output")
    plan_of(args).refuse(["lexicon", "any_language", "scheduler", "cache"], "nothing is measured")
    if args.seed is not None and not args.sample:
        raise InputError("Here --seed is for --sample alone. The model's draws are never seeded.")
    as_given = ("styles", "repeats", "max_calls", "concurrency", "timeout", "dry_run")
    asked = {name: getattr(args, name) for name in (*as_given, "overwrite", "names")}
    return ab.replay(
        read_corpus(args, {"verbatim": True}),
        args.url,
        args.llm,
        args.output,
        restyle=[name for names in args.style or () for name in names.split(",")] or args.restyle,
        settings=dict(args.set or ()),
        **{name: value for name, value in asked.items() if value is not None},
    )


def _setting(text: str) -> tuple[str, Any]:
    """A value is JSON if it can be, and otherwise text."""
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError("write it as NAME=VALUE, such as temperature=0.7")
    try:
        return name.strip(), json.loads(value)
    except ValueError:
        return name.strip(), value
