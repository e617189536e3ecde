"""Rare words, such as "delve", scattered over a world's turns."""

import numpy as np

from accom_bayes.pairs import Turns
from accom_bayes.simulation.worlds import World

WORDS = ("delve", "tapestry", "realm", "pivotal", "intricate", "showcase", "foster", "nuanced")
_STRONGER = 2.5  # a rare word's log odds vary by so many times a category's


def rare_uses(world: World, turns: Turns, seed: int) -> np.ndarray:
    """By turn and word, whether it occurs. It suits some speakers, conversations and topics."""
    rng, shape = np.random.default_rng([seed, 3]), (len(turns.conversations), len(WORDS))
    shared, topic, *own = rng.normal(size=(4, *shape))
    heard, uses = np.full(shape, -np.inf), np.zeros((len(turns.turn), len(WORDS)), bool)
    for place in range(turns.position.max() + 1):
        topic = world.persistence * topic + np.sqrt(1 - world.persistence**2) * rng.normal(
            size=shape
        )
        odds = world.shared * shared + world.style * own[place % 2] + world.topic * topic
        if world.generic:
            odds *= 1 - np.exp(-(place + 0.5) / world.generic)
        rate = world.rare * np.exp(_STRONGER * odds) / np.exp(_STRONGER * odds).mean()
        if not place % 2:
            fading = 2 ** ((heard - place + 1) / world.half_life) if world.half_life else heard >= 0
            rate *= 1 + (world.adopts - 1) * fading
        rows = np.flatnonzero(turns.position == place)
        talk = turns.conversation[rows]
        uses[rows] = rng.poisson(rate[talk] * turns.features.tokens[rows, None]) > 0
        if place % 2:
            heard[talk] = np.where(uses[rows], place, heard[talk])
    return uses
