"""Several measures side by side: alignment at each level of language."""

from dataclasses import dataclass, replace
from typing import Unpack

import pandas as pd

from accom_bayes import measures, style
from accom_bayes.analysis import Analysis, Source
from accom_bayes.bayes import Fit, scope
from accom_bayes.bayes.caveats import caveats
from accom_bayes.bayes.model import SEEDS
from accom_bayes.errors import ConvergenceError, InputError, NotInstalled, TooLittleData
from accom_bayes.findings import find, stated_across
from accom_bayes.pairs.saved import by_measure as tables_by_measure
from accom_bayes.plan import Choices
from accom_bayes.progress import progress
from accom_bayes.questions.pooling import standardised
from accom_bayes.questions.provenance import from_fits
from accom_bayes.results import Result
from accom_bayes.sentences import PLACEBO_NOTE, counted, side
from accom_bayes.verdict import stricter

KINDS = ("alike", "unlike", "tracks", "follows", "follows_more")
_D = {"estimate": "d", "lower": "d_lower", "upper": "d_upper"}


@dataclass(frozen=True, repr=False)
class Levels(Result):
    def summary(self) -> Result:
        shown = self.estimates.drop(columns=["sd", "p_direction", "rope"], errors="ignore")
        return replace(self, tables={"estimates": shown})

    def plot(self) -> "style.Figure":
        rows = self.estimates[self.estimates["term"] != "beta3"]
        d = rows[rows["term"] == "beta1"].drop(columns=[*_D, "placebo"], errors="ignore")
        d = d.rename(columns={short: name for name, short in _D.items()}).assign(term="d")
        return style.forest(pd.concat([rows, d]), "measure")


def by_measure(source: Source, **choices: Unpack[Choices]) -> Levels:
    """Fit each measure in `measure`, or every level of language. The text is read once.

    `source` is a corpus, or a long table of several measures. The keywords are those of
    `similarities`, with `model` and `effort`; each applies to the measures that use it.

    Returns
    -------
    `estimates` by `measure`, with beta1 and beta3 also as `d`; and `skipped`, with the reasons.

    Examples
    --------
    >>> figure = ab.by_measure(corpus, measure=["cosine", "words"], seed=1).plot()
    """
    analysis = Analysis.of(source, {})
    saved = isinstance(analysis.source, pd.DataFrame)
    asked = choices.get("measure") or analysis.plan.measure or measures.EVERY_LEVEL
    if saved and asked in (measures.EVERY_LEVEL, (measures.EVERY_LEVEL,), [measures.EVERY_LEVEL]):
        asked = list(tables_by_measure(analysis.table))
    analysis = Analysis.of(source, choices | {"measure": asked})
    if several := [m.name for m in analysis.measures if measures.is_several(m.name)]:
        raise InputError(f"`{several[0]}` is several measures, which are pooled: ask for it alone.")
    return levels(analysis)


def levels(analysis: Analysis, main: Fit | None = None) -> Levels:
    """With `main`, the first measure's fit: it was asked about first, so its verdicts stand."""
    saved = isinstance(analysis.source, pd.DataFrame)
    analysis.read_words()
    found, fits, skipped = [], {}, {}
    for i, measure in enumerate(progress(analysis.measures, "Measures")):
        one = analysis.vary(measure=measure.name) if saved else analysis.for_measure(measure.name)
        one = one.vary(seed=analysis.seed + SEEDS * i, stranger_seed=analysis.plan.baseline_seed)
        try:
            fit = fits[measure.name] = main if main and not i else one.fit
        except (NotInstalled, TooLittleData, ConvergenceError) as reason:
            skipped[measure.name] = reason
            continue
        found.append(with_sizes(fit, one.table).assign(measure=measure.name))
    if not fits:
        raise next(iter(skipped.values()))
    estimates = pd.concat(found, ignore_index=True)
    estimates = estimates[["measure", *estimates.columns.drop("measure")]]
    first = next(iter(fits.values()))
    asked_first = estimates["measure"] == (main and analysis.measures[0].name)
    among = stricter(estimates, len(fits) * first.comparisons)
    estimates["verdict"] = estimates["verdict"].where(asked_first, among["verdict"])
    why = pd.DataFrame({"measure": list(skipped), "why": [*map(str, skipped.values())]})
    notes = [
        "`d` is beta1, or beta3 over its turns, in sds of that measure's similarity. Raw units do "
        "not compare across measures. Verdicts allow for the number of measures.",
        *(f"Skipped `{name}`. {reason}" for name, reason in skipped.items()),
        *(note for fit in fits.values() for note in caveats(fit.model)),
        *([PLACEBO_NOTE] if "placebo" in estimates else []),
    ]
    lost = {
        f"{reason}, in `{name}`" if f"`{name}`" not in reason else reason: count
        for name, fit in fits.items()
        for reason, count in fit.left_out.items()
        if first.left_out.get(reason) != count
    }
    result = Levels(
        f"{counted(len(fits), 'measure')}, beginning with {first.extent}",
        {"estimates": estimates, "skipped": why},
        [*_sentences(estimates, fits), *scope.coverage(first.model.rows.about, sloped=True)],
        notes,
        first.left_out | lost,
        {
            "measure": list(fits),
            "plan": first.plan | {"measure": list(fits), "seed": analysis.seed},
        },
        cautions=notes,
    )
    return from_fits(result, list(fits.values()), analysis.seed)


def with_sizes(fit: Fit, table: pd.DataFrame) -> pd.DataFrame:
    rows = fit.summary().loc[lambda t: t["term"] != "reversed_uptake"]
    scale = standardised(rows, table, fit.model.rows.about.get("slope_window"))["scale"]
    scale = scale.where(rows["term"].isin(["beta1", "beta3"]))
    return rows.assign(**{short: rows[name] / scale for name, short in _D.items()})


def _plain(fit: Fit) -> str:
    """What it measured, with the name that `--measure` takes where that differs."""
    plain, name = measures.level(fit.model.rows.about), fit.model.rows.about["measure"]
    return f"`{name}`" if name == plain else f"{plain} (`{name}`)"


def _sentences(estimates: pd.DataFrame, fits: dict[str, Fit]) -> list[str]:
    """A lead in uptake counts only beside a net uptake, whose verdict allows for the measures."""
    found = []
    for measure, rows in estimates.groupby("measure", sort=False):
        found += find(fits[str(measure)].evidence(rows), KINDS, measure=measure)
    found.sort(key=lambda finding: KINDS.index(finding["kind"]))
    said = stated_across(
        found,
        "measure",
        lambda measure: _plain(fits[measure]),
        baseline=next(iter(fits.values())).baseline,
    )
    silent = [d for d in estimates["direction"].unique() if all(f["direction"] != d for f in found)]
    return [
        *said,
        *(f"For {side(d)}, no measure clearly shows likeness or tracking." for d in silent),
    ]
