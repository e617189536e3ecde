"""Running shards on a Dask cluster, whose workers must count as this machine does."""

import hashlib
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from accom_bayes.errors import InputError

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 10


class Workers(NamedTuple):
    submit: Callable[..., Future]  # as `Executor.submit`
    width: Callable[[], int]  # how many tasks can run at once, which on a cluster may change


@contextmanager
def cluster(address: str, extractor: Any) -> Iterator[Workers]:
    """The workers of the scheduler at `address`. Each task first checks its worker's versions."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'accom-bayes[dask]'") from None

    # Dask pickles local functions by value, so these two run whatever version a worker has.
    def versions() -> str:
        import accom_bayes.features

        files = sorted(Path(accom_bayes.features.__file__).parent.glob("*.py"))
        code = hashlib.sha256("".join(path.read_text("utf-8") for path in files).encode())
        own = getattr(extractor, "version", None)
        return (
            f"accom-bayes {accom_bayes.__version__} (code {code.hexdigest()[:8]}, extractor {own})"
        )

    def checked(function: Callable[..., Any], *arguments: Any) -> Any:
        if (theirs := versions()) != ours:
            raise RuntimeError(f"a worker has {theirs}, and this machine has {ours}")
        return function(*arguments)

    ours = versions()
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address} ({error}).") from None
    with client:
        executor = client.get_executor(pure=False)
        try:
            if not client.nthreads():
                log.info("Waiting for a worker to join the scheduler at %s", address)
            yield Workers(
                partial(executor.submit, checked), lambda: max(1, sum(client.nthreads().values()))
            )
        except KilledWorker:
            raise InputError(
                f"Workers at {address} keep dying on one shard. Give them more memory."
            ) from None
        except Exception as error:
            if isinstance(error, CancelledError | OSError) or client.status != "running":
                raise InputError(
                    f"The Dask scheduler at {address} stopped during the run. Start it again and "
                    "rerun: shards that were cached are not repeated."
                ) from None
            raise InputError(
                f"The cluster at {address} cannot run this: {error}. Every worker needs the same "
                "versions of accom-bayes and of any spaCy pipeline as this machine."
            ) from error
