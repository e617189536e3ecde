"""Which of an input's files are read, and which of them together."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from pathlib import Path

from accom_bayes.corpus.context import MESSENGERS, Batch, Context
from accom_bayes.corpus.files import File, on_disk
from accom_bayes.corpus.formats import convokit, json_file, parquet, records
from accom_bayes.corpus.formats.messengers import dated_lines, meta, slack
from accom_bayes.corpus.formats.readers import SUFFIXES, reader_for
from accom_bayes.corpus.formats.transcripts import switchboard
from accom_bayes.errors import InputError

type Part = tuple[File, Iterator[Batch]]

_PAPERWORK = re.compile(r"(?i)(.*[-_])?(readme|licen[cs]e|copying|changelog|citation)\b")
_EXPORTS = ("chatgpt", "claude", "deepseek")
_EXPORT = re.compile(r"conversations(-\d+)?\.json")
# Tools save one recording in several forms, and the first is read. A .txt may be another thing.
_FORMS = (".cha", ".vtt", ".eaf", ".textgrid", ".srt", ".txt", ".docx")
_UNREAD = (".html", ".htm", ".mbox", ".eml", ".xml", ".pdf", ".doc", ".xls")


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
        # With nothing to read, the likeliest file is tried, for the advice in its refusal.
        chosen = chosen or [file for file in files if file.suffix in _UNREAD][:1]
    parts = [(file, reader_for(file, format)(file, context)) for file in chosen]
    return parts, _others(files, chosen)


def _messengers(
    files: list[File], format: str | None, context: Context
) -> tuple[list[Part], list[File]] | None:
    """Beside Slack's, Meta's or Telegram's many files, only other messengers' chats are read."""
    parts: list[Part] = []
    used: list[File] = []
    for name, app in (("slack", slack), ("messenger", meta)):
        pieces = [file for file in files if app.NAME.fullmatch(file.plain.name)]
        if format not in (None, name) or not any(_app(file) == name for file in pieces[:5]):
            continue
        lists = [file for file in files if file.plain.name in slack.USERS] if app is slack else []
        read = partial(slack.read, users=slack.users(lists)) if app is slack else meta.read
        pieces.sort(key=lambda file: os.path.dirname(file.name))
        chats = [list(group) for _, group in groupby(pieces, lambda f: os.path.dirname(f.name))]
        parts += [(each[0], read(each, context)) for each in chats]
        used += pieces + lists
    results = (file for file in files if file.plain.name == "result.json" and len(files) > 1)
    if not parts and "telegram" not in map(_app, results):
        return None
    wanted = [format] if format else MESSENGERS
    rest = [file for file in _others(files, used) if _app(file) in wanted]
    parts += [(file, reader_for(file, format)(file, context)) for file in rest]
    return (parts, _others(files, used + rest)) if parts else None


def _app(file: File) -> str | None:
    if dated_lines.WHATSAPP_NAME.fullmatch(file.plain.name):
        return "whatsapp"
    if file.suffix != ".json":
        return None
    try:
        return json_file.app_of(next(records.records(file), (0, None))[1])
    except InputError:
        if file.plain.name == "result.json":
            raise
        return None  # such as a file that someone sent


def _originals(files: list[File], format: str | None) -> list[File]:
    """Without what was sent in a WhatsApp chat, and without further forms of one recording."""
    files = _others(files, dated_lines.attachments(files))
    forms = defaultdict(list)
    for file in files:
        if file.suffix in _FORMS:
            forms[os.path.splitext(file.name)[0]].append(file)
    for same in forms.values():
        same.sort(key=lambda file: _FORMS.index(file.suffix))
    copies = [file for same in forms.values() for file in same[1:] if file.suffix != ".txt"]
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
    return json_file.kind(next(records.records(file), (0, None))[1], {}) in _EXPORTS
