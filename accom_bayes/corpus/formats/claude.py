"""Claude's data export."""

import re
from collections.abc import Iterable, Iterator

from accom_bayes.corpus.context import Batch, Context
from accom_bayes.corpus.formats import dialects
from accom_bayes.corpus.formats.message_lists import Conversation, gather
from accom_bayes.corpus.formats.records import Record, text_of
from accom_bayes.corpus.formats.table import Table
from accom_bayes.corpus.formats.trees import branch, exported

# Newer exports hold both as blocks that are not text, so older ones lose them too.
_UNSPOKEN = re.compile(r"<(antThinking|antArtifact)\b.*?(</\1>|\Z)", re.DOTALL)


def batches(records: Iterable[Record], about: Table, context: Context) -> Iterator[Batch]:
    return gather(exported(records, _conversation, about, context), about, context)


def _conversation(line: int, record: dict, context: Context) -> Conversation:
    items = record["chat_messages"]
    nodes = {item.get("uuid"): item for item in items}
    if any(item.get("parent_message_uuid", "") in nodes for item in items if "uuid" in item):
        parents = {key: item.get("parent_message_uuid") for key, item in nodes.items()}
        path = branch(parents, record.get("current_leaf_message_uuid"))
        context.left_out["messages on abandoned branches"] += len(items) - len(path)
        items = [nodes[key] for key in path]
    account = text_of((record.get("account") or {}).get("uuid"))  # a team's export has several
    messages = [
        {
            "person": account,
            "role": text_of(item["sender"]),
            "text": _UNSPOKEN.sub("", text_of(item.get("content") or item.get("text")) or ""),
        }
        for item in items
    ]
    thoughts = sum(dialects.reasons({}, item.get("content")) for item in items)
    context.left_out["passages of a model's reasoning"] += thoughts
    facts = {"model": record.get("model"), "date": str(record.get("created_at") or "")[:10] or None}
    return Conversation(line, text_of(record.get("uuid")), messages, facts)
