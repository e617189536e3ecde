"""Who follows whom: uptake and net uptake for each direction, overall and by category."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from accom_bayes import style
from accom_bayes.bayes import Model
from accom_bayes.bayes.sentences import MEANING
from accom_bayes.controls.categories import by_category
from accom_bayes.corpus import Corpus
from accom_bayes.pairs import Turns, similarities
from accom_bayes.pairs.gaps import one_measure
from accom_bayes.results import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

OVERALL = "all"
_WHOLE = ("cosine", "lsm")


@dataclass(frozen=True, repr=False)
class Uptake(Result):
    def plot(self) -> "Figure":
        return style.forest(self.estimates, "category")


def uptake(
    source: Corpus | Turns | pd.DataFrame,
    *,
    categories: bool = True,
    seed: int | None = None,
    effort: dict[str, Any] | None = None,
    **pairing: Any,
) -> Uptake:
    """Uptake, reversed uptake and net uptake for each direction, then for each category.

    `source` is a corpus or a long table, `effort` goes to `Model.fit`, and the other keywords are
    those of `similarities`.

    Examples
    --------
    >>> ab.uptake(corpus, seed=1).contrasts
    """
    if not isinstance(source, pd.DataFrame):
        asked = pairing.pop("measure", None)
        chosen = ["cosine", *["categories"] * categories] if asked in (None, *_WHOLE) else asked
        source = similarities(source, measure=chosen, **pairing)
    names = [str(name) for name in source.get("measure", pd.Series()).unique()]
    first = next((name for name in names if name in _WHOLE), None)
    fit = Model(one_measure(source, first), "uptake").fit(seed, **effort or {})
    overall = fit.result()
    tables = {name: overall.tables[name] for name in ("estimates", "contrasts", "variances")}
    tables["estimates"].insert(1, "category", OVERALL if first else names[0])
    sentences, notes = overall.sentences, [MEANING, *overall.notes]
    if categories and first and set(names) - set(_WHOLE):
        each = by_category(source, terms=("uptake", "net_uptake"), seed=fit.seed, effort=effort)
        tables["estimates"] = pd.concat([tables["estimates"], each.estimates], ignore_index=True)
        tables["not_estimated"] = each.not_estimated
        sentences = sentences + each.sentences
        notes += each.notes[:1]
    facts = fit.model.rows.about
    title = f"Uptake in {facts['pairs']:,} replies from {facts['conversations']:,} conversations"
    return Uptake(title, tables, sentences, notes, fit.left_out, overall.facts)
