"""Experiments with three arms and a primary question. A and B are alike, and C may differ."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product
from math import nan

import numpy as np
import pandas as pd

from accom_bayes.findings import PAIR
from accom_bayes.findings.truth import Following, Truth
from accom_bayes.statement import Finding

from .planting import Planted, mixed_in, plant
from .texts import Chat, Texts, words
from .worlds import SIDES, World

ARMS = ("A", "B", "C")
LABELS = ("opener", "responder")
_MOST = 450  # conversations in all
_KEPT_WHEN_TERSE = 0.35
_SMALL_ARM = 12  # people
_FOLLOWERS, _THEIR_STRENGTH = 0.15, 3  # where only a few follow
# By change: the side whose following rises in arm C, and by how much.
_ADDED = {
    "last turn": ("model", Following(last_turn=0.1)),
    "history": ("model", Following(history=0.3)),
    "user follows": ("user", Following(last_turn=0.15)),
}
# By change: the side that says less, and in which arms.
_TERSE = {"terser": ("model", "C"), "wordier": ("model", "AB"), "longer prompts": ("user", "AB")}


def plant_experiment(
    world: World,
    texts: Texts,
    rng: np.random.Generator,
    within: bool = False,
    labels: bool = False,
    uneven: bool = False,
    small: bool = False,
) -> Planted:
    """Each person is in one arm; or `within`, has five conversations that cover all three.

    In a `varied` world a person's shares are multiplied by their own strength, in every arm.
    With `labels`, the speakers have no roles. If `uneven`, within people, half of them follow, and
    have most of their chats in C; the rest have most in A. If `small`, between people, a few
    follow, and C has only a dozen people.
    """
    people = "repeated" if within else "strangers" if world.people == "one pair" else world.people
    size = min(len(ARMS) * world.conversations, _MOST)
    idle = replace(world, user=0.0, model=0.0, people=people, conversations=size)
    unheard = plant(idle, texts, rng)
    truths = {arm: _truth(world, arm, unheard.truth) for arm in ARMS}
    messages = unheard.messages
    conversation = pd.factorize(messages["conversation"])[0]
    person = pd.factorize(messages.get("user_id", messages["conversation"]))[0]
    arm = np.array(ARMS)[(conversation if within else person) % len(ARMS)]
    strength = rng.uniform(0, 2, person.max() + 1) ** world.varied
    if uneven:
        strength = 2.0 * (np.arange(len(strength)) % 2)
        nth = pd.Series(conversation).groupby(person).rank(method="dense").to_numpy()
        arm = np.where(nth <= len(ARMS), arm, np.where(strength[person] > 0, "C", "A"))
    if small:
        strength = _THEIR_STRENGTH * (rng.random(len(strength)) < _FOLLOWERS)
        arm = np.where(person < _SMALL_ARM, "C", np.array(ARMS)[person % 2])
    text = messages["text"].to_numpy(object).copy()
    for rows in messages.groupby(conversation).indices.values():
        own_arm, chat = arm[rows[0]], [*map(words, text[rows])]
        chat = _cut_short(chat, _terse_side(world, own_arm))
        spoken = _followed(chat, truths[own_arm], strength[person[rows[0]]], rng)
        text[rows] = ["".join(turn).strip() for turn in spoken]
    messages = messages.assign(text=text, arm=arm)
    if labels:
        opens = messages["role"] == "user"
        messages["role"] = np.where(opens, *LABELS)
        if "user_id" in messages:
            messages["user_id"] = messages["user_id"].where(opens)
        truths = {
            name: replace(truth, sides=dict(zip(LABELS, map(truth.sides.get, SIDES), strict=True)))
            for name, truth in truths.items()
        }
    return Planted(messages, replace(truths["A"], groups=truths))


def _truth(world: World, arm: str, unheard: Truth) -> Truth:
    reach = "history" if world.reach == "history" else "last_turn"
    sides = {side: replace(unheard.sides[side], **{reach: getattr(world, side)}) for side in SIDES}
    if arm == "C" and world.change in _ADDED:
        side, added = _ADDED[world.change]
        own = sides[side]
        sides[side] = replace(
            own, last_turn=own.last_turn + added.last_turn, history=own.history + added.history
        )
    return replace(unheard, sides=sides, terse=bool(_terse_side(world, arm)))


def _terse_side(world: World, arm: str) -> str | None:
    side, arms = _TERSE.get(world.change, (None, ""))
    return side if arm in arms else None


def _cut_short(chat: Chat, side: str | None) -> Chat:
    return [
        turn[: int(np.ceil(_KEPT_WHEN_TERSE * len(turn)))] if SIDES[place % 2] == side else turn
        for place, turn in enumerate(chat)
    ]


def _followed(chat: Chat, truth: Truth, strength: float, rng: np.random.Generator) -> Chat:
    spoken = chat[:1]
    for place, turn in enumerate(chat[1:], 1):
        own = truth.sides[SIDES[place % 2]]
        history = [word for earlier in spoken[::-2] for word in earlier] if own.history else []
        turn = mixed_in(turn, history, own.history * strength, rng)
        spoken.append(mixed_in(turn, spoken[-1], own.last_turn * strength, rng))
    return spoken


def experiment_candidates(kinds: tuple[str, ...], truth: Truth) -> Iterator[Finding]:
    """Findings of each kind for each two arms, in the primary question's side and term."""
    direction = "model" if "model" in truth.sides else PAIR
    term = "uptake" if "tracking_differs" in kinds else "beta1"
    for kind, (versus, group), sign in product(kinds, combinations(ARMS, 2), (1, -1)):
        yield {
            **{"kind": kind, "direction": direction, "term": term},
            **{"group": group, "versus": versus, "estimate": sign, "lower": nan, "upper": nan},
        }
