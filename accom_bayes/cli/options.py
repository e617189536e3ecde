"""Options shared by the commands that pair turns and fit models."""

from __future__ import annotations

import argparse
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from accom_bayes.cli.reading import add_reading_options, extraction_options, read_corpus
from accom_bayes.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from accom_bayes.corpus import Corpus

_EFFORT = ("draws", "tune", "chains", "target_accept")
# These decide how text becomes a table, so they cannot change a saved one.
_NEED_TEXT = (
    *("lexicon", "tokeniser", "pipeline", "column", "language", "ai_model", "min_exchanges"),
    *("sample", "speakers", "any_language", "within"),
)
_NEED_TABLE = ("measure", "baseline", "turns", "model", "formula", "prior", "uncorrelated", "by")


def add_command(commands: Any, name: str, summary: str, run: Any) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(run=run)
    return parser


def add_seed_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=_seed, metavar="N", help="for every random draw")


def add_table_options(parser: argparse.ArgumentParser, *, baseline: bool = True) -> None:
    add_reading_options(parser)
    add_seed_option(parser)
    option = parser.add_argument_group("pairing").add_argument
    option("--measure", metavar="NAME", help="cosine (default), lsm, syntax, or a category")
    if baseline:
        option(
            "--baseline",
            choices=("matched", "turn", "paper", "drawn"),
            help="where strangers come from (default: the model's own, usually matched)",
        )
    option("--turns", metavar="A-B", help="the window, in each speaker's own turns (1-10)")
    option(
        "--within",
        action="append",
        metavar="COLUMN",
        help="strangers share this too, besides the corpus and the AI model (repeatable)",
    )
    option("--tokeniser", choices=("default", "paper"), help="paper under the paper baseline")
    option("--pipeline", metavar="NAME", help="spaCy's, for --measure syntax (en_core_web_sm)")


def add_model_options(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument_group("model").add_argument
    option("--model", metavar="NAME_OR_TOML", help="paired (default), joint, paper or bounded")
    option("--formula", help="a Bambi formula in place of the model's")
    option(
        "--prior",
        action="append",
        default=[],
        type=_prior,
        metavar="TERM=PRIOR",
        help="as in 'direction=Normal(mu=0, sigma=0.1)' (repeatable)",
    )
    option("--engine", choices=("auto", "collapsed", "bambi"), default="auto")
    option("--uncorrelated", action="store_true", help="independent group effects, as in Bambi")
    add_effort_options(parser)


def add_effort_options(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument_group("sampling").add_argument
    option("--draws", type=int, metavar="N", help="in each chain, to begin with (1000; Bambi 2000)")
    option("--tune", type=int, metavar="N", help="warm-up draws in each chain")
    option("--chains", type=int, metavar="N", help="(4)")
    option("--target-accept", type=float, metavar="P", help="(0.85)")


def given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of `names` that the user set, so that defaults stay with the functions."""
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}


def effort(args: argparse.Namespace) -> dict[str, Any]:
    return given(args, *_EFFORT)


def model_options(args: argparse.Namespace) -> dict[str, Any]:
    """Keywords for `Model`."""
    options = {"spec": args.model or "paired", "engine": args.engine, "priors": dict(args.prior)}
    return options | given(args, "formula") | ({"correlated": False} if args.uncorrelated else {})


def table_options(args: argparse.Namespace) -> dict[str, Any]:
    """Keywords for `similarities`. A named model brings its own baseline and tokeniser."""
    options = {}
    if getattr(args, "model", None):
        from accom_bayes.bayes.spec import load_spec

        options = given(load_spec(args.model), "baseline", "tokeniser")  # type: ignore[arg-type]
    options |= given(args, "measure", "baseline", "turns", "within", "tokeniser", "lexicon", "seed")
    if args.pipeline and args.measure != "syntax":
        raise InputError("--pipeline goes with --measure syntax.")
    return options | given(args, "pipeline") | extraction_options(args)


def read_input(args: argparse.Namespace) -> Corpus | pd.DataFrame:
    """A corpus, or a table that `accom similarities` saved."""
    from accom_bayes.pairs import is_saved_table

    if not any(map(is_saved_table, args.inputs)):
        return read_corpus(args)
    if len(args.inputs) > 1:
        raise InputError("Give one saved table. To join tables, read their corpora together.")
    return _saved_table(args)


def read_conversations(args: argparse.Namespace) -> Corpus:
    source = read_input(args)
    if hasattr(source, "columns"):
        raise InputError(
            f"{args.inputs[0]} is a similarity table, and `accom {args.command}` pairs turns "
            "anew: give it the conversations."
        )
    return source


def read_table(args: argparse.Namespace) -> pd.DataFrame:
    from accom_bayes.pairs import similarities

    options, source = table_options(args), read_input(args)
    return source if hasattr(source, "columns") else similarities(source, **options)


def check_output(args: argparse.Namespace, *targets: Path | None) -> None:
    """Fail before the long part, and never write over an input. The usual target is `-o`."""
    inputs = [Path(path) for path in (*args.inputs, args.speakers, args.lexicon) if path]
    for target in filter(None, targets or [args.output]):
        if target.exists() and any(path.exists() and target.samefile(path) for path in inputs):
            raise InputError(f"{target} is also an input: name another output.")
        if target.is_dir():
            raise InputError(f"{target} is a folder: name a file for the output.")
        target.parent.mkdir(parents=True, exist_ok=True)


def refuse_for_saved(args: argparse.Namespace, kind: str) -> None:
    """An option that would be ignored must not pass in silence."""
    fixed = _NEED_TEXT + _NEED_TABLE * (kind == "fit")
    if clash := next((name for name in fixed if getattr(args, name)), None):
        raise InputError(
            f"{args.inputs[0]} is a saved {kind}, which --{clash.replace('_', '-')} cannot "
            "change: give the conversations, or leave that option out."
        )


def _saved_table(args: argparse.Namespace) -> pd.DataFrame:
    from accom_bayes.pairs import load_table
    from accom_bayes.pairs.storage import narrowed

    refuse_for_saved(args, "table")
    return narrowed(load_table(args.inputs[0]), **given(args, "measure", "baseline", "turns"))


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise argparse.ArgumentTypeError("a seed is a whole number from 0 to 4294967295")
    return int(text)


def _prior(text: str) -> tuple[str, dict[str, Any]]:
    name, _, call = text.partition("=")
    dist, _, arguments = call.strip().removesuffix(")").partition("(")
    try:
        return name.strip(), tomllib.loads(f"p = {{{arguments}}}")["p"] | {"dist": dist.strip()}
    except ValueError:
        raise argparse.ArgumentTypeError(
            "write it like 'direction=Normal(mu=0, sigma=0.1)', naming each argument"
        ) from None
