"""A corpus as a message log: what a model was sent for each reply, and the file that is written."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import Any

import pandas as pd

from accom_bayes import output
from accom_bayes.corpus import Corpus
from accom_bayes.corpus.columns import plain, usual
from accom_bayes.corpus.labels import IDS, neutral_columns
from accom_bayes.errors import InputError
from accom_bayes.output import PathLike

USER, MODEL, TOOL = "user", "model", "tool"
_ROLES = {MODEL: "assistant"}  # as the API has them
_TAKEN = {*usual("id"), *usual("order"), "messages"}


@dataclass(slots=True)
class Message:
    """The columns of `Corpus.logged`, then what else is known of it, and its new `draws`."""

    turn: int | None
    role: str
    speaker: str | None
    person: str | None
    text: str
    id: int
    reply_to: int | None
    follows: int | None
    facts: dict[str, Any]
    draws: dict[str, Any]

    def as_sent(self) -> dict[str, str]:
        return {"role": _ROLES.get(self.role, self.role), "content": self.text}


@dataclass
class Conversation:
    """`key` is a hash of its content, and `number` its row of the corpus's conversations."""

    number: int
    id: str
    key: int
    facts: dict[str, Any]
    messages: list[Message]

    def __post_init__(self) -> None:
        self.linked = any(message.reply_to is not None for message in self.messages)
        places: dict[int | None, int] = {
            message.id: place for place, message in enumerate(self.messages)
        }
        # For each message, the place of the one that it follows, or -1.
        self.parents = [
            places.get(message.reply_to, -1)
            if self.linked
            else places.get(message.follows, place - 1)
            for place, message in enumerate(self.messages)
        ]

    def context(self, place: int) -> list[Message]:
        """All that led up to a message: in a tree of replies, its own branch."""
        places: dict[int, None] = {}
        while (place := self.parents[place]) >= 0 and place not in places:
            places[place] = None
        return [self.messages[place] for place in reversed(places)]

    def records(self) -> Iterator[dict[str, Any]]:
        """Its lines of the log. A branch has one of its own, which readers join to it again."""
        starts = [0, *(n for n, each in enumerate(self.messages) if each.follows is not None)]
        for number, (start, end) in enumerate(pairwise([*starts, len(self.messages)])):
            shared = [replace(each, draws={}) for each in self.context(start)] if number else []
            name = f"{self.id} branch {number}" if number else self.id
            yield self._record(name, shared + self.messages[start:end])

    def _record(self, name: str, said: list[Message]) -> dict[str, Any]:
        people = [each.person for each in self.messages if each.role == USER and each.person]
        # Readers prefer these names, so that no other field is taken for the id or the person.
        ours = {"conversation_id": name, "person": people[0] if people else None}
        messages = [self._written(message) for message in said]
        # A field that they would take for something else is safe on a message.
        if taken := {key: v for key, v in self.facts.items() if plain(key) in _TAKEN}:
            spoken = next(n for n, each in enumerate(said) if each.turn is not None)
            messages[spoken]["metadata"] = taken | said[spoken].facts
        return ours | self.facts | ours | {"messages": messages}

    def _written(self, message: Message) -> dict[str, Any]:
        written: dict[str, Any] = message.as_sent()
        # Between people, whose ids differ within a conversation, the speaker's name carries them.
        speaker = message.speaker if message.role == USER else message.person or message.speaker
        if speaker and (message.person or message.role not in (USER, MODEL)):
            written["speaker"] = speaker
        if self.linked:
            written |= {"id": message.id, "reply_to": message.reply_to}
        return written | ({"metadata": message.facts} if message.facts else {}) | message.draws


def conversations_of(corpus: Corpus, names: bool) -> list[Conversation]:
    """Unless `names`, files' names become neutral labels: no reader of the log could tell them."""
    if corpus.logged is None or not corpus.has_text:
        raise InputError(
            "A replay needs the messages' text as it was logged. Give the file itself, or read "
            "it with ab.read(..., verbatim=True)."
        )
    private = {name: corpus.private[name] for name in ("source", IDS) if name in corpus.private}
    table = neutral_columns(corpus.conversations, {} if names else private)
    if corpus.options.get("columns", {}).get("team"):  # under a name that needs no option
        table = table.assign(team_id=pd.Series(corpus.teams, dtype="Int64").mask(corpus.teams < 0))
    facts = _known(table.drop(columns=[IDS, "key"]), len(table))
    # That flag belongs to the input's own draws, which are replaced.
    by_turn = _known(
        corpus.covariates.values.drop(columns="not_unseen", errors="ignore"), len(corpus.turns)
    )
    ids, keys = table[IDS].tolist(), table["key"].tolist()
    columns = ["conversation", "turn", "role", "speaker", "person", "text"]
    columns += ["id", "reply_to", "follows"]

    def messages(rows: Iterable[tuple[Any, ...]]) -> Iterator[Message]:
        for _, turn, role, speaker, person, text, number, reply_to, follows in rows:
            known = {} if turn is None else by_turn[turn]
            yield Message(turn, role, speaker, person, text, number, reply_to, follows, known, {})

    return [
        Conversation(number, ids[number], keys[number], facts[number], list(messages(rows)))
        for number, rows in groupby(corpus.logged.select(columns).iter_rows(), lambda row: row[0])
    ]


def _known(table: pd.DataFrame, rows: int) -> list[dict[str, Any]]:
    """Each row's values that are not missing."""
    records = table.to_dict("records") if len(table.columns) else [{}] * rows
    return [{str(name): v for name, v in record.items() if pd.notna(v)} for record in records]


def write_log(conversations: list[Conversation], path: PathLike, overwrite: bool) -> None:
    with (
        output.atomic(path, overwrite, output.MESSAGES) as scratch,
        scratch.open("w", encoding="utf-8", errors="replace") as file,
    ):
        for record in (record for each in conversations for record in each.records()):
            print(json.dumps(record, ensure_ascii=False, default=str), file=file)
