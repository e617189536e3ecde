"""What a report starts from, and the results that several of its sections share."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from accom_bayes.bayes import Fit, Model
from accom_bayes.bayes.spec import load_spec
from accom_bayes.corpus import Corpus
from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.pairs import similarities

type Source = Corpus | pd.DataFrame | Fit

_EXTRACTING = ("cache", "scheduler", "any_language")


@dataclass
class Study:
    """Asking for something that the source cannot give raises `TooLittleData`, saying why."""

    source: Source
    seed: int
    by: str | None = None
    model: dict[str, Any] = field(default_factory=dict)
    effort: dict[str, Any] = field(default_factory=dict)
    pairing: dict[str, Any] = field(default_factory=dict)
    # Results by section, as they are made, for the answer and the methods to draw on.
    done: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.source, Corpus | pd.DataFrame | Fit):
            raise InputError("A report starts from a corpus, a similarity table or a fit.")
        spec = load_spec(self.model.get("spec", "paired"))
        self.pairing = {"baseline": spec.baseline, "tokeniser": spec.tokeniser} | self.pairing

    @property
    def corpus(self) -> Corpus:
        if not isinstance(self.source, Corpus):
            raise TooLittleData(
                f"It needs the conversations, and this report is from {self._kind}."
            )
        return self.source

    @cached_property
    def table(self) -> pd.DataFrame:
        if isinstance(self.source, Fit):
            raise TooLittleData(f"It needs the similarities, and this report is from {self._kind}.")
        if isinstance(self.source, pd.DataFrame):
            return self.source
        return similarities(self.source, seed=self.seed, **self.pairing)

    @cached_property
    def fit(self) -> Fit:
        if isinstance(self.source, Fit):
            return self.source
        return Model(self.table, **self.model).fit(self.seed, **self.effort)

    @property
    def notes(self) -> list[str]:
        return self.fit.model.rows.about["notes"] if "fit" in vars(self) else []

    @property
    def left_out(self) -> dict[str, int]:
        return self.fit.left_out if "fit" in vars(self) else {}

    @property
    def _kind(self) -> str:
        return "a saved fit" if isinstance(self.source, Fit) else "a similarity table"

    def keywords(self, *without: str) -> dict[str, Any]:
        """What every further analysis of the conversations is told."""
        kept = {name: value for name, value in self.pairing.items() if name not in without}
        return kept | {"seed": self.seed, "effort": self.effort}

    @property
    def extraction(self) -> dict[str, Any]:
        return {name: self.pairing[name] for name in _EXTRACTING if name in self.pairing}
