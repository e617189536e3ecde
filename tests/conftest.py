import logging
import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real corpora, which cannot be redistributed with the project."""
    folder = Path(os.environ.get("ACCOM_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("real corpora are absent: set ACCOM_DATA to their folder")
    return folder


@pytest.fixture
def accom(capsys):
    """Run a command in this process, for its exit code, standard output and standard error."""
    from accom_bayes.cli import main

    def run(*arguments):
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        finally:
            logging.getLogger("accom_bayes").handlers.clear()  # theirs is this test's stream
        return code, *capsys.readouterr()

    return run
