"""Telling from a table's first rows whether each holds a conversation, and where."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from accom_bayes.corpus.columns import Named, layout, match, plain, usual
from accom_bayes.corpus.context import Context
from accom_bayes.corpus.files import some_of
from accom_bayes.corpus.formats import calls, dialects, lines
from accom_bayes.corpus.formats.message_lists import message_fields, messages_field
from accom_bayes.corpus.formats.nested import cells, wide
from accom_bayes.corpus.formats.records import parsed
from accom_bayes.errors import InputError

SAMPLE = 40  # rows
_PARTS = ("parts", "content", "contents")  # lists of these names may be one message's
_LISTS = (*usual("messages"), "texts", "history", "chathistory", "chatlog", "transcript")
_NAMES = (*_LISTS, *usual("text"))


@dataclass(frozen=True)
class Unfolding:
    """`messages` makes a row's list of messages out of these `columns`."""

    columns: tuple[str, ...]
    messages: Callable[[dict, Context], list]


CALLS = Unfolding((), lambda row, context: [])  # such rows have a reader of their own


def as_row(record: Any) -> Any:
    return {"messages": record} if isinstance(record, list) else record


class _Sample:
    def __init__(self, records: Sequence[Any]) -> None:
        self.rows = [row for row in map(as_row, records) if isinstance(row, dict)]
        self.names = list(dict.fromkeys(chain.from_iterable(self.rows)))

    def mostly(self, name: str, test: Callable[[Any], bool]) -> bool:
        filled = filter(None, (parsed(row.get(name)) for row in self.rows))
        results = [test(cell) for cell, _ in zip(filled, range(9), strict=False)]
        return 2 * sum(results) > len(results)

    def is_list(self, name: str) -> bool:
        return self.mostly(name, lambda cell: isinstance(cell, list))


def recognise(records: Sequence[Any], context: Context, where: str) -> Unfolding | None:
    """None for a message a row, and for the lists of objects that `message_lists` reads."""
    sample, named = _Sample(records), context.named
    if not sample.rows:
        return None
    if calls.recognise(sample.rows, named):
        return CALLS
    own = messages_field(sample.rows[0], named)
    if own and any(cells.is_objects(row.get(own)) for row in sample.rows):
        return None
    try:
        flat = (
            {}
            if named.get("messages")
            else layout(sample.names, named, where, context.elsewhere).columns
        )
    except InputError:
        flat = {}
    if "prompt" in flat:
        return _sides(sample, (flat["prompt"][0], flat["reply"][0]))
    if flat and ("text" not in flat or _by_message(sample, flat, named)):
        return None
    if column := _column(sample, named, where):
        return Unfolding((column,), partial(cells.messages, column))
    pair = cells.parallel(sample.names, named)
    if {"prompt", "reply"} <= pair.keys():
        return _sides(sample, (pair["prompt"], pair["reply"]))
    if named.get("messages") or named.get("text") or not (slots := wide.slots(sample.names, named)):
        return None
    if slots[0].role:
        context.note(
            f"In the numbered columns of messages, the {slots[0].role} was taken to begin."
        )
    elif not slots[0].speaker:
        context.note(cells.ALTERNATING)
    columns = tuple(name for slot in slots for name in (slot.column, slot.speaker) if name)
    return Unfolding(columns, lambda row, _: wide.messages(row, slots))


def _sides(sample: _Sample, pair: tuple[str, str]) -> Unfolding | None:
    strings = all(
        sample.mostly(n, lambda c: isinstance(c, list) and isinstance(c[0], str)) for n in pair
    )
    return Unfolding(pair, partial(cells.exchanges, pair)) if strings else None


def _by_message(sample: _Sample, flat: Named, named: Named) -> bool:
    """Columns may be named as for messages, and hold a participant's id and all that they said."""
    text, who = flat["text"][0], flat.get("speaker") or flat["role"]
    if not sample.mostly(text, lambda cell: not isinstance(cell, str) or bool(_labels(cell))):
        return True
    keys = {str([row.get(name) for name in flat.get("conversation", who)]) for row in sample.rows}
    recurring = len(keys) < len(sample.rows) or "reply_to" in flat
    if sample.mostly(text, partial(_is_conversation, named=named, surely=recurring)):
        return recurring and plain(text) not in _LISTS and _take_turns(sample, who[0])
    if not sample.is_list(text):
        return True
    beside = cells.parallel([name for name in sample.names if sample.is_list(name)], named)
    if beside.keys() & {"speaker", "role"}:
        return False
    return plain(text) in _PARTS or (plain(text) not in _LISTS and (recurring or "role" in flat))


def _take_turns(sample: _Sample, who: str) -> bool:
    return cells.are_roles([str(row.get(who)) for row in sample.rows])


def _column(sample: _Sample, named: Named, where: str) -> str | None:
    """The column of conversations. Under a name that says so, less will pass for one."""
    wanted = [*named.get("messages", ()), *named.get("text", ())]
    asked = [name for each in wanted for name in match(sample.names, each)]
    usuals = [name for key in _NAMES for name in sample.names if plain(name) == key]
    for name in asked or usuals:
        if sample.mostly(name, partial(_may_be_conversation, named=named)):
            return name
    found = [n for n in sample.names if sample.mostly(n, partial(_is_conversation, named=named))]
    if len(found) > 1 and not asked:
        raise InputError(
            f"{where}: several columns hold conversations: {some_of(found)}. Name one with "
            "--column messages=NAME."
        )
    return found[0] if found and not asked else None


def _labels(cell: Any) -> list[str]:
    if isinstance(cell, str) and (turns := cells.separated(cell)):
        labels = [lines.LABELLED.match(turn) for turn in turns]
        return [label[1] if label else "AB"[at % 2] for at, label in enumerate(labels)]
    labelled = isinstance(cell, str) and (":" in cell or "：" in cell)
    return [speaker for _, speaker, _ in cells.dialogue(cell).said] if labelled else []


def _is_conversation(cell: Any, named: Named, surely: bool = False) -> bool:
    if isinstance(cell, dict):
        return cells.inner_list(cell, named) is not None
    if cells.is_objects(cell):
        fields = message_fields(map(str, dialects.standard(cell[0])), named)
        return "prompt" in fields or ("text" in fields and len(fields) > 1)
    return (cells.are_roles if surely else cells.are_speakers)(_labels(cell))


def _may_be_conversation(cell: Any, named: Named) -> bool:
    if isinstance(cell, list) or cells.is_broken(cell):
        return True
    return len(set(_labels(cell))) > 1 or _is_conversation(cell, named)


def is_dialogue(text: str) -> bool:
    return len(set(_labels(text))) > 1
