"""The logs of Inspect, as JSON and as `.eval`: each sample in each epoch is a conversation."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from accom_bayes.corpus.context import Batch, Context
from accom_bayes.corpus.files import File, NotConversations, members_of
from accom_bayes.corpus.formats import message_lists
from accom_bayes.corpus.formats.records import Record, expecting, records
from accom_bayes.corpus.formats.table import Table

_HEADERS = ("header.json", "_journal/start.json")  # a run that was cut short has only the second


def wrote(record: dict) -> bool:
    return isinstance(record.get("eval"), dict) and bool(record.keys() & {"samples", "plan"})


def batches(found: Iterable[Record], file: File, context: Context) -> Iterator[Batch]:
    samples = ((log, sample) for _, log in found for sample in log.get("samples") or ())
    return _conversations(samples, file, context)


def read(file: File, context: Context) -> Iterator[Batch]:
    """An `.eval` file is a zip of JSON files. A sample that was run again replaces the first."""
    with ExitStack() as stack:
        members = {
            str(member.inner): replace(member, encoding="utf-8")
            for member in members_of(file, stack)
        }
        if not (headers := [members[name] for name in _HEADERS if name in members]):
            raise NotConversations(f"{file.name} has no header.json, so it is no log of Inspect's.")
        log: dict = next(records(headers[0]), (0, {}))[1]
        names = sorted(name for name in members if name.startswith("samples/"))
        samples = ((log, sample) for name in names for _, sample in records(members[name]))
        yield from _conversations(samples, file, context)


def _conversations(
    samples: Iterable[tuple[dict, dict]], file: File, context: Context
) -> Iterator[Batch]:
    about = Table("inspect", file.name, file.stem, "sample")
    with expecting("Inspect", file):
        found = enumerate((_record(*sample) for sample in samples), 1)
        yield from message_lists.batches(found, about, context)


def _record(log: dict, sample: dict) -> dict:
    run, attached = log["eval"], sample.get("attachments") or {}
    settings = (run.get("model_generate_config") or {}) | (log.get("plan") or {}).get("config", {})
    scores = {f"score_{name}": each["value"] for name, each in (sample.get("scores") or {}).items()}
    messages = [
        {
            "role": message["role"],
            "content": _resolved(message.get("content"), attached),
            "tool_calls": message.get("tool_calls"),
        }
        for message in sample["messages"]
    ]
    return {
        **(sample.get("metadata") or {}),
        **settings,
        **scores,
        "conversation_id": f"{sample['id']}/{sample.get('epoch', 1)}",
        "sample": str(sample["id"]),
        "epoch": sample.get("epoch"),
        "task": run.get("task"),
        "model": run.get("model"),
        "messages": messages,
    }


def _resolved(content: Any, attached: dict) -> Any:
    """A long text may be kept once, among the sample's attachments."""
    if isinstance(content, list):
        return [part | {"text": _resolved(part.get("text"), attached)} for part in content]
    if isinstance(content, str) and content.startswith("attachment://"):
        return attached[content.removeprefix("attachment://")]
    return content
