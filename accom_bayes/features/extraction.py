"""`extract`: from a corpus to features of each turn."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.sparse import csr_matrix

from accom_bayes.corpus import Corpus
from accom_bayes.errors import InputError
from accom_bayes.features import language, shards
from accom_bayes.features.cache import Cache, default_folder
from accom_bayes.features.function_words import FunctionWords
from accom_bayes.features.matcher import matcher_for
from accom_bayes.features.protocol import KINDS, Arrays, Extractor, Features, as_arrays
from accom_bayes.features.syntax import Syntax
from accom_bayes.output import PathLike

OTHER_LANGUAGE = "conversations in a language that the lexicon does not cover"
_PARSE_BYTES = 200_000
_WORTH_CACHING = 16  # shards of counting; parsing is always slow enough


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
    any_language : keep conversations that seem to be in a language that the lexicon does not cover.
    """
    extractor = FunctionWords() if extractor is None else extractor
    usable = ~corpus.turns["empty"].to_numpy()
    if needed is not None:
        mask = np.asarray(needed)
        if mask.shape != usable.shape or mask.dtype != bool:
            raise InputError(f"`needed` must be a mask of the corpus's {len(usable):,} turns.")
        usable &= mask
    # Every turn is counted, so that a conversation's language does not depend on `needed`.
    counter = extractor if isinstance(extractor, FunctionWords) else FunctionWords()
    counted = count_words(corpus, counter, cache, scheduler)
    foreign = np.zeros(len(corpus.conversations), bool)
    screened = counter is extractor or (isinstance(extractor, Syntax) and extractor.english)
    if screened and not any_language:
        foreign = other_language(corpus, counter, counted)
        if problem := coverage_problem(counter, counted, foreign):
            raise InputError(problem)
    kept = ~foreign[corpus.turns["conversation"].to_numpy()]
    usable &= kept
    about = dict(getattr(extractor, "about", {"extractor": _name(extractor)}))
    kind = getattr(extractor, "kind", "vector")
    if counter is extractor:
        values, names = counted["values"] * usable[:, None], counter.names
        about["coverage"] = coverage(counted, kept)
    else:
        values, names = _other(corpus, extractor, kind, usable, cache, scheduler)
    left_out = {OTHER_LANGUAGE: int(foreign.sum())} if foreign.any() else {}
    return Features(values, counted["tokens"], names, kind, usable, left_out, about)


def count_words(
    corpus: Corpus, counter: FunctionWords, cache: bool | PathLike | None, scheduler: str | None
) -> Arrays:
    size = shards.SHARD_BYTES
    version = f"function_words {counter.version}"
    job = shards.Job("Counting words", counter.count, version, "threads", size, counter.drop_copied)
    store = _cache(cache, slow=corpus.sizes.sum() > _WORTH_CACHING * size)
    return shards.joined(shards.run(job, corpus, np.arange(len(corpus.turns)), store, scheduler))


def other_language(corpus: Corpus, counter: FunctionWords, counted: Arrays) -> np.ndarray:
    terms = matcher_for(counter.lexicon, counter.tokeniser).numbers
    narrow = not any((word,) in terms for word in ("the", "and", "you"))
    return language.foreign_conversations(counted, corpus.turns, narrow)


def coverage(counted: Arrays, turns: np.ndarray | slice = slice(None)) -> float:
    """The share of words that are in the lexicon."""
    return float(counted["matched"][turns].sum() / max(counted["words"][turns].sum(), 1))


def coverage_problem(counter: FunctionWords, counted: Arrays, foreign: np.ndarray) -> str | None:
    totals = {name: values.sum() for name, values in counted.items()}
    name = counter.lexicon.name
    if foreign.mean() > 0.9 or language.hardly_covered(totals):
        return (
            f"The lexicon {name} covers {coverage(counted):.1%} of the words, and the text does "
            "not look like English. Give a word list in its language with --lexicon FILE, check "
            "that --column text= names the messages, or go on regardless with --any-language."
        )
    if not totals["matched"]:
        return f"No word of the lexicon {name} occurs in the text. Give another with --lexicon."
    return None


def _cache(cache: bool | PathLike | None, slow: bool) -> Cache | None:
    if cache is True:
        return Cache(default_folder()) if slow else None
    return Cache(Path(cache).expanduser()) if cache else None


def _name(extractor: Extractor) -> str:
    return getattr(extractor, "__name__", type(extractor).__name__)


def _apply(extractor: Extractor, kind: str, texts: pl.Series) -> Arrays:
    return as_arrays(extractor(texts.to_list()), kind, len(texts))


def _other(
    corpus: Corpus,
    extractor: Extractor,
    kind: str,
    usable: np.ndarray,
    cache: bool | PathLike | None,
    scheduler: str | None,
) -> tuple[Any, tuple[str, ...]]:
    if not callable(extractor) or isinstance(extractor, type) or kind not in KINDS:
        raise InputError(
            "An extractor is an object such as Syntax(), or a function of a list of texts. Its "
            f"`kind`, if it has one, is one of {', '.join(KINDS)}."
        )
    parses = isinstance(extractor, Syntax)
    version = getattr(extractor, "version", None)
    # A user's sets may hold the words themselves, which must not reach the cache.
    cacheable = version is not None and (parses or kind != "set")
    job = shards.Job(
        "Parsing" if parses else "Extracting",
        partial(_apply, extractor, kind),
        f"{_name(extractor)} {kind} {version}" if cacheable else None,
        "processes" if parses else "inline",
        _PARSE_BYTES if parses else shards.SHARD_BYTES,
        extractor=extractor,
    )
    rows = np.flatnonzero(usable)
    store = _cache(cache, slow=corpus.sizes[rows].sum() > _PARSE_BYTES)
    parts = shards.run(job, corpus, rows, store, scheduler)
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
