"""Simulated conversations as text."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from accom_bayes.output import MESSAGES, PathLike, atomic, check_type, write_csv
from accom_bayes.simulation.counts import RATES, simulate_turns, users
from accom_bayes.simulation.rare import WORDS, rare_uses
from accom_bayes.simulation.worlds import World, choose_world

ENDINGS = (".jsonl", ".json", ".csv", ".parquet")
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
    world : a name in `WORLDS`, such as `nothing`, `topic` or `model-adapts`.
    turns : on each side of a conversation.
    words : in the median turn.
    user, model : the share of that side's words that follow the partner's last turn, in place of
        the world's own.

    Examples
    --------
    >>> corpus = ab.read(ab.simulate("model-adapts", conversations=100, seed=1))
    """
    world = choose_world(world, user, model)
    made = simulate_turns(world, conversations, turns, words, seed)
    features, rng = made.features, np.random.default_rng([seed, 1])
    counts = np.column_stack([features.values, features.tokens - features.values.sum(axis=1)])
    lists = [_WORDS[name].split() for name in (*RATES, "other")]
    sizes = np.array([len(words) for words in lists])
    kind = np.repeat(np.tile(np.arange(len(lists)), len(counts)), counts.ravel())
    spoken = np.concatenate(lists)[(np.cumsum(sizes) - sizes)[kind] + rng.integers(sizes[kind])]
    by_turn = np.split(spoken, np.cumsum(features.tokens)[:-1])
    text = np.array(
        [" ".join(rng.permutation(turn)).capitalize() + "." for turn in by_turn], object
    )
    _, first, same = np.unique(made.own.signature, return_index=True, return_inverse=True)
    text = text[first[same]]
    for word, used in zip(WORDS, rare_uses(world, made, seed).T, strict=True) if world.rare else ():
        text[used] += f" {word.capitalize()}."
    quotes = np.flatnonzero((made.direction == "model") & (rng.random(len(text)) < world.quoting))
    text[quotes] = text[quotes - 1] + " " + text[quotes]
    person = users(world, conversations)
    described = made.conversations.drop(columns="key").assign(user_id=[f"user-{n}" for n in person])
    messages = described.iloc[made.conversation].reset_index(drop=True)
    role = made.direction.rename_categories({"model": "assistant"}).astype(str)
    return messages.assign(**made.covariates.values, role=role, text=text)


def save_messages(messages: pd.DataFrame, path: PathLike, overwrite: bool = False) -> None:
    check_type(path, ENDINGS, "the output")
    with atomic(path, overwrite, MESSAGES) as scratch:
        _write(messages, scratch, scratch.suffix.lower())


def _write(messages: pd.DataFrame, path: Path, suffix: str) -> None:
    if suffix == ".csv":
        write_csv(messages, path)
    elif suffix == ".parquet":
        messages.to_parquet(path, index=False)
    else:
        listed = messages.rename(columns={"conversation": "id", "text": "content"})
        said = [name for name in ("role", "content", "act") if name in listed]
        names = list(listed.columns.drop(said))
        chats = [
            json.dumps(
                dict(zip(names, values, strict=True)) | {"messages": rows.to_dict("records")}
            )
            for values, rows in listed.groupby(names, sort=False)[said]
        ]
        text = "\n".join(chats) + "\n" if suffix == ".jsonl" else f"[{','.join(chats)}]"
        path.write_text(text, encoding="utf-8")
