"""ChatGPT's data export, and DeepSeek's, which has the same tree of messages."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from accom_bayes.corpus import dates
from accom_bayes.corpus.context import Batch, Context
from accom_bayes.corpus.formats.message_lists import Conversation, gather
from accom_bayes.corpus.formats.records import Record, text_of
from accom_bayes.corpus.formats.table import Table
from accom_bayes.corpus.formats.trees import branch, exported

_FRAGMENTS = {"REQUEST": "user", "RESPONSE": "assistant", "TEMPLATE_RESPONSE": "assistant"}
_WIDGET = re.compile("\ue200([^\ue200\ue201]*)\ue201")
_MARKS = re.compile(
    "[\ue200-\ue206]|【[^】]*†[^】]*】"
    r"| ?:{1,2}contentReference\[[^\]\n]*\](\{[^}\n]*\})?"
    r"|^:::(\w+(\{.*\})?)? *$\n?",  # the fence round a draft
    re.MULTILINE,
)


def batches(records: Iterable[Record], about: Table, context: Context) -> Iterator[Batch]:
    return gather(exported(records, _conversation, about, context), about, context)


def _conversation(line: int, record: dict, context: Context) -> Conversation:
    nodes = record["mapping"]
    parents = {key: node.get("parent") for key, node in nodes.items()}
    path = branch(parents, record.get("current_node"))
    shown = [nodes[key]["message"] for key in path if nodes[key].get("message")]
    everything = sum(bool(node.get("message")) for node in nodes.values())
    context.left_out["messages on abandoned branches"] += everything - len(shown)
    if any("fragments" in message for message in shown):
        messages = [_fragment(part) for message in shown for part in message["fragments"]]
    else:
        messages = [_message(message) for message in shown]
    used = [each.get("model") or (each.get("metadata") or {}).get("model_slug") for each in shown]
    models = [model for model in used if model] or [record.get("default_model_slug")]
    name = text_of(record.get("conversation_id") or record.get("id"))
    began = record.get("create_time") or record.get("inserted_at")
    day = dates.day(began / 86_400) if isinstance(began, int | float) else began and str(began)[:10]
    return Conversation(line, name, messages, {"model": max(models, key=models.count), "date": day})


def _fragment(part: dict) -> dict[str, Any]:
    """DeepSeek's other fragments are reasoning, searches and files."""
    return {"role": _FRAGMENTS.get(part["type"], "tool"), "text": text_of(part.get("content"))}


def _message(message: dict) -> dict[str, Any]:
    content, role = message.get("content") or {}, message["author"]["role"]
    text = _MARKS.sub("", _WIDGET.sub(_visible, text_of(content.get("parts")) or ""))
    facts = message.get("metadata") or {}
    spoken = (
        message.get("recipient") in (None, "all")
        and content.get("content_type") in (None, "text", "multimodal_text")
        and message.get("channel") != "analysis"
        and not facts.get("is_visually_hidden_from_conversation")
        and not facts.get("is_thinking_preamble_message")
    )
    return {"role": role if spoken else "tool", "text": text}


def _visible(widget: re.Match[str]) -> str:
    """Entities and links show words in the sentence. Citations and galleries show none."""
    kind, *fields = widget[1].split("\ue202")
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        if kind.endswith("entity"):
            return text_of(json.loads(fields[0])[1]) or ""
        if kind in ("url", "link_title", "video"):
            return fields[0]
    return ""
