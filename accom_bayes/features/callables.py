"""Running an extractor that is a function of a list of texts: a user's own, or one like it."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix

from accom_bayes.errors import InputError
from accom_bayes.features import shards
from accom_bayes.features.protocol import KINDS, Arrays, Extractor
from accom_bayes.features.reader import PARSE_BYTES, Reader
from accom_bayes.features.syntax import Syntax


def run_callable(
    reader: Reader, extractor: Extractor, kind: str, usable: np.ndarray
) -> tuple[Any, tuple[str, ...]]:
    """The (turn, feature) values and the features' names. Turns that are not `usable` have zeros.

    The values are dense, or for the kind "set" a sparse matrix of 0 and 1.
    """
    if not callable(extractor) or isinstance(extractor, type) or kind not in KINDS:
        raise InputError(
            "An extractor is an object such as Syntax(), or a function of a list of texts. Its "
            f"`kind`, if it has one, is one of {', '.join(KINDS)}."
        )
    parses = isinstance(extractor, Syntax)
    version = getattr(extractor, "version", None)
    # A user's sets may hold the words themselves, which must not reach the cache.
    is_private = getattr(extractor, "private", kind == "set" and not parses)
    cacheable = version is not None and (reader.cache_vectors or not is_private)
    job = shards.Job(
        "Parsing" if parses else "Extracting",
        partial(_apply, extractor, kind),
        f"{extractor_name(extractor)} {kind} {version}" if cacheable else None,
        "processes" if parses else "inline",
        PARSE_BYTES if parses or is_private else shards.SHARD_BYTES,
        extractor=extractor,
    )
    rows = np.flatnonzero(usable)
    parts = reader.run(job, rows, slow=reader.corpus.sizes[rows].sum() > PARSE_BYTES)
    if kind == "set":
        return _membership_matrix(parts, usable)
    widths = {part["values"].shape[1] for part in parts}
    names = getattr(extractor, "names", [f"x{n}" for n in range(max(widths, default=0))])
    if widths - {len(names)}:
        raise InputError(
            f"The extractor has {len(names)} names, but rows of {min(widths)} numbers."
        )
    values = np.zeros((len(usable), len(names)))
    if parts:
        values[rows] = np.concatenate([part["values"] for part in parts])
    return values, tuple(map(str, names))


def extractor_name(extractor: Extractor) -> str:
    return getattr(extractor, "__name__", type(extractor).__name__)


def _apply(extractor: Extractor, kind: str, texts: pl.Series) -> Arrays:
    return _as_arrays(extractor(texts.to_list()), kind, len(texts))


def _membership_matrix(
    parts: list[Arrays], usable: np.ndarray
) -> tuple[csr_matrix, tuple[str, ...]]:
    """The shards' `_from_sets` as one (turn, distinct member) matrix, with the members' names."""
    if not parts:
        return csr_matrix((len(usable), 0), dtype=np.int32), ()
    names = np.unique(np.concatenate([part["names"] for part in parts]))
    members = np.concatenate([np.searchsorted(names, p["names"])[p["members"]] for p in parts])
    sizes = np.zeros(len(usable), np.int64)
    sizes[usable] = np.concatenate([part["sizes"] for part in parts])
    ones, edges = np.ones(len(members), np.int32), np.r_[0, np.cumsum(sizes)]
    matrix = csr_matrix((ones, members, edges), shape=(len(usable), len(names)))
    return matrix.sorted_indices(), tuple(names.tolist())


def _as_arrays(result: Any, kind: str, turns: int) -> Arrays:
    """An extractor's result, checked, in a form that can be cached and sent between machines."""
    if kind == "set":
        return _from_sets(result, turns)
    try:
        values = np.asarray(result if hasattr(result, "shape") else list(result), dtype=float)
    except (TypeError, ValueError):
        raise InputError(
            "The extractor must give a row of numbers of one length for each text. If it gives "
            "sets of strings, set its attribute kind = 'set'."
        ) from None
    values = values[:, None] if values.ndim == 1 else values
    if values.ndim != 2 or len(values) != turns:
        raise InputError(f"The extractor gave shape {values.shape} for {turns} texts.")
    if not np.isfinite(values).all():
        raise InputError("The extractor gave a missing or infinite value. Give a number instead.")
    return {"values": values}


def _from_sets(result: Iterable[Iterable[Any]], turns: int) -> Arrays:
    """The distinct `names`; the sets' `members` end to end, as indices of those; their `sizes`."""
    codes: dict[str, int] = {}
    rows: Sequence[set[int]] = [
        {codes.setdefault(str(item), len(codes)) for item in items} for items in result
    ]
    if len(rows) != turns:
        raise InputError(f"The extractor gave {len(rows)} sets for {turns} texts.")
    return {
        "names": np.array(list(codes), dtype=str),
        "members": np.array([code for row in rows for code in row], np.int32),
        "sizes": np.array([len(row) for row in rows], np.int32),
    }
