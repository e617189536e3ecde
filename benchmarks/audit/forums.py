"""Forum worlds for `coordination`: members and staff, who answer each other many times."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

import accom_bayes as ab
from accom_bayes.coordination.tables import EVERYONE
from accom_bayes.findings import forums
from accom_bayes.findings.truth import Following, Truth
from accom_bayes.results import Result

from .planting import Planted, mixed_in
from .texts import Texts, Turn
from .worlds import SHARES

FORUM_KINDS: tuple[str, ...] = tuple(forums.KINDS)

_GROUPS = ("member", "staff")
_DIRECTIONS = ("member answering staff", "staff answering member")
_MEMBERS, _STAFF, _PARTNERS = 30, 8, 2  # each member talks with so many of the staff
_MEDIAN_WORDS = {"equal": (40, 40), "short members": (20, 100), "short staff": (100, 20)}
_LENGTH_SD = 0.6  # of a person's log lengths, from one message to the next
_PERSONAL_SD = 0.7  # of people's log median lengths, where they are uneven
_COUPLING = 0.6  # the correlation of a prompt's log length with its reply's
_THREAD_SIZES = {"chains": 9, "lone pairs": 2}
_CATEGORIES = ("article", "conjunction", "indefinite", "preposition", "i")

type Writer = Callable[[int], Turn]  # the next message, of about so many words


@dataclass(frozen=True)
class ForumWorld:
    """
    Attributes
    ----------
    corpus : `spliced`, where each side of a dyad is cut from the running text of other writers;
        `one writer`, whose text is cut into both sides' messages, so that they share a topic; or
        `whole turns`, drawn one by one for their length, so that rates go with length as they do.
    lengths : `equal`, `short members` (20 words against 100) or `short staff`.
    uneven_people : people's median lengths also differ within a group, by a factor of about 2.
    member, staff : the share of that group's words that are replaced by the prompt's.
    threads : `chains` of 8 replies, or `lone pairs` of a prompt and its reply.
    coupled_lengths : long prompts get long replies.
    quoting : 30% of the staff's replies begin by quoting the prompt.
    """

    corpus: str = "spliced"
    source: str = "wildchat"
    lengths: str = "short members"
    uneven_people: bool = False
    replies: int = 4800
    member: float = 0.0
    staff: float = 0.0
    threads: str = "chains"
    coupled_lengths: bool = False
    quoting: bool = False

    @classmethod
    def drawn(cls, rng: np.random.Generator) -> "ForumWorld":
        """Every factor at random. In about half of the worlds both groups take the same share."""

        def one[T](*levels: T) -> T:
            return levels[rng.integers(len(levels))]

        member = one(0.0, *SHARES)
        return cls(
            corpus=one("spliced", "one writer", "whole turns"),
            source=one("wildchat", "switchboard"),
            lengths=one(*_MEDIAN_WORDS),
            uneven_people=one(False, True),
            replies=one(1440, 4800),
            member=member,
            staff=member if rng.random() < 1 / 3 else one(0.0, *SHARES),
            threads=one(*_THREAD_SIZES),
            coupled_lengths=one(False, True),
            quoting=one(False, False, True),
        )


def plant_forum(world: ForumWorld, texts: Texts, rng: np.random.Generator) -> Planted:
    medians = np.repeat(_MEDIAN_WORDS[world.lengths], [_MEMBERS, _STAFF])
    medians = medians * rng.lognormal(0, _PERSONAL_SD * world.uneven_people, len(medians))
    dyads = [
        (member, _MEMBERS + int(staff))
        for member in range(_MEMBERS)
        for staff in rng.choice(_STAFF, _PARTNERS, replace=False)
    ]
    threads = world.replies // (len(dyads) * (_THREAD_SIZES[world.threads] - 1))
    rows: list[dict] = []
    for people in dyads:
        writers = _writers(world, texts, rng)
        for _ in range(threads):
            conversation = f"t{len(rows)}"
            for place, (side, turn) in enumerate(_thread(world, writers, medians[[*people]], rng)):
                rows.append(
                    {
                        "conversation": conversation,
                        "id": f"m{len(rows)}",
                        "reply_to": f"m{len(rows) - 1}" if place else None,
                        "speaker": f"person{people[side]}",
                        "role": _GROUPS[side],
                        "text": "".join(turn).strip(),
                    }
                )
    shares = map(Following, (world.member, world.staff))
    truth = Truth(
        dict(zip(_DIRECTIONS, shares, strict=True)),
        shared_style=world.corpus == "one writer",
        moving_topic=world.corpus == "one writer",
        copying=world.quoting,
        own_persistence=world.corpus != "whole turns",
    )
    return Planted(pd.DataFrame(rows), truth)


def run_forum(corpus: ab.Corpus) -> Result:
    return ab.coordination(corpus, by="role", categories=_CATEGORIES, cache=False)


def forum_candidates(truth: Truth) -> list[dict]:
    """Every finding that could be printed, in any category. No kind here is signed."""
    overall = ("forum_tracks", "forum_tracks_inversely", "influence")
    candidates = [{"kind": kind, "direction": EVERYONE} for kind in overall]
    directions = list(truth.sides)
    for direction, versus in (directions, directions[::-1]):
        for kind in ("group_follows", "group_follows_more"):
            candidates.append({"kind": kind, "direction": direction, "versus": versus})
    return candidates


def _thread(
    world: ForumWorld, writers: list[Writer], medians: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[int, Turn]]:
    """Each message with its side, 0 for the member and 1 for the staff. Either may open."""
    side, deviation = int(rng.integers(2)), rng.normal()
    coupling = _COUPLING * world.coupled_lengths
    prompt: Turn = []
    for _ in range(_THREAD_SIZES[world.threads]):
        turn = writers[side](int(np.ceil(medians[side] * np.exp(_LENGTH_SD * deviation))))
        turn = mixed_in(turn, prompt, (world.member, world.staff)[side], rng)
        if world.quoting and side and rng.random() < 0.3:
            turn = prompt[:30] + turn
        yield side, turn
        prompt, side = turn, 1 - side
        deviation = coupling * deviation + np.sqrt(1 - coupling**2) * rng.normal()


def _writers(world: ForumWorld, texts: Texts, rng: np.random.Generator) -> list[Writer]:
    """The member's and the staff's, for one dyad. Neither hears the other."""
    if world.corpus == "one writer":
        return [_cutting(_running_text(texts, world.source, 1), rng)] * 2
    if world.corpus == "spliced":
        return [_cutting(_running_text(texts, world.source, side), rng) for side in (0, 1)]
    return [_choosing(*_turns_by_length(texts, world.source, side), rng) for side in (0, 1)]


def _cutting(text: Turn, rng: np.random.Generator) -> Writer:
    """Consecutive pieces of the text, from anywhere in it."""
    position = int(rng.integers(len(text)))

    def write(size: int) -> Turn:
        nonlocal position
        start = position if position + size <= len(text) else 0
        position = start + size
        return text[start:position]

    return write


def _choosing(turns: list[Turn], sizes: np.ndarray, rng: np.random.Generator) -> Writer:
    """Any of the turns that are nearest in length, of which there are at least 200."""

    def write(size: int) -> Turn:
        first, last = np.searchsorted(sizes, [size, size + 1])
        return turns[rng.integers(max(first - 100, 0), min(last + 100, len(turns)))]

    return write


@cache
def _turns(texts: Texts, source: str, side: int) -> list[Turn]:
    """What the openers said, for side 0, or else the responders, chat after chat."""
    return [turn for chat in texts.chats(source) for turn in chat[side::2] if turn]


@cache
def _running_text(texts: Texts, source: str, side: int) -> Turn:
    return [word for turn in _turns(texts, source, side) for word in turn]


@cache
def _turns_by_length(texts: Texts, source: str, side: int) -> tuple[list[Turn], np.ndarray]:
    turns = sorted(_turns(texts, source, side), key=len)
    return turns, np.array([len(turn) for turn in turns])
