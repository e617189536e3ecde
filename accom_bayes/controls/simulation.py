"""Simulated conversations as text, and the true effects of the world that they come from."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from accom_bayes.controls.worlds import RATES, World, choose_world, simulate_turns
from accom_bayes.errors import InputError
from accom_bayes.output import PathLike, atomic, write_csv, write_text
from accom_bayes.pairs import long_table
from accom_bayes.pairs.gaps import clustered, gaps
from accom_bayes.pairs.turns import Window

# Each word is in its own category of the built-in lexicon alone, and starts no phrase there.
_WORDS = {
    "i": "i me my",
    "we": "we us our",
    "you": "you your",
    "third": "she they them",
    "connective": "however therefore moreover",
    "hedge": "maybe perhaps probably",
    "article": "the an",
    "preposition": "with from into",
    "conjunction": "and but because",
    "negation": "not never",
    "other": "river garden window paper music train bread letter market winter table stone "
    "build carry paint open plan walk bright quiet early green small warm is have that this",
}
_LARGE_CORPUS = 5000


def simulate(
    world: str | World = "both-adapt",
    conversations: int = 200,
    *,
    turns: int = 11,
    words: float = 30,
    user: float | None = None,
    model: float | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Messages with a known amount of accommodation, one a row, ready for `read`.

    Parameters
    ----------
    world : `nothing`, `drift`, `lengths`, `heavy-users`, `shared-style`, `model-adapts`,
        `user-adapts`, `both-adapt` or `growing`.
    turns : on each side of a conversation.
    words : in the median turn.
    user, model : the share of that side's words that follow the partner's last turn, in place of
        the world's own.

    Examples
    --------
    >>> corpus = ab.read(ab.simulate("model-adapts", conversations=100, seed=1))
    """
    made = simulate_turns(choose_world(world, user, model), conversations, turns, words, seed)
    features, rng = made.features, np.random.default_rng([seed, 1])
    counts = np.column_stack([features.values, features.tokens - features.values.sum(axis=1)])
    lists = [_WORDS[name].split() for name in (*RATES, "other")]
    sizes = np.array([len(words) for words in lists])
    kind = np.repeat(np.tile(np.arange(len(lists)), len(counts)), counts.ravel())
    spoken = np.concatenate(lists)[(np.cumsum(sizes) - sizes)[kind] + rng.integers(sizes[kind])]
    by_turn = np.split(spoken, np.cumsum(features.tokens)[:-1])
    person = made.person[made.position == 0]
    return pd.DataFrame(
        {
            "conversation": made.conversations["conversation"].to_numpy()[made.conversation],
            "user_id": [f"user-{n}" for n in person[made.conversation]],
            "role": np.where(made.direction == "user", "user", "assistant"),
            "text": [" ".join(rng.permutation(turn)).capitalize() + "." for turn in by_turn],
        }
    )


def save_messages(messages: pd.DataFrame, path: PathLike) -> None:
    suffix = Path(path).suffix.lower()
    if suffix == ".csv":
        write_csv(messages, path)
    elif suffix == ".parquet":
        with atomic(path) as scratch:
            messages.to_parquet(scratch, index=False)
    elif suffix in (".jsonl", ".json"):
        listed = messages.rename(columns={"text": "content"})
        chats = [
            json.dumps({"id": name, "user_id": who, "messages": rows.to_dict("records")})
            for (name, who), rows in listed.groupby(["conversation", "user_id"], sort=False)[
                ["role", "content"]
            ]
        ]
        write_text(path, "\n".join(chats) + "\n" if suffix == ".jsonl" else f"[{','.join(chats)}]")
    else:
        raise InputError(f"{path}: name the output .jsonl, .json, .csv or .parquet.")


def quick_estimates(
    world: World, conversations: int, turns: int, words: float, seed: int, uptake: bool = True
) -> pd.DataFrame:
    """Beta1, beta3 and uptake of one simulated corpus, by least squares and without text."""
    window: Window = (1, max(turns - 1, 1))
    made = simulate_turns(world, conversations, turns, words, seed)
    pairs = gaps(long_table(made, window=window, extras=uptake))
    found = [clustered(pairs)]
    if uptake and pairs["uptake"].notna().any():
        found.append(clustered(pairs, "uptake").query("term == 'beta1'").assign(term="uptake"))
    return pd.concat(found, ignore_index=True)


def true_effects(
    world: World, turns: int = 11, words: float = 30, *, uptake: bool = True
) -> pd.Series:
    """By direction and term. They have no closed form, so a very large corpus stands in."""
    found = quick_estimates(world, _LARGE_CORPUS, turns, words, 2**32, uptake)
    return found.set_index(["direction", "term"])["estimate"]
