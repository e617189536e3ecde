"""Somewhere for PyTensor's compiled code, where the home folder cannot be written."""

import atexit
import os
import shutil
import tempfile


def provide() -> None:
    """Call this before PyTensor is imported. A folder that the user has chosen stands."""
    flags, home = os.environ.get("PYTENSOR_FLAGS", ""), os.path.expanduser("~")
    settings = os.environ.get("PYTENSORRC", os.path.join(home, ".pytensorrc"))
    if "compiledir" in flags or os.path.exists(settings):
        return
    usual = (os.path.join(home, ".pytensor"), home)
    if any(os.path.isdir(folder) and os.access(folder, os.W_OK) for folder in usual):
        return
    try:
        folder = tempfile.mkdtemp(prefix="accom-")
    except OSError:  # the default engine needs no folder at all
        return
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    os.environ["PYTENSOR_FLAGS"] = f"base_compiledir={folder},{flags}".rstrip(",")
