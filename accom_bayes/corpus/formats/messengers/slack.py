"""Slack's export: a folder a channel, and in it a file a day."""

import html
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from accom_bayes.corpus.context import Batch, Context
from accom_bayes.corpus.files import File
from accom_bayes.corpus.formats.messengers.chats import MEDIA, NOTICES, Message, conversations
from accom_bayes.corpus.formats.records import Record, expecting, records, text_of

NAME = re.compile(r"\d{4}-\d\d-\d\d\.json")
USERS = ("users.json", "org_users.json")
_SPEECH = (None, "thread_broadcast", "reply_broadcast", "file_share", "me_message")
_LINK = re.compile(r"<([@#!]?)([^<>|]*)(?:\|([^<>]*))?>")

type Users = dict[str, dict]


def wrote(record: dict) -> bool:
    return record.get("type") == "message" and "ts" in record


def users(files: list[File]) -> Users:
    found: Users = {}
    for file in files:
        with expecting("Slack", file):
            found |= {user["id"]: user for _, user in records(file)}
    return found


def batches(found: Iterable[Record], file: File, context: Context) -> Iterator[Batch]:
    channels = defaultdict(list)
    with expecting("Slack", file):
        for record in found:
            channels[text_of(record[1].get("channel"))].append(record)
    for each in channels.values():
        yield from _channel(list(_messages(each, file, {}, context)), file.name, context)


def read(days: list[File], context: Context, users: Users) -> Iterator[Batch]:
    said = [each for file in days for each in _messages(records(file), file, users, context)]
    yield from _channel(said, os.path.dirname(days[0].name) or days[0].name, context)


def _channel(said: list[Message], where: str, context: Context) -> Iterator[Batch]:
    return conversations(sorted(said, key=lambda m: m.time), "slack", where, context)


def _messages(
    found: Iterable[Record], file: File, users: Users, context: Context
) -> Iterator[Message]:
    with expecting("Slack", file):
        for line, item in found:
            person = text_of(item.get("user"))
            user = users.get(person or "") or item.get("user_profile") or {}
            # A person who posts through an app has a `bot_id` too, but also a profile.
            by_app = item.get("subtype") == "bot_message" or (item.get("bot_id") and not user)
            if by_app or user.get("is_bot") or person == "USLACKBOT":
                context.left_out["messages from apps"] += 1
            elif item.get("subtype") not in _SPEECH:
                context.left_out[NOTICES] += 1
            elif not (text := _text(text_of(item.get("text")) or "", users)).strip():
                context.left_out[MEDIA] += 1
            else:
                thread = text_of(item.get("thread_ts"))
                yield Message(line, float(item["ts"]), _name(user) or person, text, person, thread)


def _name(user: dict) -> str | None:
    profile = user.get("profile") or {}
    return text_of(user.get("real_name") or profile.get("real_name") or user.get("name"))


def _text(text: str, users: Users) -> str:
    def shown(link: re.Match[str]) -> str:
        sign, target, label = link.groups()
        if sign == "!":
            return label or f"@{target}"
        return sign + (_name(users.get(target, {})) or label or target)

    return html.unescape(_LINK.sub(shown, text))
