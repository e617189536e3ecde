"""Running a job on shards of turns: in this process, on local cores, or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from accom_bayes.corpus import Corpus
from accom_bayes.features.cache import Cache, key_of
from accom_bayes.features.cluster import Submit, cluster
from accom_bayes.features.protocol import Arrays, Links
from accom_bayes.progress import progress

SHARD_BYTES = 2_000_000


@dataclass(frozen=True)
class Job:
    """`function` takes a shard's texts, and if `linked` their `Links`."""

    title: str
    function: Callable[..., Arrays]
    version: str | None  # None if results must not be cached
    local: Literal["inline", "threads", "processes"]
    shard_bytes: int
    linked: bool = False
    extractor: Any = None  # a cluster's workers must give it the same `version`


def cut(
    corpus: Corpus, rows: np.ndarray, size: int = SHARD_BYTES, whole: bool = False
) -> list[np.ndarray]:
    """Rows in runs of about `size` bytes of text; with `whole`, never cutting a conversation."""
    sizes = corpus.sizes[rows]
    shard = (np.cumsum(sizes) - sizes) // size
    if whole:
        conversation = corpus.turns["conversation"].to_numpy()[rows]
        shard = shard[np.searchsorted(conversation, conversation)]
    return np.split(rows, np.flatnonzero(np.diff(shard)) + 1) if len(rows) else []


def run(
    job: Job, corpus: Corpus, rows: np.ndarray, cache: Cache | None, scheduler: str | None
) -> list[Arrays]:
    """Each shard's result, in order. Only a few shards' text is in memory at a time."""
    shards = cut(corpus, rows, job.shard_bytes, job.linked)
    results: list[Arrays] = []
    waiting: deque[tuple[str | None, Future]] = deque()

    def drain(down_to: int) -> None:
        while len(waiting) > down_to:
            key, future = waiting.popleft()
            results.append(future.result())
            if cache and key:
                cache.save(key, results[-1])

    with ExitStack() as stack:
        workers = None
        for shard in progress(shards, job.title):
            texts: list[Any] = [
                corpus.texts(shard),
                *([links(corpus, shard)] if job.linked else []),
            ]
            answered = texts[1].partner if job.linked else None
            key = key_of(job.version, texts[0], answered) if cache and job.version else None
            found = cache.load(key) if cache and key else None
            if found or not (scheduler or (job.local != "inline" and len(shards) > 1)):
                waiting.append((None if found else key, Future()))
                waiting[-1][1].set_result(found or job.function(*texts))
            else:
                workers = workers or stack.enter_context(_workers(job, len(shards), scheduler))
                waiting.append((key, workers[0](job.function, *texts)))
            drain(2 * workers[1]() if workers else 0)
        drain(0)
    return results


def joined(parts: list[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def links(corpus: Corpus, rows: np.ndarray) -> Links:
    turns = corpus.turns.iloc[rows]
    return Links(
        pd.Index(rows).get_indexer(turns["partner"].to_numpy()),
        turns["conversation"].to_numpy(),
        pd.factorize(turns["speaker"])[0],
    )


@contextmanager
def _workers(
    job: Job, shards: int, scheduler: str | None
) -> Iterator[tuple[Submit, Callable[[], int]]]:
    """A way to submit a job, and one to ask how many can run at once."""
    if scheduler:
        with cluster(scheduler, job.extractor) as found:
            yield found
        return
    # Unlike multiprocessing, loky does not run the user's script again in each worker.
    from joblib import cpu_count
    from joblib.externals.loky import ProcessPoolExecutor

    width = min(cpu_count(), shards)
    if job.local == "threads":
        with ThreadPoolExecutor(width) as threads:
            yield threads.submit, lambda: width
        return
    single = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"], "1")
    processes = ProcessPoolExecutor(width, env=single, timeout=60)
    try:
        yield processes.submit, lambda: width
    finally:
        processes.shutdown(kill_workers=True)
