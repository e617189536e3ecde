"""Who follows whom: uptake and net uptake for each direction, overall and by category."""

from dataclasses import dataclass, replace
from typing import Unpack

import pandas as pd

from accom_bayes import measures, style
from accom_bayes.analysis import Analysis, Source
from accom_bayes.errors import InputError
from accom_bayes.pairs.saved import by_measure
from accom_bayes.plan import Choices
from accom_bayes.questions.categories import by_category
from accom_bayes.questions.roles import with_roles
from accom_bayes.results import Result
from accom_bayes.sentences import MEANING, counted

OVERALL = "all"


@dataclass(frozen=True, repr=False)
class Uptake(Result):
    def plot(self) -> "style.Figure":
        return style.forest(self.estimates, "category")


def uptake(source: Source, *, categories: bool = True, **choices: Unpack[Choices]) -> Uptake:
    """Uptake, reversed uptake and net uptake for each direction, then for each category.

    `source` is a corpus or a long table. The other keywords are those of `similarities`, with
    `effort`, and a `model` of uptake.

    Examples
    --------
    >>> said = ab.uptake(corpus, categories=False, seed=1).sentences
    """
    analysis = Analysis.of(source, choices)
    analysis.plan.refuse(["baseline"], "uptake compares a speaker's turns, and no strangers'")
    analysis.plan.refuse(["drop_copied"], "uptake always leaves out copied runs")
    choice = analysis.plan.model
    analysis = analysis.vary(model=choice.but(spec=choice.spec or "uptake"))
    if analysis.spec.response != "uptake":
        raise InputError("The option `model` cannot apply: give one whose response is `uptake`.")
    if categories and not isinstance(analysis.source, pd.DataFrame):
        asked = [measure.name for measure in analysis.measures]
        if asked[0] in measures.MEASURES and measures.named(asked[0]).uptake:
            analysis = analysis.vary(measure=[*asked, measures.EVERY_CATEGORY])
    tables = by_measure(analysis.table)
    whole = [name for name in tables if name in measures.MEASURES]
    first = max(whole, key=lambda name: measures.named(name).uptake) if whole else None
    if first is None and len(tables) > 1:
        raise InputError("Overall uptake needs the measure `cosine` beside the categories.")
    overall = analysis.on(tables[first or next(iter(tables))]).fit.result()
    found = {name: overall.tables[name] for name in ("estimates", "contrasts", "variances")}
    found["estimates"].insert(1, "category", OVERALL if first else next(iter(tables)))
    pairs, conversations = (overall.facts[name] for name in ("pairs", "conversations"))
    size = f"{pairs:,} replies from {counted(conversations, 'conversation')}"
    notes = [MEANING, *overall.notes]
    result = Uptake(
        f"Uptake in {size}", found, overall.sentences, notes, overall.left_out, overall.facts
    )
    result = with_roles(result, analysis.on(tables[first or next(iter(tables))]))
    found = result.tables
    if not (categories and first and len(tables) > len(whole)):
        return result
    each = by_category(analysis.on(analysis.table), terms=("uptake", "net_uptake"))
    found["estimates"] = pd.concat([found["estimates"], each.estimates], ignore_index=True)
    found["not_estimated"] = each.not_estimated
    return replace(
        result,
        sentences=list(dict.fromkeys(result.sentences + each.sentences)),
        notes=result.notes + each.notes[:1],
    )
