"""Features on disk, an entry a shard, under a hash of all that they depend on."""

import hashlib
import io
import logging
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import diskcache
import numpy as np
import platformdirs
import polars as pl

from accom_bayes.features.protocol import Arrays

log = logging.getLogger(__name__)

SIZE_LIMIT = 2 * 1024**3


def default_folder() -> Path:
    return Path(os.environ.get("ACCOM_CACHE") or platformdirs.user_cache_dir("accom_bayes"))


def key_of(version: str, texts: pl.Series, partner: np.ndarray | None = None) -> str:
    """A hash of a job's version, a shard's texts and, if it matters, which text each answers."""
    digest = hashlib.sha256(version.encode())
    digest.update(texts.str.len_bytes().to_numpy().astype("<u8").tobytes())
    digest.update(texts.str.join().cast(pl.Binary).item())
    digest.update(b"" if partner is None else partner.astype("<i8").tobytes())
    return digest.hexdigest()


def hash_of_files(paths: Iterable[Path]) -> str:
    """A SHA-256 of their contents, end to end, which tells one model's weights from another's."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while chunk := file.read(1 << 20):
                digest.update(chunk)
    return digest.hexdigest()


class _BytesOnly(diskcache.Disk):
    def fetch(self, mode: int, filename: str, value: Any, read: bool) -> Any:
        """Never unpickle what is found there."""
        return (
            b""
            if mode == diskcache.core.MODE_PICKLE
            else super().fetch(mode, filename, value, read)
        )


class Cache:
    """An entry is a checksum of its key and body, then the body: arrays in NumPy's `.npz`."""

    def __init__(self, folder: Path) -> None:
        self._store: diskcache.Cache | None = None
        with self._giving_up_on_error():
            (folder / "features").mkdir(mode=0o700, parents=True, exist_ok=True)
            self._store = diskcache.Cache(
                folder / "features", disk=_BytesOnly, size_limit=SIZE_LIMIT
            )

    def load(self, key: str) -> Arrays | None:
        with self._giving_up_on_error():
            entry = b"" if self._store is None else self._store.get(key, b"")
            if entry[:32] == _checksum(key, entry[32:]):
                return dict(np.load(io.BytesIO(entry[32:]), allow_pickle=False))
        return None

    def save(self, key: str, arrays: Arrays) -> None:
        if self._store is not None:
            np.savez_compressed(body := io.BytesIO(), allow_pickle=False, **arrays)
            with self._giving_up_on_error():
                self._store.set(key, _checksum(key, body.getvalue()) + body.getvalue())

    @contextmanager
    def _giving_up_on_error(self) -> Iterator[None]:
        """A cache that cannot be read or written is switched off, and the work goes on."""
        try:
            yield
        except (OSError, sqlite3.Error, diskcache.Timeout) as error:
            self._store = None
            log.info(
                "Features are not being cached (%s). You may delete the cache's folder.", error
            )


def _checksum(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + body).digest()
