"""The course of a pair's likeness: the gap by turn, within conversations and at given lengths.

    gap = speaker in conversation + f(length of reply, length of turn answered) + m[period] + error

`f` is quadratic in the log lengths, for each direction. A period is one turn, or in long
conversations a run of turns. Each speaker has a level of their own, so it makes no shape if unlike
pairs leave early. `m` is one for all directions: both sides' gaps rise when either side moves.

All that is reported is linear in `m`, so one bootstrap of clusters gives it all:

- the curve, a local linear smooth of `m`, placed at the height of the mean gap;
- `growth`, the slope of a line through `m`;
- `early_growth` and `late_growth`, the same before and after a turning point (the two-lines test).

In a script, each turn's subject leaves its own room for a gap, in every conversation alike. So
where `m` scatters from turn to turn by more than its errors explain, every error is multiplied by
the root of that overdispersion, as in quasi-likelihood.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from pydantic import BaseModel

from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.clusters import MIN_CLUSTERS, Sums
from accom_bayes.inference.estimate import summarise
from accom_bayes.inference.fixed_effects import cleared
from accom_bayes.inference.regression import Regression
from accom_bayes.pairs.course_turns import LENGTHS, course_turns
from accom_bayes.plan import Window

TURNING_POINTS = (0.25, 0.5, 0.75)  # those that are tried, as shares of the periods
_MOST_PERIODS = 12
_SINGLE_TURNS = 2  # the first are never pooled: a run would hide a quick convergence
_CLUSTERS_A_PERIOD = 4  # at the least, in the last period and for stretches in each
_BANDWIDTH = 1 / 6  # the sd of the smoother's Gaussian kernel, as a share of the periods


class Point(BaseModel, frozen=True):
    """One period of the curve.

    Attributes
    ----------
    turn, first_turn, last_turn : the mean and the ends of its turns.
    replies : how many it has.
    unsmoothed : its own mean gap, for the usual speaker and lengths.
    estimate, lower, upper : the smooth curve, with its 95% interval.
    """

    turn: float
    first_turn: int
    last_turn: int
    replies: int
    unsmoothed: float
    estimate: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Growth:
    """`terms` has each term's (draw,) values and its turns. Both are empty for too little data.

    Besides the slopes there is `largest_change`: the smooth curve's highest point less its lowest.
    It bounds the trend, and not what happens at a single turn.
    """

    terms: dict[str, tuple[np.ndarray, Window]] = field(default_factory=dict)
    curve: list[Point] = field(default_factory=list)


def growth(pairs: pd.DataFrame, bootstrap: Bootstrap) -> Growth:
    """From one row a pair, with its `cluster`."""
    rows = _in_periods(course_turns(pairs))
    if rows.empty:
        return Growth()
    # Under the `paper` baseline, strangers alone have a gap and a slope.
    rows["gap"] -= rows["placebo"].fillna(0) if "placebo" in rows else 0
    periods = rows.groupby("period")["turn"].agg(
        turn="mean", first_turn="min", last_turn="max", replies="size"
    )
    end, replies = len(periods) - 1, periods["replies"].to_numpy()
    splits = sorted({round(share * end) for share in TURNING_POINTS} - {0, end})
    spans = [(0, end), *((0, split) for split in splits), *((split, end) for split in splits)]

    centred = np.eye(len(periods)) - replies / replies.sum()
    lines = [_slope(periods, first, last) for first, last in spans]
    contrasts = np.vstack([centred, _smoother(periods) @ centred, *lines])
    draws = _contrast_draws(rows, contrasts, bootstrap)
    mean_gap = Regression("mean_gap", "gap").draws(rows, bootstrap)
    if draws is None or mean_gap is None:
        return Growth()
    means, smooth, slopes = np.split(draws, [len(periods), 2 * len(periods)], axis=1)
    wider = np.sqrt(_overdispersion(means, periods))
    smooth, slopes = (x.mean(axis=0) + wider * (x - x.mean(axis=0)) for x in (smooth, slopes))

    slope = dict(zip(spans, slopes.T, strict=True))
    chosen = {"growth": (0, end)}
    if splits:
        split = max(splits, key=lambda at: _reversal(slope[0, at], slope[at, end]))
        chosen |= {"early_growth": (0, split), "late_growth": (split, end)}
    first_turn, last_turn = periods["first_turn"].tolist(), periods["last_turn"].tolist()
    terms = {name: (slope[a, b], (first_turn[a], last_turn[b])) for name, (a, b) in chosen.items()}
    terms["largest_change"] = np.ptp(smooth, axis=1), terms["growth"][1]

    periods["unsmoothed"] = mean_gap.mean() + means.mean(axis=0)
    curve = periods.join(pd.DataFrame(summarise(mean_gap + each) for each in smooth.T))
    return Growth(terms, [Point.model_validate(row) for row in curve.to_dict("records")])


def _in_periods(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that can show a change, with their `speaker` and `period` numbered from 0."""
    most = _MOST_PERIODS
    if "stretch" in rows:  # a stretch's gaps share their baseline, so a period needs several
        most = min(most, rows["stretch"].nunique() // _CLUSTERS_A_PERIOD)
    else:
        reached = rows.groupby("cluster")["turn"].max()
        rows = rows[rows["turn"] <= reached.nlargest(_CLUSTERS_A_PERIOD).min()]
    period = rows["turn"]
    if period.nunique() > most:
        alone = 0 if "stretch" in rows else _SINGLE_TURNS
        later = period[period >= period.min() + alone]
        runs = (later.rank(method="min") - 1) * (most - alone) // len(later)
        period = (period - period.min()).mask(period >= later.min(), alone + runs)
    speaker = rows.groupby(["conversation", "direction"], observed=True).ngroup()
    varies = period.groupby(speaker).transform("nunique") > 1
    rows = rows[varies].assign(
        speaker=speaker[varies], period=pd.factorize(period[varies], sort=True)[0]
    )
    return rows if rows.get("stretch", rows["cluster"]).nunique() >= MIN_CLUSTERS else rows[:0]


def _slope(periods: pd.DataFrame, first: int, last: int) -> np.ndarray:
    """(period,) weights on `m` that give the slope per turn from one period to another."""
    weight = periods["replies"].where(periods.index.to_series().between(first, last), 0)
    return np.polyfit(periods["turn"], np.eye(len(periods)), 1, w=np.sqrt(weight))[0]


def _smoother(periods: pd.DataFrame) -> np.ndarray:
    """(period, period) weights on `m` that give the local linear smooth at each period."""
    turn, place = periods["turn"].to_numpy(), np.linspace(0, 1, len(periods))
    kernel = np.exp(-0.5 * (np.subtract.outer(place, place) / _BANDWIDTH) ** 2)
    weights = kernel * periods["replies"].to_numpy()
    return np.array(
        [
            np.polyfit(turn - at, np.eye(len(turn)), 1, w=np.sqrt(weight))[1]
            for at, weight in zip(turn, weights, strict=True)
        ]
    )


def _contrast_draws(
    rows: pd.DataFrame, contrasts: np.ndarray, bootstrap: Bootstrap
) -> np.ndarray | None:
    """(draw, contrast) values of (contrast, period) weights on `m`, each of which sums to 0.

    It is None if the periods cannot be told apart from the speakers and the lengths.
    """
    later = np.arange(1, contrasts.shape[1])  # the first period is the reference
    net = np.column_stack([rows["period"].to_numpy()[:, None] == later, rows["gap"]])
    lengths = np.log1p(rows.filter(LENGTHS).fillna(0).to_numpy(float))
    controls = np.column_stack([lengths, lengths**2, lengths.prod(axis=1)])
    speaker = rows["speaker"].to_numpy()
    for own in rows.groupby("direction", observed=True).indices.values():
        net[own] = cleared(net[own], speaker[own], controls[own], np.ones(len(own)))

    sums, weights = Sums.of(rows, net[:, :-1], net), contrasts[:, 1:].T
    if np.linalg.eigvalsh(sums.total[:, :-1]).min() < 1e-6:
        return None
    directions = np.linalg.solve(sums.total[:, :-1], weights)
    ridge = 1e-9 * np.eye(len(later))  # the jackknife may leave a period with no rows
    return bootstrap.draws(
        lambda totals: (
            np.linalg.solve(totals[..., :-1] + ridge, totals[..., -1:])[..., 0] @ weights
        ),
        sums,
        lambda parts: (parts[..., :-1] @ directions * directions).sum(axis=-2),
    )


def _overdispersion(means: np.ndarray, periods: pd.DataFrame) -> float:
    """How far (draw, period) values of `m` scatter, as a multiple of what their errors would give.

    The scatter is about a cubic in log turn, which can follow a quick early rise as well as a line.
    """
    if len(periods) < 3:
        return 1
    powers = np.vander(np.log(periods["turn"]), min(4, len(periods) - 1))
    root = np.sqrt(periods["replies"].to_numpy())[:, None]
    residuals = root * (means.T - powers @ np.linalg.lstsq(root * powers, root * means.T)[0])
    observed, expected = (residuals.mean(axis=1) ** 2).sum(), residuals.var(axis=1).sum()
    return max(observed / max(expected, 1e-300), 1)


def _reversal(early: np.ndarray, late: np.ndarray) -> float:
    """How clearly two slopes' draws have opposite signs: the lesser z, in the likelier order."""
    z_early, z_late = (each.mean() / max(each.std(), 1e-300) for each in (early, late))
    return max(min(z_early, -z_late), min(-z_early, z_late))
