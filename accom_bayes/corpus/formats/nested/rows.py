"""From rows that each hold a conversation to batches."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from accom_bayes.corpus.columns import Named, find, match, plain
from accom_bayes.corpus.context import Batch, Context
from accom_bayes.corpus.formats import calls, message_lists, table
from accom_bayes.corpus.formats.nested.cells import Unreadable
from accom_bayes.corpus.formats.nested.recognising import (
    CALLS,
    SAMPLE,
    Unfolding,
    as_row,
    recognise,
)
from accom_bayes.corpus.formats.records import Record, parsed
from accom_bayes.errors import InputError

_IDS = ("responseid", "interviewid")
_MESSAGES = "\0messages"  # no real column has this name


def batches(
    records: Iterable[Record], unfolding: Unfolding, about: table.Table, context: Context
) -> Iterator[Batch]:
    if unfolding is CALLS:
        return calls.batches(records, about, context)
    parsers: dict[tuple[str, ...], message_lists.Parser] = {}

    def conversations() -> Iterator[message_lists.Conversation]:
        for number, (line, record) in enumerate(records):
            try:
                if not isinstance(row := as_row(record), dict):
                    raise Unreadable("expected an object. Fix or remove that record")
                if number < 2 and table.is_survey_header(row):
                    context.left_out[table.SURVEY_HEADER] += 1
                    continue
                messages = unfolding.messages(row, context)
            except Unreadable as why:
                raise InputError(f"{about.name}, {about.unit} {line}: {why}.") from None
            rest = {k: v for k, v in row.items() if k not in unfolding.columns}
            if (keys := tuple(row)) not in parsers:
                named = _inner_names(row, rest, context.named)
                parsers[keys] = message_lists.Parser(about, named, context.left_out)
            yield parsers[keys].conversation(line, rest | {_MESSAGES: messages})

    return message_lists.gather(conversations(), about, context)


def _inner_names(row: dict, rest: dict, named: Named) -> Named:
    """The user's names, but for those of columns that have become the messages' own fields."""
    inner = [
        str(key) for cell in map(parsed, row.values()) if isinstance(cell, dict) for key in cell
    ]
    own = ("text", "speaker", "role", "prompt", "reply")
    stems = [*row, *inner, *(re.sub(r"\d+", "", name) for name in row if name not in rest)]
    kept = {
        meaning: names
        for meaning, names in named.items()
        if meaning not in own or (names and not match(stems, names[0]))
    }
    ids = tuple(name for name in rest if plain(name) in _IDS)[:1]
    if ids and "conversation" not in named and not find(list(rest), {}, ["conversation"]):
        kept["conversation"] = ids
    return kept | {"messages": (_MESSAGES,)}


def _of_rows(
    first: Sequence[table.Row], context: Context, where: str
) -> tuple[int, Unfolding | None]:
    """The header is the first row that is about as wide as any: a title may stand above it."""
    widths = [sum(bool(cell.strip()) for cell in cells) for _, cells in first]
    widest = max(widths[: table.HEADER_WITHIN], default=0)
    start = next((at for at, width in enumerate(widths) if 2 * width > widest), 0)
    body = [cells for _, cells in first[start + 1 :] if any(cells)]
    rows = [dict(zip(first[start][1], cells, strict=False)) for cells in body]
    rows = [row for at, row in enumerate(rows) if at > 1 or not table.is_survey_header(row)]
    return start, recognise(rows, context, where)


def in_rows(first: Sequence[table.Row], context: Context, where: str) -> bool:
    return _of_rows(first, context, where)[1] is not None


def from_rows(rows: Iterator[table.Row], about: table.Table, context: Context) -> Iterator[Batch]:
    """A table of text, with a message or a conversation in each row."""
    first = list(islice(rows, SAMPLE))
    start, unfolding = _of_rows(first, context, about.name)
    if not unfolding:
        return table.batches(table.from_rows(chain(first, rows), about, context), about, context)
    header = first[start][1]
    context.left_out["rows above the header"] += sum(any(cells) for _, cells in first[:start])

    def records() -> Iterator[Record]:
        for line, cells in chain(first[start + 1 :], rows):
            if any(map(str.strip, cells[len(header) :])):
                raise InputError(
                    f"{about.name}, {about.unit} {line}: more cells than the header. Put quotes "
                    "round text that holds the separator, or name the extra column in the header."
                )
            if cells == header:
                context.left_out["rows that repeat the header"] += 1
            elif any(map(str.strip, cells)):
                yield line, {k: v for k, v in zip(header, cells, strict=False) if k.strip()}

    return batches(records(), unfolding, about, context)
