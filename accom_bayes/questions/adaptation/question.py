"""`adaptation`: each side's own share, by whichever designs the input supports."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Unpack

import pandas as pd

from accom_bayes import measures, style
from accom_bayes.analysis import Analysis, Source, analysis_of
from accom_bayes.errors import TooLittleData
from accom_bayes.inference.estimate import Estimate, as_table
from accom_bayes.inference.verdict import CLEAR
from accom_bayes.plan import Choices
from accom_bayes.questions.adaptation import wording
from accom_bayes.questions.adaptation.evidence import Evidence
from accom_bayes.questions.adaptation.partners import have_habits, partners_habits
from accom_bayes.questions.adaptation.shares import ADAPTATION, OVERALL
from accom_bayes.questions.adaptation.unseen import unseen_replies
from accom_bayes.results import Result
from accom_bayes.statement import Finding

TABLES = ("estimates", "by_turn", "people", "by_side", "balance")
_LABELS = ["design", "direction", "measure", "category", "term"]


@dataclass(frozen=True, repr=False)
class Adaptation(Result):
    def summary(self) -> Result:
        """Of the balance checks, those that fail."""
        failed = self.balance[self.balance["verdict"].isin(CLEAR)]
        return replace(self, tables=self.tables | {"balance": failed})

    @property
    def growing(self) -> list[Finding]:
        """The findings that a side's share grows with the turn."""
        return [each for each in self.findings if each["kind"] == "adapts_increasingly"]

    def plot(self) -> "style.Figure":
        shares = self.estimates[self.estimates["term"] == ADAPTATION]
        if shares.empty:
            raise TooLittleData("There are no estimates to draw.")
        labels = shares["category"].replace(style.CATEGORIES).str.replace("_", " ")
        if shares["measure"][shares["category"] == OVERALL].nunique() > 1:
            level = shares["measure"].map(lambda name: measures.PLAIN.get(name, name))
            labels = labels.mask(labels == OVERALL, level + ": all")
        if shares["design"].nunique() > 1:
            labels = shares["design"] + ": " + labels
        return style.forest(shares.assign(label=labels), "label")


def adaptation(
    source: Source, *, randomised: bool = False, **choices: Unpack[Choices]
) -> Adaptation:
    """Each side's own share of adaptation: overall, by category, by turn, and in form choice.

    It uses each design that the corpus supports: `partners`, where people talk with several
    others; `unseen` and `restyled`, where a log has other draws of the model's replies. With none,
    it raises an error that says what each needs. docs/adaptation.md has the designs.

    Parameters
    ----------
    randomised : partners were assigned at random, so their habits show adaptation without further
        assumptions, and speakers with a single partner count too.
    **choices : those of `similarities` that measure turns, with `turns`, `within` and `effort`.

    Examples
    --------
    >>> said = ab.adaptation(ab.read(ab.simulate("both-adapt", unseen=2))).sentences
    """
    analysis = analysis_of(source, choices)
    analysis.plan.refuse(["baseline", "model"], "each design has its own comparison")
    analysis.plan.refuse(["drop_copied"], "adaptation always leaves out copied runs")
    corpus = analysis.corpus
    designs: list[Callable[[], Evidence]] = [
        lambda: partners_habits(analysis, randomised),
        lambda: unseen_replies(analysis),
    ]
    supported, needs = [], []
    for design in designs:
        try:
            supported.append(design())
        except TooLittleData as reason:
            needs.append(str(reason))
    if not supported:
        raise TooLittleData(" ".join([wording.NO_DESIGN, *dict.fromkeys(needs)]))

    estimates = {
        name: [each for evidence in supported for each in evidence.tables.get(name, ())]
        for name in TABLES
    }
    estimates["estimates"] = _with_families(estimates["estimates"])
    tables = {name: _table(each) for name, each in estimates.items()}
    tables["people"] = tables["people"].drop(columns=["p_direction", "verdict"], errors="ignore")
    left_out = dict(corpus.left_out)
    for evidence in supported:
        left_out |= {why: int(count) for why, count in evidence.left_out.items() if count}
    return Adaptation(
        f"Adaptation in {len(corpus.conversations):,} conversations",
        tables,
        wording.sentences(tables, randomised) + [r for each in supported for r in each.reasons],
        [*wording.notes([each.design for each in supported], randomised), *corpus.notes]
        + [note for each in supported for note in each.notes],
        left_out,
        {"designs": [each.design for each in supported], "randomised": randomised},
    )


def has_design(analysis: Analysis) -> bool:
    """Whether the input has what some design needs, in measures that have rates."""
    has_rates = all(measure.uptake and measure.column is None for measure in analysis.measures)
    if not (analysis.has_corpus and has_rates):
        return False
    return len(analysis.corpus.draws) > 0 or have_habits(analysis)


def _with_families(estimates: list[Estimate]) -> list[Estimate]:
    """A side's overall shares in a design are one family. Its categories and forms are another."""

    def family(estimate: Estimate) -> tuple[object, ...]:
        labels = (estimate[name] for name in ("design", "direction", "term"))
        return *labels, estimate["category"] == OVERALL

    families = [*map(family, estimates)]
    return [
        replace(each, family=families.count(own)) if each["term"] == ADAPTATION else each
        for each, own in zip(estimates, families, strict=True)
    ]


def _table(estimates: list[Estimate]) -> pd.DataFrame:
    table = as_table(estimates)
    table = table.astype(dict.fromkeys(table.filter(["first_turn", "last_turn"]), "Int64"))
    labels = [name for name in _LABELS if name in table or not estimates]
    return table.reindex(columns=[*labels, *table.columns.drop(labels, "ignore")])
