"""LibreChat's export of a conversation, with or without its branches."""

from collections.abc import Iterable, Iterator

from accom_bayes.corpus.context import Batch, Context
from accom_bayes.corpus.formats.message_lists import Conversation, Parser, gather
from accom_bayes.corpus.formats.records import Record, expecting, text_of
from accom_bayes.corpus.formats.table import Table
from accom_bayes.corpus.formats.trees import branch


def wrote(record: dict) -> bool:
    items = record.get("messagesTree") or record.get("messages")
    first = items[0] if isinstance(items, list) and items else None
    return isinstance(first, dict) and {"isCreatedByUser", "messageId"} <= first.keys()


def batches(records: Iterable[Record], about: Table, context: Context) -> Iterator[Batch]:
    parser = Parser(about, {}, context.left_out)

    def conversation(line: int, record: dict) -> Conversation:
        items = list(record.get("messagesTree") or record["messages"])
        for item in items:  # it grows, level by level
            items += item.get("children") or ()
        nodes = {item["messageId"]: item for item in items}
        parents = {key: item.get("parentMessageId") for key, item in nodes.items()}
        path = branch(parents, None) if nodes.keys() & set(parents.values()) else list(nodes)
        context.left_out["messages on abandoned branches"] += len(nodes) - len(path)
        shown = [nodes[key] for key in path]
        model = (record.get("options") or {}).get("model") or shown[-1].get("model")
        facts = {"id": text_of(record.get("conversationId")), "model": model}
        return parser.conversation(line, facts | {"messages": shown})

    with expecting("LibreChat", about):
        yield from gather((conversation(*record) for record in records), about, context)
