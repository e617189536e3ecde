"""ConvoKit corpora: utterances with reply links, and attributes of speakers and conversations."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from accom_bayes.corpus.columns import match
from accom_bayes.corpus.context import Context, Piece
from accom_bayes.corpus.files import File
from accom_bayes.corpus.formats import json_file, table
from accom_bayes.corpus.formats.records import records
from accom_bayes.corpus.formats.table import mixed
from accom_bayes.corpus.metadata import canonical, flattened
from accom_bayes.errors import InputError

UTTERANCES = ("utterances.jsonl", "utterances.json")
COMPANIONS = ("speakers.json", "users.json", "conversations.json", "corpus.json", "index.json")
_OLD_NAMES = {"user": "speaker", "root": "conversation_id", "reply-to": "reply_to"}
_NAMES = ("id", "conversation_id", "speaker", "text", "reply_to", "timestamp")
_OWN = _OLD_NAMES | {name: name for name in _NAMES}


def read(file: File, beside: dict[str, File], context: Context) -> Iterator[Piece]:
    named = {"person": (), **context.named}
    if people := beside.get("speakers.json") or beside.get("users.json"):
        attributes = _attributes(people, "speaker")
        context.speakers.append(attributes)
        if (role := named.get("role")) and match(attributes.columns[1:], role[0]):
            context.role_attribute, named["role"] = role[0], ()
    described = None
    if (listed := beside.get("conversations.json")) and "conversation" not in named:
        described = _attributes(listed, "conversation")
    about = table.Table("convokit", file.name, file.stem, "line", individuals=True)
    frames = json_file.frames(records(file), file.name, _utterance)
    for batch in table.batches(frames, about, replace(context, named=named)):
        if described is not None and batch.metadata is not None:
            own = batch.metadata.drop(described.columns[1:], strict=False)
            batch.metadata = own.join(described, on="conversation", how="left")
        yield batch


def _utterance(fields: dict) -> dict:
    meta = fields.get("meta")
    row = flattened(meta) if isinstance(meta, dict) else {}
    for key, value in fields.items():
        if key in _OWN:
            row[_OWN[key]] = value
    return row


def _attributes(file: File, key: str) -> pl.DataFrame:
    entries = next(records(file), (0, None))[1]
    if not isinstance(entries, dict) or not all(isinstance(e, dict) for e in entries.values()):
        raise InputError(f"{file.name}: expected an object for each {key}. Dump the corpus again.")
    rows = [flattened(entry.get("meta", entry) or {}) for entry in entries.values()]
    names = dict.fromkeys(name for row in rows for name in row if name != key)
    rename = canonical if key == "conversation" else str
    columns = {rename(name): mixed([row.get(name) for row in rows]) for name in names}
    return pl.DataFrame({key: pl.Series(list(entries), dtype=pl.String), **columns})
