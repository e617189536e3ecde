"""Worlds with ratings that depend on following, or only on the rater, on length or on position."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import accom_bayes as ab
from accom_bayes.findings.columns import BY_TURN, MODERATION, WITHIN_PERSON

from .planting import Planted, mixed_in, plant
from .texts import Texts, words
from .worlds import World

OUTCOME = (
    *("goes_with_outcome", "goes_with_outcome_within_person"),
    *("unrelated_to_outcome", "association_range"),
)
_MODERATED = (*OUTCOME, "moderates")
_OF_TURNS = (*OUTCOME, "goes_with_turn_rating")
_CHATS_A_RATER = 5
_ECHO = 0.2  # the share of its words that an echoing reply takes from the turn before


def plant_ratings(world: World, texts: Texts, rng: np.random.Generator) -> Planted:
    """The world's conversations, with moderators and with these further columns.

    by_arm : goes with strength in arm B, and not in the smaller and noisier arm A.
    by_age : goes with strength the more, the higher the age.
    by_position : each turn's. It rises, dips early and jumps at the end, from the chat's own level.
    by_length : each turn's. It goes with the lengths of that turn and of the one before.
    """
    planted = plant(world, texts, rng)
    messages, follows = planted.messages, planted.truth.dependence["strength"]
    chats = messages.groupby("conversation")
    chat, size = chats.ngroup().to_numpy(), chats.ngroups

    def by_chat() -> np.ndarray:
        return rng.normal(size=size)[chat]

    def by_turn() -> np.ndarray:
        return rng.normal(size=len(chat))

    in_b, age, strength = by_chat() > -0.5, by_chat(), messages["strength"] - 1
    place, from_end = chats.cumcount(), chats.cumcount(ascending=False)
    course = np.sqrt(place) - 2 * place.isin([4, 5]) + 2 * (from_end < 2)
    length = np.log1p(messages["text"].str.split().str.len())
    length += length.groupby(chat).shift(fill_value=0) / 2
    rated = messages.assign(
        arm=np.where(in_b, "B", "A"),
        site=np.array(["north", "south", "west"])[np.digitize(by_chat(), [-0.5, 0.3])],
        age=40 + 10 * age,
        by_arm=np.where(in_b, strength + 0.3 * by_chat(), by_chat()),
        by_age=strength * (1 + age) + 0.3 * by_chat(),
        by_position=course + by_chat() + 0.3 * by_turn(),
        by_length=length + 0.3 * by_turn(),
    )
    moderated = ["by_arm", "by_age", f"by_arm: {MODERATION}", f"by_age: {MODERATION}"]
    return _depending(planted, rated, dict.fromkeys(moderated, follows))


def plant_raters(world: World, texts: Texts, rng: np.random.Generator) -> Planted:
    """Each person rates several chats, and all of them alike but for noise.

    Where the world has no people, each gets chats of about the same strength. `generosity` is
    drawn at random. `enthusiasm` is the person's mean strength, so it goes with following from
    one person to another, and not among one person's chats.
    """
    planted = plant(world, texts, rng)
    messages = planted.messages
    if "user_id" not in messages:
        rank = messages["strength"].rank(method="dense").fillna(0).astype(int)
        messages = messages.assign(user_id="u" + (rank // _CHATS_A_RATER).astype(str))
    person, chat = (pd.factorize(messages[name])[0] for name in ("user_id", "conversation"))
    noise = rng.normal(0, 0.3, (2, chat.max() + 1))[:, chat]
    strength = messages.drop_duplicates("conversation").groupby("user_id")["strength"].mean()
    rated = messages.assign(
        generosity=rng.normal(size=person.max() + 1)[person] + noise[0],
        enthusiasm=messages["user_id"].map(strength) + noise[1],
    )
    follows = planted.truth.dependence["strength"]
    return _depending(planted, rated, {"enthusiasm": follows, f"enthusiasm: {WITHIN_PERSON}": 0})


def plant_echoes(world: World, texts: Texts, rng: np.random.Generator) -> Planted:
    """Half of the turns echo the one before, and have a higher `by_echo`."""
    planted = plant(world, texts, rng)
    messages = planted.messages
    echoes = (rng.random(len(messages)) < 0.5) & messages["conversation"].duplicated()
    spoken: list[list[str]] = [[]]
    for text, echo in zip(messages["text"], echoes, strict=True):
        spoken.append(mixed_in(words(text), spoken[-1], _ECHO * echo, rng))
    rated = messages.assign(
        text=["".join(turn).strip() for turn in spoken[1:]],
        by_echo=echoes + rng.normal(0, 0.5, len(messages)),
    )
    return _depending(planted, rated, {"by_echo": 1, f"by_echo: {BY_TURN}": 1})


def _depending(planted: Planted, messages: pd.DataFrame, signs: dict[str, int]) -> Planted:
    return Planted(messages, replace(planted.truth, dependence=planted.truth.dependence | signs))


def _command(
    column: str, kinds: tuple[str, ...], planter: Callable[..., Planted], **options: Any
) -> tuple[Any, ...]:
    """The fields of a `Command`."""
    return partial(ab.outcome, column=column, **options), kinds, 1, planter, column


OUTCOME_COMMANDS = {
    "outcome of a generous rater": _command("generosity", OUTCOME, plant_raters),
    "outcome of a rater who follows": _command("enthusiasm", OUTCOME, plant_raters),
    "outcome by position": _command("by_position", _OF_TURNS, plant_ratings),
    "outcome by length": _command("by_length", _OF_TURNS, plant_ratings),
    "outcome by echo": _command("by_echo", _OF_TURNS, plant_echoes),
    "outcome, idle groups": _command("liking", _MODERATED, plant_ratings, moderator="site"),
    "outcome, idle number": _command("liking", _MODERATED, plant_ratings, moderator="age"),
    "outcome, by arm": _command("by_arm", _MODERATED, plant_ratings, moderator="arm"),
    "outcome, by age": _command("by_age", _MODERATED, plant_ratings, moderator="age"),
}
