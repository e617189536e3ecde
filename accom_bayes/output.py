"""Writing files: never over an input or a user's own file, and whole or not at all."""

from __future__ import annotations

import hashlib
import mmap
import os
import re
import signal
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from accom_bayes.errors import InputError, WriteError

if TYPE_CHECKING:
    import pandas as pd

type PathLike = str | os.PathLike[str]

# Lists the hashes of what we wrote in a folder, or in the folders just inside it.
LEDGER = ".accom-outputs"
_RESULT, MESSAGES = b" result\n", b" messages\n"
# Traces and tables say what they are. That outlasts an edit, so it is no leave to replace one.
_STAMPS = {".nc": b"accom_format_version", ".parquet": b'{"accom": {"format_version"'}
_STAMPS[".csv"] = b',"{""format_version""'
# A spreadsheet runs a cell that starts like this. Apostrophes are guarded too, so it reverses.
_LIVE = re.compile(r"'*[=+\-@\t\r]")

# Readers add to this, so that no writer has to be told what the inputs were. Each path says
# whether it was named itself, or only lies in a folder that was.
inputs: dict[Path, bool] = {}


def protect(paths: Iterable[PathLike | None], named: bool = True) -> None:
    for path in (Path(os.path.abspath(Path(p).expanduser())) for p in paths if p):
        inputs[path] = named or inputs.get(path, False)


def check_type(path: PathLike, endings: Sequence[str], what: str) -> None:
    if not os.fspath(path).lower().endswith(tuple(endings)):
        raise InputError(f"{path}: name {what} {' or '.join(endings)}.")


def check_file(path: PathLike, overwrite: bool) -> None:
    """The guard of every writer. Commands also call it before they start work."""
    target = Path(path)
    if target.exists():
        if not target.is_file():
            what = "a folder" if target.is_dir() else "a device or a pipe"
            raise InputError(f"{target} is {what}: name a file for the output.")
        if _is_input(target):
            raise InputError(f"{target} is also an input: name another output.")
        if not (overwrite or _is_ours(target)):
            raise InputError(
                f"{target} exists, and is not a file that accom_bayes wrote, or has changed since. "
                "Name another output, or replace it with --overwrite (in Python, overwrite=True)."
            )
    _check_writable(target.resolve().parent)


def check_folder(folder: PathLike, names: str, overwrite: bool) -> list[Path]:
    """Guard a folder's files that match the pattern `names`, which may be written. Returns them."""
    _check_writable(root := Path(folder))
    present = [*root.glob("*"), *root.glob("*/*")]
    matching = [path for path in present if re.fullmatch(names, path.relative_to(root).as_posix())]
    for path in matching:
        check_file(path, overwrite)
    return matching


@contextmanager
def atomic(path: PathLike, overwrite: bool = False, kind: bytes = _RESULT) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block succeeds."""
    check_file(path, overwrite)
    target = Path(path).resolve()
    with _named_on_failure(path), _scratch(target.parent) as stage:
        yield (scratch := stage / Path(path).name)
        _list([scratch], target.parent, kind)
        os.replace(scratch, target)


@contextmanager
def atomic_folder(folder: PathLike, names: str, overwrite: bool = False) -> Iterator[Path]:
    """Yield a scratch folder, whose files replace our earlier ones once all of them are ready."""
    root, earlier = Path(folder), check_folder(folder, names, overwrite)
    with _named_on_failure(root), _scratch(root) as stage:
        yield stage
        made = {path: root / path.relative_to(stage) for path in stage.rglob("[!.]*.*")}
        for target in made.values():
            check_file(target, overwrite)
        stale = [path for path in earlier if path not in made.values() and _is_listed(path)]
        _list(made, root, _RESULT)
        for path, target in made.items():
            target.parent.mkdir(exist_ok=True)
            os.replace(path, target)
    for path in stale:
        path.unlink()


def write_csv(table: pd.DataFrame, path: PathLike) -> None:
    """Write a scratch file in which no cell or header is a live spreadsheet formula."""
    safe = table.rename(columns=guard)
    for name in safe.select_dtypes(exclude=["number", "bool", "datetime"]):
        safe[name] = safe[name].map(guard)
    safe.to_csv(path, index=False)


def guard(cell: Any) -> Any:
    return "'" + cell if isinstance(cell, str) and _LIVE.match(cell) else cell


def unguard(cell: Any) -> Any:
    return cell[1:] if isinstance(cell, str) and cell[:1] == "'" and _LIVE.match(cell) else cell


def is_stamped(path: Path) -> bool:
    """Whether it is a trace or a table that we saved."""
    stamp = _STAMPS.get(path.suffix.lower())
    if not (stamp and path.stat().st_size):
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(stamp) >= 0


def _is_input(path: Path) -> bool:
    """Our results may lie in an input folder. Simulated conversations there are input."""
    is_named = [named for each, named in inputs.items() if each.exists() and path.samefile(each)]
    return bool(is_named) and (any(is_named) or not (is_stamped(path) or _is_listed(path, _RESULT)))


def _is_ours(path: Path) -> bool:
    return not path.stat().st_size or _is_listed(path)


def _is_listed(path: Path, kind: bytes = b"") -> bool:
    digest = _digest(path) + kind
    for folder in path.resolve().parents[:2]:
        with suppress(OSError):
            if digest in (folder / LEDGER).read_bytes():
                return True
    return False


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode()


def _check_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, and the output needs it to be a folder.")
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"Cannot write in {nearest}: {error.strerror}.") from None


def _list(paths: Iterable[Path], folder: Path, kind: bytes) -> None:
    with (folder / LEDGER).open("ab") as ledger:  # appended, as runs may share a folder
        ledger.write(b"".join(_digest(path) + kind for path in paths))


@contextmanager
def _named_on_failure(target: PathLike) -> Iterator[None]:
    """The system's own error for a full disk names no file, or only the scratch file."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise WriteError(error.errno, cause, os.fspath(target)) from error


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """A hidden folder that goes even if the process is told to stop."""
    folder.mkdir(parents=True, exist_ok=True)
    ours = threading.current_thread() is threading.main_thread()
    ours = ours and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    if ours:
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with tempfile.TemporaryDirectory(dir=folder, prefix=".") as stage:
            yield Path(stage)
    finally:
        if ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
