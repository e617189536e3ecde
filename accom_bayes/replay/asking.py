"""Making the calls: a few at a time, and no more once they are of no use."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor, wait

from accom_bayes.errors import InputError
from accom_bayes.progress import progress
from accom_bayes.replay.calls import Call, Reply
from accom_bayes.replay.journal import Journal
from accom_bayes.replay.server import FAILED, RESUMES, Answer, Hopeless, Server

log = logging.getLogger(__name__)

_MOST_FAILURES = 10  # replies in a row, after which it is the server or a setting that is at fault
_FEWEST_PROBES = 3  # with fewer, equal draws may be chance
_WAKE_SECONDS = 0.1  # a wait without end does not notice Ctrl-C once Polars is loaded


def ask_all(calls: list[Call], server: Server, journal: Journal, concurrency: int) -> None:
    """Put an answer to each call into the journal, unless it has one."""
    probed = {call.reply for call in calls if call.probe}
    first = [call for call in calls if call.reply in probed]
    _ask(first, server, journal, concurrency)
    _check_sampling(first, journal)
    _ask([call for call in calls if call.reply not in probed], server, journal, concurrency)


def _ask(calls: list[Call], server: Server, journal: Journal, concurrency: int) -> None:
    stopped = threading.Event()
    # A call that failed in an earlier run may always fail, as one that is too long does. So it
    # goes last, and is no sign that the server is down.
    failed_before = {call for call in calls if journal.answer(call)}
    pending = [call for call in calls if not journal.is_done(call)]
    pending.sort(key=failed_before.__contains__)
    failing: set[Reply] = set()

    def ask(call: Call) -> None:
        if stopped.is_set():
            return
        try:
            journal.add(call, answer := server.ask(call.messages, call.settings))
            if answer.outcome != FAILED:
                failing.clear()
            elif call not in failed_before:
                failing.add(call.reply)
                if len(failing) >= _MOST_FAILURES:
                    raise Hopeless(
                        f"Stopped calling {server.host}, after failures for {_MOST_FAILURES} "
                        f"replies in a row. The last: {answer.text}. {RESUMES}"
                    )
        except BaseException:
            stopped.set()
            raise

    # On leaving, the pool waits for the calls under way, which are paid for and so are saved.
    with ThreadPoolExecutor(concurrency) as pool:
        try:
            for future in progress([pool.submit(ask, call) for call in pending], "Calling"):
                while not wait([future], _WAKE_SECONDS).done:
                    pass
                future.result()
        except KeyboardInterrupt:
            stopped.set()
            log.warning("Finishing the calls under way. %s", RESUMES)
            raise


def _check_sampling(calls: list[Call], journal: Journal) -> None:
    """Some servers ignore `temperature`, and some gateways answer from a cache."""
    draws: dict[Reply, list[str]] = {}
    for call in calls:
        if (answer := journal.answer(call)) and answer.outcome != FAILED and answer.text.strip():
            draws.setdefault(call.reply, []).append(answer.text)
    repeated = [texts for texts in draws.values() if len(texts) > 1]
    if len(repeated) >= _FEWEST_PROBES and all(len(set(texts)) == 1 for texts in repeated):
        for call in calls:  # or a run on the mended server would resume with them
            journal.add(call, Answer(FAILED))
        raise InputError(
            f"The server gave the same reply every time, for each of {len(repeated)} contexts. It "
            "does not sample, or answers from a cache, so its draws cannot stand for unseen "
            "replies. Turn sampling on there, and run this again."
        )
