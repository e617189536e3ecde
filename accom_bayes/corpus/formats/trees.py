"""What the exports of chat products share: edited messages branch, and one branch was kept."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from accom_bayes.corpus.context import Context
from accom_bayes.corpus.formats.message_lists import Conversation
from accom_bayes.corpus.formats.records import Record
from accom_bayes.corpus.formats.table import Table
from accom_bayes.errors import InputError


def branch(parents: dict[Any, Any], leaf: Any) -> list[Any]:
    """The nodes from the root to `leaf`, or to the last leaf if that one is unknown."""
    if leaf not in parents:
        inner = set(parents.values())
        leaf = next((key for key in reversed(parents) if key not in inner), None)
    path: dict[Any, None] = {}
    while leaf in parents:
        if leaf in path:
            raise ValueError("its messages form a loop")
        path[leaf] = None
        leaf = parents[leaf]
    return list(reversed(path))


def exported(
    records: Iterable[Record],
    parse: Callable[[int, Any, Context], Conversation],
    about: Table,
    context: Context,
) -> Iterator[Conversation]:
    owner = re.sub(r"conversations-\d+", "conversations", about.name)  # an export may be in parts
    for number, (line, record) in enumerate(records, 1):
        try:
            found = parse(line, record, context)
            for message in found.messages:
                message["person"] = message.get("person") or owner
            yield found
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            why = f"no field {error}" if isinstance(error, KeyError) else error
            raise InputError(
                f"{about.name}, line {line}: conversation {number} is not as in a {about.format} "
                f"export ({why}). Export it again, or name another format with --format."
            ) from None
