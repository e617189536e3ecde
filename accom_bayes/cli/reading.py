"""`accom inspect`, and the options of every command that reads conversations."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from accom_bayes.cli.printing import add_json_option, show

if TYPE_CHECKING:
    from accom_bayes.corpus import Corpus


def register(commands: Any) -> None:
    summary = "show what was understood of the input, and what was left out"
    parser = commands.add_parser("inspect", help=summary, description=summary)
    add_reading_options(parser)
    parser.add_argument("--seed", type=int, default=0, help="for --sample (default: 0)")
    add_json_option(parser)
    parser.set_defaults(run=_inspect)


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="files, folders or archives")
    option = parser.add_argument_group("reading").add_argument
    option("--format", metavar="NAME", help="override the format that is recognised")
    option(
        "--column",
        action="append",
        default=[],
        type=_column,
        metavar="MEANING=NAME",
        help="name a column, as in text=Unit (repeatable): conversation, speaker, role, text, "
        "time, id, reply_to, person, prompt, reply or messages",
    )
    option("--encoding", metavar="NAME", help="of text files (default: UTF-8)")
    option("--speakers", metavar="FILE", help="a table of speakers' attributes")
    option("--language", metavar="NAME", help="keep conversations marked as this, as in English")
    option(
        "--ai-model",
        action="append",
        metavar="NAME",
        help="keep conversations with exactly this model (repeatable, or with commas)",
    )
    option("--min-exchanges", type=int, metavar="N", help="keep those with 2N turns or more")
    option("--sample", type=int, metavar="N", help="keep N conversations, drawn with --seed")
    option = parser.add_argument_group("extracting").add_argument
    option("--lexicon", metavar="FILE", help="a word list in LIWC's .dic or .dicx format")
    option(
        "--any-language",
        action="store_true",
        help="keep conversations in a language that the lexicon does not seem to cover",
    )
    option("--scheduler", metavar="ADDRESS", help="extract on this Dask cluster")
    option("--cache", metavar="FOLDER", help="for features (default: ~/.cache/accom_bayes)")
    option("--no-cache", action="store_true", help="neither read nor write cached features")


def _column(text: str) -> tuple[str, str]:
    meaning, equals, name = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write it as MEANING=NAME, such as text={text}")
    return meaning.strip().lower().replace("-", "_"), name


def read_corpus(args: argparse.Namespace) -> Corpus:
    from accom_bayes.corpus import read

    columns: dict[str, list[str]] = {}
    for meaning, name in args.column:
        columns.setdefault(meaning, []).append(name)
    return read(
        args.inputs,
        format=args.format,
        columns=columns,
        speakers=args.speakers,
        language=args.language,
        models=[name.strip() for names in args.ai_model or () for name in names.split(",")],
        min_exchanges=args.min_exchanges,
        sample=args.sample,
        seed=getattr(args, "seed", None) or 0,
        encoding=args.encoding,
    )


def extraction_options(args: argparse.Namespace) -> dict[str, Any]:
    """Keywords for `extract`."""
    options = {"cache": not args.no_cache and (args.cache or True), "scheduler": args.scheduler}
    return options | ({"any_language": True} if args.any_language else {})


def _inspect(args: argparse.Namespace) -> None:
    from accom_bayes.features import FunctionWords
    from accom_bayes.features.inspection import inspect

    counter = FunctionWords(args.lexicon)
    show(args, inspect(read_corpus(args), counter, **extraction_options(args)))
