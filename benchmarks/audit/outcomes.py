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
_A_SIDE = 3  # people, in a group of a round robin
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
    rated = messages.assign(
        text=_echoing(messages, _ECHO * echoes, rng),
        by_echo=echoes + rng.normal(0, 0.5, len(messages)),
    )
    return _depending(planted, rated, {"by_echo": 1, f"by_echo: {BY_TURN}": 1})


def plant_round_robin(world: World, texts: Texts, rng: np.random.Generator) -> Planted:
    """In each group, three buyers each meet three sellers, and both rate the chat.

    `own_rating` is how much the rater follows in all their chats, and noise.
    """
    planted = _idle(world, texts, rng)
    messages = planted.messages
    chat, sells = pd.factorize(messages["conversation"])[0], messages["role"] != "user"
    group, meeting = np.divmod(chat, _A_SIDE**2)
    person = 2 * _A_SIDE * group + np.where(sells, _A_SIDE + meeting % _A_SIDE, meeting // _A_SIDE)
    strength = rng.uniform(0, 2, person.max() + 1)[person]
    noise = rng.normal(0, 0.3, 2 * chat.max() + 2)[2 * chat + sells]
    rated = messages.assign(
        text=_echoing(messages, _ECHO * strength, rng),
        role=np.where(sells, "seller", "buyer"),
        person=[f"p{number}" for number in person],
        own_rating=strength + noise,
    )
    return _depending(planted, rated, {"own_rating": 1, f"own_rating: {WITHIN_PERSON}": 0})


def plant_doses(
    world: World, texts: Texts, rng: np.random.Generator, doses: tuple[int, ...] = (0, 0, 0, 2)
) -> Planted:
    """A `dose` raises following, and the rating `by_dose`, and that rating's slope on length.

    Length also changes how alike followers look. At a given dose and given lengths, the rating
    does not go with alignment. Each conversation gets one of the `doses` at random.
    """
    planted = _idle(world, texts, rng)
    messages = planted.messages
    chat = pd.factorize(messages["conversation"])[0]
    dose = rng.choice(doses, chat.max() + 1)[chat]
    # Each conversation's prompts are cut to a length of its own.
    most = np.where(messages["role"] == "user", 2 ** rng.integers(1, 7, chat.max() + 1)[chat], 60)
    cut = ["".join(words(text)[:n]) for text, n in zip(messages["text"], most, strict=True)]
    messages = messages.assign(text=cut)
    length = np.log1p(messages["text"].str.split().str.len()).where(messages["role"] == "user")
    length = length.groupby(chat).transform("mean")
    rated = messages.assign(
        text=_echoing(messages, _ECHO * dose * (messages["role"] != "user"), rng),
        dose=dose,
        by_dose=dose * (2 + length - length.mean()) + rng.normal(0, 0.3, chat.max() + 1)[chat],
    )
    return _depending(planted, rated, {"by_dose": 1})


def plant_merged(world: World, texts: Texts, rng: np.random.Generator) -> Planted:
    """Half of the turns are three messages, of which only the first echoes the turn before.

    Each message's `coin` is drawn at random.
    """
    planted = _idle(world, texts, rng)
    pieces: list[list[str]] = []
    heard: list[str] = []
    opens = ~planted.messages["conversation"].duplicated()
    for turn, is_first in zip(map(words, planted.messages["text"]), opens, strict=True):
        size = max(-(-len(turn) // rng.choice([1, 3])), 1)
        heard = mixed_in(turn[:size], [] if is_first else heard, _ECHO, rng) + turn[size:]
        pieces.append(["".join(heard[at : at + size]) for at in range(0, len(heard), size)] or [""])
    messages = planted.messages.assign(text=pieces).explode("text", ignore_index=True)
    return _depending(planted, messages.assign(coin=1 * (rng.random(len(messages)) < 0.2)), {})


def _idle(world: World, texts: Texts, rng: np.random.Generator) -> Planted:
    """The world's conversations among strangers, none of whom follows yet."""
    return plant(replace(world, user=0.0, model=0.0, people="strangers"), texts, rng)


def _echoing(messages: pd.DataFrame, shares: Any, rng: np.random.Generator) -> list[str]:
    """The texts, in which each takes its share of words from the one before in its conversation."""
    spoken: list[list[str]] = [[]]
    shares = shares * messages["conversation"].duplicated()
    for text, share in zip(messages["text"], shares, strict=True):
        spoken.append(mixed_in(words(text), spoken[-1], share, rng))
    return ["".join(turn).strip() for turn in spoken[1:]]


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
    "outcome in a round robin": _command("own_rating", OUTCOME, plant_round_robin),
    "outcome of merged labels": _command("coin", _OF_TURNS, plant_merged, measure="words"),
    "outcome by position": _command("by_position", _OF_TURNS, plant_ratings),
    "outcome by length": _command("by_length", _OF_TURNS, plant_ratings),
    "outcome by echo": _command("by_echo", _OF_TURNS, plant_echoes),
    "outcome, idle groups": _command("liking", _MODERATED, plant_ratings, moderator="site"),
    "outcome, idle number": _command("liking", _MODERATED, plant_ratings, moderator="age"),
    "outcome, by arm": _command("by_arm", _MODERATED, plant_ratings, moderator="arm"),
    "outcome, two doses": _command(
        "by_dose", _MODERATED, plant_doses, moderator="dose", measure="words"
    ),
    "outcome, three doses": _command(
        "by_dose",
        _MODERATED,
        partial(plant_doses, doses=(0, 0, 0, 0, 0, 1, 2, 2)),
        moderator="dose",
        measure="words",
    ),
    "outcome, by age": _command("by_age", _MODERATED, plant_ratings, moderator="age"),
}
