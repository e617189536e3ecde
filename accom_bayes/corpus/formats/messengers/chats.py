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


class Message(NamedTuple):
    line: int
    time: float  # seconds since 1970
    speaker: str | None
    text: str
    person: str | None = None
    thread: str | None = None


_SCHEMA = {
    table.LINE: pl.Int64,
    "time": pl.Float64,
    **dict.fromkeys(Message._fields[2:], pl.String),
}


def conversations(
    messages: Iterable[Message],
    format: str,
    where: str,
    context: Context,
    title: str | None = None,
    dated: bool = True,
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
    if frame["person"].null_count() == len(frame):
        frame = frame.drop("person")
    named = {m: chosen for m, chosen in context.named.items() if set(chosen) <= set(frame.columns)}
    about = table.Table(format, where, where, "line", individuals=True)
    yield from table.batches([frame], about, replace(context, named=named))
