"""Beta1 and beta3 under one control after another."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from accom_bayes import style
from accom_bayes.bayes import Fit, Model
from accom_bayes.bayes.intervals import sign
from accom_bayes.bayes.sampling import worst
from accom_bayes.bayes.sentences import side
from accom_bayes.corpus import Corpus
from accom_bayes.errors import TooLittleData
from accom_bayes.pairs import Turns, long_table, measure_turns
from accom_bayes.pairs.measures import LENGTH
from accom_bayes.pairs.turns import DEFAULT_WINDOW, Window, parse_window
from accom_bayes.results import Result, interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure

log = logging.getLogger(__name__)

MAIN = "matched baseline"

type Rung = tuple[str, Callable[[], pd.DataFrame]]


@dataclass(frozen=True, repr=False)
class Ladder(Result):
    @property
    def overall(self) -> str:
        rows = self.estimates[self.estimates["baseline"] == "matched"]
        changes = [
            f"{term} for {side(direction)}"
            for (term, direction), signs in _signs(rows)
            if signs.nunique() > 1
        ]
        if not changes:
            return "No conclusion changes with the window or the other controls."
        return f"The conclusion depends on the window or another control for {', '.join(changes)}."

    def plot(self) -> "Figure":
        return style.forest(self.estimates, "control")


def ladder(
    corpus: Corpus,
    *,
    measure: str | None = None,
    turns: str | int | Window = DEFAULT_WINDOW,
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

    def fitted(table: pd.DataFrame) -> Fit:
        return Model(table).fit(seed, uptake=False, **effort or {})

    main = fitted(long_table(measured, measure, window=window, extras=False))
    seed, fits, notes = main.seed, {}, []
    for name, make in _rungs(corpus, measured, measure, window, measuring):
        log.info("Control: %s.", name)
        try:
            fits[name] = main if name == MAIN else fitted(make())
        except TooLittleData as reason:
            notes.append(f"No result for “{name}”. {reason}")
    checked = list(fits.values())
    estimates = pd.concat((_rows(name, fit) for name, fit in fits.items()), ignore_index=True)
    tables, sentences = {"estimates": estimates}, list(_verdicts(estimates))
    try:
        lengths = fitted(long_table(measured, LENGTH, "turn", window, extras=False))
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
    corpus: Corpus, turns: Turns, measure: str | None, window: Window, measuring: dict[str, Any]
) -> Iterator[Rung]:
    def rung(source: Turns = turns, baseline: str = "matched", window: Window = window) -> Any:
        return lambda: long_table(source, measure, baseline, window, extras=baseline == "paper")

    for baseline in ("paper", "turn", "matched"):
        yield f"{baseline} baseline", rung(baseline=baseline)
    for first, last in _other_windows(window, int(turns.turn[turns.usable].max())):
        yield f"turns {first}-{last}", rung(window=(first, last))
    if turns.features.about.get("extractor") != "function_words":
        return
    worded = turns.usable & (turns.features.values.sum(axis=1) > 0)
    yield "turns with function words", rung(replace(turns, usable=worded))
    if isinstance(corpus, Corpus) and "extractor" not in measuring:
        yield "copied spans removed", rung(measure_turns(corpus, drop_copied=True, **measuring))


def _other_windows(window: Window, reached: int) -> list[Window]:
    """Each half of the window, and the window taken back to turn 0 and on to twice its end."""
    first, last = window[0], min(window[1], reached)
    middle = (first + last) // 2
    others = [(first, middle), (middle + 1, last), (0, last), (first, min(2 * last, reached))]
    return [(a, b) for a, b in dict.fromkeys(others) if a < b and (a, b) != (first, last)]


def _rows(name: str, fit: Fit) -> pd.DataFrame:
    facts, rows = fit.model.rows.about, fit.summary().drop(columns="p_direction")
    rows.insert(0, "baseline", facts["baseline"])
    rows.insert(0, "control", name)
    return rows.assign(
        pairs=rows["direction"].map(fit.model.rows.frame["direction"].value_counts())
    )


def _signs(estimates: pd.DataFrame) -> Any:
    """For each term and direction, the sign under each control."""
    signed = estimates.assign(sign=list(map(sign, estimates["lower"], estimates["upper"])))
    return signed.set_index("control").groupby(["term", "direction"], sort=False)["sign"]


def _verdicts(estimates: pd.DataFrame) -> Iterator[str]:
    words = {1: "positive", -1: "negative", 0: "unclear"}
    for (term, direction), signs in _signs(estimates):
        if MAIN not in signs:
            continue
        what = f"{term.capitalize()} for {side(direction)} is {words[signs[MAIN]]}"
        others = signs[signs != signs[MAIN]]
        but = [
            f"{words[s]} with {', '.join(f'“{c}”' for c in others.index[others == s])}"
            for s in np.unique(others)
        ]
        yield f"{what} by default, but {'; '.join(but)}." if but else f"{what} under every control."


def _about_lengths(estimates: pd.DataFrame) -> list[str]:
    says = {
        1: "are closer in length to the turn they answer than to a stranger's",
        -1: "are further in length from the turn they answer than from a stranger's",
        0: "show no clear coordination",
    }
    return [
        f"Length: {side(row['direction'])}'s replies {says[sign(row['lower'], row['upper'])]} "
        f"({interval(row)})."
        for row in estimates[estimates["term"] == "beta1"].to_dict("records")
    ]
