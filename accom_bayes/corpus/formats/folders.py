"""Which of an input's files are read, and which of them together."""

import os
import re
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from pathlib import Path

from accom_bayes.corpus.context import Batch, Context
from accom_bayes.corpus.files import File, on_disk
from accom_bayes.corpus.formats import convokit, json_file, parquet, records
from accom_bayes.corpus.formats.messengers import meta, slack, whatsapp
from accom_bayes.corpus.formats.readers import SUFFIXES, reader_for
from accom_bayes.corpus.formats.transcripts import switchboard

type Part = tuple[File, Iterator[Batch]]

_PAPERWORK = re.compile(r"(?i)(.*[-_])?(readme|licen[cs]e|copying|changelog|citation)\b")
_EXPORT = re.compile(r"(conversations(-\d+)?|result)\.json")
# Tools save one recording in several forms, of which the first is read.
_FORMS = (".cha", ".vtt", ".eaf", ".textgrid", ".srt", ".docx")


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
    if found_parts := _messengers(files, format, context):
        return found_parts
    chosen = files
    if len(files) > 1:
        known = _originals([file for file in files if file.suffix in SUFFIXES], format)
        chosen = [file for file in files if _is_export(file)] or [
            file
            for file in known or (files if format else [])
            if not _PAPERWORK.match(file.plain.name)
        ]
    parts = [(file, reader_for(file, format)(file, context)) for file in chosen]
    return parts, _others(files, chosen)


def _messengers(
    files: list[File], format: str | None, context: Context
) -> tuple[list[Part], list[File]] | None:
    """Slack and Meta spread a chat over the files of a folder, among others that are not chats."""
    for name, app in (("slack", slack), ("messenger", meta)):
        pieces = [file for file in files if app.NAME.fullmatch(file.plain.name)]
        if format not in (None, name) or not any(_app(file) == name for file in pieces[:5]):
            continue
        lists = [file for file in files if file.plain.name in slack.USERS] if app is slack else []
        read = partial(slack.read, users=slack.users(lists)) if app is slack else meta.read
        pieces.sort(key=lambda file: os.path.dirname(file.name))
        chats = [list(group) for _, group in groupby(pieces, lambda f: os.path.dirname(f.name))]
        return [(each[0], read(each, context)) for each in chats], _others(files, pieces + lists)
    return None


def _app(file: File) -> str | None:
    return json_file.app_of(next(records.records(file), (0, None))[1])


def _originals(files: list[File], format: str | None) -> list[File]:
    """Without what was sent in a WhatsApp chat, and without further forms of one recording."""
    files = _others(files, whatsapp.attachments(files))
    forms = sorted((f for f in files if f.suffix in _FORMS), key=lambda f: _FORMS.index(f.suffix))
    first = {file.stem: file for file in reversed(forms)}
    stems = {file.stem for file in files if file.suffix == ".txt"}
    copies = [
        f for f in forms if first[f.stem] is not f or (f.suffix == ".docx" and f.stem in stems)
    ]
    return files if format else _others(files, copies)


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
    first = next(records.records(file), (0, None))[1]
    return (
        json_file.kind(first, {}) in ("chatgpt", "claude") or json_file.app_of(first) == "telegram"
    )
