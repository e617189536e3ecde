"""Writing files: whole or not at all, and with users' text kept as text."""

from __future__ import annotations

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

type PathLike = str | os.PathLike[str]

# A spreadsheet runs a cell that starts like this. Apostrophes are guarded too, so it reverses.
_LIVE = re.compile(r"'*[=+\-@\t\r]")


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block succeeds."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{uuid.uuid4().hex[:8]}.{target.name}")
    try:
        yield scratch
        os.replace(scratch, target)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_csv(table: pd.DataFrame, path: PathLike) -> None:
    """Write CSV in which no cell or header is a live spreadsheet formula."""
    safe = table.rename(columns=guard)
    for name in safe.select_dtypes(exclude=["number", "bool", "datetime"]):
        safe[name] = safe[name].map(guard)
    with atomic(path) as scratch:
        safe.to_csv(scratch, index=False)


def guard(cell: Any) -> Any:
    return "'" + cell if isinstance(cell, str) and _LIVE.match(cell) else cell


def unguard(cell: Any) -> Any:
    return cell[1:] if isinstance(cell, str) and cell[:1] == "'" and _LIVE.match(cell) else cell
