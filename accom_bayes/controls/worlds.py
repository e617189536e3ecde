"""Simulated conversations with a known truth, as counts of function words."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from accom_bayes.errors import InputError
from accom_bayes.features import Features
from accom_bayes.pairs import Turns

# Share of all words in each category: roughly written English conversation.
RATES = {
    **{"i": 0.04, "we": 0.008, "you": 0.03, "third": 0.035, "connective": 0.005},
    **{"hedge": 0.01, "article": 0.07, "preposition": 0.09, "conjunction": 0.045},
    "negation": 0.015,
}
SIDES = ("user", "model")


@dataclass(frozen=True)
class World:
    """How two speakers choose their words. Styles are sds of log odds by category.

    `user` and `model` are the shares of a side's words that are drawn with the rates of the
    partner's last turn in place of the speaker's own.
    """

    user: float = 0.0
    model: float = 0.0
    growing: bool = False  # the shares rise from 0 at the first turn to their value at the last
    style: float = 0.5  # a speaker's own, fixed
    shared: float = 0.0  # one for both speakers, fixed
    wander: float = 0.0  # a speaker's own, changing slowly
    drift: float = 0.0  # everyone's, changing with position
    spread: float = 0.8  # sd of a turn's log length
    coupling: float = 0.0  # correlation of a reply's log length with its partner's
    heavy: float = 0.0  # share of conversations held by five users


WORLDS = {
    "nothing": World(),
    "drift": World(drift=2),
    "lengths": World(coupling=0.7, spread=1.4),
    "heavy-users": World(heavy=0.4),
    "shared-style": World(style=0.3, shared=0.5),
    "model-adapts": World(model=0.4, wander=0.5),
    "user-adapts": World(user=0.4, wander=0.5),
    "both-adapt": World(user=0.15, model=0.4, wander=0.3),
    "growing": World(user=0.4, model=0.4, growing=True),
}
_PERSISTENCE = 0.8
_HEAVY_USERS = 5


def choose_world(name: str | World, user: float | None = None, model: float | None = None) -> World:
    if not isinstance(name, World) and name not in WORLDS:
        raise InputError(f"Unknown world {name!r}. Use one of: {', '.join(WORLDS)}.")
    world = name if isinstance(name, World) else WORLDS[name]
    world = replace(
        world,
        user=world.user if user is None else user,
        model=world.model if model is None else model,
    )
    if not (0 <= world.user <= 1 and 0 <= world.model <= 1):
        raise InputError("The share of words that follows the partner must be from 0 to 1.")
    return world


def simulate_turns(
    world: World, conversations: int, turns: int = 11, words: float = 30, seed: int = 0
) -> Turns:
    """`turns` turns a side in each conversation, of median length `words`, already measured."""
    if min(conversations, turns, words) < 1:
        raise InputError("Conversations, turns and words must each be at least 1.")
    rng = np.random.default_rng(seed)
    user = np.arange(conversations)
    heavy = int(world.heavy * conversations)
    user[:heavy] = user[:heavy] % _HEAVY_USERS
    counts, tokens = _speak(world, user, 2 * turns, words, rng)

    position = np.tile(np.arange(2 * turns), conversations)
    conversation = np.repeat(np.arange(conversations), 2 * turns)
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
    features = Features(
        values=counts.reshape(-1, len(RATES)),
        tokens=tokens.ravel(),
        names=tuple(RATES),
        kind="counts",
        usable=np.ones(len(position), dtype=bool),
        left_out={},
        about={"extractor": "simulation"},
    )
    return Turns.of(pd.DataFrame(layout), pd.DataFrame(described)).with_features(features)


def _speak(
    world: World, user: np.ndarray, length: int, words: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    shape = (len(user), len(RATES))
    base = np.log(np.array([*RATES.values()]) / (1 - sum(RATES.values())))
    # A heavy user brings the same habits, and the same task for the model, to every conversation.
    style = base + world.style * rng.normal(size=(2, *shape))[:, user]
    style += world.shared * rng.normal(size=shape)
    mood = rng.normal(size=(2, *shape))
    greeting = np.array([1, 0, 1.2, -0.8, -0.5, 0, -0.8, -0.6, -0.4, -0.3])
    size = rng.normal(size=len(user))
    counts = np.zeros((len(user), length, len(RATES) + 1), dtype=np.int32)
    for place in range(length):
        side = place % 2
        early = np.exp(-place / 8)
        mood[side] = _follow(mood[side], _PERSISTENCE, rng)
        odds = np.exp(style[side] + world.wander * mood[side] + world.drift * early * greeting)
        chance = np.column_stack([odds, np.ones(len(user))])
        chance /= chance.sum(axis=1, keepdims=True)
        if place:
            share = (world.user, world.model)[side] * (place / (length - 1) if world.growing else 1)
            heard = counts[:, place - 1]
            chance = (1 - share) * chance + share * heard / heard.sum(axis=1, keepdims=True)
        size = _follow(size, world.coupling, rng)
        tokens = np.ceil(words * np.exp(world.spread * size - 0.5 * world.drift * early)).astype(
            int
        )
        counts[:, place] = rng.multinomial(tokens, chance)
    return counts[..., :-1], counts.sum(axis=-1)


def _follow(last: np.ndarray, correlation: float, rng: np.random.Generator) -> np.ndarray:
    return correlation * last + np.sqrt(1 - correlation**2) * rng.normal(size=last.shape)
