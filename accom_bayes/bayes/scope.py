"""What a formula may call.

formulae calls whatever a formula names, and formulas arrive in other people's files. So every
formula keeps to a list, but for one that a script gives to `Model`: that has the script's own
functions and variables too, in a `Scope`. No file can hold a scope.
"""

import inspect
from collections import ChainMap
from collections.abc import Collection
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from formulae.transforms import TRANSFORMS

from accom_bayes.bayes import formula as text
from accom_bayes.errors import SpecError

_NUMPY = {
    name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")
}
CODINGS = ("C", "S", "T", "binary")  # which need to see each level
ROW_WISE = (*CODINGS, "Treatment", "Sum", "I", "weighted", *_NUMPY, *(f"np.{n}" for n in _NUMPY))
LISTED = (*ROW_WISE, "center", "scale", "standardize", "bs", "poly", "hsgp")


class Scope:
    """The objects of a script that its formulas name. Only Python code can make one."""

    def __init__(self, names: dict[str, Any] | None = None) -> None:
        self.names = names or {}

    @classmethod
    def of_caller(cls, formulas: str | list[str] | None, columns: Collection[str]) -> "Scope":
        """From the nearest code outside this package. A column hides a variable of its name."""
        frame: Any = inspect.currentframe()
        while frame.f_globals.get("__name__", "").partition(".")[0] == "accom_bayes":
            frame = frame.f_back
        visible, names = ChainMap(TRANSFORMS, frame.f_locals, frame.f_globals), {}
        for formula in [formulas] if isinstance(formulas, str) else formulas or ():
            for call in sorted(text.calls(formula) - set(LISTED)):
                if (name := call.partition(".")[0]) not in visible:
                    raise SpecError(f"{formula!r} calls {call}, but {name!r} is not defined.")
                names[name] = visible[name]
            parts = text.predicting(text.describe(formula))
            plain = {part.name for part in parts if not text.callee(part)}
            for name in text.predictors(formula) - plain - {*columns, "gap", "turn_c"}:
                # Values for rows belong in the table, whose rows a model drops and reorders.
                if name in visible and not isinstance(visible[name], pd.Series | pd.DataFrame):
                    names[name] = visible[name]
        return cls(names)

    @property
    def namespace(self) -> dict[str, Any]:
        """All that a formula can reach, besides the table and formulae's own transforms."""
        return {"np": SimpleNamespace(**_NUMPY)} | self.names | _NUMPY

    def check(self, formula: str) -> None:
        """Refuse a formula that calls anything else, or that does not parse."""
        unlisted = text.calls(formula) - set(LISTED)
        if unknown := sorted(call for call in unlisted if call.partition(".")[0] not in self.names):
            listed = ", ".join(name for name in LISTED if not name.startswith("np."))
            raise SpecError(
                f"The formula {formula!r} calls {', '.join(unknown)}. It may call only {listed}. "
                "Add anything else to the table as a column, or give the formula to `Model` in "
                "Python."
            )
        text.describe(formula)

    def columns(self, formula: str) -> set[str]:
        """The formula's predictors that come from the table."""
        return text.predictors(formula) - set(self.names)


NO_SCOPE = Scope()
