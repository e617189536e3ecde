"""Which reader a file gets, by its name and content."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

import polars as pl

from accom_bayes.corpus.context import MESSENGERS, Batch, Context
from accom_bayes.corpus.files import File, NotConversations
from accom_bayes.corpus.formats import (
    delimited,
    excel,
    inspect_logs,
    json_file,
    lines,
    nested,
    parquet,
    records,
    table,
    unknown,
    word,
)
from accom_bayes.corpus.formats.messengers import dated_lines
from accom_bayes.corpus.formats.transcripts import captions, chat, text, tiers
from accom_bayes.errors import InputError

type Reader = Callable[[File, Context], Iterator[Batch]]

_OPENING = 100_000  # characters; a web page begins with its styles


def _by_content(file: File, context: Context, trusted: bool = False) -> Iterator[Batch]:
    """For `.txt` and unknown endings. A `trusted` file is a transcript if it is nothing else."""
    with file.binary() as raw:
        magic = raw.read(4)
    if magic == b"PAR1":
        reader: Reader = parquet.read
    else:
        unknown.refuse_by_suffix(file)
        with file.text() as stream:
            opening = stream.read(_OPENING).lstrip()
        unknown.refuse_by_opening(file, opening)
        if not opening:
            raise NotConversations(f"{file.name} is empty.")
        if re.match(r'\{\s*"|\[\s*[\[{]', opening):
            reader = json_file.read
        elif opening.startswith('File type = "ooTextFile'):
            reader = tiers.read_textgrid
        elif opening.startswith(("@UTF8", "@Begin")):
            reader = chat.read
        elif context.named.get("text"):
            reader = delimited.read
        else:
            reader = partial(_text, trusted=trusted)
    yield from reader(file, context)


def _text(
    file: File, context: Context, format: str | None = None, trusted: bool = False
) -> Iterator[Batch]:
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
        reader = dated_lines.batches if style.format in MESSENGERS else text.styled
        yield from reader(whole, style, file, context)
    elif format:
        raise NotConversations(f"{file.name} is not as {format} saves it. Leave out --format.")
    elif not lines.opens_with_label(whole) and delimited.has_conversations_in_rows(file, context):
        yield from delimited.read(file, context)
    elif all(map(nested.separated, whole[:_OPENING].strip().split("\n")[:2])):
        yield from _dialogue_a_line(whole, file, context)
    else:
        yield from text.labelled(whole, file, context, trusted)


def _dialogue_a_line(whole: str, file: File, context: Context) -> Iterator[Batch]:
    """As DailyDialog's text is, with a mark between turns."""
    numbered = enumerate(whole.split("\n"), 1)
    rows = chain([(0, ["dialogue"])], ((number, [line]) for number, line in numbered))
    return nested.from_rows(rows, table.Table("transcript", file.name, file.stem, "line"), context)


def _transcript(file: File, context: Context) -> Iterator[Batch]:
    """A table of transcripts is still a table."""
    if file.suffix == ".docx":
        yield from _text(file, context, trusted=True)
    elif SUFFIXES.get(file.suffix) in (excel.read, parquet.read):
        yield from reader_for(file, None)(file, context)
    elif lines.opens_with_label(whole := "".join(file.lines())) and not lines.style_of(whole):
        yield from text.labelled(whole, file, context, trusted=True)
    else:
        yield from _by_content(file, context, trusted=True)


def _inspect(file: File, context: Context) -> Iterator[Batch]:
    if file.suffix == ".eval":
        return inspect_logs.read(file, context)
    return json_file.read(file, context, "inspect")


_IN_JSON = (
    *("messages", "calls", "sharegpt", "chatgpt", "claude", "deepseek", "librechat"),
    *("messenger", "telegram", "slack", "discord", "whisper"),
)
_STYLED = dict.fromkeys(style.format for style in lines.STYLES)
_READERS: dict[str, Reader] = {
    **dict.fromkeys(["json", "jsonl"], json_file.read),
    **{name: partial(json_file.read, format=name) for name in _IN_JSON},
    **{name: partial(_text, format=name) for name in _STYLED},
    "inspect": _inspect,
    **dict.fromkeys(["csv", "tsv"], delimited.read),
    "parquet": parquet.read,
    "wildchat": parquet.read,
    "excel": excel.read,
    "transcript": _transcript,
    "chat": chat.read,
    **dict.fromkeys(["vtt", "srt"], captions.read),
    "elan": tiers.read_elan,
    "textgrid": tiers.read_textgrid,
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
    ".eval": inspect_logs.read,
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
    while padded[1:] and table.is_survey_header(dict(zip(header, padded[0], strict=True))):
        del padded[0]
    return table.text_frame(header, padded)
