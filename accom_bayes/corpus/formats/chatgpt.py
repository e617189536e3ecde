"""ChatGPT's data export."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from accom_bayes.corpus import dates
from accom_bayes.corpus.context import Batch, Context
from accom_bayes.corpus.formats.message_lists import Conversation, gather
from accom_bayes.corpus.formats.records import Record, text_of
from accom_bayes.corpus.formats.table import Table
from accom_bayes.corpus.formats.trees import branch, exported

_CITATION = re.compile("\ue200[^\ue201]*\ue201|[\ue200-\ue206]|【[^】]*†[^】]*】")


def batches(records: Iterable[Record], about: Table, context: Context) -> Iterator[Batch]:
    return gather(exported(records, _conversation, about, context), about, context)


def _conversation(line: int, record: dict, context: Context) -> Conversation:
    nodes = record["mapping"]
    parents = {key: node.get("parent") for key, node in nodes.items()}
    path = branch(parents, record.get("current_node"))
    shown = [nodes[key]["message"] for key in path if nodes[key].get("message")]
    everything = sum(bool(node.get("message")) for node in nodes.values())
    context.left_out["messages on abandoned branches"] += everything - len(shown)
    messages = [_message(message) for message in shown]
    used = [(message.get("metadata") or {}).get("model_slug") for message in shown]
    models = [model for model in used if model] or [record.get("default_model_slug")]
    name = text_of(record.get("conversation_id") or record.get("id"))
    began = record.get("create_time")
    day = dates.day(began / 86_400) if isinstance(began, int | float) else began and str(began)[:10]
    return Conversation(line, name, messages, {"model": max(models, key=models.count), "date": day})


def _message(message: dict) -> dict[str, Any]:
    content, role = message.get("content") or {}, message["author"]["role"]
    text = _CITATION.sub("", text_of(content.get("parts")) or "")
    spoken = (
        message.get("recipient") in (None, "all")
        and content.get("content_type") in (None, "text", "multimodal_text")
        and not (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
    )
    return {"role": role if spoken else "tool", "text": text}
