"""A checksum of a whole file, kept inside it where the file's own readers do not look."""

import hashlib
import mmap
from pathlib import Path

from accom_bayes.errors import InputError

_OPEN, _CLOSE = b"accom-sha256-begin:", b":accom-sha256-end"
# Marked at both ends, so that damage to one mark does not make a file pass for an older one.
BLANK = _OPEN + b"0" * 64 + _CLOSE


def seal(path: Path, *, text: bool = False) -> None:
    """Fill in the `BLANK` that the file has."""
    with path.open("r+b") as file:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            at = data.rfind(BLANK)
            stamp = _stamp(data, at, text)
        # Not through the map, where a full disk is a signal that ends the process.
        file.seek(at)
        file.write(stamp)


def verify(path: Path, advice: str, *, text: bool = False) -> None:
    """A file without one passes. With `text`, line endings and a byte-order mark may vary."""
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    if not path.stat().st_size:
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        at, end = data.rfind(_OPEN), data.rfind(_CLOSE)
        sound = end < 0 if at < 0 else data[at : at + len(BLANK)] == _stamp(data, at, text)
        if not sound or (text and data.find(b"\0") >= 0 and at < 0):
            raise InputError(f"{path} is damaged, or has changed since it was saved. {advice}")


def _stamp(data: mmap.mmap, at: int, text: bool) -> bytes:
    digest, own = hashlib.sha256(), data[at : at + len(BLANK)]
    if text:
        data.seek(3 if data[:3] == b"\xef\xbb\xbf" else 0)
        for line in iter(data.readline, b""):
            digest.update(line.rstrip(b"\r\n").replace(own, b""))
    else:
        digest.update(memoryview(data)[:at])
        digest.update(memoryview(data)[at + len(BLANK) :])
    return _OPEN + digest.hexdigest().encode() + _CLOSE
