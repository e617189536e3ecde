"""Every answer, saved as it comes, so that no call is paid for twice.

The file has a first line that says what it is, and then a line of JSON for each answer.
"""

import hashlib
import json
import os
import threading
from contextlib import suppress
from pathlib import Path

from accom_bayes.errors import InputError, WriteError
from accom_bayes.replay.calls import Call
from accom_bayes.replay.server import FAILED, Answer

_HEADING = b"accom replay: the answers so far, with their text. Delete this to draw afresh.\n"


class Journal:
    """It lies beside the log. Answers from another server or model are kept, but never used."""

    def __init__(self, log: Path, url: str, llm: str) -> None:
        self.path = log.with_name(log.name + ".calls")
        self._source = hashlib.sha256(f"{url.rstrip('/')} {llm}".encode()).hexdigest()[:16]
        self._answers: dict[str, Answer] = {}
        self._lock = threading.Lock()
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            if file.readline() not in (_HEADING, b""):
                raise InputError(f"{self.path} is in the way: move it, or name another output.")
            for line in file:
                with suppress(ValueError, TypeError):  # a line that a crash cut short
                    source, key, *answer = json.loads(line)
                    if source == self._source:
                        self._answers[key] = Answer(*answer)

    def answer(self, call: Call) -> Answer | None:
        """Its latest, which may be a failure."""
        return self._answers.get(call.key)

    def is_done(self, call: Call) -> bool:
        return (answer := self.answer(call)) is not None and answer.outcome != FAILED

    def add(self, call: Call, answer: Answer) -> None:
        # Why a call failed is in the server's words, which are not saved.
        text = "" if answer.outcome == FAILED else answer.text
        entry = [self._source, call.key, answer.outcome, text]
        line = json.dumps([*entry, answer.tokens_sent, answer.tokens_written]).encode()
        with self._lock:
            self._answers[call.key] = answer
            try:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                with open(self.path, "ab", opener=_for_owner_alone) as file:
                    # The line break comes first, in case a crash left the last line without one.
                    file.write((b"\n" if file.tell() else _HEADING) + line)
            except OSError as error:
                raise WriteError(error.errno, error.strerror, os.fspath(self.path)) from error


def _for_owner_alone(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
