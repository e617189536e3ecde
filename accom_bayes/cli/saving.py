"""What commands write: checked before the work, and written after it."""

from __future__ import annotations

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from accom_bayes import output
from accom_bayes.errors import InputError
from accom_bayes.results import Result
from accom_bayes.style import FIGURE_FORMATS

if TYPE_CHECKING:
    from accom_bayes.corpus.marks import Pseudonyms

_DPI = 150


def add_output(
    parser: argparse.ArgumentParser, what: str, *, required: bool = False, names: bool = True
) -> None:
    option = parser.add_argument_group("saving").add_argument
    option("-o", "--output", type=Path, required=required, metavar="PATH", help=what)
    option("--overwrite", action="store_true", help="replace your own or edited files")
    if names:
        add_names(option)


def add_names(option: Any) -> None:
    option("--names", action="store_true", help="save the real names of files and people")


def protect_inputs(args: argparse.Namespace) -> None:
    """All that the command will read, before it reads any."""
    flag = vars(args).get
    output.inputs.clear()
    output.protect(flag(name) for name in ("speakers", "lexicon", "forms", "styles", "fit", "plan"))
    output.protect([flag("words")] if args.command == "dynamics" else ())
    output.protect(flag("metadata") or ())
    if flag("inputs"):
        from accom_bayes.corpus.files import paths_of

        output.protect([*args.inputs, flag("model")])
        output.protect((path for name in args.inputs for path in paths_of(name)), named=False)
    if (flag("overwrite") or flag("names")) and not any(
        map(flag, ("output", "ppc", "named_pairs", "list_expressions"))
    ):
        raise InputError(
            "--overwrite and --names apply to what is saved: add -o, or leave them out."
        )


def check(args: argparse.Namespace, path: Path | None, endings: Sequence[str], what: str) -> None:
    if path:
        output.check_file(path, args.overwrite)
        output.check_type(path, endings, what)


def save(
    args: argparse.Namespace, path: Path, item: Any, pseudonyms: Pseudonyms | None = None
) -> None:
    """A table or a figure. That of a marked analysis needs its `pseudonyms`."""
    if pseudonyms:
        item = pseudonyms.hide(item)
        pseudonyms.announce()
    with output.atomic(path, args.overwrite) as scratch:
        write(item, scratch)


def save_folder(
    args: argparse.Namespace,
    names: str,
    result: Result,
    figures: Mapping[str, Any],
    pseudonyms: Pseudonyms,
    prefix: str = "",
) -> None:
    tables, figures = pseudonyms.hide((result.filled, dict(figures)))
    pseudonyms.announce()
    with output.atomic_folder(args.output, names, args.overwrite) as scratch:
        for name, table in tables.items():
            write(table, scratch / f"{prefix}{name}.csv")
        for name, figure in figures.items():
            write(figure, scratch / f"{name}.png")


def check_result(args: argparse.Namespace, names: str) -> None:
    """For an output that is a folder, or by its ending one table or one figure."""
    if args.output and args.output.suffix.lower() in (".csv", *FIGURE_FORMATS):
        output.check_file(args.output, args.overwrite)
    elif args.output:
        output.check_folder(args.output, names, args.overwrite)


def save_result(
    args: argparse.Namespace,
    names: str,
    result: Any,
    stem: str,
    others: Mapping[str, Any],
    pseudonyms: Pseudonyms,
) -> None:
    """`others` are figures for a folder, besides the result's own."""
    ending = args.output.suffix.lower()
    if ending in (".csv", *FIGURE_FORMATS):
        table = result.contrasts if stem == "compare" else result.estimates
        save(args, args.output, table if ending == ".csv" else result.plot(), pseudonyms)
    else:
        save_folder(args, names, result, {stem: result.plot(), **others}, pseudonyms, f"{stem}_")


def write(item: Any, scratch: Path) -> None:
    if scratch.suffix.lower() == ".csv":
        output.write_csv(item, scratch)
    else:
        item.savefig(scratch, dpi=_DPI)
