"""Each term under one control after another."""

from collections.abc import Iterable, Iterator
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
from accom_bayes.findings import claim, find
from accom_bayes.pairs.pairs import Pairs
from accom_bayes.pairs.uptake import stretches
from accom_bayes.plan import ALL_TURNS, END, PAPER_SEED, PAPER_TURNS, Choices, Window
from accom_bayes.progress import progress
from accom_bayes.questions.provenance import from_fits
from accom_bayes.results import Result, interval
from accom_bayes.sentences import capital, listed, named, side
from accom_bayes.statement import Statement

_FOLD = 40  # turns


@dataclass(frozen=True, repr=False)
class Ladder(Result):
    """``facts["main"]`` names the control that is the analysis as it was asked for.

    ``facts["doubted"]`` has the kinds of finding that some control does not confirm.
    """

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
    tables, (sentences, doubted) = {"estimates": estimates}, _confirmed(fits, main)
    try:
        window = analysis.settled().window
        lengths = measured.vary(
            measure="length", baseline=None, turns=window, model=None, uptake=False
        ).fit
    except TooLittleData as reason:
        notes.append(f"No result for length coordination. {reason}")
    else:
        tables["length_coordination"] = lengths.summary().drop(columns="p_direction")
        sentences += _about_lengths(tables["length_coordination"], lengths.baseline)
        fits["length"] = lengths
    title = f"Controls for {fits[main].extent}"
    return from_fits(
        Ladder(title, tables, sentences, notes, facts={"main": main, "doubted": doubted}),
        [fits[main], *fits.values()],
    )


def _controls(analysis: Analysis, measured: Analysis) -> Iterator[tuple[str, Analysis]]:
    """Uptake uses no strangers and no copied runs, so controls of those test the gap alone."""
    plan, turns = analysis.settled(), analysis.turns
    measured = measured.vary(turns=plan.window)
    gaps = measured.vary(uptake=False, stranger_seed=PAPER_SEED)
    for baseline in () if plan.baseline == "local" else ("paper", "turn", "matched"):
        if baseline != plan.baseline and baseline in analysis.measures[0].baselines:
            yield f"{baseline} baseline", gaps.vary(baseline=baseline)
    yield f"{plan.baseline} baseline", analysis
    reached = turns.turn[turns.usable & (turns.partner >= 0)]
    for first, last in _other_windows(plan.window, reached, plan.baseline == "local"):
        # Turns 0 and 1 have no uptake, so adding or removing them would test it against itself.
        same = max(first, plan.window[0]) <= 2 and min(last, plan.window[1]) >= min(
            max(last, plan.window[1]), reached.max()
        )
        name = "all turns" if last == END else f"turns {first}-{last}"
        yield name, measured.vary(turns=(first, last), uptake=not same, baseline=plan.baseline)
    if not isinstance(analysis.source, Corpus):
        return
    if (
        plan.extractor is None
        and "drop_copied" in analysis.measures[0].options
        and not plan.drop_copied
    ):
        yield "copied spans removed", analysis.vary(drop_copied=True, uptake=False)
    if not isinstance(counter := analysis.extractor, FunctionWords):
        return
    worded = turns.usable & (turns.features.values.sum(axis=1) > 0)
    yield "turns with function words", analysis.on(replace(turns, usable=worded))
    if "uptake" in {*analysis.fit.scores, analysis.spec.response}:
        five, complete, _ = stretches(turns, Pairs.planned(turns, plan).reply)
        rows = np.unique(five[:, complete])
        fold = pd.factorize(turns.fingerprint[rows], sort=True)[0]
        if plan.baseline == "local":  # too few conversations to hold some out
            fold = np.arange(len(rows)) // _FOLD
        own = net_of_content(
            analysis.reader, counter, turns.own, rows, fold, turns.direction.codes[rows]
        )
        netted = analysis.on(replace(turns, own_words=own))
        spec = score_spec("uptake", analysis.spec)
        yield (
            "net of content words",
            netted.vary(model=spec, baseline=plan.baseline, turns=plan.window),
        )


def _other_windows(window: Window, reached: np.ndarray, local: bool) -> list[Window]:
    """Each half of the window's replies; and all turns, or if it is all, the first paper's."""
    inside = reached[(window[0] <= reached) & (reached <= window[1])]
    first, middle, last = (int(turn) for turn in np.quantile(inside, [0, 0.5, 1]))
    others = [(first, middle), (middle + 1, last)]
    if len(inside) < len(reached):
        others.append(ALL_TURNS)
    elif last > 1 and not local:
        others.append((PAPER_TURNS[0], min(PAPER_TURNS[1], last)))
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


def _quoted(controls: Iterable[str]) -> str:
    return listed([f"“{control}”" for control in controls])


def _confirmed(fits: dict[str, Fit], main: str) -> tuple[list[str], list[str]]:
    """Each of the main fit's findings, with the controls that show it and those that do not.

    Then the kinds of those that some control does not show.
    """
    answers = {name: fit.in_words(fit.summary()) for name, fit in fits.items()}
    said: list[str] = []
    doubted = []
    for statement in answers[main].clauses():
        (finding,) = statement.findings
        kind, direction = finding["kind"], finding["direction"]
        shown = {}
        for name, answer in answers.items():
            own = answer.evidence[answer.evidence["direction"] == direction]
            if name != main and finding["term"] in set(own["term"]):
                shown[name] = bool(find(own, [kind]))
        agree, differ = ([name for name in shown if shown[name] == same] for same in (True, False))
        text = f"{capital(statement)}."
        text += f" That holds with {_quoted(agree)}." if agree else ""
        text += f" It is not shown with {_quoted(differ)}." if differ else ""
        said.append(Statement(text, finding))
        doubted += [kind] if differ else []
    return said, doubted


def _about_lengths(estimates: pd.DataFrame, baseline: str) -> list[str]:
    said: list[str] = []
    for row in estimates[estimates["term"] == "beta1"].to_dict("records"):
        found = find([row], ("alike", "unlike"), measure="length")
        text = f"{side(row['direction'])}'s replies show no clear coordination"
        text = claim(*found, baseline=baseline) if found else text
        said.append(Statement(f"In length, {text} ({interval(row)}).", text))
    return said
