"""Parquet, local or on the Hugging Face hub: a message a row, or a conversation a row."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from accom_bayes.corpus import draws
from accom_bayes.corpus.columns import find, literal
from accom_bayes.corpus.context import Batch, Context
from accom_bayes.corpus.files import File
from accom_bayes.corpus.formats import calls, message_lists, nested, sharegpt, table
from accom_bayes.corpus.formats.records import Record
from accom_bayes.errors import InputError

_CONVERSATIONS, _MESSAGES = 1_000, 20_000  # rows a batch


def read(file: File, context: Context) -> Iterator[Batch]:
    with scanned(file) as scan:
        schema = scan.collect_schema()
        lists = {
            name: [field.name for field in kind.inner.fields]
            for name, kind in schema.items()
            if isinstance(kind, pl.List) and isinstance(kind.inner, pl.Struct)
        }
        listed = find(list(lists), context.named, ["messages"]).get("messages")
        about = table.Table("parquet", file.name, file.stem)
        if not listed or calls.may_hold_calls(schema.names(), context.named):
            first = scan.head(nested.SAMPLE).collect().to_dicts()
            if unfolding := nested.recognise(first, context, file.name):
                yield from nested.batches(_records(scan), unfolding, about, context)
                return
        if not listed:
            frames = _chunks(scan.with_row_index(table.LINE, 1), _MESSAGES)
            yield from table.batches(frames, about, context)
            return
        inner = lists[listed[0]]
        if listed[0] == "conversations" and "from" in inner:
            about = table.Table("sharegpt", file.name, file.stem)
            yield from sharegpt.batches(lambda: _records(scan), about, context)
            return
        wanted = {*inner}
        if "conversation_hash" in schema:  # WildChat repeats a conversation's facts in each message
            wanted = {*message_lists.message_fields(inner, context.named).values(), "tool_calls"}
            wanted.update(draws.KEYS)
        message = pl.element().struct.rename_fields([literal(name) for name in inner])
        fields = pl.struct(message.struct.field(literal(name)) for name in inner if name in wanted)
        scalars = [name for name, kind in schema.items() if not kind.is_nested()]
        if "conversation_hash" not in schema:  # the rest may describe the speakers
            scalars = [name for name in schema if name != listed[0]]
        scan = scan.select(*scalars, pl.col(listed).list.eval(fields))
        chunks = _chunks(scan.with_row_index(table.LINE, 1), _CONVERSATIONS)
        rows = (row for chunk in chunks for row in _wanted(chunk, listed[0], context))
        name = "wildchat" if "conversation_hash" in schema else "messages"
        about = table.Table(name, file.name, file.stem)
        yield from message_lists.batches(
            ((row.pop(table.LINE), row) for row in rows), about, context
        )


def _records(scan: pl.LazyFrame) -> Iterator[Record]:
    chunks = _chunks(scan, _CONVERSATIONS)
    return enumerate((row for chunk in chunks for row in chunk.iter_rows(named=True)), 1)


def _wanted(chunk: pl.DataFrame, listed: str, context: Context) -> Iterator[dict]:
    """Filter before the text becomes Python objects, which is most of the cost of reading."""
    if {"language", "model"} <= set(chunk.columns):
        facts = chunk.select("language", "model", pl.col(listed).list.len().fill_null(0)).rows()
        chunk = chunk.filter(
            pl.Series([not context.reject(*each) for each in facts], dtype=pl.Boolean)
        )
    return chunk.iter_rows(named=True)


def _chunks(scan: pl.LazyFrame, rows: int) -> Iterator[pl.DataFrame]:
    return iter(scan.collect_batches(chunk_size=rows))


@contextmanager
def scanned(file: File) -> Iterator[pl.LazyFrame]:
    try:
        if file.location and not file.packed:
            is_remote = file.location.startswith("hf://")
            yield pl.scan_parquet(file.location, glob=is_remote).rename(literal)
        else:
            with file.seekable() as stream:
                yield pl.scan_parquet(stream).rename(literal)
    except (pl.exceptions.PolarsError, OSError) as error:
        raise InputError(
            f"{file.name} cannot be read as parquet ({str(error).splitlines()[0]}). It may be "
            "truncated: copy or download it again."
        ) from None
