"""From the long table to the rows that a spec models, stripped of anything that identifies."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from accom_bayes import measures
from accom_bayes.bayes import bounded
from accom_bayes.bayes import formula as text
from accom_bayes.bayes.priors import ON_DATA_SCALE
from accom_bayes.bayes.spec import Spec
from accom_bayes.corpus.labels import present
from accom_bayes.errors import SpecError, TooLittleData
from accom_bayes.pairs.gaps import KEEP, about, centre_turns, gaps
from accom_bayes.pairs.uptake import MIN_REPLIES, SCORES
from accom_bayes.sentences import named, side

RESPONSES = ("gap", "similarity", *SCORES)
# With fewer, the spread between conversations rests on its prior.
MIN_CLUSTERS = 10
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
    facts["window"] = [int(pairs["turn"].min()), int(pairs["turn"].max())]
    facts["plan"] = facts.get("plan", {}) | {
        "measure": [facts["measure"]],
        "turns": facts["window"],
    }
    if spec.response in SCORES:
        pairs = _scored(pairs, spec.response, facts)
    pairs = _without_thin_directions(pairs, facts)
    frame = table[table["pair"].isin(pairs["pair"])] if spec.response == "similarity" else pairs
    frame = frame.assign(direction=frame["direction"].cat.remove_unused_categories())
    frame = centre_turns(frame, pooled=spec.published)
    facts["slopes"] = "pooled" if spec.published else "within"
    if not spec.published and frame["turn"].nunique() > 1 and not frame["turn_c"].any():
        note = (
            "There is no beta3: it needs conversations with two replies a side before their last."
        )
        facts["notes"] = [*facts["notes"], note]
    facts |= {"pairs": len(pairs), "conversations": int(pairs["conversation"].nunique())}
    facts["clusters"] = int(_clusters(pairs).nunique())
    spec = _adapted(spec, frame, facts)
    kept, ids = _columns(frame, spec)
    _check_response(kept[spec.response], spec, pairs)
    facts["private"] = present(kept, facts.get("private", {}))
    if "placebo" in frame and spec.response not in SCORES:
        kept["placebo"] = frame["placebo"].to_numpy()
    return Rows(kept, facts, ids), spec


def _clusters(pairs: pd.DataFrame) -> pd.Series:
    return pairs["cluster" if "cluster" in pairs else "conversation"]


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
        unscored = {
            "replies from uptake (too early, too few, scripted, or near a lone code fence)": pairs[
                score
            ].isna()
        }
    else:
        why = "replies from net uptake (not the end of five alternating turns, or too few)"
        unscored = {why: pairs[score].isna() & pairs["uptake"].notna()}
    facts["left_out"] = facts["left_out"] | {
        w: int(n.sum()) for w, n in unscored.items() if n.any()
    }
    return scored


def _without_thin_directions(pairs: pd.DataFrame, facts: dict[str, Any]) -> pd.DataFrame:
    clusters = _clusters(pairs).groupby(pairs["direction"], observed=True).nunique()
    if clusters.max() < MIN_CLUSTERS:
        raise TooLittleData(
            f"Too few conversations: a trustworthy interval needs at least {MIN_CLUSTERS} that "
            f"share no person, and these pairs come from {clusters.max()}."
        )
    thin = pairs["direction"].isin(clusters.index[clusters < MIN_CLUSTERS])
    if not thin.any():
        return pairs
    why = f"pairs in a direction with fewer than {MIN_CLUSTERS} independent conversations"
    facts["left_out"] = facts["left_out"] | {why: int(thin.sum())}
    return pairs[~thin]


def _adapted(spec: Spec, frame: pd.DataFrame, facts: dict[str, Any]) -> Spec:
    one_direction, one_turn = frame["direction"].nunique() == 1, not frame["turn_c"].any()
    formulas = [
        text.simplify(f, one_direction=one_direction, one_turn=one_turn) for f in spec.formulas
    ]
    if spec.usual and spec.family in ON_DATA_SCALE and not spec.published:
        formulas[0] = _for_short_conversations(formulas[0], frame, facts)
    grouped_by = {factor for formula in formulas for factor in text.factors(formula)}
    # The paper treats conversations as independent, and its spec is there to replicate it.
    if (
        facts["clusters"] < facts["conversations"]
        and "cluster" not in grouped_by
        and not spec.published
    ):
        formulas = [text.regroup(f, {"conversation": "cluster"}) for f in formulas]
        priors = {name.replace("|conversation", "|cluster"): p for name, p in spec.priors.items()}
        spec = spec.but(priors=priors)
    formulas = [" ".join(formula.split()) for formula in formulas]
    return spec.but(formula=formulas[0], auxiliary=formulas[1:])


def _for_short_conversations(formula: str, frame: pd.DataFrame, facts: dict[str, Any]) -> str:
    """Drop the group effects that so few replies cannot tell from noise, and say so."""
    pairs = frame[frame["is_within"] == 1]
    replies = pairs.groupby([_clusters(pairs), "direction"], observed=True).size()
    # What the thinnest direction has in each of its MIN_CLUSTERS richest conversations.
    enough = replies.groupby("direction", observed=True).nlargest(MIN_CLUSTERS).min()
    common, plus, group = " ".join(formula.split()).partition(" + (")
    if not plus or enough > 2:
        return formula
    shared = enough == 1 and "gap" in frame
    if not shared and "turn_c" not in group:
        return formula
    thinned = text.simplify(f"y ~ 1 + ({group}", one_direction=shared, one_turn=True)
    simpler = common + thinned.removeprefix("y ~ 1")
    if shared and len(pairs) == _clusters(pairs).nunique():
        simpler = common
    if simpler != formula:
        note = (
            f"Few conversations have more than {('one reply', 'two replies')[enough - 1]} a side "
            f"here, so the model has fewer group effects: {simpler}."
        )
        facts["notes"] = [*facts["notes"], note]
    return simpler


def _columns(frame: pd.DataFrame, spec: Spec) -> tuple[pd.DataFrame, pd.Index]:
    used = {name for formula in spec.formulas for name in text.predictors(formula)}
    grouping = {n for f in spec.formulas for factor in text.factors(f) for n in factor.split(":")}
    if unknown := sorted((used | grouping) - set(frame.columns)):
        raise SpecError(
            f"The formula uses {', '.join(unknown)}, which the table lacks. Its columns are: "
            f"{', '.join(frame.columns)}.{KEEP.format(unknown[0])}"
        )
    ids = pd.Index(frame["conversation"].unique().astype(str))
    columns = {}
    for name in dict.fromkeys([spec.response, *_ALWAYS, *sorted(used | grouping)]):
        column = frame[name]
        if blanks := int(column.isna().sum()):
            raise SpecError(f"{name!r} is blank in {blanks} rows. Fill those in or drop them.")
        if name == "conversation" or (name in grouping and name not in used | set(_ALWAYS)):
            columns[name] = pd.factorize(column)[0].astype(np.int32)
        elif column.dtype.kind in "iuf":
            columns[name] = column.to_numpy()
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
            clue = f" Replies by {side(str(words.idxmin()))} average {words.min():.1f} words."
        raise TooLittleData(
            "No reply is more or less like its partner's turn than like a stranger's, so there is "
            "nothing to model. That happens when one side always says the same thing, or uses no "
            f"word of the lexicon.{clue} `accom inspect` shows each side's words."
        )
    if spec.family == bounded.NAME and not y.between(0, 1).all():
        raise SpecError("A bounded model needs raw similarities from 0 to 1: use baseline `drawn`.")
    if spec.family == "beta" and not y.between(0, 1, inclusive="neither").all():
        raise SpecError("A beta model cannot hold values of 0 or 1: use the `bounded` spec.")
