"""Likeness to the partner's earlier turns and to one's own, and how fast it falls."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from accom_bayes.bayes import curves
from accom_bayes.errors import TooLittleData
from accom_bayes.findings import claim, find
from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.inference.verdict import POSITIVE, UNCLEAR
from accom_bayes.intervals import describe
from accom_bayes.measures.measure import Similarity
from accom_bayes.pairs import Turns
from accom_bayes.pairs.clustered import Joint
from accom_bayes.pairs.gaps import END_EXCHANGES
from accom_bayes.pairs.matching import expected_between
from accom_bayes.pairs.pairs import Pairs
from accom_bayes.questions.unfolding.course import Course
from accom_bayes.results import Result, interval
from accom_bayes.sentences import capital, side
from accom_bayes.statement import Statement
from accom_bayes.verdict import judged, verdict

LAGS = 10
_REACHING = 1 / 3  # of the replies must have a turn that far back
_FEWEST_LAGS = 3  # for a curve
_OF = {"partner": "the partner's earlier turns", "self": "their own earlier turns"}
_MEANING = (
    "`likeness` is the gap over the baseline for the turn so many back, and `decay` is its fall "
    "from the first lag to the last two. What decays may be priming or a passing topic. `floor` is "
    "where the curve levels off, which a slower decay than these lags can show would also raise."
)


def decay(course: Course, lags: int | None = None) -> Result:
    """Every lag uses the same replies, so that no curve comes of who is left."""
    replies = len(Pairs.planned(course.turns, course.plan))
    middle = _middle(course.turns)
    course = replace(course, turns=replace(course.turns, usable=course.turns.usable & middle))
    turns, first = course.turns, Pairs.planned(course.turns, course.plan)
    if not len(first):
        raise TooLittleData("It needs replies that are over two exchanges from both ends.")

    def reaches(lag: int) -> np.ndarray:
        return np.append(middle, False)[turns.source(lag)]

    reached = [reaches(k)[first.reply].sum() for k in range(1, (lags or LAGS) + 1)]
    last = lags or max(int((np.array(reached) >= _REACHING * len(first)).sum()), 1)
    stretches = np.zeros(len(turns.turn), int)
    stretches[first.reply] = first.stretch if first.local and len(first) else 0
    every = [_gaps(course, lag, stretches) for lag in range(1, last + 1)]
    gaps = pd.concat(every, ignore_index=True)
    gaps["same_replies"] = reaches(last)[gaps["reply"]]
    gaps["same_sources"] = np.isin(gaps["row"], np.intersect1d(every[0]["row"], every[-1]["row"]))
    keys = ["direction", "source", "lag"]
    units = gaps["unit"].where(gaps["same_replies"])
    kept = gaps[units.groupby([gaps[key] for key in keys]).transform("nunique") >= MIN_CLUSTERS]
    if kept.empty:
        raise TooLittleData(
            f"It needs replies with {last} turns before them in {MIN_CLUSTERS} independent "
            f"conversations, or stretches of 40 turns. There are {units.nunique()}."
        )
    sides, rng = kept.groupby(keys[:2], observed=True), course.rng()
    comparisons = max(kept["direction"].nunique() - 1, 1)
    rows = [
        {"direction": direction, "source": source, **row}
        for (direction, source), part in sides
        for row in _curve(course, part, comparisons, rng)
    ]
    estimates = pd.DataFrame(rows).astype({"lag": "Int64"})
    said = [_sentence(part) for _, part in estimates.groupby(keys[:2], sort=False)]
    unused = last * reached[last - 1] - kept["same_replies"].sum()
    left_out = {
        "replies from decay (in the first or last two exchanges)": replies - len(first),
        f"replies from decay (fewer than {last} turns before them)": len(first) - reached[last - 1],
        "pairs from decay, over all lags (not measured, or too few to compare with)": max(
            unused, 0
        ),
    }
    notes = [_MEANING]
    if first.local:
        notes.append("The `local` baseline takes out what lasts, so there is no floor.")
    return Result("Decay", {"estimates": estimates}, said, notes, left_out)


def _middle(turns: Turns) -> np.ndarray:
    """Greetings and farewells are like nothing between them, which would pass for decay."""
    return np.minimum(turns.position, turns.remaining) >= 2 * END_EXCHANGES


def _gaps(course: Course, lag: int, stretches: np.ndarray) -> pd.DataFrame:
    turns, measure = course.turns, course.measure
    pairs = replace(Pairs.planned(turns, course.plan.but(lag=lag)), stretches=stretches)
    if measure.answerable:
        pairs = pairs[measure.answerable(turns.features)[pairs.source]]
    own = turns.voice[pairs.source] == turns.voice[pairs.reply]
    rows = course.rows.loc[pairs.reply, ["direction", "unit"]].assign(
        lag=lag,
        gap=np.nan,
        reply=pairs.reply,
        row=pairs.source,
        source=np.where(own, "self", "partner"),
    )
    if pairs.local and course.few:  # a stretch's gaps share their baseline
        rows["unit"] = pairs.stretch
    if len(pairs):
        similarity = Similarity(replace(measure, rare=False), turns.features, turns.voice)
        by_length = course.plan.baseline != "turn" and measure.by_length
        between = expected_between(pairs, [similarity], by_length=by_length)[0, 0]
        rows["gap"] = similarity(pairs.reply, pairs.source) - between
    return rows.dropna()


def _by_lag(gaps: pd.DataFrame) -> tuple[pd.Index, Joint]:
    cell, lags = pd.factorize(gaps["lag"], sort=True)
    values, units = gaps["gap"].to_numpy(), gaps["unit"].to_numpy()
    return lags, Joint.of_means(values, cell, units, np.ones(len(gaps)))


def _curve(
    course: Course, gaps: pd.DataFrame, comparisons: int, rng: np.random.Generator
) -> Iterator[dict[str, Any]]:
    lags, found = _by_lag(gaps[gaps["same_replies"]])
    each = found.rows().assign(term="likeness", lag=lags, rope=course.measure.negligible)
    yield from judged(each, len(lags) * comparisons).to_dict("records")
    if len(lags) < _FEWEST_LAGS or not found.covariance.diagonal().all():
        return
    # Turns further back are nearer the opening, whose set phrases are like nothing later. So the
    # fall must also show from the same earlier turns to later and later replies.
    others = gaps[gaps["same_sources"]]
    if others["lag"].nunique() < len(lags) or others["unit"].nunique() < MIN_CLUSTERS:
        return
    weights = np.r_[1, np.zeros(len(lags) - 3), -0.5, -0.5]
    fall, forward = found.row(weights), _by_lag(others)[1].row(weights)
    agreed = verdict(fall, comparisons) == verdict(forward, comparisons)
    decays = verdict(fall, comparisons) if agreed else UNCLEAR
    shown = min(fall, forward, key=lambda row: abs(row["estimate"]) / max(row["sd"], 1e-30))
    yield shown | {"term": "decay", "verdict": decays}
    draws = curves.decay(lags.to_numpy(), found, rng)
    if decays == POSITIVE:  # its posterior has a long tail, so the median stands for it
        half_life = describe(draws["half_life"]) | {"estimate": np.median(draws["half_life"])}
        yield half_life | {"term": "half_life", "verdict": POSITIVE, "p_direction": np.nan}
    if course.plan.baseline != "local":
        floor = describe(draws["floor"]) | {"estimate": np.median(draws["floor"])}
        # A floor is clear only if the last lag is too: the curve alone could overshoot.
        agreed = verdict(found.row(np.eye(len(lags))[-1])) == verdict(floor, comparisons)
        yield floor | {
            "term": "floor",
            "verdict": verdict(floor, comparisons) if agreed else UNCLEAR,
        }


def _sentence(rows: pd.DataFrame) -> str:
    direction, source = rows.iloc[0][["direction", "source"]]
    terms = {row["term"]: row for row in rows.to_dict("records")}
    what = capital(f"{side(direction)}'s likeness to {_OF[source]}")
    if "decay" not in terms:
        return f"{what} is known at too few lags, or too few turns, for a curve."
    found = {each["kind"]: each for each in find(rows, ("decays", "lasts"), ["source"])}
    said = (
        f"{what} shows no clear decay, so it has no half-life (decay {interval(terms['decay'])})."
    )
    if "decays" in found:
        life = terms["half_life"]
        upper = (
            "any length" if life["upper"] > curves.HALF_LIVES[-1] / 2 else f"{life['upper']:.2g}"
        )
        said = (
            f"{capital(claim(found['decays'], turns=_OF[source]))}, with a half-life of "
            f"{life['estimate']:.2g} turns (95% interval {life['lower']:.2g} to {upper})."
        )
    if "floor" in terms:
        lasts = claim(found["lasts"]) if "lasts" in found else "none of it is shown to last"
        said += f" {capital(lasts)} (floor {interval(terms['floor'])})."
    return Statement(said, *found.values())
