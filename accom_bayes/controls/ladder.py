"""Each term under one control after another."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from accom_bayes import style
from accom_bayes.bayes import Fit, Model
from accom_bayes.bayes.contrasts import COMPARED
from accom_bayes.bayes.sampling import worst
from accom_bayes.bayes.sentences import capital, listed, named, side
from accom_bayes.corpus import Corpus
from accom_bayes.errors import TooLittleData
from accom_bayes.features.content import net_of_content
from accom_bayes.pairs import Turns, long_table, measure_turns
from accom_bayes.pairs.measures import LENGTH
from accom_bayes.pairs.turns import DEFAULT_WINDOW, Window, Within, choose_extractor, parse_window
from accom_bayes.pairs.uptake import MIN_REPLIES, stretches
from accom_bayes.results import Result, interval
from accom_bayes.verdict import NEGATIVE, POSITIVE

if TYPE_CHECKING:
    from matplotlib.figure import Figure

log = logging.getLogger(__name__)

MAIN = "matched baseline"

_GAPS, _UPTAKES = ("beta1", "beta3"), ("uptake", "net_uptake")

type Rung = tuple[str, tuple[str, ...], Callable[[], pd.DataFrame]]


@dataclass(frozen=True, repr=False)
class Ladder(Result):
    @property
    def overall(self) -> str:
        """It claims robustness only if no control disagrees, and then names what was tested."""
        verdicts = list(_by_control(self.estimates))
        changes = [f"{named(t)} for {side(d)}" for (t, d), v in verdicts if v.nunique() > 1]
        if changes:
            return f"The verdict depends on a control for {listed(changes)}."
        tested: dict[str, dict[str, None]] = {}
        for (term, _), found in verdicts:
            if len(found) > 1:
                tested.setdefault(_quoted(found.index.drop(MAIN)), {})[named(term)] = None
        return " ".join(
            f"The verdicts on {listed(terms)} are the same with {controls}."
            for controls, terms in tested.items()
        )

    def plot(self) -> "Figure":
        return style.forest(self.estimates, "control")


def ladder(
    corpus: Corpus,
    *,
    measure: str | None = None,
    turns: str | int | Window = DEFAULT_WINDOW,
    within: Within = None,
    seed: int | None = None,
    effort: dict[str, Any] | None = None,
    **measuring: Any,
) -> Ladder:
    """Fit the default model under each baseline, and under `matched` with further controls.

    `effort` goes to `Model.fit`, and the other keywords are those of `similarities`.

    Examples
    --------
    >>> ab.ladder(corpus, seed=1).plot()
    """
    window = parse_window(turns)
    measured = measure_turns(corpus, measure=measure, **measuring)

    def fitted(table: pd.DataFrame, spec: str = "paired", uptake: bool = False) -> Fit:
        return Model(table, spec).fit(seed, uptake=uptake, **effort or {})

    main = fitted(long_table(measured, measure, window=window, within=within), uptake=True)
    seed, fits, notes = main.seed, {}, []
    for name, terms, make in _rungs(corpus, measured, measure, window, within, measuring):
        log.info("Control: %s.", name)
        spec = "paired" if "beta1" in terms else "uptake"
        try:
            fits[name] = main if name == MAIN else fitted(make(), spec, "uptake" in terms)
        except TooLittleData as reason:
            notes.append(f"No result for “{name}”. {reason}")
        else:
            if fits[name].why_no_uptake:
                notes.append(f"Who follows was not tested for “{name}”. {fits[name].why_no_uptake}")
    checked = [part for fit in fits.values() for part in fit.parts]
    estimates = pd.concat((_rows(name, fit) for name, fit in fits.items()), ignore_index=True)
    tables, sentences = {"estimates": estimates}, list(_verdicts(estimates))
    try:
        lengths = fitted(long_table(measured, LENGTH, "turn", window, within, extras=False))
    except TooLittleData as reason:
        notes.append(f"No result for length coordination. {reason}")
    else:
        tables["length_coordination"] = lengths.summary().drop(columns="p_direction")
        sentences += _about_lengths(tables["length_coordination"])
        checked.append(lengths)
    facts = main.model.rows.about
    return Ladder(
        f"Controls for {facts['measure']} in {facts['conversations']:,} conversations",
        tables,
        sentences,
        [*notes, *facts["notes"]],
        facts["left_out"],
        {"diagnostics": worst(fit.diagnostics for fit in checked), "seed": seed},
    )


def _rungs(
    corpus: Corpus,
    turns: Turns,
    measure: str | None,
    window: Window,
    within: Within,
    measuring: dict[str, Any],
) -> Iterator[Rung]:
    """Uptake uses no strangers and no copied runs, so controls of those test the gap alone."""

    def rung(source: Turns = turns, baseline: str = "matched", window: Window = window) -> Any:
        return lambda: long_table(source, measure, baseline, window, within)

    for baseline in ("paper", "turn"):
        yield f"{baseline} baseline", _GAPS, rung(baseline=baseline)
    yield MAIN, COMPARED, rung()
    for first, last in _other_windows(window, int(turns.turn[turns.usable].max())):
        yield f"turns {first}-{last}", COMPARED, rung(window=(first, last))
    if turns.features.about.get("extractor") != "function_words":
        return
    worded = turns.usable & (turns.features.values.sum(axis=1) > 0)
    yield "turns with function words", COMPARED, rung(replace(turns, usable=worded))
    if isinstance(corpus, Corpus) and "extractor" not in measuring:
        yield (
            "copied spans removed",
            _GAPS,
            rung(measure_turns(corpus, drop_copied=True, **measuring)),
        )
        counter: Any = choose_extractor(
            None, "matched", measuring.get("lexicon"), measuring.get("tokeniser")
        )
        five, complete, _ = stretches(turns, turns.replies(window))
        rows = np.unique(five[:, complete])
        if len(rows) < MIN_REPLIES:
            return
        cluster = pd.factorize(turns.key[rows], sort=True)[0]
        own = net_of_content(corpus, counter, turns.own, rows, cluster, turns.direction.codes[rows])
        yield "net of content words", _UPTAKES, rung(replace(turns, own_words=own))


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


def _by_control(estimates: pd.DataFrame) -> Iterator[tuple[Any, pd.Series]]:
    """For each term and direction of the main fit, the verdict under each control."""
    grouped = estimates.set_index("control").groupby(["term", "direction"], sort=False)["verdict"]
    return ((key, found) for key, found in grouped if MAIN in found)


def _quoted(controls: pd.Index) -> str:
    return listed([f"“{control}”" for control in controls])


def _verdicts(estimates: pd.DataFrame) -> Iterator[str]:
    for (term, direction), found in _by_control(estimates):
        what = f"{capital(named(term))} for {side(direction)} is {found[MAIN]} by default"
        others = found[found != found[MAIN]]
        if len(others):
            but = [f"{v} with {_quoted(others.index[others == v])}" for v in others.unique()]
            yield f"{what}, but {'; '.join(but)}."
        elif len(found) > 1:
            yield f"{what}, and with {_quoted(found.index.drop(MAIN))}."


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
