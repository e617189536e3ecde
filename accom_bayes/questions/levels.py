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
from accom_bayes.pairs.saved import by_measure as tables_by_measure
from accom_bayes.plan import EXTRACTORS_OWN, Choices
from accom_bayes.progress import progress
from accom_bayes.questions.pooling import standardised
from accom_bayes.questions.provenance import from_fits
from accom_bayes.results import Result
from accom_bayes.sentences import PLACEBO_NOTE, capital, counted, listed, side
from accom_bayes.verdict import NEGATIVE, grades, stricter

_CLAIMS = {
    "alike": "replies are more like the turn they answer than its baseline in",
    "tracks": "replies track the partner's last turn in",
}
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
        unused = dict.fromkeys(() if saved else set(EXTRACTORS_OWN) - set(measure.options))
        one = analysis.vary(measure=measure.name, seed=analysis.seed + SEEDS * i, **unused)
        one = one.vary(stranger_seed=analysis.plan.baseline_seed)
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
        [*_sentences(estimates), *scope.coverage(first.model.rows.about, sloped=True)],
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


def _plain(measure: str) -> str:
    """With the name that `--measure` takes, where that differs."""
    plain = measures.PLAIN.get(measure, measure)
    return f"`{measure}`" if measure in (plain, "cosine") else f"{plain} (`{measure}`)"


def _sentences(estimates: pd.DataFrame) -> list[str]:
    claims = pd.concat({m: grades(rows) for m, rows in estimates.groupby("measure", sort=False)})
    said = []
    for direction, shown in claims.groupby(level=1, sort=False):
        shown, who = shown.droplevel(1), capital(side(str(direction)))
        found = {name: [*map(_plain, shown.index[shown[name]])] for name in shown}
        said += [
            f"{who}'s {text} {listed(found[name])}."
            for name, text in _CLAIMS.items()
            if found[name]
        ]
        if found["follows"]:
            where = listed(found["follows"])
            said.append(f"{who} follows more than it leads, in style or in topic, in {where}.")
        rows = estimates[(estimates["direction"] == direction) & (estimates["term"] == "beta1")]
        if below := [*map(_plain, rows["measure"][rows["verdict"] == NEGATIVE])]:
            said.append(f"{who}'s beta1 is below zero in {listed(below)}.")
        if not (below or shown.any(axis=None)):
            said.append(
                f"For {side(str(direction))}, no measure clearly shows likeness or tracking."
            )
    return said
