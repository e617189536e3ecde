"""`plan.json`: every choice behind a report, from which it can be made again.

It holds no path and no text. It says which of those must be given again.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

import pandas as pd

from accom_bayes import __version__
from accom_bayes.analysis import Analysis
from accom_bayes.bayes import Fit
from accom_bayes.bayes.priors import as_data
from accom_bayes.bayes.spec import Spec
from accom_bayes.corpus import Corpus
from accom_bayes.errors import InputError
from accom_bayes.output import PathLike, protect
from accom_bayes.plan import Checked, Plan

FILE, FORMAT = "plan.json", 1
_PRIVATE = ("lexicon", "pipeline", "embedding", "extractor")
_READING = (
    *("format", "columns", "language", "models", "min_exchanges", "sample", "seed", "encoding"),
    *("silence", "trust_ids", "merge"),
)
_OF_THIS_MACHINE = ("cache", "cache_vectors", "scheduler")


class Recipe(Checked):
    format: int
    version: str
    reading: dict[str, Any]
    choices: dict[str, Any]
    report: dict[str, Any]
    give_again: list[str]
    data: str

    @classmethod
    def of(cls, analysis: Analysis, report: dict[str, Any], fit: Fit | None) -> "Recipe":
        plan = analysis.plan
        reading = analysis.corpus.options if analysis.has_corpus else {}
        skipped = {*_PRIVATE, *_OF_THIS_MACHINE, "model"}
        choices = plan.model_dump(mode="json", exclude=skipped, exclude_unset=True)
        choices |= {"seed": analysis.seed, "stranger_seed": plan.baseline_seed}
        if analysis.has_table:
            spec = analysis.spec.model_dump()
            spec["priors"] = as_data(spec["priors"])
            choices["model"] = {"spec": spec, "engine": plan.model.engine}
        again = [name for name, value in reading.items() if value is True and name != "trust_ids"]
        return cls(
            format=FORMAT,
            version=__version__,
            reading={name: value for name, value in reading.items() if name not in again},
            choices=choices,
            report=report,
            give_again=again + [name for name in _PRIVATE if plan.asks(name)],
            data=_fingerprint(fit),
        )

    @classmethod
    def load(cls, path: PathLike) -> "Recipe":
        protect([path])
        try:
            recipe = cls(**json.loads(Path(path).expanduser().read_text(encoding="utf-8-sig")))
        except (ValueError, TypeError, InputError) as error:
            raise InputError(f"{path} is not a report's {FILE}: {error}") from None
        if recipe.format > FORMAT:
            raise InputError(f"{path} has plan format {recipe.format}: upgrade accom_bayes.")
        if barred := {*_PRIVATE, *_OF_THIS_MACHINE} & set(recipe.choices):
            raise InputError(f"{path} sets `{min(barred)}`, which only you may give, as an option.")
        return recipe

    @property
    def read_with(self) -> dict[str, Any]:
        """Keywords for `read`. None of them names a file."""
        keywords = {name: self.reading[name] for name in _READING if name in self.reading}
        return keywords | ({"silence": float(keywords["silence"])} if "silence" in keywords else {})

    def applied(self, source: Any, given: Plan) -> Plan:
        """Its choices, under any that are `given` now."""
        has = source.options if isinstance(source, Corpus) else {}
        for name in self.give_again:
            if not (given.asks(name) if name in _PRIVATE else has.get(name)):
                raise InputError(
                    f"This plan used `{name}`, which it does not hold: give that option again."
                )
        choices = dict(self.choices)
        if "model" in choices:
            model = dict(choices["model"])
            choices["model"] = model | {"spec": Spec(**model.get("spec", {}))}
        asked = {name: getattr(given, name) for name in Plan.model_fields if given.asks(name)}
        return Plan(**choices | asked)

    def beside(self, saved: "Recipe") -> str:
        """Whether this run repeats the saved one."""
        differs = {
            "the data": self.data != saved.data,
            "the options": (self.choices, self.report) != (saved.choices, saved.report),
            f"the release, which was {saved.version}": self.version != saved.version,
        }
        if changed := [what for what, differs in differs.items() if differs]:
            return f"This is not the plan's own study. What differs: {'; '.join(changed)}."
        return "This repeats the plan's study: the same data, options and seed."


def _fingerprint(fit: Fit | None) -> str:
    """Of the rows that were modelled, which a trace holds in full anyway."""
    rows = fit.model.rows.frame.select_dtypes("number").round(9) if fit else pd.DataFrame()
    return hashlib.sha256(pd.util.hash_pandas_object(rows, index=False).to_numpy()).hexdigest()[:16]
