"""Records that each hold a conversation as a list of messages: OpenAI's, WildChat's, LMSYS's."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from accom_bayes.corpus import draws
from accom_bayes.corpus.columns import Named, find, match, plain
from accom_bayes.corpus.context import (
    BATCH_CHARACTERS,
    BATCH_ROWS,
    FIELD,
    FILE,
    Batch,
    Context,
    Piece,
    Rows,
)
from accom_bayes.corpus.files import some_of
from accom_bayes.corpus.formats import dialects
from accom_bayes.corpus.formats.records import Record, text_of
from accom_bayes.corpus.formats.table import Table, mixed
from accom_bayes.corpus.metadata import canonical, flattened
from accom_bayes.errors import InputError

_SEPARATE = ("speaker", "role", "person", "time", "id", "reply_to")
_NAMING = ("id", "name", "role", "speaker", "speaker_id")
_NOT_FACTS = (
    *("id", "tool_calls", "tool_call_id", "function_call", "refusal", "audio", *draws.KEYS),
    *("reasoning", "reasoning_content", "thinking", "additional_kwargs"),
)
_REASONING = "passages of a model's reasoning"


@dataclass
class Conversation:
    """One conversation's messages, each a dict of `Batch`'s columns."""

    line: int
    id: str | None
    messages: list[dict[str, Any]]
    metadata: dict[str, Any] = field(default_factory=dict)
    part_of: str | None = None  # shared by records that are pieces of one conversation


def messages_field(record: dict, named: Named) -> str | None:
    lists = [
        key
        for key, value in record.items()
        if isinstance(value, list) and (not value or isinstance(value[0], dict))
    ]
    return find(lists, named, ["messages"]).get("messages", [None])[0]


def holds_messages(record: Any, named: Named) -> bool:
    return isinstance(record, list) or (
        isinstance(record, dict) and messages_field(record, named) is not None
    )


def message_fields(keys: Iterable[str], named: Named) -> dict[str, str]:
    """A list gives the order, so times and reply links count only if the user names them."""
    keys = list(keys)
    meanings = ["speaker", "role", "text"]
    meanings += [meaning for meaning in ("time", "person") if named.get(meaning)]
    if named.get("reply_to") or "replyto" in map(plain, keys):
        meanings += ["id", "reply_to"]
    chosen = find(keys, named, meanings).items()
    found = {m: names[0] for m, names in chosen if m != "person" or not names[1:]}
    spare = [key for key in ("name", "agent", "character") if key in keys]
    if spare and not found.keys() & {"speaker", "role"}:
        found["speaker"] = spare[0]
    if "text" not in found or named.get("prompt"):
        pair = find(keys, named, ["prompt", "reply"])
        found = {meaning: names[0] for meaning, names in pair.items()} if len(pair) == 2 else found
    return found


class Parser:
    """Turns records into conversations, working out each distinct set of keys only once."""

    def __init__(self, about: Table, named: Named, left_out: Counter[str] | None = None) -> None:
        self._about, self._named = about, named
        self._alternating = named.get("speaker") == ()
        self._left_out = Counter() if left_out is None else left_out
        self._person = ",".join(named.get("person", ())).split(",")
        self._inner: dict[tuple[str, ...], dict[str, str]] = {}
        self._outer: dict[tuple[Any, ...], tuple[str | None, Named]] = {}

    def conversation(self, line: int, record: Any) -> Conversation:
        if isinstance(record, list):
            return Conversation(line, None, self._messages(line, record, {}))
        if not isinstance(record, dict):
            raise self._error(line, "expected a conversation, an object with a list of messages")
        for wrapper in ("metadata", "meta", "settings", "params", "parameters"):
            if isinstance(inner := record.get(wrapper), dict):
                record = inner | record
        listed, found = self._fields(line, record)
        messages = self._messages(line, record[listed] if listed else [], record)
        if any(isinstance(value, dict | list) and key != listed for key, value in record.items()):
            _describe_speakers(messages, [value for key, value in record.items() if key != listed])
            record = _nested_facts(record, messages) | record
        if "person" in found:
            person = _person(found["person"], record)
            for message in messages:
                message.setdefault("person", person)
        key = found.get("conversation") or found.get("id", ())
        name = "/".join(text_of(record[part]) or "" for part in key).strip()
        used = {names[0] for names in found.values() if len(names) == 1}
        used -= set(self._named.get("team", ()))
        metadata = {
            canonical(key): text_of(value) if isinstance(value, str) else value
            for key, value in record.items()
            if key not in used and isinstance(value, str | int | float) and value == value
        }
        return Conversation(line, name or None, messages, metadata)

    def _fields(self, line: int, record: dict) -> tuple[str | None, Named]:
        shape = (*record, *(isinstance(value, list) for value in record.values()))
        if shape not in self._outer:
            listed = messages_field(record, self._named)
            scalars = [key for key, value in record.items() if not isinstance(value, list | dict)]
            nulls = [key for key in scalars if record[key] is None]
            if not listed and not find(nulls, self._named, ["messages"]):
                raise self._error(
                    line, "no list of messages", record, "Name it with --column messages=NAME"
                )
            found = find(scalars, self._named, ["conversation", "id", "person", "order"])
            if self._named.get("conversation") and "conversation" not in found:
                raise self._error(line, "no field as named by --column conversation=", record)
            self._outer[shape] = listed, found
        return self._outer[shape]

    def _messages(self, line: int, items: list, record: dict) -> list[dict[str, Any]]:
        messages: list[dict[str, Any]] = []
        for item in items:
            if not isinstance(item, dict):
                raise self._error(line, "a message is not an object with a role and content")
            if "role" not in item:
                item = dialects.standard(item)
            if "role" not in item and "type" in item and _is_tool_item(item):
                messages.append({"role": "tool"})
                continue
            fields = self._inner.get(tuple(item)) or self._learn(line, item)
            if "prompt" in fields:
                messages.append({"role": "user", "text": text_of(item[fields["prompt"]])})
                messages.append({"role": "assistant", "text": text_of(item[fields["reply"]])})
                if other_draws := draws.packed(item):
                    messages[-1][draws.DRAWS] = other_draws
                continue
            message: dict[str, Any] = {m: _field(item[key], m) for m, key in fields.items()}
            content = item.get(fields.get("text"))
            if self._person[1:] and "person" not in message:
                message["person"] = _person(self._person, record | item)
            if not message.get("text"):
                message["text"] = _said_otherwise(item)
                if not message["text"] and _uses_tool(item, content):
                    message["role"] = "tool"
            has_more = len(item) > len({*fields.values()})  # one key may have two meanings
            if type(content) is list or (has_more and not dialects.MARKS.isdisjoint(item)):
                if reasons := dialects.reasons(item, content):
                    self._left_out[_REASONING] += 1
                if (reasons and not message["text"]) or dialects.is_aside(item):
                    message["role"] = "tool"
            if (type(content) is list or has_more) and dialects.has_attachment(item, content):
                message[FIELD + "attachment"] = True
            if self._alternating and "role" not in fields:
                message["speaker"] = "AB"[len(messages) % 2]
            if has_more or isinstance(item.get(fields.get("speaker")), dict):
                message |= _covariates(item, fields)
                if other_draws := draws.packed(item):
                    message[draws.DRAWS] = other_draws
            messages.append(message)
        return messages

    def _learn(self, line: int, item: dict) -> dict[str, str]:
        fields = message_fields(item, self._named)
        if "prompt" not in fields:
            if not fields.keys() & {"speaker", "role"} and not self._alternating:
                fix = "Name its field with --column speaker=NAME, or give --column speaker= if two"
                fix += " speakers alternate"
                raise self._error(line, "a message does not say who speaks", item, fix)
            # A message may lack its text, but not hold it under a name that we do not know.
            spare = [key for key in item if key not in (*fields.values(), "refusal", "audio")]
            if "text" not in fields and spare and not self._inner and not _uses_tool(item, None):
                fix = "Name its field with --column text=NAME"
                raise self._error(line, "a message has no text", item, fix)
        self._inner[tuple(item)] = fields
        return fields

    def _error(self, line: int, what: str, record: Iterable[str] = (), fix: str = "") -> InputError:
        fields = f" (its fields are {some_of(record)})" if record else ""
        place = f"{self._about.name}, {self._about.unit} {line}"
        return InputError(f"{place}: {what}{fields}. {fix or 'Fix or remove that record'}.")


def _field(value: Any, meaning: str) -> str | None:
    if meaning != "text" and isinstance(value, dict):
        value = label_of(value)
    return text_of(value)


def _person(parts: Iterable[str], fields: dict) -> str | None:
    """An id of one field or several. A list such as `speakers` gives each message a `speaker`."""
    own = [key for key, value in fields.items() if not isinstance(value, list)]
    keys = (match(own, part) or match(own, part.removesuffix("s")) for part in parts)
    values = [_field(fields[key[0]], "person") or "" if key else "" for key in keys]
    return "/".join(values) if all(values) else None


def label_of(author: dict) -> Any:
    return author.get("role") or author.get("id") or author.get("name")


def attributes(author: dict) -> dict:
    return {k: v for k, v in flattened(author).items() if k not in _NAMING}


def _as_fields(facts: dict) -> dict:
    return {FIELD + canonical(key): value for key, value in facts.items() if value is not None}


def _covariates(item: dict, fields: dict[str, str]) -> dict:
    """A message's other fields, and those of its speaker if that is an object."""
    facts = flattened({k: v for k, v in item.items() if k not in (*fields.values(), *_NOT_FACTS)})
    if isinstance(author := item.get(fields.get("speaker")), dict):
        facts = attributes(author) | facts
    return _as_fields(facts)


def _describe_speakers(messages: list[dict[str, Any]], beside: list[Any]) -> None:
    """From records `beside` the messages: objects under speakers' names, or lists of objects."""
    known: dict[str | None, dict] = {}
    for value in beside:
        entries = list(value.items()) if isinstance(value, dict) else []
        for entry in value if isinstance(value, list) else ():
            if isinstance(entry, dict):
                entries += [(entry[key], entry) for key in _NAMING if key in entry]
        for name, entry in entries:
            if isinstance(entry, dict):
                known.setdefault(text_of(name), {}).update(_as_fields(attributes(entry)))
    for message in messages if known else ():
        for key, fact in known.get(message.get("speaker") or message.get("role"), {}).items():
            message.setdefault(key, fact)


def _nested_facts(record: dict, messages: list[dict[str, Any]]) -> dict:
    """The values in a record's objects, but for those that describe its speakers."""
    speakers = {message.get("speaker") or message.get("role") for message in messages}
    objects = {
        key: {k: v for k, v in value.items() if not (k in speakers and isinstance(v, dict))}
        for key, value in record.items()
        if isinstance(value, dict)
    }
    return flattened(objects)


def _said_otherwise(item: dict) -> str | None:
    audio = item.get("audio")
    other = item.get("refusal") or (audio if isinstance(audio, dict) else item.get("content"))
    return text_of(other)


def _is_tool_item(item: dict) -> bool:
    """In OpenAI's Responses, calls and reasoning stand among the messages, and no one says them."""
    kind = str(item["type"])
    return bool(dialects.TOOL.fullmatch(kind) or kind == "reasoning") and not find(
        list(item), {}, ["speaker"]
    )


def _uses_tool(item: dict, content: Any) -> bool:
    called = item.get("tool_calls") or item.get("function_call")
    return bool(called) or any(map(dialects.TOOL.fullmatch, dialects.kinds_of_parts(content)))


def batches(records: Iterable[Record], about: Table, context: Context) -> Iterator[Piece]:
    parser = Parser(about, context.named, context.left_out)
    return gather((parser.conversation(*record) for record in records), about, context)


def gather(
    conversations: Iterable[Conversation], about: Table, context: Context
) -> Iterator[Piece]:
    """Batch conversations. Those that the filters reject go before their text is stored."""
    held: dict[str, list[Conversation]] = {}
    size = rows = 0
    for number, each in enumerate(conversations, 1):
        if not each.messages:
            context.left_out["conversations without messages"] += 1
            continue
        # A record may be one call of a longer conversation, so its length is not yet known.
        facts = each.metadata.get("language"), each.metadata.get("model"), None
        if not each.part_of and context.reject(*facts):
            continue
        context.numbered_ids |= not each.id
        each.id = each.id or (f"{about.stem}:{number}" if context.several_files else str(number))
        held.setdefault(f"part {each.part_of}" if each.part_of else str(number), []).append(each)
        size += sum(len(message.get("text") or "") for message in each.messages)
        rows += len(each.messages)
        if size > BATCH_CHARACTERS or rows > BATCH_ROWS:
            yield _rows(held, about)
            held, size, rows = {}, 0, 0
    if held:
        yield _rows(held, about)


def _rows(held: dict[str, list[Conversation]], about: Table) -> Rows:
    parts = [(key, each) for key, pieces in held.items() for each in pieces]
    present = {"text"}.union(*(message for _, each in parts for message in each.messages))
    if "reply_to" in present:
        present.add("id")
    kind = about.kind, frozenset(present)
    return Rows(kind, parts, partial(_batch, present, about))


def _batch(
    present: set[str], about: Table, files: Sequence[list[tuple[str, Conversation]]]
) -> Batch:
    """`files` have conversations under their keys, whose messages have the `present` fields."""
    keys = [(file, key) for file, parts in enumerate(files) for key, _ in parts]
    whole = [each for parts in files for _, each in parts]
    messages = [message for each in whole for message in each.messages]
    columns = {
        name: pl.Series([message.get(name) for message in messages], dtype=pl.String)
        for name in ("text", draws.DRAWS, *_SEPARATE)
        if name in present
    }
    for name in sorted(name for name in present if name.startswith(FIELD)):
        columns[name] = mixed([message.get(name) for message in messages])
    names = dict.fromkeys(name for each in whole for name in each.metadata)
    metadata = {name: mixed([each.metadata.get(name) for each in whole]) for name in names}
    keyed = pl.DataFrame(keys, {FILE: pl.Int32, "conversation": pl.String}, orient="row")
    owner = np.repeat(np.arange(len(whole)), [len(each.messages) for each in whole])
    line = pl.Series([each.line for each in whole]).gather(owner)
    return Batch(
        about.format,
        pl.DataFrame(columns).with_columns(*keyed[owner], line=line),
        pl.DataFrame(keyed.to_dict() | metadata),
        ids={key: each.id or key[1] for key, each in zip(keys, whole, strict=True)},
        unit=about.unit,
        untyped=about.untyped,
        individuals=about.individuals,
    )
