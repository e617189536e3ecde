import importlib
import logging
import os
import pkgutil
from pathlib import Path

import pytest

import accom_bayes


@pytest.fixture(scope="session", autouse=True)
def imported():
    """Imports are lazy, and a module first imported under a test's patch would keep the patch."""
    for found in pkgutil.walk_packages(accom_bayes.__path__, "accom_bayes."):
        importlib.import_module(found.name)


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
