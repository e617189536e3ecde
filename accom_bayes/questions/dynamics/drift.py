"""How a side's place between its own general style and the other side's moves over time.

    place = fixed effect + drift * progress + a cubic in log length + error

`progress` runs from 0 at the first time to 1 at the last. Drift is description, with no verdict:
the course of a task moves rates one way and then the other, even where no one hears anyone.
"""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.inference.estimate import BOOTSTRAP, Estimate, as_table
from accom_bayes.inference.fixed_effects import cleared
from accom_bayes.inference.regression import Regression
from accom_bayes.pairs.gaps import directions
from accom_bayes.questions.cell_means import cell_means
from accom_bayes.questions.dynamics.periods import FEWEST_PERIODS, Periods
from accom_bayes.questions.dynamics.places import places
from accom_bayes.questions.dynamics.sample import LENGTH_TERMS, LeftOut, TurnSample
from accom_bayes.results import Result, interval
from accom_bayes.sentences import capital, side, worded

_MOST_GROUPS = 8
_SPANS = 6  # of neighbouring periods, that a time series is cut into
_SLOPE = Regression(
    "drift", "place", ["progress"], controls=LENGTH_TERMS, fixed_effects=["level"], weights="weight"
)
_MEANING = (
    "`drift` is the share of the distance between the two sides' mean {rates} that a side moves, "
    "along a straight line from the first period to the last{net_of_length}."
)
_DESCRIPTIVE = (
    "Drift has no verdict. A task's own course gives it either sign, so it does not show that a "
    "side moves toward the other, or away."
)


@dataclass(frozen=True)
class _Trend:
    """One side's drift, its mean place in each period, and words for the time that they cover."""

    estimate: Estimate
    curve: pd.DataFrame
    extent: str


def drift(sample: TurnSample, over: str | None = None, by: str | None = None) -> Result:
    left_out = LeftOut("drift")
    periods = Periods.of(sample, over, left_out)
    rows = periods.rows.assign(
        group="all" if by is None else _groups(sample, by)[periods.rows.index]
    )
    rows = left_out.unless(rows["group"].notna(), rows, f"with no {by}")
    trends, missing = [], []
    for direction, own in directions(rows):
        lacks = f"There is no drift for {side(direction)}"
        if (place := places(sample, direction)) is None:
            missing.append(f"{lacks}: the sides do not clearly differ.")
            left_out.add(len(own), "their side does not clearly differ from the other")
            continue
        for group, part in own.assign(place=place).groupby("group"):
            labels = {"direction": direction} | ({"group": str(group)} if by else {})
            try:
                trends.append(_trend(periods, part, labels))
            except TooLittleData as reason:
                missing.append(f"{lacks}{f' in {group}' if by else ''}. {reason}")
                left_out.add(len(part), "too little data for a trend")
    if not trends:
        raise TooLittleData(" ".join(missing) or "No turn is left for it.")
    estimates = [trend.estimate for trend in trends]
    tables = {
        "estimates": as_table(estimates).assign(verdict=None),
        "curve": pd.concat([trend.curve for trend in trends], ignore_index=True),
    }
    if contrasts := _contrasts(estimates):
        tables["contrasts"] = as_table(contrasts).drop(columns="mcse").assign(verdict=None)
    said = [*(_sentence(trend, by) for trend in trends), _DESCRIPTIVE]
    notes = [worded(_MEANING, sample.measure.name), *missing]
    if over is None and by is None:  # over turns, it must not pass for an answer on convergence
        said, notes = [], [*notes, _DESCRIPTIVE]
    return Result("Drift", tables, said, notes, left_out.counts, {"over": periods.name})


def _groups(sample: TurnSample, by: str) -> pd.Series:
    labels = sample.turns.column(by).convert_dtypes().astype("str")[sample.rows.index]
    if not 2 <= labels.nunique() <= _MOST_GROUPS:
        raise InputError(f"{by!r} has {labels.nunique():,} values: --by takes 2 to {_MOST_GROUPS}.")
    return labels


def _trend(periods: Periods, rows: pd.DataFrame, labels: dict[str, str]) -> _Trend:
    sample, comparison = periods.sample, periods.comparison(rows)
    start, end, count = rows["time"].min(), rows["time"].max(), rows["period"].nunique()
    if count < 2:
        raise TooLittleData(f"Its turns do not differ in {periods.name}.")
    rows = rows.join(sample.length_terms(rows)).assign(
        progress=(rows["time"] - start) / (end - start),
        level=comparison.level,
        weight=sample.turns.own.trust[rows.index] + 1e-9,
    )
    if comparison.is_series:
        # Weights level off, so that a long conversation is still only one.
        total = rows.groupby(["conversation", "period"])["weight"]
        rows["weight"] /= total.transform("sum") + total.sum().median()
        if count < FEWEST_PERIODS or (draws := series_slope(rows, sample.bootstrap)) is None:
            raise TooLittleData(f"So few people need {FEWEST_PERIODS} periods, and have {count}.")
    elif (draws := _SLOPE.draws(rows, sample.bootstrap)) is None:
        raise TooLittleData(f"It needs {MIN_CLUSTERS} independent conversations.")
    estimate = Estimate(draws, BOOTSTRAP, labels | {"term": "drift"})
    curve = _curve(periods, rows, estimate.mean)
    curve = curve.assign(**labels)[[*labels, *curve]]
    return _Trend(estimate, curve, periods.span(start, end) + comparison.words)


def series_slope(rows: pd.DataFrame, bootstrap: Bootstrap) -> np.ndarray | None:
    """(draw,) values of drift, where periods depart from the line together with their neighbours.

    A few long spans of periods are nearly independent even so, and they are the clusters (Bester,
    Conley and Hansen, 2011). The rows' own clusters may reach across spans, as a crossed factor.
    """
    period, names = pd.factorize(rows["period"], sort=True)
    span = period * min(_SPANS, len(names)) // len(names)
    rows = rows.assign(cluster=span, own_cluster=rows["cluster"])
    slope = replace(_SLOPE, crossed_with="own_cluster")
    return slope.draws(rows, bootstrap, FEWEST_PERIODS - 1)  # the middle one says nothing of it


def _curve(periods: Periods, rows: pd.DataFrame, slope: float) -> pd.DataFrame:
    """The mean place in each period, at the usual length and for the usual speaker."""
    weight = rows["weight"].to_numpy()
    predictors = rows[["progress", *LENGTH_TERMS]].to_numpy()
    residual = cleared(rows[["place"]].to_numpy(), rows["level"], predictors, weight)[:, 0]
    mean_place, mean_progress = np.average(rows[["place", "progress"]], axis=0, weights=weight)
    rows = rows.assign(place=mean_place + slope * (rows["progress"] - mean_progress) + residual)
    if periods.of_turns and periods.sample.few_people:  # a period may lie within one segment
        rows["cluster"] = np.unique(rows["position"], return_inverse=True)[1]
    curve = cell_means(rows, "place", "period", periods.sample.bootstrap, "weight")
    period = pd.factorize(rows["period"], sort=True)[0]
    time = np.bincount(period, weight * rows["time"]) / np.bincount(period, weight)
    curve.insert(0, "period", periods.labels(rows))
    curve.insert(1, "time", pd.to_datetime(time, unit="D").round("D") if periods.dated else time)
    return curve.assign(turns=np.bincount(period))


def _contrasts(estimates: list[Estimate]) -> list[Estimate]:
    """Differences between a side's groups. The draws are joint, so shared people are paired."""
    return [
        Estimate(b.draws - a.draws, BOOTSTRAP).labelled(
            direction=a["direction"], contrast=f"{b['group']} - {a['group']}", term="drift"
        )
        for a, b in combinations(estimates, 2)
        if a["direction"] == b["direction"]
    ]


def _sentence(trend: _Trend, by: str | None) -> str:
    row = trend.estimate.row()
    where = f"where {by} is {row['group']}, " if by else ""
    return capital(f"{where}{side(row['direction'])}'s drift {trend.extent} is {interval(row)}.")
