"""What messengers share: a chat runs for months, and its name is someone's."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from accom_bayes.corpus.context import Batch, Context
from accom_bayes.corpus.formats import table

NOTICES = "notices, calls and deleted messages"
MEDIA = "photos, recordings and other attachments"
NOBODY = "[deleted]"  # a placeholder, which forms no pair


class Message(NamedTuple):
    line: int
    time: float  # seconds since 1970
    speaker: str | None
    text: str
    person: str | None = None
    thread: str | None = None
    id: str | None = None
    reply_to: str | None = None


_SCHEMA = {
    table.LINE: pl.Int64,
    "time": pl.Float64,
    **dict.fromkeys(Message._fields[2:], pl.String),
}


def with_links(
    found: list[tuple[str | None, list[Message]]], format: str, where: str, context: Context
) -> Iterator[Batch]:
    """A file's chats, each with its title, in which a message may say which one it answers."""
    linked = any(message.reply_to for _, said in found for message in said)
    for title, said in found:
        yield from conversations(said, format, where, context, title, linked=linked)


def _linked_turns(frame: pl.DataFrame) -> pl.DataFrame:
    """A row a turn, which answers the turn that it links to, or else the one before it.

    A turn is a run of one speaker's messages, until one of them answers something else.
    """
    turns: list[dict] = []
    turn_of: dict[str, dict] = {}
    for row in frame.iter_rows(named=True):
        last = turns[-1] if turns and turns[-1]["conversation"] == row["conversation"] else None
        target = turn_of.get(row["reply_to"])
        link = target["id"] if target else row["reply_to"]
        if target and _author(target) == _author(row):  # an addition to one's own message
            link = None
        if last and _author(last) == _author(row) and link in (None, last["reply_to"]):
            last["text"] += "\n" + row["text"]
        else:
            turns.append(row | {"reply_to": link or (last and last["id"])})
        turn_of[row["id"]] = turns[-1]
    return pl.DataFrame(turns, frame.schema)


def _author(row: dict) -> str | None:
    return row["person"] or row["speaker"]


def conversations(
    messages: Iterable[Message],
    format: str,
    where: str,
    context: Context,
    title: str | None = None,
    dated: bool = True,
    linked: bool = False,
) -> Iterator[Batch]:
    """One chat's messages, which are in order, cut at long silences. A thread is never cut."""
    frame = pl.DataFrame(list(messages), _SCHEMA, orient="row")
    if frame.is_empty():
        context.left_out["conversations without messages"] += 1
        return
    context.chats.append(title or where)
    if math.isfinite(context.silence):
        context.note(
            f"In chats, a silence of more than {context.silence:g} hours ends a conversation. "
            "--silence sets it."
        )
    chat, time, thread = len(context.chats), pl.col("time"), pl.col("thread")
    pauses = (time.diff() > 3600 * context.silence).fill_null(False).cum_sum().over(thread)
    frame = frame.with_row_index().with_columns(part=pl.when(thread.is_null()).then(pauses))
    number = pl.col("index").min().over(thread, "part").rank("dense")
    frame = frame.with_columns(
        conversation=pl.format(f"chat {chat}/{{}}", number), chat=pl.lit(f"chat {chat}")
    )
    if dated:
        began = pl.from_epoch(
            time.first().over("conversation").clip(0, 1e11).cast(pl.Int64, strict=False)
        )
        frame = frame.with_columns(date=began.dt.strftime("%Y-%m-%d"))
    frame = frame.drop("index", "time", "thread", "part")
    frame = _linked_turns(frame) if linked else frame.drop("id", "reply_to")
    if frame["person"].null_count() == len(frame):
        frame = frame.drop("person")
    named = {m: chosen for m, chosen in context.named.items() if set(chosen) <= set(frame.columns)}
    about = table.Table(format, where, where, "line", individuals=True)
    yield from table.batches([frame], about, replace(context, named=named))
