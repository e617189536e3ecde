"""Meta's downloads of Messenger and Instagram, and Messenger's of its encrypted chats."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from accom_bayes.corpus.context import Batch, Context
from accom_bayes.corpus.files import File
from accom_bayes.corpus.formats.messengers import notices
from accom_bayes.corpus.formats.messengers.chats import (
    MEDIA,
    NOBODY,
    NOTICES,
    Message,
    conversations,
)
from accom_bayes.corpus.formats.records import Record, expecting, records, text_of

NAME = re.compile(r"message(_\d+)?\.json")


def wrote(record: dict) -> bool:
    items = record.get("messages")
    if not isinstance(items, list):
        return False
    first = items[0] if items and isinstance(items[0], dict) else {}
    return bool(record.keys() & {"thread_path", "threadName"}) or (
        {"sender_name", "timestamp_ms"} <= first.keys()
    )


def batches(found: Iterable[Record], file: File, context: Context) -> Iterator[Batch]:
    for record in found:
        yield from _chat(_messages([record], file, context), file, context)


def read(pieces: list[File], context: Context) -> Iterator[Batch]:
    """The chats in a folder's numbered files. A chat's first file is its newest."""
    chats: dict[str | None, tuple[File, list[Message]]] = {}
    for file in sorted(pieces, key=lambda file: (len(file.name), file.name), reverse=True):
        for line, record in records(file):
            said = list(_messages([(line, record)], file, context))
            chats.setdefault(text_of(record.get("thread_path")), (file, []))[1].extend(said)
    for file, said in chats.values():
        yield from _chat(said, file, context)


def _chat(said: Iterable[Message], file: File, context: Context) -> Iterator[Batch]:
    return conversations(sorted(said, key=lambda m: m.time), "messenger", file.name, context)


def _messages(found: Iterable[Record], file: File, context: Context) -> Iterator[Message]:
    with expecting("Messenger", file):
        for line, record in found:
            encrypted = "threadName" in record  # these are oldest first, and in sound UTF-8
            members = [_decoded(each) for each in map(_name, record.get("participants") or ())]
            for item in record["messages"] if encrypted else reversed(record["messages"]):
                if encrypted:
                    speaker, text = text_of(item["senderName"]), text_of(item.get("text")) or ""
                else:
                    speaker, text = _decoded(item.get("sender_name")), _decoded(item.get("content"))
                if members.count(speaker or "") > 1 or speaker == "":  # deleted accounts
                    speaker = NOBODY if len(members) > 2 else speaker or "Facebook user"
                if _is_notice(item, speaker or "", text):
                    context.left_out[NOTICES] += 1
                elif not text.strip():
                    context.left_out[MEDIA] += 1
                else:
                    time = float(item["timestamp" if encrypted else "timestamp_ms"]) / 1000
                    yield Message(line, time, speaker, text.removesuffix(" (edited)"))


def _name(participant: dict | str) -> object:
    return participant.get("name") if isinstance(participant, dict) else participant


def _is_notice(item: dict, speaker: str, text: str) -> bool:
    if "call_duration" in item or "users" in item or item.get("is_unsent") or item.get("isUnsent"):
        return True
    if item.get("type") in ("Call", "Subscribe", "Unsubscribe") or notices.META.fullmatch(text):
        return True
    subjects = [speaker, speaker.partition(" ")[0], *notices.META_YOU, ""]
    rests = [text.removeprefix(subject) for subject in subjects if text.startswith(subject)]
    # Without a subject it could be speech, unless something is attached.
    return any(map(notices.META_ACTS.fullmatch, rests if "share" in item else rests[:-1]))


def _decoded(value: object) -> str:
    """Meta escapes each byte of UTF-8 as if it were a character."""
    text = text_of(value) or ""
    with suppress(UnicodeError):
        return text.encode("latin-1").decode()
    return text
