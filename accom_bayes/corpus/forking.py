"""Polars' threads do not survive `fork`, and a child that waits for them waits for ever."""

import os

from accom_bayes.errors import ForkedProcess

_first_user: int | None = None  # the process that started the threads; a forked child inherits it


def refuse_if_forked() -> None:
    """Call this before work that needs Polars."""
    global _first_user
    if _first_user is None:
        _first_user = os.getpid()
    if _first_user != os.getpid():
        raise ForkedProcess(
            "This process was forked from one that had already read conversations, and would hang "
            "if it read or measured text. Start workers with `spawn`: "
            'multiprocessing.get_context("spawn").Pool().'
        )
