import os
import signal
import socket
import subprocess
import sys

import pandas as pd
import pytest

from accom_bayes import similarities
from accom_bayes.errors import InputError
from accom_bayes.features import FunctionWords, extract, shards

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster(tmp_path):
    """A scheduler on loopback, and two worker processes that nothing restarts."""
    with (
        distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address]
        command += ["--no-nanny", "--no-dashboard", "--nthreads=1", "--host=127.0.0.1"]
        workers = [subprocess.Popen([*command, f"--local-directory={tmp_path}"]) for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=120)
            yield local.scheduler_address, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_a_worker_killed_mid_run_leaves_the_table_the_same(
    cluster, chatter, small_shards, tmp_path
):
    address, workers = cluster
    main, victim, log = os.getpid(), workers[0].pid, tmp_path / "shards done"

    class Fatal(FunctionWords):
        def count(self, texts):
            if os.getpid() == main:
                return super().count(texts)
            done = log.read_text().split()
            if os.getpid() == victim and str(victim) in done:
                os.kill(victim, signal.SIGKILL)
            with log.open("a") as file:
                print(os.getpid(), file=file)
            return super().count(texts)

    log.touch()
    table = similarities(chatter, extractor=Fatal(), scheduler=address, cache=False)
    assert workers[0].wait(10) == -signal.SIGKILL
    assert set(log.read_text().split()) == {str(worker.pid) for worker in workers}
    pd.testing.assert_frame_equal(table, similarities(chatter, cache=False), check_exact=True)


def test_a_scheduler_that_does_not_answer(chatter, monkeypatch):
    monkeypatch.setattr(shards, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            extract(chatter, scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}")
