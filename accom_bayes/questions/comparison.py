"""Two models or conditions side by side, and a check that can fail a release."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Unpack

import numpy as np
import pandas as pd

from accom_bayes import style
from accom_bayes.analysis import Analysis, Source
from accom_bayes.bayes import Fit, contrasts, scope
from accom_bayes.bayes.contrasts import CONTRASTED, Contrast
from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.findings import claim, find
from accom_bayes.intervals import describe
from accom_bayes.pairs.people import MIN_CLUSTERS
from accom_bayes.pairs.saved import by_measure
from accom_bayes.pairs.uptake import MIRRORING
from accom_bayes.plan import Choices
from accom_bayes.questions.arms import Arms
from accom_bayes.questions.gate import Gate, Watched
from accom_bayes.questions.groups import labelled
from accom_bayes.questions.provenance import from_fits
from accom_bayes.results import Result, interval
from accom_bayes.sentences import capital
from accom_bayes.statement import Statement
from accom_bayes.verdict import CLEAR, judged, verdict

# What a release check watches, unless it is told.
WATCHED_MEASURES, WATCHED_TERMS = ("cosine", "words"), ("uptake", MIRRORING)
_MEANING = (
    "Uptake is of the last turn, and mirroring of all that the partner has said. Both leave out "
    "runs of five words that a reply copies; beta1 shows quoting too. Beta1, beta3 and mirroring "
    "belong to the pair: a change in either side moves them in both sides' replies."
)


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    @property
    def failed(self) -> bool:
        """Whether the check that `fail_above` asked for has failed."""
        return self.facts.get("gate", {}).get("failed", False)

    def plot(self) -> "style.Figure":
        if self.estimates.empty:
            raise TooLittleData("There are no estimates to draw.")
        rows = self.estimates
        if rows["measure"].nunique() > 1:
            rows = rows.assign(group=rows["group"] + ", " + rows["measure"])
        return style.forest(rows, "group")


@dataclass(frozen=True)
class _Part:
    """One model on one measure, fitted in both arms."""

    measure: str
    fits: list[Fit]
    contrasts: list[Contrast]


def compare(
    a: Source,
    b: Source | None = None,
    *,
    by: str | None = None,
    groups: Sequence[str] | None = None,
    term: str | None = None,
    direction: str | None = None,
    fail_above: float | None = None,
    fail_unclear: bool = False,
    randomised: bool = False,
    **choices: Unpack[Choices],
) -> Comparison:
    """B minus A, for two corpora or long tables, or two groups of one.

    Conversations that share a prompt or a participant are paired. Tables are paired by id.

    Parameters
    ----------
    by, groups : a column of `a`, and its values for A and B. By default its two, in sorted order.
    term, direction : the only ones to compare. A check watches the `model`'s `uptake` and
        `mirroring`, in function words and in words, unless a term or a measure is named.
    fail_above : `failed` is True if B exceeds A by more than this, with 95% probability.
    fail_unclear : it is also True if the data are too few to tell.
    randomised : the conditions were assigned at random, so a difference may be called an effect.
    **choices : those of `similarities`, with `model` and `effort`.

    Examples
    --------
    >>> new = ab.read(ab.simulate("model-adapts", conversations=40, seed=2))
    >>> failed = ab.compare(corpus, new, term="uptake", fail_above=0.02, seed=1).failed
    """
    gated = fail_above is not None
    if fail_unclear and not gated:
        raise InputError("--fail-unclear needs a limit: add --fail-above.")
    if fail_above is not None and not np.isfinite(fail_above):
        raise InputError(f"--fail-above must be a number, not {fail_above}.")
    if term not in (None, *CONTRASTED):
        raise InputError(f"--term takes one of {', '.join(CONTRASTED)}, not {term!r}.")
    if (b is None) == (by is None) or (groups and by is None):
        raise InputError("Compare two inputs; or one with --by COLUMN, and perhaps --groups A B.")
    analyses = [
        Analysis.of(each, choices).vary(mirroring=True) for each in (a, b) if each is not None
    ]
    direction = direction or ("model" if gated else None)
    terms = [term] if term else WATCHED_TERMS if gated else [None, MIRRORING]
    levels = [
        Arms.of(each, by, [*map(str, groups)] if groups else None)
        for each in _by_level(analyses, several=gated and not term)
    ]
    parts, watched, missing = [], [], []
    for arms, each in product(levels, terms):
        arms.check_direction(direction)
        try:
            fits = arms.fits(each, uptakes=each is None or (randomised and each == "uptake"))
            parts.append(_Part(arms.measure, fits, arms.contrasts(fits, each, direction)))
        except TooLittleData as reason:
            if not (gated or parts):
                raise
            missing.append(f"There is no {each} in `{arms.measure}`. {reason}")
            watched.append(Watched(arms.measure, str(each), None))
        else:
            if gated:
                watched.append(Watched(arms.measure, str(each), _rise(parts[-1].contrasts[0])))
    if parts:
        result = _compared(levels[0], parts, term, randomised)
    else:
        empty = dict.fromkeys(("estimates", "contrasts"), pd.DataFrame())
        result = Comparison(" - ".join(levels[0].names[::-1]), empty)
    result = replace(result, sentences=result.sentences + missing)
    if fail_above is None:
        return result
    said, record = Gate(str(direction), fail_above, fail_unclear).decide(watched, levels[0].names)
    return replace(
        result, sentences=[said, *result.sentences], facts=result.facts | {"gate": record}
    )


def _by_level(analyses: list[Analysis], several: bool) -> list[list[Analysis]]:
    """The analyses again for each measure that is compared."""
    plan = analyses[0].plan
    if not several or plan.extractor is not None or len(plan.measure) == 1:
        if len(analyses[0].measures) > 1:
            raise InputError("Compare on one measure at a time.")
        return [analyses]
    names = [measure.name for measure in analyses[0].measures] if plan.measure else []
    for analysis in (each for each in analyses if isinstance(each.source, pd.DataFrame)):
        names = names or list(by_measure(analysis.table))  # a saved table has only its own
    each_level = [each.vary(measure=names or WATCHED_MEASURES) for each in analyses]
    for analysis in each_level:
        analysis.read_words()
    return [[each.for_measure(name) for each in each_level] for name in names or WATCHED_MEASURES]


def _rise(contrast: Contrast) -> np.ndarray:
    """Of a contrast of one term, less what strangers alone give."""
    (draws,) = contrast.draws.values()
    return draws - np.nan_to_num(contrast.table.iloc[0].get("placebo", 0.0))


def _compared(arms: Arms, parts: list[_Part], term: str | None, randomised: bool) -> Comparison:
    size = sum(len(contrast.table) for part in parts for contrast in part.contrasts)
    several = len({part.measure for part in parts}) > 1
    rows = []
    said: list[str] = []
    for part in parts:
        for contrast in part.contrasts:
            new, old = contrast.directions
            table = judged(contrast.table.drop(columns=contrasts.RATIOS, errors="ignore"), size)
            table.insert(1, "direction", new if new == old else f"{new} - {old}")
            table.insert(2, "measure", part.measure)
            rows.append(table)
            for row in table.to_dict("records"):
                text = contrasts.sentence(
                    row, contrast.names, contrast.directions, measure=part.measure
                )
                said.append(Statement(f"`{part.measure}`: {text}" if several else text, text))
                if randomised and new == old and row["term"] == "uptake":
                    said += _adapts(row, part, arms.names, size)
    table = pd.concat(rows, ignore_index=True)
    estimates = pd.concat(
        (
            labelled(fit.summary().assign(measure=part.measure), name)
            for part in parts
            for fit, name in zip(part.fits, arms.names, strict=True)
        ),
        ignore_index=True,
    )
    # One arm's mirroring includes all that its pairs share, so it is no finding.
    estimates["verdict"] = estimates["verdict"].mask(estimates["term"] == MIRRORING)
    if table["verdict"].isin(CLEAR).any():
        said.append(
            "As conditions were assigned at random, the condition causes each clear difference. "
            "It may do so through the other side, unless a side is said to adapt."
            if randomised
            else "That shows no cause: A and B may differ in who took part, and in what they asked."
        )
    fits = [fit for part in parts for fit in part.fits]
    records = dict(zip(arms.names, (fit.model.rows.about for fit in fits), strict=False))
    sizes = [f"{name}, {each['conversations']:,} conversations" for name, each in records.items()]
    said += [f"In {name}: {text}" for name, each in records.items() for text in scope.whom(each)]
    lost: Counter[str] = Counter()
    for part in parts:
        lost |= Counter(part.fits[0].left_out) + Counter(part.fits[1].left_out)
    paired = arms.pairing.shared if arms.pairing.shared >= MIN_CLUSTERS else 0
    shown = estimates["term"].isin([term] if term else [*CONTRASTED, "net_uptake"])
    result = Comparison(
        f"{sizes[1]}, minus {sizes[0]}",
        {"contrasts": table, "estimates": estimates[shown]},
        said,
        _notes(arms, size, randomised),
        dict(lost),
        {"paired": paired, "randomised": randomised},
    )
    return from_fits(result, fits, scoped=False)


def _adapts(row: dict[Any, Any], part: _Part, names: list[str], contrasts: int) -> list[str]:
    """A side's own following differs if its range in one arm lies wholly above that in the other.

    A difference in uptake is not enough: where a topic moves, the partner's lengths change it.
    """
    order = slice(None, None, -1 if row["estimate"] > 0 else 1)
    higher, lower = (fit.draws(row["direction"]) for fit in part.fits[order])
    if row["verdict"] not in CLEAR or "net_uptake" not in higher:
        return []
    size = min(len(higher["net_uptake"]), len(lower["uptake"]))
    gap = describe(higher["net_uptake"][:size] - lower["uptake"][:size])
    separation = row | gap | {"term": "separation", "verdict": verdict(gap, contrasts)}
    group, versus = names[order]
    return [
        Statement(
            f"{capital(claim(finding, group=f'“{group}”', versus=f'“{versus}”'))}: its own "
            f"following is greater by at least {interval(finding)}.",
            finding,
        )
        for finding in find([separation], ["adapts"], ["measure"], group=group, versus=versus)
    ]


def _notes(arms: Arms, contrasts: int, randomised: bool) -> list[str]:
    notes = [f"Verdicts allow for there being {contrasts} contrasts."] if contrasts > 1 else []
    if randomised:
        notes.append("That conditions were assigned at random is your word, and was not checked.")
    if (shared := arms.pairing.shared) >= MIN_CLUSTERS:
        links = " or ".join(arms.pairing.by)
        notes.append(f"Conversations that share {links} were paired, in {shared:,} clusters.")
    else:
        notes.append("Too few conversations share a prompt or a participant to be paired.")
    return [*notes, _MEANING]
