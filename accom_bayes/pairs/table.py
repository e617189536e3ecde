"""The long table: two rows for each pair and measure, own partner and strangers."""

from typing import Any

import numpy as np
import pandas as pd

from accom_bayes.corpus.covariates import Covariates
from accom_bayes.errors import TooLittleData
from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.measures.measure import Measure, Similarity
from accom_bayes.pairs.enough import shortfall
from accom_bayes.pairs.gaps import COLUMNS, outside, stacked
from accom_bayes.pairs.matching import draw_neighbours, expected_between
from accom_bayes.pairs.mirroring import mirroring_scores
from accom_bayes.pairs.pairs import Pairs
from accom_bayes.pairs.paper import draw_anywhere, placebo_gaps
from accom_bayes.pairs.turns import Turns
from accom_bayes.pairs.uptake import (
    MIRRORING,
    NOISE,
    SCORE_COLUMNS,
    SCORES,
    uptake_scores,
    why_none,
)
from accom_bayes.plan import END, Plan, span

# Names that models and saved tables add, which a metadata column must not shadow.
_RESERVED = (*COLUMNS, "gap", "turn_c", "score_noise", "about")


def long_table(turns: Turns, measures: list[Measure], plan: Plan) -> pd.DataFrame:
    """For measures of one set of features, under a plan whose baseline is settled."""
    every = Pairs.of(turns, plan)
    measured, inside = every.measured, every.inside(plan)
    defined = np.ones(len(every), bool)
    if answerable := measures[0].answerable:
        defined = answerable(turns.features)[every.source]
    pairs = every[measured & inside & defined]
    if not len(pairs):
        raise TooLittleData(_why_no_pairs(every[measured], plan))
    similarities = [Similarity(measure, turns.features, turns.voice) for measure in measures]
    rng = np.random.default_rng(plan.baseline_seed)
    drawn = _drawn(pairs, plan, rng)
    if drawn is None:
        by_length = plan.baseline != "turn" and measures[0].by_length
        between, chance = expected_between(pairs, similarities, by_length=by_length)
        found = ~np.isnan(between[0])
    else:
        between, found = np.array([s(pairs.reply, drawn) for s in similarities]), drawn >= 0
    within = np.array([s(pairs.reply, pairs.source) for s in similarities])
    few = len(np.unique(turns.cluster[turns.conversation[pairs.reply]])) < MIN_CLUSTERS
    if not found.any() and (pairs.local or (few and not plan.within and drawn is None)):
        raise shortfall(rows(pairs, [measures[0].name], within[:1], between[:1], plan, {})[::2])
    if not found.any():
        raise TooLittleData(_why_no_strangers(pairs, plan))
    values, why, copied, has_rates = {}, {}, 0, turns.features.kind != "set"
    if drawn is None and any(measure.rare for measure in measures):
        values["chance_variance"] = np.where([[m.rare] for m in measures], chance[:, found], np.nan)
    if pairs.local:
        values["stretch"] = np.tile(pairs.stretch[found].astype(np.int32), len(measures))
    pairs, within, between = pairs[found], within[:, found], between[:, found]

    if plan.uptake and plan.lag == 1 and any(measure.uptake for measure in measures) and has_rates:
        columns = [0 if m.column is None else m.column + 1 for m in measures]
        scores = uptake_scores(turns, pairs.reply, pairs.stratum, any(columns))[:, columns]
        scores[:, [not measure.uptake for measure in measures]] = np.nan
        values |= dict(zip(SCORE_COLUMNS, scores, strict=True))
        if plan.mirroring and any(whole := [m.uptake and m.column is None for m in measures]):
            mirrored = mirroring_scores(turns, pairs.reply, pairs.stratum)
            for name, row in zip([MIRRORING, NOISE[MIRRORING]], mirrored, strict=True):
                values[name] = np.where(np.c_[whole], row, np.nan)
        copied = (turns.features.tokens - turns.own.tokens)[turns.usable].clip(0).sum()
        why = why_none(turns, pairs.reply)
        why = {
            score: reason
            for score, reason in why.items()
            if np.isnan(values[score]).all(axis=1).any()
        }
    elif not has_rates:
        why = dict.fromkeys(SCORES, "Sets have no uptake, which needs rates.")
    if plan.placebo and drawn is not None and plan.baseline == "paper":
        values["placebo"] = placebo_gaps(pairs, drawn[found], similarities, rng)
    table = rows(pairs, [m.name for m in measures], within, between, plan, values)

    for measure in (m for m in measures if m.column is not None):
        if (
            lacks := turns.features.lacking.get(turns.features.names[measure.column or 0])
        ) is not None:
            table = table[(table["measure"] != measure.name) | ~lacks[table["pair"]]]

    spoken = np.unique(turns.conversation[turns.usable])
    others = "other turns nearby" if pairs.local else "strangers"
    left_out = turns.left_out | {
        outside(plan.window): (measured & ~inside).sum(),
        # Those of a conversation that was left out whole are counted with it.
        "pairs with a turn that was not measured": np.isin(
            turns.conversation[every.reply[inside & ~measured]], spoken
        ).sum(),
        f"pairs for which `{measures[0].name}` is not defined": (
            measured & inside & ~defined
        ).sum(),
        f"pairs with too few {others} to compare with": (~found).sum(),
        "words from uptake (in runs that two speakers share, as in quoting)": copied,
        "conversations with no pair in the window": len(spoken) - table["conversation"].nunique(),
    }
    table.attrs["accom"] = {
        "plan": plan.record() | {"measure": [m.name for m in measures]},
        "features": turns.features.about,
        "window": [
            plan.window[0],
            int(table["turn"].max()) if plan.window[1] == END else plan.window[1],
        ],
        "within": pairs.within,
        "baseline_seed": None if drawn is None else plan.baseline_seed,
        "pairs": len(pairs),
        "replies": int(measured.sum()),
        "people_given": 0 if pairs.local else turns.people.given,
        "covariates": _described(turns.covariates),
        "why_no_score": why,
        "left_out": {reason: int(n) for reason, n in left_out.items() if n},
        "notes": [*turns.notes, *turns.people.notes],
        "private": turns.private,
    }
    return table


def _described(covariates: Covariates) -> dict[str, dict[str, Any]]:
    return {
        column_name(name): {
            "by_turn": covariates.own(name) in covariates.by_turn,
            "merged": covariates.merged.get(covariates.own(name), 0),
        }
        for name in covariates.names
    }


def column_name(name: str) -> str:
    """What a column of the input is called in the table."""
    return f"{name}_" if name != "conversation" and name in _RESERVED else name


def joined(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """One table, its pairs and clusters numbered from 0."""
    table = stacked(parts)
    for name in ("pair", "cluster"):
        table[name] = pd.factorize(table[name])[0].astype(np.int32)
    return table


def compared_turns(turns: Turns, plan: Plan) -> np.ndarray:
    """A mask of the turns whose features the plan's table will use."""
    pairs = Pairs.planned(turns, plan)
    drawn = _drawn(pairs, plan, np.random.default_rng(plan.baseline_seed)) if len(pairs) else None
    used = [pairs.reply, pairs.source, *([] if drawn is None else [drawn])]
    return np.isin(np.arange(len(turns.turn)), np.concatenate(used))


def rows(
    pairs: Pairs,
    names: list[str],
    within: np.ndarray,
    between: np.ndarray,
    plan: Plan,
    values: dict[str, np.ndarray],
) -> pd.DataFrame:
    """The table of these (measure, pair) similarities and further `values`."""
    turns, reply, source = pairs.turns, pairs.reply, pairs.source
    pair = np.tile(np.repeat(np.arange(len(pairs), dtype=np.int32), 2), len(names))
    tokens, conversation = turns.features.tokens.astype(np.int32), turns.conversation[reply]
    columns: dict[str, Any] = {
        "direction": turns.direction[reply].remove_unused_categories()[pair],
        "turn": turns.turn[reply].astype(np.int32)[pair],
        "pair": reply.astype(np.int32)[pair],
        "measure": _labels(names, 2 * len(pairs)),
        "is_within": np.tile(np.array([1, 0], np.int8), len(pair) // 2),
        "similarity": np.stack([within, between], axis=-1).ravel(),
        "focal_tokens": tokens[reply][pair],
        "partner_tokens": tokens[source][pair],
        "baseline": _labels([str(plan.baseline)], len(pair)),
        "cluster": turns.cluster[conversation].astype(np.int32)[pair],
        "lag": np.full(len(pair), plan.lag, np.int16),
        "source_role": turns.direction[source].remove_unused_categories().as_unordered()[pair],
    }
    columns |= {name: np.repeat(value.ravel(), 2) for name, value in values.items()}
    used, index = np.unique(conversation, return_inverse=True)
    for name, column in turns.conversations.drop(columns="key").iloc[used].items():
        text = not pd.api.types.is_numeric_dtype(column) and column.dtype.kind != "M"
        column = column.astype("category") if text else column
        columns[column_name(str(name))] = column.array.take(index[pair])
    for name in turns.covariates.names:
        columns[column_name(name)] = turns.covariates.of(name, reply[pair], source[pair]).array
    # Copied into one block for each type: past 100 blocks, pandas warns at every new column.
    return pd.DataFrame({"conversation": columns.pop("conversation"), **columns}, copy=True)


def _labels(names: list[str], each: int) -> pd.Categorical:
    return pd.Categorical.from_codes(np.repeat(np.arange(len(names), dtype=np.int16), each), names)


def _drawn(pairs: Pairs, plan: Plan, rng: np.random.Generator) -> np.ndarray | None:
    """Each pair's one stranger's turn, or -1, under the baselines that draw."""
    if plan.baseline == "paper":
        return draw_anywhere(pairs, rng)
    return draw_neighbours(pairs, rng, by_length=True)[0] if plan.baseline == "drawn" else None


def _why_no_pairs(measured: Pairs, plan: Plan) -> str:
    if not len(measured):
        return "No turn answers another: each conversation has one speaker, or only empty replies."
    turn = measured.turns.turn[measured.reply]
    return (
        f"No conversation reaches turns {span(plan.window)}: replies here are at turns "
        f"{turn.min()} to {turn.max()}. Choose a window among those with --turns."
    )


def _why_no_strangers(pairs: Pairs, plan: Plan) -> str:
    turns = pairs.turns
    conversation, stratum = pd.Series(turns.conversation[pairs.reply]), pairs.stratum[pairs.reply]
    roles = [turns.direction.codes[pairs.reply], turns.direction.codes[pairs.source]]
    total = conversation.nunique()
    largest = conversation.groupby(stratum).nunique().max()
    with_same_roles = conversation.groupby(roles).nunique().max()
    need = (
        f"Under the `{plan.baseline}` baseline a reply needs strangers to be compared with: two at "
        "its position, in conversations that share no person with it."
    )
    if with_same_roles < min(total, 3):
        return (
            f"Strangers must have the same two roles, and at most {with_same_roles} of the "
            f"{total:,} conversations do. {need} If these are people and not roles, say so: "
            "--column speaker=NAME --column role="
        )
    if largest < total:
        shared = list(pairs.within)
        if turns.people.given:
            shared.append("recurring speaker (such as an interviewer)")
        near = " For about the same number, write its name as in --within '~age'."
        return (
            f"Strangers must have the same {' and '.join(shared) or 'language'}, and at most "
            f"{largest} of the {total:,} conversations do. {need}{near if plan.within else ''}"
        )
    clusters = len(np.unique(pairs.turns.cluster[conversation]))
    return (
        f"Too few conversations: {largest:,} have replies, and {clusters:,} are independent. {need}"
    )


def pair_gaps(pairs: Pairs, measure: Measure, plan: Plan) -> np.ndarray:
    """(pair,) gaps, NaN where a pair has nothing to be compared with."""
    turns, gaps = pairs.turns, np.full(len(pairs), np.nan)
    defined = np.ones(len(pairs), bool)
    if measure.answerable:
        defined = measure.answerable(turns.features)[pairs.source]
    if not len(pairs := pairs[defined]):
        return gaps
    similarity = Similarity(measure, turns.features, turns.voice)
    if (drawn := _drawn(pairs, plan, np.random.default_rng(plan.baseline_seed))) is None:
        by_length = plan.baseline != "turn" and measure.by_length
        between = expected_between(pairs, [similarity], by_length=by_length)[0, 0]
    else:
        between = np.where(drawn >= 0, similarity(pairs.reply, drawn), np.nan)
    gaps[defined] = similarity(pairs.reply, pairs.source) - between
    return gaps
