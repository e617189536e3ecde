"""ShareGPT, including the dump in which long conversations are cut into pieces."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from accom_bayes.corpus.context import Batch, Context
from accom_bayes.corpus.formats.message_lists import Conversation, Parser, gather
from accom_bayes.corpus.formats.records import Record
from accom_bayes.corpus.formats.table import Table

_PIECE = re.compile(r"(.+)_(\d{1,6})")
_SAID = ("speaker", "role", "text")


class _Piece(NamedTuple):
    offset: int
    number: int
    length: int
    first: int
    last: int


class _Place(NamedTuple):
    whole: str
    offset: int
    repeats: bool


def batches(
    records: Callable[[], Iterable[Record]], about: Table, context: Context
) -> Iterator[Batch]:
    """Takes two passes, since the pieces of a conversation can be anywhere in the file."""

    def parsed(left_out: Counter[str]) -> Iterator[Conversation]:
        parser = Parser(about, context.named, left_out)
        return (parser.conversation(*record) for record in records())

    places = _places(parsed(Counter()))
    return gather(_rejoined(parsed(context.left_out), places, context), about, context)


def _places(conversations: Iterable[Conversation]) -> dict[int, _Place]:
    """Pieces join only where their offsets fit: `chat_1` and `chat_2` are two conversations."""
    families = defaultdict(list)
    for number, each in enumerate(conversations):
        if each.messages and (named := _PIECE.fullmatch(each.id or "")):
            ends = (hash(tuple(map(each.messages[end].get, _SAID))) for end in (0, -1))
            families[named[1]].append(_Piece(int(named[2]), number, len(each.messages), *ends))
    places: dict[int, _Place] = {}
    for name, pieces in families.items():
        pieces.sort()
        joins = []
        for before, piece in zip(pieces, pieces[1:], strict=False):
            gap = piece.offset - before.offset - before.length
            repeats = piece.first == before.last and gap in (0, -1)
            if piece.offset > before.offset and (gap == 0 or repeats):
                joins.append((before, piece, repeats))
        # Serial numbers fit now and then by chance; true offsets mostly do, and start at 0.
        if pieces[0].offset == 0 and 2 * len(joins) >= len(pieces) - 1:
            for before, piece, repeats in joins:
                whole = f"{name}_{before.offset}" if before.offset else name
                start = places.setdefault(before.number, _Place(whole, before.offset, False))
                places[piece.number] = _Place(start.whole, piece.offset, repeats)
    return places


def _rejoined(
    conversations: Iterable[Conversation], places: dict[int, _Place], context: Context
) -> Iterator[Conversation]:
    for number, each in enumerate(conversations):
        if place := places.get(number):
            context.note("Conversations that the dump had cut into pieces were joined again.")
            each.id = each.part_of = place.whole
            for position, message in enumerate(each.messages, place.offset):
                message["time"] = str(position)
            if place.repeats:
                context.left_out["messages repeated where a conversation was cut"] += 1
                del each.messages[0]
                if not each.messages:
                    continue
        yield each
