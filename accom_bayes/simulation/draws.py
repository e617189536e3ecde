"""Other draws of a simulated model's replies, as `accom replay` would log them."""

import numpy as np
import pandas as pd

from accom_bayes.errors import InputError
from accom_bayes.simulation.counts import RATES, Simulated
from accom_bayes.simulation.words import THANK, worded
from accom_bayes.simulation.worlds import World

_STYLE, _ADDED = "politeness", f"\n\n{THANK.capitalize()} you."


def other_draws(
    world: World, made: Simulated, text: np.ndarray, unseen: int, rng: np.random.Generator
) -> pd.DataFrame:
    """By turn, `unseen` and `restyled`: the reply drawn again, and once after a politer prompt."""
    if world.roles > 2 or world.quoting or world.rare or world.half_life:
        raise InputError(
            "Unseen replies can be simulated only where a model follows the last turn."
        )
    replies = np.flatnonzero(made.turns.direction == "model")
    words, chance = made.counts[replies].sum(axis=1), made.chances[replies]
    again = [worded(rng.multinomial(words, chance), rng) for _ in range(unseen)]

    # The model takes its share from the changed prompt, in place of the one that was sent.
    prompt, chance = (np.pad(each, ((0, 0), (0, 1))) for each in (made.counts[replies - 1], chance))
    polite = prompt + np.isin([*RATES, "other", THANK], ["you", THANK])
    before, after = (each / each.sum(axis=1, keepdims=True) for each in (prompt, polite))
    chance = (chance + made.shares[replies, None] * (after - before)).clip(0)
    answers = worded(rng.multinomial(words, chance), rng)
    restyled = [
        [{"style": _STYLE, "prompt": said + _ADDED, "reply": answer}]
        for said, answer in zip(text[replies - 1], answers, strict=True)
    ]
    drawn = {"unseen": [*map(list, zip(*again, strict=True))], "restyled": restyled}
    return pd.DataFrame(drawn, replies)
