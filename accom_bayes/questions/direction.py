"""Who follows whom: uptake and net uptake for each direction, overall and by category."""

from dataclasses import dataclass, replace
from typing import Unpack

import pandas as pd

from accom_bayes import measures, style
from accom_bayes.analysis import Analysis, Source
from accom_bayes.corpus import Corpus
from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.features.forms import form_choices, read_forms
from accom_bayes.features.lexicon import Lexicon
from accom_bayes.output import PathLike
from accom_bayes.pairs.saved import by_measure
from accom_bayes.plan import Choices
from accom_bayes.questions.categories import by_category
from accom_bayes.questions.forms import TERM, form_choice
from accom_bayes.questions.roles import with_roles
from accom_bayes.results import Result
from accom_bayes.sentences import MEANING, counted

OVERALL = "all"
_TABLES = ("estimates", "following", "contrasts", "variances")


@dataclass(frozen=True, repr=False)
class Uptake(Result):
    def plot(self) -> "style.Figure":
        return style.forest(self.estimates[self.estimates["term"] != TERM], "category")


def uptake(
    source: Source,
    *,
    categories: bool = True,
    forms: PathLike | None = None,
    **choices: Unpack[Choices],
) -> Uptake:
    """Uptake, reversed uptake and net uptake for each direction and category; and form choice.

    `source` is a corpus, or a long table, which has no form choice. `forms` is a file of
    equivalent forms in place of the built-in one. The other keywords are those of `similarities`,
    with `effort`, and a `model` of uptake.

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
    if forms is not None and not isinstance(analysis.source, Corpus):
        raise InputError("The option `forms` cannot apply: form choice needs the conversations.")
    sets = None if forms is None else read_forms(forms)
    if categories and not isinstance(analysis.source, pd.DataFrame):
        asked = [measure.name for measure in analysis.measures]
        main = analysis.measures[0]
        if main.name in measures.MEASURES and main.uptake and main.parts:
            analysis = analysis.vary(measure=[*asked, main.parts])
    tables = by_measure(analysis.table)
    whole = [name for name in tables if name in measures.MEASURES]
    first = max(whole, key=lambda name: measures.named(name).uptake) if whole else None
    if first is None and len(tables) > 1:
        raise InputError("Overall uptake needs the measure `cosine` beside the categories.")
    overall = analysis.on(tables[first or next(iter(tables))]).fit.result()
    found = {name: overall.tables[name] for name in _TABLES}
    found["estimates"].insert(1, "category", OVERALL if first else next(iter(tables)))
    pairs, conversations = (overall.facts[name] for name in ("pairs", "conversations"))
    size = f"{pairs:,} replies from {counted(conversations, 'conversation')}"
    notes = [MEANING, *overall.notes]
    result = Uptake(
        f"Uptake in {size}", found, overall.sentences, notes, overall.left_out, overall.facts
    )
    result = with_roles(result, analysis.on(tables[first or next(iter(tables))]))
    if isinstance(analysis.source, Corpus):
        result = _with_forms(result, analysis, sets)
    found = result.tables
    if not (categories and first and len(tables) > len(whole)):
        return result
    parts = analysis.on(analysis.table).vary(measure=[n for n in tables if n not in whole])
    each = by_category(parts, terms=("uptake", "net_uptake"))
    found["estimates"] = pd.concat([found["estimates"], each.estimates], ignore_index=True)
    found["not_estimated"] = each.not_estimated
    return replace(
        result,
        sentences=list(dict.fromkeys(result.sentences + each.sentences)),
        notes=result.notes + each.notes[:1],
    )


def _with_forms(result: Uptake, analysis: Analysis, forms: Lexicon | None) -> Uptake:
    try:
        found = form_choice(analysis, analysis.turns, *form_choices(analysis.reader, forms))
    except TooLittleData as reason:
        return replace(result, notes=[*result.notes, str(reason)])
    estimates = pd.concat(
        [result.estimates, found.estimates.assign(category=OVERALL)], ignore_index=True
    )
    taken = [each["direction"] for each in found.findings if each["kind"] == "takes_up_wording"]
    claims = result.facts["claims"].assign(takes_up_wording=lambda t: t["direction"].isin(taken))
    return replace(
        result,
        tables=result.tables
        | {"estimates": estimates, "net_form_choice": found.net, "forms": found.forms},
        sentences=result.sentences + found.sentences,
        notes=result.notes + found.notes,
        left_out=result.left_out | found.left_out,
        facts=result.facts | {"claims": claims, "forms_hash": forms and forms.hash},
    )
