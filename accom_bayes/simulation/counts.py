"""A world's conversations as counts of function words, with no text."""

from dataclasses import replace

import numpy as np
import pandas as pd

from accom_bayes.errors import InputError
from accom_bayes.features import Features
from accom_bayes.pairs import Turns
from accom_bayes.simulation.worlds import SIDES, World

# Share of all words in each category: roughly written English conversation.
RATES = {
    **{"i": 0.04, "we": 0.008, "you": 0.03, "third": 0.035, "connective": 0.005},
    **{"hedge": 0.01, "article": 0.07, "preposition": 0.09, "conjunction": 0.045},
    "negation": 0.015,
}
_BASE = np.log(np.array([*RATES.values()]) / (1 - sum(RATES.values())))
_GREETING = np.array([1, 0, 1.2, -0.8, -0.5, 0, -0.8, -0.6, -0.4, -0.3])
_I_NOT_YOU = np.array([1, 0, -1, 0, 0, 0, 0, 0, 0, 0])
_PERSISTENCE = 0.8
_HEAVY_USERS = 5
_SECTION = 3  # questions in a section of the script


def simulate_turns(
    world: World, conversations: int, turns: int = 11, words: float = 30, seed: int = 0
) -> Turns:
    """Up to `turns` turns a side in each conversation, of median length `words`, measured.

    Quoting is a matter of text, and is not in these counts.
    """
    if min(conversations, turns, words) < 1:
        raise InputError("Conversations, turns and words must each be at least 1.")
    rng = np.random.default_rng(seed)
    user = np.arange(conversations) % (world.dyads or conversations)
    heavy = int(world.heavy * conversations)
    user[:heavy] = user[:heavy] % _HEAVY_USERS
    counts, question, length = _speak(world, user, turns, words, rng)

    conversation, position = np.nonzero(np.arange(2 * turns) < length[:, None])
    side = pd.Categorical.from_codes(position % 2, SIDES)
    layout = {
        "conversation": conversation,
        "speaker": side,
        "direction": side,
        "turn": position // 2,
        "partner": np.where(position > 0, np.arange(len(position)) - 1, -1),
        "person": np.where(position % 2 == 0, user[conversation], -1),
        "empty": False,
    }
    described = {
        "conversation": [f"simulated-{n}" for n in range(conversations)],
        "key": rng.integers(2**63, size=conversations).astype(np.uint64),
    }
    if world.tasks:
        described["task"] = np.array(["a", "b"])[np.arange(conversations) % 2]
    counts = counts[conversation, position]
    features = Features(
        values=counts[:, :-1],
        tokens=counts.sum(axis=-1),
        names=tuple(RATES),
        kind="counts",
        usable=np.ones(len(position), dtype=bool),
        left_out={},
        about={"extractor": "simulation"},
    )
    made = Turns.of(pd.DataFrame(layout), pd.DataFrame(described)).with_features(features)
    if not world.script:
        return made
    signature = np.where(
        position % 2, made.own.signature, -1 - question[conversation, position // 2]
    )
    return replace(made, own_words=replace(made.own, signature=signature))


def _speak(
    world: World, user: np.ndarray, turns: int, words: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By conversation: (turn, category or other) counts, the script's questions, and its length."""
    shape, length = (len(user), len(RATES)), 2 * turns
    # A heavy user brings the same habits, and the same task for the model, to every conversation.
    style = _BASE + world.style * rng.normal(size=(2, *shape))[:, user]
    style += world.shared * rng.normal(size=shape)
    mood, size = rng.normal(size=(2, *shape)), rng.normal(size=len(user))
    # A stream of their own, so that a seed's speakers are the same in every setting.
    (setting,) = rng.spawn(1)
    patience = setting.random((len(user), turns))
    ends = _length(patience < world.leaving)
    common = _common(world, ends, length, setting)
    question, read, answering = _script(len(user), turns, words / world.longer**0.5, setting)
    counts = np.zeros((len(user), length, len(RATES) + 1), dtype=np.int32)
    for place in range(length):
        side = place % 2
        early = np.exp(-place / 8)
        mood[side] = _follow(mood[side], _PERSISTENCE, rng)
        odds = style[side] + world.wander * mood[side] + world.drift * early * _GREETING
        chance = _chances(
            odds + common[:, place] + world.script * answering[question[:, place // 2]]
        )
        if place:
            share = (world.user, world.model)[side] * (place / (length - 1) if world.growing else 1)
            heard = counts[:, place - 1]
            chance = (1 - share) * chance + share * heard / heard.sum(axis=1, keepdims=True)
        size = _follow(size, world.coupling, rng)
        tokens = words * np.exp(world.spread * size - 0.5 * world.drift * early)
        tokens = np.ceil(tokens * world.longer ** (side - 0.5)).astype(int)
        counts[:, place] = rng.multinomial(tokens, chance)
        if world.script and not side:
            counts[:, place] = read[question[:, place // 2]]
    if world.unlike_leave:
        unit = counts[..., :-1] / np.linalg.norm(counts[..., :-1] + 1e-9, axis=-1, keepdims=True)
        likeness = pd.DataFrame((unit[:, ::2] * unit[:, 1::2]).sum(axis=-1)).rank(pct=True)
        ends = _length(patience < 3 * world.leaving * (1 - likeness.to_numpy()) ** 2)
    return counts, question, ends


def _common(world: World, ends: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
    """(conversation, turn, category) log odds that the setting adds, whoever is speaking."""
    shape = (len(ends), len(RATES))
    common, topic = np.zeros((len(ends), length, len(RATES))), rng.normal(size=shape)
    for place in range(length):
        if not place % 2:
            about_user = rng.choice([-1, 1], (len(ends), 1))
        if not (world.led and place % 2):
            topic = _follow(topic, world.persistence, rng)
        mirror = world.mirror * about_user * (-1) ** place * _I_NOT_YOU
        farewell = world.farewell * (place >= ends[:, None] - 2) * _GREETING
        common[:, place] = world.topic * topic + mirror + farewell
    task = np.where(np.arange(len(ends)) % 2, 1, -1)[:, None, None]
    return common + world.tasks * task * rng.normal(size=len(RATES))


def _script(
    conversations: int, turns: int, words: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each conversation's questions; and by question, its counts and the style of its answers."""
    sections = -(-turns // _SECTION)
    order = rng.permuted(np.tile(np.arange(sections), (conversations, 1)), axis=1)
    question = (_SECTION * order[..., None] + np.arange(_SECTION)).reshape(conversations, -1)
    asking, answering = 0.5 * rng.normal(size=(2, sections * _SECTION, len(RATES)))
    return question, rng.multinomial(int(np.ceil(words)), _chances(_BASE + asking)), answering


def _length(leaves: np.ndarray) -> np.ndarray:
    """Turns up to the first exchange after which the pair leaves."""
    return 2 * np.where(leaves.any(axis=1), leaves.argmax(axis=1) + 1, leaves.shape[1])


def _chances(log_odds: np.ndarray) -> np.ndarray:
    odds = np.column_stack([np.exp(log_odds), np.ones(len(log_odds))])
    return odds / odds.sum(axis=1, keepdims=True)


def _follow(last: np.ndarray, correlation: float, rng: np.random.Generator) -> np.ndarray:
    return correlation * last + np.sqrt(1 - correlation**2) * rng.normal(size=last.shape)
