"""Discord, as DiscordChatExporter saves a channel in JSON."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from accom_bayes.corpus.context import Batch, Context
from accom_bayes.corpus.files import File
from accom_bayes.corpus.formats.messengers import chats
from accom_bayes.corpus.formats.records import Record, expecting, text_of

_SPEECH = ("Default", "Reply", "0", "19")


def wrote(record: dict) -> bool:
    return {"guild", "channel", "messages"} <= record.keys() and isinstance(record["guild"], dict)


def batches(records: Iterable[Record], file: File, context: Context) -> Iterator[Batch]:
    with expecting("Discord", file):
        found = [
            (text_of(record["channel"].get("name")), list(_messages(line, record, context)))
            for line, record in records
        ]
    return chats.with_links(found, "discord", file.name, context)


def _messages(line: int, record: dict, context: Context) -> Iterator[chats.Message]:
    timed = [(datetime.fromisoformat(each["timestamp"]), each) for each in record["messages"]]
    for time, item in sorted(timed, key=lambda each: each[0]):
        author, text = item["author"], text_of(item.get("content")) or ""
        if author.get("isBot"):
            context.left_out["messages from apps"] += 1
        elif str(item["type"]) not in _SPEECH:
            context.left_out[chats.NOTICES] += 1
        elif item.get("forwardedMessage"):
            context.left_out["forwarded messages"] += 1
        elif not text.strip():
            context.left_out[chats.MEDIA] += 1
        else:
            name, person = text_of(author.get("nickname") or author["name"]), text_of(author["id"])
            if author["name"] == "Deleted User":  # all of them share one id
                alone = record["channel"].get("type") == "DirectTextChat"
                name, person = name if alone else chats.NOBODY, None
            answered = text_of((item.get("reference") or {}).get("messageId"))
            own = text_of(item["id"])
            yield chats.Message(line, time.timestamp(), name, text, person, None, own, answered)
