"""The messages in one row's cell: a transcript, or a list of objects, pairs or strings."""

import html
import re
from itertools import chain
from typing import Any

from accom_bayes.corpus.columns import Named, find
from accom_bayes.corpus.context import Context
from accom_bayes.corpus.files import some_of
from accom_bayes.corpus.formats import lines
from accom_bayes.corpus.formats.message_lists import messages_field
from accom_bayes.corpus.formats.records import OPENS_LIST, parsed, text_of
from accom_bayes.corpus.role_words import ROLES
from accom_bayes.corpus.roles import chat_labels

ALTERNATING = "Where messages name no speaker, two speakers were taken to alternate."
_RUN_ON = re.compile(r"(?i)\s(?=(?:user|human|assistant|ai|bot): )")
# Between turns. Those that may also stand in a message count only before a speaker's label.
_SEPARATOR = re.compile(r"(?i)\|EO[MTU]\||__eo[tu]__|<\|(?:endoftext|sep|eot)\|>|<eo[mtu]>|\[SEP\]")
_BEFORE_LABEL = re.compile(
    r"(?:\|\w{1,20}\||<\|\w{1,20}\|>|</s>|<(?:eos|sep|br ?/?)>|\|{1,3}|###|;;| // )"
    r"\s?(?=\w[\w .'-]{0,30}: )"
)
_HTML = re.compile(r"</?(?:(p|div|br|li)|b|i|em|strong|span|ul|ol)\b[^<>]*>")


class Unreadable(Exception):
    """Why one row cannot be read."""


def is_objects(cell: Any) -> bool:
    return isinstance(cell, list) and bool(cell) and isinstance(cell[0], dict)


def is_broken(cell: Any) -> bool:
    return isinstance(cell, str) and bool(OPENS_LIST.match(cell))


def are_roles(labels: list[str]) -> bool:
    distinct = {label.lower() for label in labels}
    return len(distinct) > 1 and (bool(chat_labels(distinct)) or distinct <= {*ROLES, "a", "b"})


def are_speakers(labels: list[str]) -> bool:
    return are_roles(labels) or 1 < len(set(labels)) < len(labels)


def separated(cell: str) -> list[str]:
    """The turns in a text that has a mark between them, or else nothing."""
    if "__eot__" in cell:  # then `__eou__` parts the messages of one turn
        cell = cell.replace("__eou__", "\n")
    turns = [turn.strip() for turn in _SEPARATOR.split(cell) if turn.strip()]
    return turns if turns[1:] else []


def dialogue(cell: str) -> lines.Dialogue:
    cell = cell.replace("\r\n", "\n").replace("\r", "\n")
    if _HTML.match(cell):  # the chat's window, saved as it was shown
        cell = html.unescape(_HTML.sub(lambda tag: "\n" if tag[1] else "", cell))
    if "\n" not in cell and lines.opens_with_label(cell):  # surveys often lose the line breaks
        cell = _RUN_ON.sub("\n", _BEFORE_LABEL.sub("\n", cell.replace("\\n", "\n")))
    found = lines.dialogue(cell)
    if len(found.said) < 2 and (style := lines.style_of(cell)):
        above, entries = lines.entries(cell, style)
        said = [(line, head["speaker"] or "", text) for line, head, text in entries]
        return lines.Dialogue(said, above, False, 0)
    return found


def parallel(names: list[str], named: Named) -> dict[str, str]:
    """Which of these lists hold the texts, speakers, roles, prompts and replies."""
    spelt = {re.sub("s$", "", re.sub("ies$", "y", name)): name for name in names}
    spelt |= {name: name for name in names}
    found = find(list(spelt), named, ["speaker", "role", "text", "prompt", "reply"])
    return {meaning: spelt[chosen[0]] for meaning, chosen in found.items()}


def inner_list(cell: dict, named: Named) -> str | None:
    """The key of the messages in an object."""
    lists = [key for key in cell if isinstance(key, str) and isinstance(cell[key], list)]
    return messages_field({key: cell[key] for key in lists}, {}) or parallel(lists, named).get(
        "text"
    )


def messages(column: str, row: dict, context: Context) -> list:
    cell = parsed(row.get(column))
    if isinstance(cell, dict):
        if not (key := inner_list(cell, context.named)):
            raise Unreadable(f"{column} holds no list of messages. Fix or remove that row")
        row, column, cell = cell, key, cell[key]
    if is_broken(cell):
        raise Unreadable(
            f"the list in {column} is cut short or malformed, as when a survey or a spreadsheet "
            "limits a cell's length. Fix or remove that row"
        )
    if isinstance(cell, str):
        if turns := separated(cell):
            return _from_strings(column, turns, row, context)
        said = dialogue(cell).counted(context)
        return [{"speaker": speaker, "text": text} for _, speaker, text in said]
    if not cell or is_objects(cell):
        return cell or []
    if all(isinstance(each, list | tuple) and len(each) == 2 for each in cell):
        return _from_pairs(cell)
    if any(isinstance(each, list | tuple) for each in cell):
        raise Unreadable(f"{column} is a list of lists. Give each conversation a row of its own")
    return _from_strings(column, cell, row, context)


def _from_pairs(pairs: list) -> list:
    """Each is a speaker and a text, or else an exchange."""
    firsts = [str(first) for first, _ in pairs]
    names = (
        all(len(first.split()) <= 3 for first in firsts) and 2 * len(set(firsts)) <= len(pairs) + 1
    )
    if are_roles(firsts) or (names and are_speakers(firsts)):
        return [{"speaker": speaker, "text": text} for speaker, text in pairs]
    return [{"prompt": prompt, "reply": reply} for prompt, reply in pairs]


def _from_strings(column: str, texts: list, row: dict, context: Context) -> list:
    """With the row's other lists of that length, which say who speaks and what else is known."""
    lists = {str(k): v for k in row if k != column and isinstance(v := parsed(row[k]), list)}
    found = parallel(list(lists), context.named)
    who = {meaning: found[meaning] for meaning in ("speaker", "role") if meaning in found}
    for key in who.values():
        if len(lists[key]) != len(texts):
            raise Unreadable(
                f"{key} lists {len(lists[key])}, but {column} {len(texts)}. Give a speaker for "
                "each message, or --column speaker= if two speakers alternate"
            )
    facts = {k: v for k, v in lists.items() if len(v) == len(texts) and k not in who.values()}
    columns = facts | {meaning: lists[key] for meaning, key in who.items()} | {"text": texts}
    if not who:
        labels = [label for text in texts if (label := lines.LABELLED.match(text_of(text) or ""))]
        if len(labels) == len(texts) and len({label[1] for label in labels}) > 1:
            columns["speaker"] = [label[1] for label in labels]
            columns["text"] = [label.string[label.start(2) :] for label in labels]
        else:
            _check_unnamed(facts, context.named)
            context.note(ALTERNATING)
            columns["speaker"] = ["AB"[at % 2] for at in range(len(texts))]
    return [dict(zip(columns, each, strict=True)) for each in zip(*columns.values(), strict=True)]


def _check_unnamed(facts: dict[str, list], named: Named) -> None:
    if wanted := named.get("speaker") or named.get("role"):
        raise Unreadable(f"{wanted[0]!r} is not a list with a speaker for each message. Name one")
    labels = [
        k for k, v in facts.items() if isinstance(v[0], str) and are_speakers(list(map(str, v)))
    ]
    if labels and "speaker" not in named:
        raise Unreadable(
            f"no list is called speakers. If one of {some_of(labels)} holds them, name it "
            "with --column speaker=NAME; if two speakers alternate, give --column speaker="
        )


def exchanges(columns: tuple[str, ...], row: dict, context: Context) -> list:
    """From a list of prompts and a list of replies. The last prompt may go unanswered."""
    prompts, replies = (parsed(row.get(name)) or [] for name in columns)
    if {type(prompts), type(replies)} != {list} or len(prompts) - len(replies) not in (0, 1):
        raise Unreadable(f"{' and '.join(columns)} are not lists of one length. Fix that row")
    said = [*chain.from_iterable(zip(prompts, replies, strict=False)), *prompts[len(replies) :]]
    return [{"role": ("user", "assistant")[at % 2], "text": text} for at, text in enumerate(said)]
