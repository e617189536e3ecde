"""Results on standard output, as text or as one JSON object."""

import argparse
import json
import math
from typing import Any


def add_command(commands: Any, name: str, summary: str, run: Any) -> argparse.ArgumentParser:
    """`run` takes the arguments and returns what is shown."""
    parser = commands.add_parser(name, description=summary)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.set_defaults(run=run)
    return parser


def show(args: argparse.Namespace, result: Any) -> None:
    """Print a result, which has `to_dict()` for programs and `str()` for people."""
    from accom_bayes.corpus.marks import with_real_names

    if vars(args).get("output"):  # only what may be saved has marks
        result = with_real_names(result)
    print(json.dumps(_plain(result.to_dict()), indent=1) if args.json else result)


def _plain(value: Any) -> Any:
    """Turn tables into lists of rows, and missing numbers into null."""
    if hasattr(value, "columns"):
        value = value.to_dict("records")
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)
