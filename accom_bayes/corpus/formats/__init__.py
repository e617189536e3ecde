"""One reader a format, and the choice among them."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import polars as pl

from accom_bayes.corpus.context import Batch, Context
from accom_bayes.corpus.files import File, NotConversations, on_disk
from accom_bayes.corpus.formats import (
    chat,
    convokit,
    delimited,
    excel,
    json_file,
    parquet,
    records,
    switchboard,
    table,
    transcript,
    vtt,
)
from accom_bayes.errors import InputError

type Reader = Callable[[File, Context], Iterator[Batch]]
type Part = tuple[File, Iterator[Batch]]


def _by_content(file: File, context: Context) -> Iterator[Batch]:
    """For `.txt` and unknown endings."""
    with file.binary() as stream:
        magic = stream.read(4)
    if magic == b"PAR1":
        reader: Reader = parquet.read
    elif file.suffix in (".xls", ".ods", ".docx", ".pdf", ".rds", ".sav", ".pkl", ".nc"):
        raise NotConversations(f"{file.name}: {file.suffix} is not read. Save it as CSV or .xlsx.")
    else:
        with file.text() as text:
            opening = text.read(1000).lstrip()
        if not opening:
            raise NotConversations(f"{file.name} is empty.")
        if re.match(r'\{\s*"|\[\s*[\[{]', opening):
            reader = json_file.read
        elif opening.startswith("WEBVTT"):
            reader = vtt.read
        elif opening.startswith(("@UTF8", "@Begin")):
            reader = chat.read
        elif delimited.separator(file, context) or context.named.get("text"):
            reader = delimited.read
        else:
            reader = transcript.read
    yield from reader(file, context)


_READERS: dict[str, Reader] = {
    **dict.fromkeys(["json", "jsonl"], json_file.read),
    **{
        name: partial(json_file.read, format=name)
        for name in ("messages", "sharegpt", "chatgpt", "claude")
    },
    **dict.fromkeys(["csv", "tsv"], delimited.read),
    "parquet": parquet.read,
    "wildchat": parquet.read,
    "excel": excel.read,
    "transcript": transcript.read,
    "chat": chat.read,
    "vtt": vtt.read,
}
NAMES = (*_READERS, "convokit", "switchboard")
_SUFFIXES: dict[str, Reader] = {
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], json_file.read),
    **dict.fromkeys([".csv", ".tsv", ".tab"], delimited.read),
    **dict.fromkeys([".parquet", ".pq"], parquet.read),
    **dict.fromkeys([".xlsx", ".xlsm"], excel.read),
    ".cha": chat.read,
    ".vtt": vtt.read,
    ".txt": _by_content,
}
_PAPERWORK = re.compile(r"(?i)(.*[-_])?(readme|licen[cs]e|copying|changelog|citation)\b")
_EXPORT = re.compile(r"conversations(-\d+)?\.json")


def plan(files: list[File], format: str | None, context: Context) -> tuple[list[Part], list[File]]:
    """What to read from one input's files, as batches still to come, and the files passed over."""
    if len(files) == 1 and (files[0].location or "").startswith("hf://"):
        return [(files[0], parquet.read(files[0], context))], []
    calls = [file for file in files if switchboard.NAME.fullmatch(file.plain.name)]
    if format == "switchboard" or (calls and not format):
        parts = [(calls[0], switchboard.read(calls, "Switchboard", context))] if calls else []
        return parts, _others(files, calls)
    corpora = [file for file in files if file.plain.name in convokit.UTTERANCES]
    if format == "convokit" or (corpora and not format):
        found = [(file, _beside(file, files)) for file in corpora or files[:1]]
        if format or any(beside for _, beside in found):
            used = [each for file, beside in found for each in (file, *beside.values())]
            parts = [(file, convokit.read(file, beside, context)) for file, beside in found]
            return parts, _others(files, used)
    chosen = files
    if len(files) > 1:
        known = [file for file in files if file.suffix in _SUFFIXES]
        chosen = [file for file in files if _is_export(file)] or [
            file
            for file in known or (files if format else [])
            if not _PAPERWORK.match(file.plain.name)
        ]
    readers = [_READERS[format] if format else _SUFFIXES.get(f.suffix, _by_content) for f in chosen]
    parts = [(file, reader(file, context)) for file, reader in zip(chosen, readers, strict=True)]
    return parts, _others(files, chosen)


def _others(files: list[File], used: list[File]) -> list[File]:
    names = {file.name for file in used}
    return [file for file in files if file.name not in names]


def _beside(utterances: File, files: list[File]) -> dict[str, File]:
    if len(files) == 1 and utterances.location:
        paths = [Path(utterances.location).with_name(name) for name in convokit.COMPANIONS]
        files = [on_disk(path, utterances.encoding) for path in paths if path.is_file()]
    return {
        file.plain.name: file
        for file in files
        if file.inner.parent == utterances.inner.parent and file.plain.name in convokit.COMPANIONS
    }


def _is_export(file: File) -> bool:
    """An export also holds the account's details and uploads, which are not conversations."""
    if not _EXPORT.fullmatch(file.plain.name):
        return False
    return json_file.kind(next(records.records(file), (0, None))[1], {}) in ("chatgpt", "claude")


def whole_table(file: File) -> pl.DataFrame:
    """A small table of any columns, such as speakers' attributes."""
    reader = _SUFFIXES.get(file.suffix)
    if reader is parquet.read:
        with parquet.scanned(file) as scan:
            return scan.collect()
    if reader is json_file.read:
        frames = list(json_file.frames(records.records(file), file.name))
        if frames:
            return pl.concat(frames, how="diagonal_relaxed").drop(table.LINE)
        rows = []
    elif reader is excel.read:
        rows = next(iter(excel.sheets(file).values()), [])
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
