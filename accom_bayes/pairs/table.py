"""The long table: two rows for each pair and measure, own partner and strangers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from accom_bayes.corpus import Corpus
from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.features import Syntax, extract
from accom_bayes.pairs.matching import draw_neighbours, expected_between
from accom_bayes.pairs.measures import LENGTH, Measure, measures
from accom_bayes.pairs.paper import draw_anywhere, placebo_gaps
from accom_bayes.pairs.turns import (
    DEFAULT_WINDOW,
    Turns,
    Window,
    Within,
    choose_extractor,
    measure_turns,
    parse_window,
    unmeasured_turns,
)
from accom_bayes.pairs.uptake import SCORES, uptake_scores, why_none

BASELINES = ("matched", "turn", "paper", "drawn")
PAPER_SEED = 42
COLUMNS = (
    *("conversation", "direction", "turn", "pair", "measure", "is_within", "similarity"),
    *("focal_tokens", "partner_tokens", "baseline", "cluster", *SCORES, "placebo"),
)
# Names that models and saved tables add, which a metadata column must not shadow.
_RESERVED = (*COLUMNS, "gap", "turn_c", "about")


def similarities(
    corpus: Corpus | Turns,
    *,
    measure: str | Sequence[str] | None = None,
    baseline: str = "matched",
    turns: str | int | Window = DEFAULT_WINDOW,
    lexicon: Any = None,
    tokeniser: str | None = None,
    pipeline: str | None = None,
    extractor: Any = None,
    within: Within = None,
    seed: int | None = None,
    **extraction: Any,
) -> pd.DataFrame:
    """Compare each reply with the turn it answers, and with strangers' turns.

    Parameters
    ----------
    measure : `cosine` (default), `lsm`, `syntax`, `categories`, one category, or a list.
    baseline : `matched`, `turn`, `paper`, or `drawn` (one matched stranger).
    turns : the window, in each speaker's own turns, such as ``(1, 10)`` or ``"0-10"``.
    lexicon : a `.dic` or `.dicx` file in place of the built-in function words.
    tokeniser : `default` or `paper`; `paper` under the `paper` baseline unless given.
    pipeline : the spaCy pipeline for `syntax`, in place of `en_core_web_sm`.
    extractor : any feature extractor, in place of function words.
    within : metadata columns that strangers must share, besides the corpus and the AI model.
    seed : for the baselines that draw, `paper` and `drawn`.
    **extraction : `cache` and `scheduler`, as for `features.extract`.

    Examples
    --------
    >>> sims = ab.similarities(ab.read("chats.jsonl"), measure="lsm", turns="1-6")
    """
    window = parse_window(turns)
    _check_baseline(baseline)
    if isinstance(corpus, Turns):
        return long_table(corpus, measure, baseline, window, within, seed)
    extractor = extractor or choose_extractor(measure, baseline, lexicon, tokeniser, pipeline)
    if not (isinstance(extractor, Syntax) and isinstance(corpus, Corpus)):
        measured = measure_turns(corpus, extractor=extractor, **extraction)
        return long_table(measured, measure, baseline, window, within, seed)

    # Parsing is slow, so settle which turns are compared before any is parsed.
    plan = unmeasured_turns(corpus)
    if extractor.english:  # counting words tells which conversations are in another language
        plan = plan.with_features(extract(corpus, **extraction))
    replies = _usable(plan, plan.replies(window))
    rows = [replies, plan.partner[replies]]
    drawn = None
    if baseline == "paper":
        drawn = np.full(len(plan.turn), -1)
        drawn[replies] = draw_anywhere(
            plan, replies, plan.strata(within, baseline)[0], _generator(seed)
        )
        rows.append(drawn[replies])
    needed = np.isin(np.arange(len(plan.turn)), np.concatenate(rows))
    measured = plan.with_features(extract(corpus, extractor, needed=needed, **extraction))
    return long_table(measured, measure or "syntax", baseline, window, within, seed, drawn=drawn)


def long_table(
    turns: Turns,
    measure: str | Sequence[str] | None = None,
    baseline: str = "matched",
    window: Window = DEFAULT_WINDOW,
    within: Within = None,
    seed: int | None = None,
    *,
    drawn: np.ndarray | None = None,
    extras: bool = True,
    placebo: bool = True,
) -> pd.DataFrame:
    """The table from measured turns. Without `extras` it has no uptake and no placebo."""
    _check_baseline(baseline)
    chosen = measures(measure, turns.features)
    stratum, shared = turns.strata(within, baseline)
    candidates = turns.replies(window)
    replies = _usable(turns, candidates)
    if not len(replies):
        raise TooLittleData(_why_no_pairs(turns, window))
    # Those of a conversation that was left out whole are counted with it.
    spoken = np.isin(turns.conversation[candidates], turns.conversation[turns.usable])
    outside = len(_usable(turns, np.flatnonzero(turns.partner >= 0))) - len(replies)
    left_out = {
        f"pairs outside turns {window[0]}-{window[1]}": outside,
        "pairs with a turn that was not measured": int(spoken.sum()) - len(replies),
    }

    rng = _generator(seed)
    if baseline in ("matched", "turn"):
        strangers = None
        between = expected_between(turns, replies, stratum, chosen, by_length=baseline == "matched")
        found = ~np.isnan(between[0])
    else:
        if drawn is not None:
            strangers = drawn[replies]
        elif baseline == "paper":
            strangers = draw_anywhere(turns, replies, stratum, rng)
        else:
            strangers = draw_neighbours(turns, replies, stratum, rng, by_length=True)[0]
        between = np.array([m(replies, strangers) for m in chosen])
        found = (strangers >= 0) & turns.usable[strangers]
    if not found.any():
        raise TooLittleData(
            f"Too few conversations for the `{baseline}` baseline: the corpus has "
            f"{len(turns.conversations)}, and a reply needs strangers to be compared with (two "
            "at its position, in conversations that share no person with it"
            + (f" and have the same {' and '.join(shared)})." if shared else ").")
        )
    left_out["pairs with too few strangers to compare with"] = int((~found).sum())
    replies, between = replies[found], between[:, found]

    values, why = {}, {}
    if extras and turns.features.kind != "set":
        values, why = _uptake(turns, replies, stratum, chosen), why_none(turns, replies)
    if extras and placebo and strangers is not None and baseline == "paper":
        values["placebo"] = placebo_gaps(turns, replies, strangers[found], stratum, chosen, rng)
    table = _rows(turns, replies, chosen, between, baseline, values)
    table.attrs["accom"] = {
        "features": turns.features.about,
        "window": list(window),
        "within": shared,
        "why_no_score": why,
        "baseline_seed": None if strangers is None else PAPER_SEED if seed is None else seed,
        "left_out": {k: int(n) for k, n in (turns.left_out | left_out).items() if n},
        "notes": list(turns.notes),
    }
    _count_unused(table.attrs["accom"]["left_out"], turns, replies)
    return table


def about(table: pd.DataFrame) -> dict[str, Any]:
    """How a long table was made and what was left out; empty for one from elsewhere."""
    return table.attrs.get("accom", {})


def _check_baseline(baseline: str) -> None:
    if baseline not in BASELINES:
        raise InputError(f"Unknown baseline {baseline!r}. Use one of: {', '.join(BASELINES)}.")


def _count_unused(left_out: dict[str, int], turns: Turns, replies: np.ndarray) -> None:
    unused = np.setdiff1d(turns.conversation[turns.usable], turns.conversation[replies])
    if len(unused):
        left_out["conversations with no pair in the window"] = len(unused)


def _generator(seed: int | None) -> np.random.Generator:
    return np.random.default_rng(PAPER_SEED if seed is None else seed)


def _usable(turns: Turns, replies: np.ndarray) -> np.ndarray:
    return replies[turns.usable[replies] & turns.usable[turns.partner[replies]]]


def _why_no_pairs(turns: Turns, window: Window) -> str:
    answered = turns.turn[_usable(turns, np.flatnonzero(turns.partner >= 0))]
    if not len(answered):
        return "No turn answers another: each conversation has one speaker, or only empty replies."
    return (
        f"No conversation reaches turns {window[0]}-{window[1]}: replies here are at turns "
        f"{answered.min()} to {answered.max()}. Choose a window among those with --turns."
    )


def _uptake(
    turns: Turns, replies: np.ndarray, stratum: np.ndarray, chosen: list[Measure]
) -> dict[str, np.ndarray]:
    names = turns.features.names
    rows = [names.index(m.name) + 1 if m.name in names else 0 for m in chosen]
    scores = uptake_scores(turns, replies, stratum)[:, rows]
    scores[:, [m.name == LENGTH and m.name not in names for m in chosen]] = np.nan
    return dict(zip(SCORES, scores, strict=True))


def _rows(
    turns: Turns,
    replies: np.ndarray,
    chosen: list[Measure],
    between: np.ndarray,
    baseline: str,
    values: dict[str, np.ndarray],
) -> pd.DataFrame:
    partner = turns.partner[replies]
    within = np.array([m(replies, partner) for m in chosen])
    pair = np.tile(np.repeat(np.arange(len(replies), dtype=np.int32), 2), len(chosen))
    conversation = turns.conversation[replies]
    described = turns.conversations.drop(columns="key")
    tokens = turns.features.tokens.astype(np.int32)
    columns: dict[str, Any] = {
        "direction": turns.direction[replies].remove_unused_categories()[pair],
        "turn": turns.turn[replies].astype(np.int32)[pair],
        "pair": pair,
        "measure": _labels([m.name for m in chosen], 2 * len(replies)),
        "is_within": np.tile(np.array([1, 0], np.int8), len(pair) // 2),
        "similarity": np.stack([within, between], axis=-1).ravel(),
        "focal_tokens": tokens[replies][pair],
        "partner_tokens": tokens[partner][pair],
        "baseline": _labels([baseline], len(pair)),
        "cluster": pd.factorize(turns.cluster[conversation])[0].astype(np.int32)[pair],
    }
    columns |= {name: np.repeat(value.ravel(), 2) for name, value in values.items()}
    used, index = np.unique(conversation, return_inverse=True)
    for name, column in described.iloc[used].items():
        text = not pd.api.types.is_numeric_dtype(column) and column.dtype.kind != "M"
        label = f"{name}_" if name != "conversation" and name in _RESERVED else str(name)
        columns[label] = (column.astype("category") if text else column).array.take(index[pair])
    return pd.DataFrame({"conversation": columns.pop("conversation"), **columns}, copy=False)


def _labels(names: list[str], each: int) -> pd.Categorical:
    return pd.Categorical.from_codes(np.repeat(np.arange(len(names), dtype=np.int16), each), names)
