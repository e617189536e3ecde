"""Surveys' exports with a column for each message: `user_1`, `bot_1`, `user_2`..."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from accom_bayes.corpus.columns import Named, plain
from accom_bayes.corpus.formats.records import text_of
from accom_bayes.corpus.role_words import ROLES

# Words in the columns' names. The lists are model-written.
_USER = {"user", "human", "participant", "prompt", "input", "query"}
_MODEL = {"bot", "chatbot", "assistant", "ai", "gpt", "chatgpt", "llm", "model"}
_REPLY = {"response", "reply", "output"}
_MESSAGE = {"message", "msg", "text", "turn", "utterance", "chat", "round", "content", "exchange"}
_MISSING = ("", "NA", "NaN", "null")


class Slot(NamedTuple):
    column: str
    role: str | None  # None if another column, or the order, says who speaks
    speaker: str | None  # that column


def slots(names: Iterable[str], named: Named) -> list[Slot]:
    """The columns of messages, in the order in which they were said."""
    sides: dict[str | None, dict[int, str]] = {}
    places = {name: at for at, name in enumerate(names)}
    for name in places:
        if len(numbers := re.findall(r"\d+", name)) == 1 and (side := _side(name, named)):
            sides.setdefault(side, {}).setdefault(int(numbers[0]), name)
    speakers, texts = sides.pop("speaker", {}), sides.pop("message", {})
    if texts and len(sides) == 1 and "assistant" in sides:  # message_1, response_1
        sides["user"] = texts
    elif len(sides) < 2:
        listed = [Slot(texts[n], None, speakers.get(n)) for n in sorted(texts)]
        return listed if len(listed) > 1 else []
    order = sorted(sides, key=lambda side: places[sides[side][min(sides[side])]])
    numbered = sorted({n for each in sides.values() for n in each})
    standing = [places[sides[side][n]] for n in numbered for side in order if n in sides[side]]
    if standing != sorted(standing):  # the columns do not tell who begins
        order.sort(key=lambda side: side != "user")
    return [
        Slot(sides[side][n], side, None) for n in numbered for side in order if n in sides[side]
    ]


def _side(name: str, named: Named) -> str | None:
    for meaning, side in (("prompt", "user"), ("reply", "assistant")):
        if _stem(name) in map(_stem, named.get(meaning, ())):
            return side
    words = {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)}
    if words and words <= _MESSAGE:
        return "message"
    words -= _MESSAGE
    if words and words <= {"speaker", "role", "sender"}:
        return "speaker"
    if words & _MODEL and words <= _MODEL | _REPLY | {"answer"}:
        return "assistant"
    if words & _USER and words <= _USER | _REPLY | {"answer"}:
        return "user"
    if words and words <= _REPLY:
        return "assistant"
    return words.pop() if len(words) == 1 and words <= set(ROLES) else None


def _stem(name: str) -> str:
    return plain(re.sub(r"\d+", "", name))


def messages(record: dict, found: list[Slot]) -> list[dict[str, Any]]:
    """Blank cells at either end are messages never sent. One in between keeps its place."""
    texts = [(text_of(record.get(slot.column)) or "").strip() for slot in found]
    filled = [at for at, text in enumerate(texts) if text not in _MISSING]
    return [
        {"role": role, "text": texts[at]}
        if role
        else {"speaker": record.get(speaker) if speaker else "AB"[at % 2], "text": texts[at]}
        for at, (_, role, speaker) in enumerate(found)
        if filled and filled[0] <= at <= filled[-1]
    ]
