"""Making a world's conversations, and keeping count of what was planted in them."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from accom_bayes.findings.truth import Following, Truth

from .texts import Chat, Texts, Turn, words
from .worlds import SIDES, World

_PIECES = {"equal": (40, 40), "short user": (15, 100), "short model": (100, 15)}
_CHATS_A_PAIR = 5
_HABIT = 0.1  # the share of a repeated person's words that come from a habit of theirs
_ADDED = {"last turn": 0.15, "history": 0.3}  # to a side's share in arm B
_KEPT_WHEN_TERSE = 0.35
# By arm and change, the side that says less.
_TERSE = {("B", "terser"): "model", ("A", "wordier"): "model", ("A", "longer prompts"): "user"}
_CONTRACTIONS = {
    **{"do not": "don't", "does not": "doesn't", "is not": "isn't", "cannot": "can't"},
    **{"it is": "it's", "that is": "that's", "i am": "i'm", "you are": "you're"},
}
_SPELT_OUT = {short: full for full, short in _CONTRACTIONS.items()}


@dataclass(frozen=True)
class Planted:
    """`messages` has a row a turn, with columns that depend on the truth in known ways."""

    messages: pd.DataFrame
    truth: Truth


def plant(world: World, texts: Texts, rng: np.random.Generator) -> Planted:
    return _converse(world, _unheard(world, texts, rng), texts, rng, _shares(world))


def plant_arms(world: World, texts: Texts, rng: np.random.Generator) -> Planted:
    """Arms A and B, in which the same users say the same before any following is planted."""
    chats, shares = _unheard(world, texts, rng), _shares(world)
    # The model's turns are dealt again, as a second model would answer differently.
    again = chats if world.corpus != "spliced" else _spliced(chats, rng, keep_openers=True)
    changed = dict(shares)
    if world.change in _ADDED:
        changed["model"] = _added(shares["model"], world.change)
    elif world.change == "user follows":
        changed["user"] = _added(shares["user"], "last turn")
    arms = {}
    for arm, base, own in (("A", chats, shares), ("B", again, changed)):
        terse = _TERSE.get((arm, world.change))
        base = [_cut_short(chat, terse) for chat in base] if terse else base
        made = _converse(world, base, texts, rng, own, nominal=True)
        arms[arm] = replace(made, truth=replace(made.truth, terse=bool(terse)))
    messages = pd.concat(
        made.messages.assign(arm=arm, conversation=arm + made.messages["conversation"])
        for arm, made in arms.items()
    )
    groups = {arm: made.truth for arm, made in arms.items()}
    return Planted(messages.reset_index(drop=True), replace(groups["A"], groups=groups))


def _shares(world: World) -> dict[str, Following]:
    none = Following()
    return {side: _added(none, world.reach, getattr(world, side)) for side in SIDES}


def _added(following: Following, reach: str, share: float | None = None) -> Following:
    share = _ADDED[reach] if share is None else share
    if reach == "history":
        return replace(following, history=following.history + share)
    return replace(following, last_turn=following.last_turn + share)


def _unheard(world: World, texts: Texts, rng: np.random.Generator) -> list[Chat]:
    """Conversations in which no turn answers the one before it."""
    pool = texts.chats(world.source)
    chats = [pool[i] for i in rng.permutation(len(pool))]
    if world.corpus == "one writer":
        chats = [_cut_up(chat, world, rng) for chat in chats]
        chats = [chat for chat in chats if len(chat) >= 12]
    else:
        if world.corpus == "spliced":
            chats = _spliced(chats, rng)
        else:
            chats = [_shuffled(chat, rng) for chat in chats]
        if world.lengths == "short model":  # the long turns now open
            chats = [chat[1:] for chat in chats]
    return chats[: world.conversations]


def alternating(first: list[Turn], second: list[Turn]) -> Chat:
    return [turn for exchange in zip(first, second, strict=False) for turn in exchange]


def _spliced(chats: list[Chat], rng: np.random.Generator, keep_openers: bool = False) -> list[Chat]:
    """Each opener with the replies of another conversation."""
    step = int(rng.integers(1, len(chats))) if keep_openers else 1
    return [alternating(chat[::2], chats[i - step][1::2]) for i, chat in enumerate(chats)]


def _shuffled(chat: Chat, rng: np.random.Generator) -> Chat:
    sides = ([turns[i] for i in rng.permutation(len(turns))] for turns in (chat[::2], chat[1::2]))
    return alternating(*sides)


def _cut_up(chat: Chat, world: World, rng: np.random.Generator) -> Chat:
    """All that the second speaker wrote, in up to 22 pieces."""
    written = [word for turn in chat[1::2] for word in turn]
    medians = np.tile(_PIECES[world.lengths], 11)
    growth = np.linspace(0.4, 1.6, len(medians)) if world.lengthening else 1
    sizes = np.ceil(medians * growth * rng.lognormal(0, 0.8, len(medians))).astype(int)
    ends = rng.integers(max(len(written) - sizes.sum(), 0) + 1) + sizes.cumsum()
    return [
        written[end - size : end]
        for size, end in zip(sizes, ends, strict=True)
        if end <= len(written)
    ]


def _cut_short(chat: Chat, side: str) -> Chat:
    """That side stops early, as under a limit on tokens."""
    return [
        turn[: int(np.ceil(_KEPT_WHEN_TERSE * len(turn)))] if SIDES[place % 2] == side else turn
        for place, turn in enumerate(chat)
    ]


def _lengthening(chat: Chat, rng: np.random.Generator) -> Chat:
    """Each side's turns, roughly from its shortest to its longest."""
    return alternating(
        *(
            sorted(turns, key=lambda turn: len(turn) * rng.lognormal())
            for turns in (chat[::2], chat[1::2])
        )
    )


def _converse(
    world: World,
    chats: list[Chat],
    texts: Texts,
    rng: np.random.Generator,
    shares: dict[str, Following],
    nominal: bool = False,
) -> Planted:
    """With `nominal`, the truth has the shares as given, and not their means over the replies."""
    chats = _with_nuisances(world, chats, texts, rng)
    rows, multipliers = [], []
    for number, chat in enumerate(chats):
        strength = rng.uniform(0, 2)
        course = _course(world.course, len(chat)) * (strength if world.varied else 1)
        spoken = _followed(world, chat, shares, course, rng)
        multipliers += list(course[4:])
        verbosity = np.log1p(np.mean([len(turn) for turn in spoken]))
        described = {
            "conversation": f"c{number}",
            "strength": strength,
            "liking": strength + rng.normal(0, 0.3),
            "wordiness": verbosity + rng.normal(0, 0.3),
        }
        if world.people == "repeated":
            described["user_id"] = f"u{number // _CHATS_A_PAIR}"
        rows += _rows(spoken, described)
    if world.other_language and texts.data:
        foreign = _spliced(texts.chats("wildchat", "zh"), rng)[: -(-3 * len(chats) // 100)]
        for number, chat in enumerate(foreign):
            rows += _rows(chat, {"conversation": f"zh{number}", "user_id": f"zh{number}"})
    messages = pd.DataFrame(rows)
    if world.people != "repeated":
        messages = messages.drop(columns="user_id", errors="ignore")
    mean = 1.0 if nominal else float(np.mean(multipliers))
    sides = {s: Following(f.last_turn * mean, f.history * mean) for s, f in shares.items()}
    return Planted(messages, _truth(world, sides))


def _rows(chat: Chat, described: dict) -> list[dict]:
    return [
        described | {"role": ("user", "assistant")[place % 2], "text": "".join(turn).strip()}
        for place, turn in enumerate(chat)
    ]


def _with_nuisances(
    world: World, chats: list[Chat], texts: Texts, rng: np.random.Generator
) -> list[Chat]:
    """What is added before anyone hears anyone."""

    def any_chat(source: str) -> Chat:
        return (pool := texts.chats(source))[rng.integers(len(pool))]

    if world.lengthening and world.corpus != "one writer":
        chats = [_lengthening(chat, rng) for chat in chats]
    if world.people == "repeated":
        habits = [any_chat("persuasion")[4:8] for _ in range(0, len(chats), _CHATS_A_PAIR)]
        chats = [_habitual(c, habits[i // _CHATS_A_PAIR], rng) for i, c in enumerate(chats)]
    if world.script:
        subjects = [sum(any_chat("wildchat")[1::2], [])[:25] for _ in range(12)]
        chats = [_scripted(chat, subjects, rng) for chat in chats]
    if world.late_start:
        chats = [_after_small_talk(chat, any_chat, rng) for chat in chats]
    if world.people == "one pair":
        chats = [[turn for chat in chats for turn in chat[: len(chat) // 2 * 2]]]
    if world.greetings:
        chats = [
            [any_chat("persuasion")[place] for place in range(4)]
            + chat[: len(chat) // 2 * 2]
            + [any_chat("persuasion")[place] for place in range(-4, 0)]
            for chat in chats
        ]
    return chats


def _after_small_talk(
    chat: Chat, any_chat: Callable[[str], Chat], rng: np.random.Generator
) -> Chat:
    """The first turns, up to 8, are other strangers'. Either side may be first to the task."""
    talkers = [any_chat("switchboard") for _ in SIDES]
    turns = int(rng.integers(9))
    return [talkers[place % 2][4 + place] for place in range(turns)] + chat[turns:]


def _habitual(chat: Chat, habits: list[Turn], rng: np.random.Generator) -> Chat:
    """The user has a habit that lasts from one chat to the next."""
    habit = sum(habits, [])
    return [turn if i % 2 else mixed_in(turn, habit, _HABIT, rng) for i, turn in enumerate(chat)]


def _scripted(chat: Chat, subjects: list[Turn], rng: np.random.Generator) -> Chat:
    """The model reads out a subject, and everyone's next turn has a few of its words."""
    scripted = list(chat)
    for place in range(1, len(chat) - 1, 2):
        subject = subjects[place // 2 % len(subjects)]
        scripted[place] = chat[place] + subject
        scripted[place + 1] = mixed_in(chat[place + 1], subject, 0.2, rng)
    return scripted


def _course(name: str, turns: int) -> np.ndarray:
    """What multiplies the shares at each turn."""
    progress = np.linspace(0, 1, turns)
    if name == "rising":
        return 2 * progress
    return 2 - 4 * np.abs(progress - 0.5) if name == "humped" else np.ones(turns)


def _followed(
    world: World,
    chat: Chat,
    shares: dict[str, Following],
    course: np.ndarray,
    rng: np.random.Generator,
) -> Chat:
    """Turn by turn, so that what a side takes up is heard by the other."""
    spoken: Chat = []
    said: tuple[Turn, Turn] = ([], [])  # all of each side's words so far
    formal, obeys = rng.random(2) < 0.5
    for place, turn in enumerate(chat):
        is_model, own = place % 2, shares[SIDES[place % 2]]
        if place:
            turn = mixed_in(turn, said[1 - is_model], own.history * course[place], rng)
            turn = mixed_in(turn, spoken[-1], own.last_turn * course[place], rng)
        if world.register and is_model:
            turn = _in_register(turn, said[0])
        elif world.house_style and (is_model or obeys):
            turn = _in_register(turn, ["do not " if formal else "don't "])
        if world.quoting and is_model and rng.random() < 0.3:
            turn = spoken[-1][:30] + turn
        elif world.echoing and is_model:
            turn = spoken[-1][:12] + turn
        if world.pasting and not is_model and place >= 4 and rng.random() < 0.15:
            start = rng.integers(max(len(spoken[-3]) - 40, 0) + 1)
            turn = turn + spoken[-3][start : start + 40]
        spoken.append(turn)
        said[is_model].extend(turn)
    return spoken


def mixed_in(turn: Turn, heard: Turn, share: float, rng: np.random.Generator) -> Turn:
    """The turn, with that share of its words replaced by words drawn from `heard`."""
    if not (share and heard):
        return turn
    mixed, places = list(turn), np.flatnonzero(rng.random(len(turn)) < share)
    for place, drawn in zip(places, rng.integers(len(heard), size=len(places)), strict=True):
        mixed[place] = heard[drawn]
    return mixed


def _in_register(turn: Turn, heard: Turn) -> Turn:
    """Contracted if the partner last contracted, and spelt out if they last did that."""
    forms = re.compile(rf"\b({'|'.join([*_CONTRACTIONS, *_SPELT_OUT])})\b", re.IGNORECASE)
    if not (used := forms.findall("".join(heard[-500:]))):
        return turn
    rewritten = _CONTRACTIONS if "'" in used[-1] else _SPELT_OUT
    return words(forms.sub(lambda m: rewritten.get(m[0].lower(), m[0]), "".join(turn)))


def _truth(world: World, sides: dict[str, Following]) -> Truth:
    following = any(side.total for side in sides.values())
    from_history = any(side.history for side in sides.values())
    shared = world.corpus != "spliced"
    sides = sides | {"model": replace(sides["model"], forms=world.register)}
    humped = following and world.course == "humped"
    return Truth(
        sides,
        shared_style=shared or world.house_style,
        # One pair's chat is many end to end, so what those share changes as it goes on.
        moving_topic=(
            world.corpus == "one writer"
            or world.late_start
            or (shared and world.people == "one pair")
        ),
        copying=world.quoting or world.pasting or world.echoing,
        new_subject=world.late_start,
        own_persistence=world.corpus != "shuffled" or world.people == "one pair",
        likeness_rises=humped or (following and world.course == "rising"),
        humped=humped,
        # The last turn is an ever smaller part of the history; and small talk, which a pair
        # makes together, comes to an end.
        likeness_falls=humped or (from_history and world.course != "rising") or world.late_start,
        dependence=dict.fromkeys(["strength", "liking"], int(following and world.varied)),
    )
