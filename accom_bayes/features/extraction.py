"""`extract`: from a corpus to features of each turn."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.sparse import csr_matrix

from accom_bayes.corpus import Corpus
from accom_bayes.errors import InputError
from accom_bayes.features import shards
from accom_bayes.features.bags import Bag, Structures, WordPairs
from accom_bayes.features.function_words import FunctionWords
from accom_bayes.features.languages import ENGLISH
from accom_bayes.features.protocol import KINDS, Arrays, Extractor, Features, as_arrays
from accom_bayes.features.reader import PARSE_BYTES, Reader
from accom_bayes.features.screen import Screen
from accom_bayes.features.syntax import Syntax
from accom_bayes.output import PathLike


def extract(
    corpus: Corpus,
    extractor: Extractor | None = None,
    *,
    needed: ArrayLike | None = None,
    cache: bool | PathLike | None = True,
    scheduler: str | None = None,
    any_language: bool = False,
) -> Features:
    """Extract features from each turn.

    Parameters
    ----------
    extractor : `FunctionWords()` by default, `Syntax()`, or your own `Extractor`.
    needed : a mask of `corpus.turns`. Other turns get no features.
    cache : a folder, False for none, or True for the user's cache folder if the work is slow.
    scheduler : the address of a Dask scheduler. By default the work runs on this machine's cores.
    any_language : apply your lexicon, or a parser or model, to turns in any language.
    """
    extractor = FunctionWords() if extractor is None else extractor
    return measured(Reader(corpus, cache, scheduler), extractor, needed, any_language)


def measured(
    reader: Reader, extractor: Any, needed: ArrayLike | None = None, any_language: bool = False
) -> Features:
    corpus = reader.corpus
    usable = ~corpus.turns["empty"].to_numpy()
    if needed is not None:
        mask = np.asarray(needed)
        if mask.shape != usable.shape or mask.dtype != bool:
            raise InputError(f"`needed` must be a mask of the corpus's {len(usable):,} turns.")
        usable &= mask
    about = dict(getattr(extractor, "about", {"extractor": _name(extractor)}))
    counter = counter_for(extractor)
    if (screen := Screen.of(reader, extractor, any_language)).problem:
        raise screen.problem
    if reads_words(extractor):
        reader.words(counter.tokeniser)  # first, since it counts on the way
    counted = reader.counts(counter)
    usable &= screen.kept
    kind = getattr(extractor, "kind", "vector")
    if counter is extractor:
        found = {"values": counted["values"] * usable[:, None], "names": reader.names(counter)}
        about["coverage"] = coverage(counted, screen.kept)
        if not about["coverage"]:
            raise InputError(
                f"No word of the lexicon {counter.lexicon.name} occurs in the text. Give another "
                "with --lexicon, or check that --column text= names the messages."
            )
    elif isinstance(extractor, Bag | Structures | WordPairs):
        found = {"names": (), **extractor.read(reader, usable)}
    else:
        found = dict(zip(("values", "names"), _other(reader, extractor, kind, usable), strict=True))
    spoken = {code: rows for code, rows in reader.rows.items() if usable[rows].any()}
    if list(spoken) != [ENGLISH]:
        about["languages"] = list(spoken)
    lacking: dict[str, np.ndarray] = {}
    for code, rows in spoken.items() if hasattr(extractor, "names_in") else ():
        for name in set(found["names"]).difference(extractor.names_in(code)):
            lacking.setdefault(name, np.zeros(len(usable), bool))[rows] = True
            found["values"][rows, found["names"].index(name)] = 0
    found |= {"left_out": screen.left_out, "notes": screen.notes, "lacking": lacking}
    return Features(tokens=counted["tokens"], kind=kind, usable=usable, about=about, **found)


def reads_words(extractor: Any) -> bool:
    return isinstance(extractor, WordPairs) or (isinstance(extractor, Bag) and not extractor.parser)


def counter_for(extractor: Any) -> FunctionWords:
    """What counts the turns' words."""
    if isinstance(extractor, FunctionWords):
        return extractor
    return FunctionWords(tokeniser=extractor.tokeniser if reads_words(extractor) else "default")


def coverage(counted: Arrays, turns: np.ndarray | slice = slice(None)) -> float:
    """The share of words that are in the lexicon."""
    return float(counted["matched"][turns].sum() / max(counted["words"][turns].sum(), 1))


def _name(extractor: Extractor) -> str:
    return getattr(extractor, "__name__", type(extractor).__name__)


def _apply(extractor: Extractor, kind: str, texts: pl.Series) -> Arrays:
    return as_arrays(extractor(texts.to_list()), kind, len(texts))


def _other(
    reader: Reader, extractor: Extractor, kind: str, usable: np.ndarray
) -> tuple[Any, tuple[str, ...]]:
    if not callable(extractor) or isinstance(extractor, type) or kind not in KINDS:
        raise InputError(
            "An extractor is an object such as Syntax(), or a function of a list of texts. Its "
            f"`kind`, if it has one, is one of {', '.join(KINDS)}."
        )
    parses = isinstance(extractor, Syntax)
    version = getattr(extractor, "version", None)
    # A user's sets may hold the words themselves, which must not reach the cache.
    private = getattr(extractor, "private", kind == "set" and not parses)
    cacheable = version is not None and (reader.cache_vectors or not private)
    job = shards.Job(
        "Parsing" if parses else "Extracting",
        partial(_apply, extractor, kind),
        f"{_name(extractor)} {kind} {version}" if cacheable else None,
        "processes" if parses else "inline",
        PARSE_BYTES if parses or private else shards.SHARD_BYTES,
        extractor=extractor,
    )
    rows = np.flatnonzero(usable)
    parts = reader.run(job, rows, slow=reader.corpus.sizes[rows].sum() > PARSE_BYTES)
    if kind == "set":
        return _sets(parts, usable)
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


def _sets(parts: list[Arrays], usable: np.ndarray) -> tuple[csr_matrix, tuple[str, ...]]:
    if not parts:
        return csr_matrix((len(usable), 0), dtype=np.int32), ()
    names = np.unique(np.concatenate([part["names"] for part in parts]))
    members = np.concatenate([np.searchsorted(names, p["names"])[p["members"]] for p in parts])
    sizes = np.zeros(len(usable), np.int64)
    sizes[usable] = np.concatenate([part["sizes"] for part in parts])
    ones, edges = np.ones(len(members), np.int32), np.r_[0, np.cumsum(sizes)]
    matrix = csr_matrix((ones, members, edges), shape=(len(usable), len(names)))
    return matrix.sorted_indices(), tuple(names.tolist())
