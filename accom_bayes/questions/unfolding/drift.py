"""Where a side's turns lie between its own general style and the other side's, over time.

Each turn is placed on the line from its own side's mean rates, at 0, to the other side's, at 1.
That line comes from other conversations, so that a turn's own noise does not shape it.

It is description, with no verdict: the course of a task moves rates along that line, one way and
then the other, where no one hears anyone.
"""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from accom_bayes.bayes import curves
from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.inference.fixed_effects import demeaned
from accom_bayes.inference.verdict import POSITIVE
from accom_bayes.intervals import describe, t_interval
from accom_bayes.pairs.clustered import Joint
from accom_bayes.pairs.gaps import directions
from accom_bayes.plan import ALL_TURNS
from accom_bayes.questions.unfolding.course import Course
from accom_bayes.questions.unfolding.periods import Periods
from accom_bayes.results import Result, interval
from accom_bayes.sentences import capital, side
from accom_bayes.verdict import verdict

_FOLDS = 10
_FEWEST_PERIODS = 5  # for a time series
_MOST_GROUPS = 8
_MEANING = (
    "`drift` is the share of the distance between the two sides' mean rates that a side moves, "
    "along a straight line from the first period to the last, net of turn length."
)
_DESCRIPTIVE = (
    "Drift has no verdict. A task's own course gives it either sign, so it does not show that a "
    "side moves toward the other, or away."
)


def drift(course: Course, over: str | None = None, by: str | None = None) -> Result:
    periods, every = Periods.of(course, over), course.rows
    groups = pd.Series("all", every.index) if by is None else _groups(course, by)
    found, lines, notes, used = [], [], [_MEANING], 0
    for direction, rows in directions(periods.rows):
        if (place := _places(course, direction)) is None:
            notes.append(
                f"There is no drift for {side(direction)}: the sides do not clearly differ."
            )
            continue
        for group, part in rows.assign(place=place).groupby(groups):
            try:
                row, curve = _trend(course, periods, part)
            except TooLittleData as reason:
                where = f" in {group}" if by else ""
                notes.append(f"There is no drift for {side(direction)}{where}. {reason}")
                continue
            labels = {"direction": direction} | ({"group": group} if by else {})
            found.append(labels | {"term": "drift"} | row)
            lines.append(curve.assign(**labels)[[*labels, *curve]])
            used += len(part)
    if not found:
        raise TooLittleData(" ".join(notes[1:]) or "No turn is left for it.")
    estimates = pd.DataFrame(found).assign(verdict=None)
    said = [_sentence(row, by) for row in estimates.to_dict("records")]
    tables = {
        "estimates": estimates.drop(columns=["freedom", "over"]),
        "curve": pd.concat(lines, ignore_index=True),
    }
    if by and len(contrasts := _contrasts(estimates)):
        tables["contrasts"] = contrasts
    said.append(_DESCRIPTIVE)
    why = f"with no {over}" if over else "first, last or late"
    left_out = {f"turns from drift ({why}, or too few)": len(every) - used}
    return Result("Drift", tables, said, notes, left_out, {"over": periods.name})


def _groups(course: Course, by: str) -> pd.Series:
    labels = course.turns.column(by).convert_dtypes().astype("str")[course.rows.index]
    if not 2 <= labels.nunique() <= _MOST_GROUPS:
        raise InputError(f"{by!r} has {labels.nunique():,} values: --by takes 2 to {_MOST_GROUPS}.")
    return labels


def _places(course: Course, direction: str) -> pd.Series | None:
    """By turn; or None unless the two sides clearly lie apart."""
    # From every turn, so that the line does not turn with the window.
    rows, wide = replace(course, plan=course.plan.but(turns=ALL_TURNS)).rows, course.rates
    weight, own = course.turns.own.trust[rows.index], (rows["direction"] == direction).to_numpy()
    fold, place = rows["unit"].to_numpy() % _FOLDS, np.zeros(len(rows))
    for rates in (part[rows.index] for part in (wide.common, wide.rare) if part is not None):
        for held in (fold == number for number in np.unique(fold)):
            here, there = (
                (w := weight * ~held * chosen) @ rates / max(w.sum(), 1e-12)
                for chosen in (own, ~own)
            )
            place[held] += rates[held] @ (there - here) - here @ (there - here)
    if own.all() or rows["unit"].nunique() < 3:
        return None
    apart = Joint.of_means(place, own.astype(int), rows["unit"].to_numpy(), weight)
    if verdict(apart.row([1, -1]), 50) != POSITIVE:
        return None
    return pd.Series((place - apart.mean[1]) / (apart.mean[0] - apart.mean[1]), rows.index)


def _trend(
    course: Course, periods: Periods, rows: pd.DataFrame
) -> tuple[dict[str, Any], pd.DataFrame]:
    weight, unit = course.turns.own.trust[rows.index] + 1e-9, rows["unit"].to_numpy()
    cell, names = pd.factorize(rows["period"], sort=True)
    low, high = rows["time"].min(), rows["time"].max()
    row: dict[str, Any]
    if len(names) < 2:
        raise TooLittleData(f"Its turns do not differ in {periods.name}.")
    time = (rows["time"].to_numpy() - low) / (high - low)
    same, who = periods.compared(rows)
    columns = np.column_stack([rows["place"], time, course.lengths(rows)])
    centred = demeaned(columns, same, weight)
    found = Joint.of(centred[:, 0], centred[:, 1:], unit, weight)
    # Each turn's place, at the usual length and for the usual speaker.
    place = (
        centred[:, 0] - centred[:, 2:] @ found.mean[1:] + np.average(columns[:, 0], weights=weight)
    )
    place += found.mean[0] * (time - np.average(time, weights=weight) - centred[:, 1])
    times = np.bincount(cell, weight * time) / np.bincount(cell, weight)
    if periods.is_series(len(names) >= _FEWEST_PERIODS, who):
        if len(names) < _FEWEST_PERIODS:
            raise TooLittleData(f"So few people need {_FEWEST_PERIODS} periods, not {len(names)}.")
        parts = rows.index if periods.of_turns else rows["conversation"]
        slope, curve = curves.trend(times, *_by_period(place, weight, cell, parts), course.rng())
        row, line = (
            describe(slope) | {"freedom": len(names) - 2},
            pd.DataFrame(map(describe, curve.T)),
        )
    elif len(np.unique(unit)) < MIN_CLUSTERS:
        raise TooLittleData(f"It needs {MIN_CLUSTERS} independent conversations.")
    else:
        row = found.row([1]) | {"freedom": found.freedom}
        line = Joint.of_means(place, cell, unit, weight).rows()
    line = line[["estimate", "lower", "upper"]].assign(turns=np.bincount(cell))
    middles = low + times * (high - low)
    line.insert(
        0, "time", pd.to_datetime(middles, unit="D").round("D") if periods.dated else middles
    )
    line.insert(0, "period", periods.labels(rows))
    return row | {"over": f"{periods.span(low, high)}{who}"}, line


def _by_period(
    place: np.ndarray, weight: np.ndarray, cell: np.ndarray, parts: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Each period's mean, and its error variance from how the parts of periods differ."""
    sums = pd.DataFrame({"y": place * weight, "w": weight}).groupby([cell, np.asarray(parts)]).sum()
    y, period = sums["y"] / sums["w"], sums.index.get_level_values(0)
    worth = sums["w"] / (sums["w"] + sums["w"].median())  # a long conversation is still one
    total = worth.groupby(period).sum().to_numpy()
    mean = (y * worth).groupby(period).sum().to_numpy() / total
    spread = (worth * (y - mean[period]) ** 2).sum() / max(len(y) - len(mean), 1)
    return mean, spread / total


def _contrasts(estimates: pd.DataFrame) -> pd.DataFrame:
    found = []
    for direction, rows in estimates.groupby("direction", sort=False):
        for a, b in combinations(rows.to_dict("records"), 2):
            sd, freedom = np.hypot(a["sd"], b["sd"]), min(a["freedom"], b["freedom"])
            labels = {
                "direction": direction,
                "contrast": f"{b['group']} - {a['group']}",
                "term": "drift",
            }
            found.append(labels | t_interval(b["estimate"] - a["estimate"], sd, freedom))
    return pd.DataFrame(found).assign(verdict=None)


def _sentence(row: dict[Any, Any], by: str | None) -> str:
    where = f"where {by} is {row['group']}, " if by else ""
    return capital(f"{where}{side(row['direction'])}'s drift {row['over']} is {interval(row)}.")
