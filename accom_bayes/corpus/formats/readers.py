"""Which reader a file gets, by its name and content."""

import re
from collections.abc import Callable, Iterator
from functools import partial

import polars as pl

from accom_bayes.corpus.context import Batch, Context
from accom_bayes.corpus.files import File, NotConversations
from accom_bayes.corpus.formats import (
    delimited,
    excel,
    json_file,
    lines,
    parquet,
    records,
    table,
    word,
)
from accom_bayes.corpus.formats.messengers import whatsapp
from accom_bayes.corpus.formats.transcripts import captions, chat, text, tiers
from accom_bayes.errors import InputError

type Reader = Callable[[File, Context], Iterator[Batch]]


def _by_content(file: File, context: Context) -> Iterator[Batch]:
    """For `.txt` and unknown endings."""
    with file.binary() as raw:
        magic = raw.read(4)
    if magic == b"PAR1":
        reader: Reader = parquet.read
    elif file.suffix in (".doc", ".rtf", ".odt"):
        raise NotConversations(f"{file.name}: {file.suffix} is not read. Save it as .docx.")
    elif file.suffix in (".xls", ".ods", ".pdf", ".rds", ".sav", ".pkl", ".nc"):
        raise NotConversations(f"{file.name}: {file.suffix} is not read. Save it as CSV or .xlsx.")
    else:
        with file.text() as stream:
            opening = stream.read(1000).lstrip()
        if not opening:
            raise NotConversations(f"{file.name} is empty.")
        if re.match(r'\{\s*"|\[\s*[\[{]', opening):
            reader = json_file.read
        elif opening.startswith('File type = "ooTextFile'):
            reader = tiers.read_textgrid
        elif opening.startswith(("@UTF8", "@Begin")):
            reader = chat.read
        else:
            reader = delimited.read if context.named.get("text") else _text
    yield from reader(file, context)


def _text(file: File, context: Context, format: str | None = None) -> Iterator[Batch]:
    """Text of any kind, or only in the styles of one app."""
    if file.suffix == ".docx":
        file = word.as_text(file)
    if not format and (mark := delimited.separator(file, context)):
        yield from delimited.read(file, context, mark)
        return
    whole = "".join(file.lines())
    if not format and captions.OPENING.match(whole):
        yield from captions.read(file, context)
    elif not format and tiers.exported(whole):
        yield from tiers.read_elan(file, context)
    elif style := lines.style_of(whole, format):
        reader = whatsapp.batches if style.format == "whatsapp" else text.styled
        yield from reader(whole, style, file, context)
    elif format:
        raise NotConversations(f"{file.name} is not as {format} saves it. Leave out --format.")
    elif not lines.opens_with_label(whole) and delimited.has_conversations_in_rows(file, context):
        yield from delimited.read(file, context)
    else:
        yield from text.labelled(whole, file, context)


def _transcript(file: File, context: Context) -> Iterator[Batch]:
    """A table of transcripts is still a table."""
    if SUFFIXES.get(file.suffix) in (excel.read, parquet.read, _text):
        yield from reader_for(file, None)(file, context)
    elif lines.opens_with_label(whole := "".join(file.lines())) and not lines.style_of(whole):
        yield from text.labelled(whole, file, context)
    else:
        yield from _by_content(file, context)


_READERS: dict[str, Reader] = {
    **dict.fromkeys(["json", "jsonl"], json_file.read),
    **{
        name: partial(json_file.read, format=name)
        for name in (
            "messages",
            "sharegpt",
            "chatgpt",
            "claude",
            "messenger",
            "telegram",
            "whisper",
        )
    },
    **{name: partial(_text, format=name) for name in ("whatsapp", "otter", "teams", "zoom")},
    **dict.fromkeys(["csv", "tsv"], delimited.read),
    "parquet": parquet.read,
    "wildchat": parquet.read,
    "excel": excel.read,
    "transcript": _transcript,
    "chat": chat.read,
    **dict.fromkeys(["vtt", "srt"], captions.read),
    "elan": tiers.read_elan,
    "textgrid": tiers.read_textgrid,
    "slack": partial(json_file.read, format="slack"),
}
NAMES = (*_READERS, "convokit", "switchboard")
SUFFIXES: dict[str, Reader] = {
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], json_file.read),
    **dict.fromkeys([".csv", ".tsv", ".tab"], delimited.read),
    **dict.fromkeys([".parquet", ".pq"], parquet.read),
    **dict.fromkeys([".xlsx", ".xlsm"], excel.read),
    ".cha": chat.read,
    **dict.fromkeys([".vtt", ".srt"], captions.read),
    ".eaf": tiers.read_elan,
    ".textgrid": tiers.read_textgrid,
    ".docx": _text,
    ".txt": _by_content,
}


def reader_for(file: File, format: str | None) -> Reader:
    return _READERS[format] if format else SUFFIXES.get(file.suffix, _by_content)


def whole_table(file: File) -> pl.DataFrame:
    """A small table of any columns, such as speakers' attributes."""
    reader = SUFFIXES.get(file.suffix)
    if reader is parquet.read:
        with parquet.scanned(file) as scan:
            return scan.collect()
    if reader is json_file.read:
        frames = list(json_file.frames(records.records(file), file.name))
        if frames:
            return pl.concat(frames, how="diagonal_relaxed").drop(table.LINE)
        rows = []
    elif reader is excel.read:
        rows = next(iter(excel.sheets(file, {}).values()), [])
    else:
        rows = list(delimited.rows(file, delimited.widest_separator(file)))
    filled = [(line, cells) for line, cells in rows if any(map(str.strip, cells))]
    while filled and sum(map(bool, filled[0][1])) < 2:  # a title
        del filled[0]
    if len(filled) < 2:
        raise InputError(f"{file.name}: expected a header, then rows of an id and its facts.")
    header = [name.strip() for name in filled[0][1]]
    for line, cells in filled:
        if any(cells[len(header) :]):
            raise InputError(f"{file.name}, line {line}: more cells than the header. Fix it.")
    padded = [(cells + [""] * len(header))[: len(header)] for _, cells in filled[1:]]
    return table.text_frame(header, padded)
