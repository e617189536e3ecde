"""The framework of *Mark My Words*, with uncertainty. Calling this module calls `analyse`."""

import sys
from types import ModuleType
from typing import Any

from accom_bayes.coordination.analysis import analyse
from accom_bayes.coordination.result import Coordination
from accom_bayes.coordination.simulation import Forum, simulate_forum

__all__ = ["Coordination", "Forum", "analyse", "simulate_forum"]


class _Callable(ModuleType):
    """Importing the subpackage binds `accom_bayes.coordination`, so it must be the function too."""

    def __call__(self, *args: Any, **options: Any) -> Coordination:
        return analyse(*args, **options)


sys.modules[__name__].__class__ = _Callable
