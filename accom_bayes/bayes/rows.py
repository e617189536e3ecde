"""From the long table to the rows that a spec models, stripped of anything that identifies."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from accom_bayes import measures
from accom_bayes.bayes import bounded, levels
from accom_bayes.bayes import formula as text
from accom_bayes.bayes.engines.residuals import links_pairs
from accom_bayes.bayes.spec import Spec
from accom_bayes.corpus import dates
from accom_bayes.corpus.covariates import RULE
from accom_bayes.corpus.labels import present
from accom_bayes.errors import SpecError, TooLittleData
from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.pairs.enough import MIN_LOCAL, by_stretch, shortfall
from accom_bayes.pairs.gaps import KEEP, about, centre_turns, common_end, gaps, of_columns
from accom_bayes.pairs.growth import growth
from accom_bayes.pairs.uptake import EVERY_SCORE, MIN_REPLIES, MIRRORING, NOISE
from accom_bayes.sentences import named

RESPONSES = ("gap", "similarity", *EVERY_SCORE)
_SHORT_OF_CHANCE = 0.9
_MOSTLY, _FEWEST_HOLDING = 0.8, 3
_ALWAYS = ("conversation", "direction", "turn", "turn_c", "is_within")


@dataclass(frozen=True)
class Rows:
    """`frame` has grouping factors as numbers; `ids` maps those back and is never saved."""

    frame: pd.DataFrame
    about: dict[str, Any]
    ids: pd.Index | None = None


def prepare(table: pd.DataFrame, spec: Spec) -> tuple[Rows, Spec]:
    """The rows of a one-measure table, and the spec adapted to them."""
    for formula in spec.formulas:
        text.describe(formula)
    if spec.response not in RESPONSES:
        raise SpecError(f"The response must be one of {', '.join(RESPONSES)}: {spec.formula!r}.")
    facts = {"left_out": {}, "notes": [], **about(table)}
    facts["measure"] = str(table["measure"].iloc[0])
    facts["baseline"] = str(table["baseline"].iloc[0]) if "baseline" in table else "unknown"
    facts["own_formula"] = not spec.usual
    pairs = gaps(table)
    # A table keeps its record when a user filters it, so the rows have the last word.
    window, plan = [int(pairs["turn"].min()), int(pairs["turn"].max())], facts.get("plan", {})
    whole = isinstance(plan.get("turns"), str) and window[1] == facts["window"][1]
    whole = whole and window[0] <= facts["window"][0] + 1
    facts["window"] = window
    facts["plan"] = plan | {
        "measure": [facts["measure"]],
        "turns": plan["turns"] if whole else window,
    }
    facts["local"] = by_stretch(pairs)
    if (roles := pairs["direction"].nunique()) > levels.MOST_ROLES:
        raise SpecError(
            f"There are {roles:,} roles, and the most is {levels.MOST_ROLES}. If these are people "
            "and not roles, say so: --column speaker=NAME --column role="
        )
    pairs = _complete(pairs, spec, facts)
    facts["paired"] = len(pairs)
    if spec.response in EVERY_SCORE:
        pairs = _scored(pairs, spec.response, facts)
    pairs = _varying(_without_thin_directions(pairs, facts, spec), spec, facts)
    frame = table[table["pair"].isin(pairs["pair"])] if spec.response == "similarity" else pairs
    frame = frame.assign(direction=frame["direction"].cat.remove_unused_categories())
    frame = centre_turns(frame, pooled=spec.published)
    facts["slopes"] = "pooled" if spec.published else "within"
    if not spec.published and frame["turn"].nunique() > 1 and not frame["turn_c"].any():
        note = "There is no beta3: these conversations are too short to show a slope."
        facts["notes"] = [*facts["notes"], note]
    if not spec.published and (sloped := frame.loc[frame["turn_c"] != 0, "turn"]).size:
        facts["slope_window"] = [int(sloped.min()), end := common_end(frame)]
        facts["after_slope"] = int((pairs["turn"] > end).sum())
    facts |= {"pairs": len(pairs), "conversations": int(pairs["conversation"].nunique())}
    facts["clusters"] = int(levels.clusters(pairs).nunique())
    spec, notes = levels.adapted(spec, frame, facts["local"])
    facts["notes"] = [*facts["notes"], *notes]
    spec = _at_least_chance(spec, pairs)
    if spec.response in EVERY_SCORE:
        frame, spec = _by_precision(frame, spec)
    elif not measures.named(facts["measure"]).history:  # which grows, whatever anyone does
        facts["growth"] = growth(pairs)
    kept, ids = _columns(frame, spec, facts)
    facts = of_columns(facts, kept)
    facts["notes"] += merging_notes(facts, kept)
    _check_response(kept[spec.response], spec, pairs)
    facts["private"] = present(kept, facts.get("private", {}))
    if "placebo" in frame and spec.response not in EVERY_SCORE:
        kept["placebo"] = frame["placebo"].to_numpy()
    return Rows(kept, facts, ids), spec


def merging_notes(facts: dict[str, Any], columns: Iterable[Any]) -> list[str]:
    described = facts.get("covariates", {})
    return [
        f"In {count:,} turns the messages disagree on {name}. There {RULE}."
        for name in columns
        if (count := described.get(name, {}).get("merged"))
    ]


def _used(spec: Spec) -> tuple[set[str], set[str]]:
    """The columns that predict, and those that group."""
    return (
        {name for formula in spec.formulas for name in text.predictors(formula)},
        {n for f in spec.formulas for factor in text.factors(f) for n in factor.split(":")},
    )


def _used_by_sigma(spec: Spec) -> set[str]:
    return {name for f in spec.auxiliary if f.startswith("sigma") for name in text.predictors(f)}


def _complete(pairs: pd.DataFrame, spec: Spec, facts: dict[str, Any]) -> pd.DataFrame:
    for name in sorted(set.union(*_used(spec)) & set(pairs)):
        if (blank := pairs[name].isna()).all():
            raise SpecError(f"{name!r} is blank in every row that is left.")
        if blank.any():
            facts["left_out"] = facts["left_out"] | {f"pairs with no {name}": int(blank.sum())}
            pairs = pairs[~blank]
    return pairs


def _scored(pairs: pd.DataFrame, score: str, facts: dict[str, Any]) -> pd.DataFrame:
    if not measures.named(facts["measure"]).uptake:
        raise TooLittleData(f"The measure `{facts['measure']}` has no uptake, which needs rates.")
    if score not in pairs or pairs[score].isna().all():
        missing = f"This table has no {score} column: start from the conversations."
        if score in pairs:
            missing = (
                f"None of these replies has {named(score)}. That takes {MIN_REPLIES} in a "
                "direction, each after two turns by both speakers, and words that vary."
            )
        raise TooLittleData(facts.get("why_no_score", {}).get(score, missing))
    scored = pairs[pairs[score].notna()]
    if score == "uptake":
        why = "replies from uptake (too early, too few, scripted, quoting, or near a lone fence)"
        unscored = {why: pairs[score].isna()}
    elif score == MIRRORING:
        unscored = {"replies from mirroring (too few, or with no own words)": pairs[score].isna()}
    else:
        why = "replies from net uptake (not the end of five alternating turns, or too few)"
        unscored = {why: pairs[score].isna() & pairs["uptake"].notna()}
    facts["left_out"] = facts["left_out"] | {
        w: int(n.sum()) for w, n in unscored.items() if n.any()
    }
    return scored


def _varying(pairs: pd.DataFrame, spec: Spec, facts: dict[str, Any]) -> pd.DataFrame:
    """Without a direction whose values are nearly all the same: its sd would never be found."""
    if spec.response == "similarity":
        return pairs
    flat = pairs.groupby("direction", observed=True)[spec.response].transform("std") < 1e-12
    why = "pairs in a direction where nothing varies, as when one side never uses the words"
    if flat.all():
        return pairs
    if spec.response == "gap" and not spec.published and (rare := _too_rare(pairs) & ~flat).any():
        flat, why = flat | rare, "pairs in a direction where hardly any conversation has the words"
    if flat.all():
        raise TooLittleData("It is too rare: about two conversations hold nearly all of it.")
    if flat.any():
        facts["left_out"] = facts["left_out"] | {why: int(flat.sum())}
    return pairs[~flat]


def _too_rare(pairs: pd.DataFrame) -> pd.Series:
    """Directions whose gaps are mostly 0, with about two conversations holding their variance."""
    squares, side = pairs["gap"] ** 2, pairs["direction"]
    each = squares.groupby([side, pairs["conversation"]]).mean()
    held = each.groupby(level=0).sum() ** 2 / (each**2).groupby(level=0).sum()
    rare = (held < _FEWEST_HOLDING) & (each.groupby(level=0).size() >= MIN_CLUSTERS)
    return side.isin(held.index[rare & ((squares < 1e-18).groupby(side).mean() > _MOSTLY)])


def _without_thin_directions(
    pairs: pd.DataFrame, facts: dict[str, Any], spec: Spec
) -> pd.DataFrame:
    sides = levels.clusters(pairs).groupby(pairs["direction"], observed=True)
    size, least, unit = sides.nunique(), MIN_CLUSTERS, "independent conversations"
    if facts["local"] and not spec.published:
        size, least, unit = sides.size(), MIN_LOCAL, "replies"
    if size.max() < least:
        if unit == "replies" or not (spec.published or sides.size().max() >= MIN_LOCAL):
            raise shortfall(pairs)
        raise TooLittleData(
            f"Too few conversations: this estimate needs at least {MIN_CLUSTERS} that share no "
            f"person, and these pairs come from {size.max()}. For one about these speakers alone, "
            "use the default model with --baseline local."
        )
    thin = pairs["direction"].isin(size.index[size < least])
    if not thin.any():
        return pairs
    why = f"pairs in a direction with fewer than {least} {unit}"
    facts["left_out"] = facts["left_out"] | {why: int(thin.sum())}
    return pairs[~thin]


def _at_least_chance(spec: Spec, pairs: pd.DataFrame) -> Spec:
    """Hold the residual sd up to what chance gives strangers, where partners show less.

    With a rare word, partners may have none of the coincidences that carry the variance. Their
    gaps are then all just below 0, which would pass for a clear divergence.
    """
    term = {"sigma ~ 0 + direction": "sigma_direction", "sigma ~ 1": "sigma_Intercept"}.get(
        "".join(spec.auxiliary)
    )
    if spec.response != "gap" or "chance_variance" not in pairs or not term:
        return spec
    sides = pairs.groupby("direction" if term == "sigma_direction" else "is_within", observed=True)
    chance, seen = sides["chance_variance"].mean(), sides["gap"].var()
    if not (low := seen < _SHORT_OF_CHANCE * chance).any() or any(
        "sigma" in n for n in spec.priors
    ):
        return spec
    mu, sigma = np.log(chance.where(low, seen)) / 2, (0.1 / np.sqrt(sides.size())).where(low, 1)
    prior = {"dist": "Normal", "mu": mu.round(2).tolist(), "sigma": sigma.round(5).tolist()}
    return spec.but(priors=spec.priors | {term: prior})


def _by_precision(frame: pd.DataFrame, spec: Spec) -> tuple[pd.DataFrame, Spec]:
    """Let the residual sd follow each regression's own, so that a noisy stratum counts for little.

    `score_noise` is that sd over the direction's usual one, in whole doublings.
    """
    if NOISE[spec.response] not in frame or len(spec.auxiliary) != 1 or "sigma" in spec.priors:
        return frame, spec
    sd = frame[NOISE[spec.response]]
    noise = np.rint(np.log2(sd / sd.groupby(frame["direction"]).transform("median")))
    if not noise.any():
        return frame, spec
    return frame.assign(score_noise=noise), spec.but(
        auxiliary=[f"{spec.auxiliary[0]} + score_noise"]
    )


def _columns(
    frame: pd.DataFrame, spec: Spec, facts: dict[str, Any]
) -> tuple[pd.DataFrame, pd.Index]:
    used, grouping = _used(spec)
    if unknown := sorted((used | grouping) - set(frame.columns)):
        raise SpecError(
            f"The formula uses {', '.join(unknown)}, which the table lacks. Its columns are: "
            f"{', '.join(frame.columns)}.{KEEP.format(unknown[0])}"
        )
    ids = pd.Index(frame["conversation"].unique().astype(str))
    columns = {}
    linking = ["pair"] if links_pairs(spec) and "is_within" in _used_by_sigma(spec) else []
    for name in dict.fromkeys([spec.response, *_ALWAYS, *sorted(used | grouping), *linking]):
        column = frame[name]
        if name in ("conversation", *linking) or (
            name in grouping and name not in used | set(_ALWAYS)
        ):
            columns[name] = pd.factorize(column)[0].astype(np.int32)
        elif column.dtype.kind in "iuf":
            columns[name] = np.asarray(column)
        elif name not in _ALWAYS and (day := dates.days(column)) is not None:
            columns[name] = (day - day.min()).to_numpy()
            facts["notes"].append(f"In the formula, {name} is in days since its earliest value.")
        else:
            columns[name] = pd.Categorical(column).remove_unused_categories().rename_categories(str)
    if spec.family == bounded.NAME:
        columns[spec.response] = columns[spec.response].round(12)  # a cosine of 1, give or take
    return pd.DataFrame(columns, copy=False), ids


def _check_response(y: pd.Series, spec: Spec, pairs: pd.DataFrame) -> None:
    if y.std() < 1e-12:
        clue = ""
        if "focal_tokens" in pairs:
            words = pairs.groupby("direction")["focal_tokens"].mean()
            clue = f" The briefest side's replies average {words.min():.1f} words."
        raise TooLittleData(
            "No reply is more or less like its partner's turn than like a stranger's, so there is "
            "nothing to model. That happens when one side always says the same thing, or uses no "
            f"word of the lexicon.{clue} `accom inspect` shows each side's words."
        )
    if spec.family == bounded.NAME and not y.between(0, 1).all():
        raise SpecError("A bounded model needs raw similarities from 0 to 1: use baseline `drawn`.")
    if spec.family == "beta" and not y.between(0, 1, inclusive="neither").all():
        raise SpecError("A beta model cannot hold values of 0 or 1: use the `bounded` spec.")
