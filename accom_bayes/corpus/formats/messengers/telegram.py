"""Telegram Desktop's JSON export, of one chat or of the whole account."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from accom_bayes.corpus.context import Batch, Context
from accom_bayes.corpus.files import File
from accom_bayes.corpus.formats.messengers.chats import MEDIA, NOTICES, Message, with_links
from accom_bayes.corpus.formats.records import Record, expecting, text_of

_MONOLOGUES = (
    "saved_messages",
    "private_channel",
    "public_channel",
    "replies",
    "verification_codes",
)
_KINDS = (
    *("personal_chat", "bot_chat", "private_group", "private_supergroup", "public_supergroup"),
    *_MONOLOGUES,
)
_MARKED = {"pre": "```\n{}\n```", "blockquote": "[quote]{}[/quote]"}


def _chats(record: dict) -> list:
    lists = [record[key] for key in ("chats", "left_chats") if isinstance(record.get(key), dict)]
    lists = [each["list"] for each in lists if isinstance(each.get("list"), list)]
    return [chat for each in lists for chat in each] or [record]


def wrote(record: dict) -> bool:
    first = _chats(record)[0]
    return isinstance(first, dict) and first.get("type") in _KINDS and "messages" in first


def batches(records: Iterable[Record], file: File, context: Context) -> Iterator[Batch]:
    found = []
    with expecting("Telegram", file):
        for line, record in records:
            for chat in _chats(record):
                if chat.get("type") in _MONOLOGUES:
                    context.left_out["messages in channels and notes to oneself"] += len(
                        chat["messages"]
                    )
                else:
                    found.append((text_of(chat.get("name")), list(_messages(line, chat, context))))
    return with_links(found, "telegram", file.name, context)


def _messages(line: int, chat: dict, context: Context) -> Iterator[Message]:
    # In a forum, every message links to the notice that opened its topic.
    notices = {item.get("id") for item in chat["messages"] if item.get("type") == "service"}
    for item in chat["messages"]:
        if item.get("type") == "service":
            context.left_out[NOTICES] += 1
        elif "forwarded_from" in item:
            context.left_out["forwarded messages"] += 1
        elif not (text := _text(item.get("text"))).strip():
            context.left_out[MEDIA] += 1
        else:
            time = item.get("date_unixtime")
            time = time or datetime.fromisoformat(item["date"]).replace(tzinfo=UTC).timestamp()
            person = text_of(item.get("from_id"))  # a deleted account has no name
            name, answered = text_of(item.get("from")) or person, item.get("reply_to_message_id")
            elsewhere = answered in notices or "reply_to_peer_id" in item
            links = text_of(item.get("id")), None if elsewhere else text_of(answered)
            yield Message(line, float(time), name, text, person, None, *links)


def _text(value: Any) -> str:
    """Formatted words are objects among the strings. Code and quotations stay marked."""
    if isinstance(value, list):
        return "".join(map(_text, value))
    if isinstance(value, dict):
        text = _text(value.get("text"))
        return _MARKED.get(value.get("type", ""), "{}").format(text)
    return text_of(value) or ""
