"""Who accommodates whom in conversation, and how sure you may be."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Resolved on first use, so that importing the package loads no heavy library.
_HOMES = {
    "AccomError": "errors",
    "read": "corpus",
    "Corpus": "corpus",
    "similarities": "pairs",
    "Model": "bayes",
    "Fit": "bayes",
    "load": "bayes",
    "frequentist_check": "controls.parity",
    "by_category": "controls.categories",
    "by_group": "controls.groups",
    "replicate": "controls.battery",
    "placebo": "controls.placebo",
    "ladder": "controls.ladder",
    "uptake": "controls.uptake",
    "simulate": "simulation.text",
    "power": "controls.power",
    "write_report": "report.build",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "coordination":
        return import_module(f"{__name__}.coordination")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
