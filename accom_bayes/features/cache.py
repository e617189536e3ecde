"""Features on disk, one file a shard, named by a hash of all that they depend on."""

import hashlib
import io
import logging
import os
from pathlib import Path

import numpy as np
import polars as pl

from accom_bayes.features.protocol import Arrays
from accom_bayes.output import atomic

log = logging.getLogger(__name__)


def default_folder() -> Path:
    if chosen := os.environ.get("ACCOM_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "accom_bayes"


def key_of(version: str, texts: pl.Series, links: np.ndarray | None = None) -> str:
    digest = hashlib.sha256(version.encode())
    digest.update(texts.str.len_bytes().to_numpy().astype("<u8").tobytes())
    digest.update(texts.str.join().cast(pl.Binary).item())
    digest.update(b"" if links is None else links.astype("<i8").tobytes())
    return digest.hexdigest()


class Cache:
    """An entry is a checksum of its key and body, then the body: arrays in NumPy's `.npz`."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._writable = folder, True

    def load(self, key: str) -> Arrays | None:
        try:
            entry = self._path(key).read_bytes()
        except OSError:
            return None
        if entry[:32] != _checksum(key, entry[32:]):
            log.info("A damaged entry in the cache is being recomputed.")
            return None
        return dict(np.load(io.BytesIO(entry[32:]), allow_pickle=False))

    def save(self, key: str, arrays: Arrays) -> None:
        if not self._writable:
            return
        body = io.BytesIO()
        np.savez_compressed(body, allow_pickle=False, **arrays)
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with atomic(self._path(key)) as scratch:
                scratch.touch(mode=0o600)
                scratch.write_bytes(_checksum(key, body.getvalue()) + body.getvalue())
        except OSError as error:
            self._writable = False
            log.info("Features are not being cached: %s", error)

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.features"


def _checksum(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + body).digest()
