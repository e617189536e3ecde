"""Each term under one control after another."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from accom_bayes import style
from accom_bayes.analysis import Analysis, Source
from accom_bayes.bayes import Fit
from accom_bayes.bayes.contrasts import COMPARED
from accom_bayes.bayes.spec import score_spec
from accom_bayes.corpus import Corpus
from accom_bayes.errors import ConvergenceError, SpecError, TooLittleData
from accom_bayes.features import FunctionWords
from accom_bayes.features.content import net_of_content
from accom_bayes.pairs.pairs import Pairs
from accom_bayes.pairs.uptake import stretches
from accom_bayes.plan import PAPER_SEED, Choices, Window
from accom_bayes.progress import progress
from accom_bayes.questions.provenance import from_fits
from accom_bayes.results import Result, interval
from accom_bayes.sentences import capital, listed, named, side
from accom_bayes.verdict import NEGATIVE, POSITIVE


@dataclass(frozen=True, repr=False)
class Ladder(Result):
    """``facts["main"]`` names the control that is the analysis as it was asked for."""

    @property
    def fragile(self) -> list[tuple[str, str]]:
        """The terms and directions on which some control disagrees."""
        verdicts = _by_control(self.estimates, self.facts["main"])
        return [key for key, found in verdicts if found.nunique() > 1]

    @property
    def overall(self) -> str:
        """It claims robustness only if no control disagrees, and then names what was tested."""
        main = self.facts["main"]
        if changes := [f"{named(t)} for {side(d)}" for t, d in self.fragile]:
            return f"The verdict depends on a control for {listed(changes)}."
        tested: dict[str, dict[str, None]] = {}
        for (term, _), found in _by_control(self.estimates, main):
            if len(found) > 1:
                tested.setdefault(_quoted(found.index.drop(main)), {})[named(term)] = None
        return " ".join(
            f"The verdicts on {listed(terms)} are the same with {controls}."
            for controls, terms in tested.items()
        )

    def plot(self) -> "style.Figure":
        return style.forest(self.estimates, "control")


def ladder(corpus: Source, **choices: Unpack[Choices]) -> Ladder:
    """Fit the model under each baseline, and under its own with further controls.

    The keywords are those of `similarities`, with `model` and `effort`.

    Examples
    --------
    >>> figure = ab.ladder(corpus, turns="1-2", seed=1).plot()
    """
    analysis = Analysis.of(corpus, choices)
    measured = analysis.on(analysis.turns)  # so that every baseline has the same tokeniser
    main, fits, notes = f"{analysis.settled().baseline} baseline", {}, []
    analysis.fit  # noqa: B018  # what stops the main fit is an error, not a note
    for name, control in progress(list(_controls(analysis, measured)), "Controls"):
        try:
            fits[name] = control.fit
        except (TooLittleData, SpecError, ConvergenceError) as reason:
            notes.append(f"No result for “{name}”. {reason}")
        else:
            if fits[name].why_no_uptake and (name == main or analysis.fit.scores):
                notes.append(f"Who follows was not tested for “{name}”. {fits[name].why_no_uptake}")
    estimates = pd.concat((_rows(name, fit) for name, fit in fits.items()), ignore_index=True)
    tables, sentences = {"estimates": estimates}, list(_verdicts(estimates, main))
    try:
        lengths = measured.vary(measure="length", baseline=None, model=None, uptake=False).fit
    except TooLittleData as reason:
        notes.append(f"No result for length coordination. {reason}")
    else:
        tables["length_coordination"] = lengths.summary().drop(columns="p_direction")
        sentences += _about_lengths(tables["length_coordination"])
        fits["length"] = lengths
    title = f"Controls for {fits[main].extent}"
    return from_fits(
        Ladder(title, tables, sentences, notes, facts={"main": main}), [fits[main], *fits.values()]
    )


def _controls(analysis: Analysis, measured: Analysis) -> Iterator[tuple[str, Analysis]]:
    """Uptake uses no strangers and no copied runs, so controls of those test the gap alone."""
    plan, turns = analysis.settled(), analysis.turns
    gaps = measured.vary(uptake=False, stranger_seed=PAPER_SEED)
    for baseline in ("paper", "turn", "matched"):
        if baseline != plan.baseline and baseline in analysis.measures[0].baselines:
            yield f"{baseline} baseline", gaps.vary(baseline=baseline)
    yield f"{plan.baseline} baseline", analysis
    for first, last in _other_windows(plan.window, int(turns.turn[turns.usable].max())):
        # Turns 0 and 1 have no uptake, so adding them would test it against itself.
        same = first < plan.window[0] <= 2
        yield f"turns {first}-{last}", measured.vary(turns=(first, last), uptake=not same)
    if not isinstance(analysis.source, Corpus):
        return
    if not isinstance(counter := analysis.extractor, FunctionWords):
        return
    worded = turns.usable & (turns.features.values.sum(axis=1) > 0)
    yield "turns with function words", analysis.on(replace(turns, usable=worded))
    if plan.extractor is None and not plan.drop_copied:
        yield "copied spans removed", analysis.vary(drop_copied=True, uptake=False)
    if "uptake" in {*analysis.fit.scores, analysis.spec.response}:
        five, complete, _ = stretches(turns, Pairs.planned(turns, plan).reply)
        rows = np.unique(five[:, complete])
        fold = pd.factorize(turns.key[rows], sort=True)[0]
        own = net_of_content(
            analysis.corpus, counter, turns.own, rows, fold, turns.direction.codes[rows]
        )
        netted = analysis.on(replace(turns, own_words=own))
        spec = score_spec("uptake", analysis.spec)
        yield "net of content words", netted.vary(model=spec, baseline=plan.baseline)


def _other_windows(window: Window, reached: int) -> list[Window]:
    """Each half of the window, and the window taken back to turn 0 and on to twice its end."""
    first, last = window[0], min(window[1], reached)
    middle = (first + last) // 2
    others = [(first, middle), (middle + 1, last), (0, last), (first, min(2 * last, reached))]
    return [(a, b) for a, b in dict.fromkeys(others) if a < b and (a, b) != (first, last)]


def _rows(name: str, fit: Fit) -> pd.DataFrame:
    rows = fit.summary().drop(columns="p_direction").loc[lambda t: t["term"].isin(COMPARED)]
    rows.insert(0, "baseline", fit.model.rows.about["baseline"])
    rows.insert(0, "control", name)
    frames = (fit.scores.get(term, fit).model.rows.frame for term in rows["term"])
    pairs = [(f["direction"] == d).sum() for f, d in zip(frames, rows["direction"], strict=True)]
    return rows.assign(pairs=pairs)


def _by_control(estimates: pd.DataFrame, main: str) -> Iterator[tuple[Any, pd.Series]]:
    """For each term and direction of the main fit, the verdict under each control."""
    grouped = estimates.set_index("control").groupby(["term", "direction"], sort=False)["verdict"]
    return ((key, found) for key, found in grouped if main in found)


def _quoted(controls: pd.Index) -> str:
    return listed([f"“{control}”" for control in controls])


def _verdicts(estimates: pd.DataFrame, main: str) -> Iterator[str]:
    for (term, direction), found in _by_control(estimates, main):
        what = f"{capital(named(term))} for {side(direction)} is {found[main]} by default"
        others = found[found != found[main]]
        if len(others):
            but = [f"{v} with {_quoted(others.index[others == v])}" for v in others.unique()]
            yield f"{what}, but {'; '.join(but)}."
        elif len(found) > 1:
            yield f"{what}, and with {_quoted(found.index.drop(main))}."


def _about_lengths(estimates: pd.DataFrame) -> list[str]:
    says = {
        POSITIVE: "are closer in length to the turn they answer than to a stranger's",
        NEGATIVE: "are further in length from the turn they answer than from a stranger's",
    }
    return [
        f"Length: {side(row['direction'])}'s replies "
        f"{says.get(row['verdict'], 'show no clear coordination')} ({interval(row)})."
        for row in estimates[estimates["term"] == "beta1"].to_dict("records")
    ]
