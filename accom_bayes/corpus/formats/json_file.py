"""JSON and JSON Lines: finds which of the formats in JSON a file holds."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

import polars as pl

from accom_bayes.corpus import draws
from accom_bayes.corpus.columns import Named, find
from accom_bayes.corpus.context import BATCH_CHARACTERS, BATCH_ROWS, Batch, Context
from accom_bayes.corpus.files import File, NotConversations
from accom_bayes.corpus.formats import (
    calls,
    chatgpt,
    claude,
    inspect_logs,
    librechat,
    message_lists,
    nested,
    sharegpt,
    spans,
    table,
)
from accom_bayes.corpus.formats.messengers import discord, meta, slack, telegram
from accom_bayes.corpus.formats.records import Record, records
from accom_bayes.corpus.formats.transcripts import whisper
from accom_bayes.corpus.metadata import flattened
from accom_bayes.errors import InputError

_NESTED = {dict, list}
_DIGIT = re.compile(r"\d")
_APPS = {
    "messenger": meta,
    "telegram": telegram,
    "slack": slack,
    "whisper": whisper,
    "discord": discord,
    "inspect": inspect_logs,
}
_LISTS = {
    "chatgpt": chatgpt,
    "deepseek": chatgpt,
    "claude": claude,
    "librechat": librechat,
    "calls": calls,
    "messages": message_lists,
}


def read(file: File, context: Context, format: str | None = None) -> Iterator[Batch]:
    def again() -> Iterator[Record]:
        return _unwrapped(records(file), context.named)

    whole = records(file)
    if (opening := next(whole, None)) is None:
        raise NotConversations(f"{file.name} is empty.")
    whole = chain([opening], whole)
    app = format if format in _APPS else app_of(opening[1])
    # Those two read rightly as lists or tables too, if the user says how.
    described = format != app and context.named.keys() & {"messages", "conversation"}
    if app and not (described and app in ("slack", "whisper")):
        yield from _APPS[app].batches(whole, file, context)
        return
    rest = _unwrapped(whole, context.named)
    first = list(islice(rest, nested.SAMPLE))
    if not first:
        raise NotConversations(f"{file.name} is empty.")
    format = format or kind(first[0][1], context.named)
    about = table.Table(format, file.name, file.stem, "line")
    everything = chain(first, rest)
    sample = [record for _, record in first]
    if format in ("json", "messages") and (found := nested.recognise(sample, context, file.name)):
        yield from nested.batches(everything, found, about, context)
    elif format == "sharegpt":
        yield from sharegpt.batches(again, about, context)
    elif format == "json":
        rows = frames(everything, file.name, partial(_flat, named=context.named))
        yield from table.batches(rows, about, context)
    else:
        yield from _LISTS[format].batches(everything, about, context)


def app_of(record: Any) -> str | None:
    """The messenger or transcriber that wrote a file which begins with this record."""
    apps = _APPS.items() if isinstance(record, dict) else ()
    return next((name for name, app in apps if app.wrote(record)), None)


def kind(record: Any, named: Named) -> str:
    if isinstance(record, dict):
        if "mapping" in record:
            return "deepseek" if "inserted_at" in record else "chatgpt"
        if librechat.wrote(record):
            return "librechat"
        if "chat_messages" in record:
            return "claude"
        if isinstance(items := record.get("conversations"), list) and all(
            isinstance(item, dict) and "from" in item for item in items
        ):
            return "sharegpt"
    return "messages" if message_lists.holds_messages(record, named) else "json"


def _unwrapped(found: Iterable[Record], named: Named) -> Iterator[Record]:
    """Look inside `{"data": [conversation, ...]}` and `{id: conversation, ...}`."""
    for line, record in found:
        inner = _inside(record, named) if isinstance(record, dict) else None
        for each in [record] if inner is None else inner:
            yield line, each


def _inside(record: dict, named: Named) -> list | None:
    if _NESTED.isdisjoint(map(type, record.values())) and not _is_keyed(record):
        return None
    if "mapping" in record or "chat_messages" in record or "messagesTree" in record:
        return None
    if "resourceSpans" in record:
        return spans.in_envelope(record)
    lists = [value for value in record.values() if isinstance(value, list) and value]
    if len(lists) == 1 and _is_conversation(lists[0][0], named):
        return lists[0]
    if message_lists.holds_messages(record, named):
        return None
    if len(lists) == 1 and isinstance(lists[0][0], dict) and calls.recognise(lists[0][:1], named):
        return lists[0]
    if len(lists) == 1 and isinstance(lists[0][0], dict):
        rows = lists[0]
        if "conversation" in find(list(rows[0]), named, ["conversation"]):
            return rows
    if record and (
        all(_is_conversation(value, named) for value in record.values()) or _is_keyed(record)
    ):
        return [_with_id(key, value, named) for key, value in record.items()]
    return None


def _is_keyed(record: dict) -> bool:
    """Whether the keys are ids, which have digits, of values that are alike and hold turns."""
    if not all(map(_DIGIT.search, record)):
        return False
    values = list(islice(record.values(), nested.SAMPLE))
    if all(isinstance(value, dict) for value in values):
        return all(any(map(_holds_turns, value.values())) for value in values)
    return len(values) > 1 and all(map(_holds_turns, values))


def _holds_turns(value: Any) -> bool:
    return isinstance(value, list) or (isinstance(value, str) and nested.is_dialogue(value))


def _with_id(key: str, value: Any, named: Named) -> dict:
    if not isinstance(value, dict):
        return {"id": key, "messages": value}
    lists = [name for name, inner in value.items() if _has_text(inner, named)]
    if len(lists) == 1 and "messages" not in named:  # whatever it is called
        value = {"messages" if name in lists else name: inner for name, inner in value.items()}
    return {"id": key, **value}


def _has_text(items: Any, named: Named) -> bool:
    first = items[0] if isinstance(items, list) and items else None
    return isinstance(first, dict) and bool(find(list(first), named, ["text"]))


def _is_conversation(value: Any, named: Named) -> bool:
    if isinstance(value, list):  # plain strings may as well be one exchange, or a column
        return not value or isinstance(value[0], dict)
    if kind(value, named) != "json":
        return True
    lists = [k for k in value if isinstance(value[k], list)] if isinstance(value, dict) else []
    return bool(lists and find(lists, named, ["messages"]) and not find(list(value), {}, ["role"]))


def frames(
    found: Iterable[Record], name: str, flatten: Callable[[dict], dict] | None = None
) -> Iterator[pl.DataFrame]:
    """Records with one message each, as frames. `flatten` makes a new row of a record."""
    flatten = flatten or partial(_flat, named={})
    held: list[dict] = []
    keys: dict[str, None] = {}
    size = 0

    def frame() -> pl.DataFrame:
        keys.update(dict.fromkeys(chain.from_iterable(held)))
        columns = {key: message_lists.mixed([row.get(key) for row in held]) for key in keys}
        return pl.DataFrame(columns)

    for line, record in found:
        if not isinstance(record, dict):
            error = InputError if keys or held else NotConversations
            raise error(f"{name}, line {line}: expected an object. Fix or remove that record.")
        held.append(row := flatten(record))
        row[table.LINE] = line
        size += sum([len(value) for value in record.values() if type(value) is str])
        if size > BATCH_CHARACTERS or len(held) >= BATCH_ROWS:
            yield frame()
            held, size = [], 0
    if held:
        yield frame()


def _flat(record: dict, named: Named) -> dict:
    """Lift the fields of `meta` and of an author that is an object. Others become `outer_inner`."""
    meta = record.get("meta") or record.get("metadata")
    flat = (flattened(meta) if isinstance(meta, dict) else {}) | record
    for key in ("author", "speaker", "sender", "user", "from"):
        if isinstance(who := flat.get(key), dict):
            flat = message_lists.attributes(who) | flat | {key: message_lists.label_of(who)}
    flat.pop("meta", None)
    flat.pop("metadata", None)
    for key in [key for key, value in flat.items() if type(value) in _NESTED]:
        if key in draws.KEYS:
            flat[key] = draws.as_json(flat[key])
        elif type(flat[key]) is dict and not find([key], named, ["text", "prompt", "reply"]):
            flat = flattened({key: flat.pop(key)}) | flat
    return flat
