"""Worlds for partners' habits and unseen replies, in real text with planted shares."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import accom_bayes as ab
from accom_bayes.findings.truth import Following, Truth

from .planting import Planted, mixed_in
from .texts import Texts, Turn, words

_SHARES = (0.0, 0.1, 0.3)
_TOPIC, _HABIT = 0.15, 0.25  # the shares of words that come from a subject, and from a habit
_EXCHANGES = 8
MISMATCHES = ("none", "follows less", "follows more", "terser", "other style", "best of two")


@dataclass(frozen=True)
class DesignWorld:
    """
    Attributes
    ----------
    design : `unseen`, `partners`, or `assigned partners`, who meet at random.
    user, model : the share of that side's words that come from the partner's last turn.
    reach : with partners, those words may come from the partner's whole `history` instead.
    rising : the shares rise from 0, to twice that by the last turn.
    topic : both sides draw on a subject, which changes every few turns.
    pasting : 15% of the user's turns paste 40 words of the reply that they answer.
    matching_length : the user's turn is cut to the length of the one that it answers.
    like_seeks_like : with partners, people meet those whose rates are nearest their own.
    meetings : with partners, how many each person has on average.
    unseen : draws for each reply.
    leaving : the user leaves after a short reply, half of the time.
    mismatch : how the unseen draws differ from the seen one.
    """

    design: str = "unseen"
    source: str = "wildchat"
    conversations: int = 300
    user: float = 0.0
    model: float = 0.0
    reach: str = "last turn"
    rising: bool = False
    topic: bool = False
    pasting: bool = False
    matching_length: bool = False
    like_seeks_like: bool = False
    meetings: int = 0
    unseen: int = 0
    leaving: bool = False
    mismatch: str = "none"

    @classmethod
    def drawn(cls, design: str, rng: np.random.Generator) -> "DesignWorld":
        def chance(p: float) -> bool:
            return bool(rng.random() < p)

        if design != "unseen":
            own = {"like_seeks_like": design == "partners" and chance(0.6)}
            own["meetings"] = int(rng.choice([3, 8]))
            own["reach"] = str(rng.choice(["last turn", "history"], p=[0.35, 0.65]))
            sources, sizes = ("switchboard", "callers", "persuasion"), (150, 600)
        else:
            own = {"unseen": int(rng.choice([1, 3])), "leaving": chance(0.25)}
            own["mismatch"] = str(rng.choice(MISMATCHES, p=[0.7] + [0.06] * 5))
            sources, sizes = ("wildchat", "wildchat", "persuasion"), (40, 300)
        return cls(
            design=design,
            source=str(rng.choice(sources)),
            conversations=int(rng.choice(sizes)),
            user=float(rng.choice(_SHARES, p=[0.55, 0.3, 0.15])),
            model=float(rng.choice(_SHARES)),
            rising=chance(0.2),
            topic=chance(0.7),
            pasting=chance(0.2),
            matching_length=chance(0.2),
            **own,
        )

    def share(self, side: str, exchange: int) -> float:
        return getattr(self, side) * (2 * exchange / (_EXCHANGES - 1) if self.rising else 1)

    @property
    def truth(self) -> Truth:
        sides = {"client": Following(self.user), "counsellor": Following(self.model)}
        if self.design == "unseen":  # which says nothing of the model
            sides = {"user": Following(self.user)}
        return Truth(sides, moving_topic=self.topic, likeness_rises=self.rising)


def plant_design(world: DesignWorld, texts: Texts, rng: np.random.Generator) -> Planted:
    plant = _with_unseen if world.design == "unseen" else _with_partners
    return Planted(plant(world, texts, rng), world.truth)


def _pick[T](items: list[T], rng: np.random.Generator) -> T:
    return items[rng.integers(len(items))]


def _subjects(world: DesignWorld, texts: Texts, rng: np.random.Generator) -> list[Turn]:
    """One for each exchange, or none."""
    subjects: list[Turn] = [[]]
    for exchange in range(_EXCHANGES + 1):
        changes = world.topic and (not exchange or rng.random() < 0.4)
        new = _pick(_pick(texts.chats("wildchat"), rng)[1::2], rng)[:40]
        subjects.append(new if changes else subjects[-1])
    return subjects[1:]


def _users_turn(
    world: DesignWorld, turn: Turn, heard: Turn, exchange: int, rng: np.random.Generator
) -> Turn:
    if world.matching_length and heard:
        turn = turn[: len(heard)]
    turn = mixed_in(turn, heard, world.share("user", exchange), rng)
    if world.pasting and rng.random() < 0.15:
        start = rng.integers(max(len(heard) - 40, 0) + 1)
        turn = turn + heard[start : start + 40]
    return turn


def _text(turn: Turn) -> str:
    return "".join(turn).strip()


def _with_unseen(world: DesignWorld, texts: Texts, rng: np.random.Generator) -> pd.DataFrame:
    """A draw is one of a stranger's replies, moved by the subject and by the user's turn."""
    pool, log = texts.chats(world.source), []
    order = rng.permutation(len(pool))[: world.conversations]
    for own, other in zip(order, np.roll(order, 1), strict=True):
        subjects, heard, messages = _subjects(world, texts, rng), [], []
        for exchange, turn in enumerate(pool[own][::2][:_EXCHANGES]):
            turn = mixed_in(turn, subjects[exchange], _TOPIC, rng)
            turn = _users_turn(world, turn, heard, exchange, rng)
            heard, *unseen = (
                _draw(world, pool[other][1::2], turn, subjects[exchange], number == 0, rng)
                for number in range(1 + world.unseen)
            )
            if world.mismatch == "best of two" and _overlap(unseen[0], turn) > _overlap(
                heard, turn
            ):
                heard, unseen[0] = unseen[0], heard
            messages += [
                {"role": "user", "content": _text(turn)},
                {"role": "assistant", "content": _text(heard), "unseen": [*map(_text, unseen)]},
            ]
            if world.leaving and len(heard) < 20 and rng.random() < 0.5:
                break
        log.append({"id": f"c{own}", "messages": messages})
    return pd.DataFrame(log)


def _draw(
    world: DesignWorld,
    replies: list[Turn],
    prompt: Turn,
    subject: Turn,
    seen: bool,
    rng: np.random.Generator,
) -> Turn:
    mismatch = "none" if seen else world.mismatch
    share = world.model + 0.1 * (world.mismatch == ("follows less" if seen else "follows more"))
    reply = mixed_in(_pick(replies, rng), subject, _TOPIC, rng)
    if mismatch == "terser":
        reply = reply[: len(reply) // 2 + 1]
    elif mismatch == "other style":
        reply = mixed_in(reply, words("well I think that we can not really say"), 0.1, rng)
    return mixed_in(reply, prompt, share, rng)


def _overlap(reply: Turn, prompt: Turn) -> float:
    said = set(prompt)
    return sum(word in said for word in reply) / max(len(reply), 1)


def _with_partners(world: DesignWorld, texts: Texts, rng: np.random.Generator) -> pd.DataFrame:
    """Clients meet counsellors. Each side's turns are said in no answer to the other's."""
    people = _people(world, texts, rng)
    half, rows = len(people) // 2, []
    order = np.arange(2 * half)
    if world.like_seeks_like:
        order = np.argsort([_share_of_articles(person) for person in people[: 2 * half]])
    clients, counsellors = order[::2], order[1::2]
    met = np.zeros(len(people), int)
    for number in range(world.conversations):
        client, counsellor = number % half, rng.integers(half)
        if world.like_seeks_like:
            counsellor = np.clip(client + rng.integers(-4, 5), 0, half - 1)
        pair = clients[client], counsellors[counsellor]
        subjects, spoken = _subjects(world, texts, rng), []
        scripts = [people[person][met[person] % len(people[person])] for person in pair]
        met[list(pair)] += 1
        for exchange, turns in enumerate(zip(*scripts, strict=False)):
            for role, person, turn in zip(("client", "counsellor"), pair, turns, strict=True):
                turn = mixed_in(turn, subjects[exchange], _TOPIC, rng)
                heard = sum(spoken[::-2] if world.reach == "history" else spoken[-1:], [])
                if role == "client":
                    turn = _users_turn(world, turn, heard, exchange, rng)
                else:
                    turn = mixed_in(turn, heard, world.share("model", exchange), rng)
                spoken.append(turn)
                who = {"conversation": f"c{number}", "role": role, "person": f"p{person}"}
                rows.append(who | {"text": _text(turn)})
    return pd.DataFrame(rows)


type _Person = list[list[Turn]]  # their turns in each of several conversations


def _people(world: DesignWorld, texts: Texts, rng: np.random.Generator) -> list[_Person]:
    """Switchboard's own callers; or strangers' turns, each person's with a habit mixed in."""
    count = 2 * world.conversations // world.meetings
    if world.source == "callers" and texts.data:
        callers = _callers(texts.data)
        return [callers[i] for i in rng.permutation(len(callers))[:count]]
    pool, people = texts.chats("switchboard" if world.source == "callers" else world.source), []
    for _ in range(count):
        habit = sum(_pick(texts.chats("persuasion"), rng)[4:8], [])
        scripts = (_pick(pool, rng)[rng.integers(2) :: 2] for _ in range(2 * world.meetings))
        people.append(
            [[mixed_in(turn, habit, _HABIT, rng) for turn in each[:_EXCHANGES]] for each in scripts]
        )
    return people


@cache
def _callers(data: Path) -> list[_Person]:
    """Those with enough turns for twelve short conversations."""
    metadata = data / "switchboard_callers.csv.gz"
    corpus = ab.read(data / "switchboard.tar.gz", metadata=metadata, columns={"person": "caller"})
    said, callers = corpus.texts().to_list(), []
    for rows in corpus.turns.groupby("person").indices.values():
        if len(rows) >= 12 * _EXCHANGES:
            whole = rows[: len(rows) // _EXCHANGES * _EXCHANGES].reshape(_EXCHANGES, -1).T
            callers.append([[words(said[row]) for row in each] for each in whole])
    return callers


def _share_of_articles(person: _Person) -> float:
    said = [word.strip().lower() for script in person for turn in script for word in turn]
    return sum(word in ("the", "a", "an") for word in said) / len(said)
