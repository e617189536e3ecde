"""A SHA-256 of a whole file, kept inside it where the file's own readers do not look.

The formats' own checksums leave parts of a file unguarded, and damage there loads without an error
as other numbers, labels or counts:

- Parquet's page checksums do not cover the footer, which has the schema and the table's record.
- HDF5's Fletcher-32 covers the compressed arrays alone. It leaves out coordinates, the index that
  finds an array's chunks, and text attributes, which hold a fit's model and record.
- CSV has none.

Gzip's CRC-32 covers all of the content, so a `.csv.gz` gets no checksum of ours.
"""

import hashlib
import mmap
from pathlib import Path

from accom_bayes.errors import InputError

_OPEN, _CLOSE = b"accom-sha256-begin:", b":accom-sha256-end"
# Marked at both ends, so that damage to one mark does not make a file pass for an older one.
BLANK = _OPEN + b"0" * 64 + _CLOSE


def seal(path: Path, *, text: bool = False) -> None:
    """Replace the `BLANK` that the writer put in the file with the checksum of the rest."""
    with path.open("r+b") as file:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            at = data.rfind(BLANK)
            stamp = _stamp(data, at, text)
        # Not through the map, where a full disk is a signal that ends the process.
        file.seek(at)
        file.write(stamp)


def verify(path: Path, advice: str, *, text: bool = False) -> None:
    """Raise an error that ends with `advice` if the file does not match its checksum.

    A file without one, as from release 0.1.0, passes. With `text`, line endings and a byte-order
    mark may vary.
    """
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
    """The checksum, between its marks, of all of `data` but the checksum's own place, `at`."""
    digest, own = hashlib.sha256(), data[at : at + len(BLANK)]
    if text:
        data.seek(3 if data[:3] == b"\xef\xbb\xbf" else 0)
        for line in iter(data.readline, b""):
            digest.update(line.rstrip(b"\r\n").replace(own, b""))
    else:
        digest.update(memoryview(data)[:at])
        digest.update(memoryview(data)[at + len(BLANK) :])
    return _OPEN + digest.hexdigest().encode() + _CLOSE
