"""Which of a table's columns, or a record's fields, mean what."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from unicodedata import normalize

import polars as pl

from accom_bayes.corpus.files import SIMPLEST, NotConversations, some_of
from accom_bayes.errors import InputError

type Named = dict[str, tuple[str, ...]]

# In order of preference, and compared without case, spaces or punctuation.
_USUAL = {
    "conversation": "conversation_id conversation conv_id convo_id conversation_hash "
    "conversation_num conversation_number dialogue_id dialog_id chat_id thread_id session_id "
    "transcript_id meeting_id game_id conv convo dialogue dialog chat thread session meeting "
    "dyad_id dyad",
    "speaker": "speaker speaker_id speaker_nickname speaker_name sender sender_id author author_id "
    "from participant who username interlocutor",
    "role": "role speaker_role author_role sender_role speaker_type sender_type author_type",
    "text": "text content message utterance body value message_text utterance_text msg "
    "transcript parts contents",
    "time": "timestamp time created_at create_time created_utc datetime date_time sent_at "
    "start_time start onset",
    "order": "message_index message_number turn_index turn_number turn_id turn sequence seq "
    "position",
    "id": "message_id utterance_id comment_id post_id id",
    "reply_to": "reply_to reply_to_id in_reply_to parent_id parent_message_id parent",
    "person": "person person_id user_id hashed_ip participant_id worker_id subject_id prolific_id "
    "prolific_pid",
    "team": "team_id team dyad_id dyad couple_id couple family_id pair_id",
    "prompt": "prompt user_message user_prompt user_input question query instruction input human "
    "user",
    "reply": "reply response assistant_message assistant_response model_response bot_response "
    "ai_response answer completion output assistant bot",
    "messages": "messages conversation conversations turns dialogue dialog utterances chat "
    "contents",
    "score": "",
}
MEANINGS = tuple(meaning for meaning in _USUAL if meaning != "order")


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", normalize("NFKC", name)).casefold() or name.strip()


def literal(name: str) -> str:
    """A column's name that Polars will not take for a pattern, as it does `*` and `^a$`."""
    is_pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
    return f"{name}_" if is_pattern else name


def with_literal_names(table: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame({literal(column.name): column for column in table.get_columns()})


def label(cells: pl.Expr) -> pl.Expr:
    """Names and ids spelt one way, whatever the accents' encoding or the width of the spaces."""
    return cells.str.normalize("NFKC").str.strip_chars().replace("", None)


@cache
def usual(meaning: str) -> tuple[str, ...]:
    return tuple(plain(name) for name in _USUAL[meaning].split())


def parse_named(columns: Mapping[str, str | Sequence[str] | None] | None) -> Named:
    """The user's `columns`. No name for a meaning says that no column has it."""
    named: Named = {}
    for meaning, names in (columns or {}).items():
        if meaning not in MEANINGS:
            raise InputError(f"--column {meaning}=: use one of {', '.join(MEANINGS)}.")
        listed = names if isinstance(names, list | tuple) else [names]
        named[meaning] = tuple(str(name) for name in listed if name not in (None, ""))
        if len(named[meaning]) > 1 and meaning not in ("conversation", "time", "person"):
            raise InputError(f"--column {meaning}= takes one column.")
    return named


def match(names: Sequence[str], wanted: str) -> list[str]:
    """The columns that the user means by `wanted`: one, several joined by commas, or none."""
    found = [name for name in names if name in (wanted, literal(wanted))]
    found = found or [name for name in names if plain(name) == plain(wanted)]
    if found or "," not in wanted:
        return found[:1]
    parts = [match(names, part) for part in wanted.split(",")]
    return [part[0] for part in parts] if all(parts) else []


def find(names: Sequence[str], named: Named, meanings: Sequence[str]) -> Named:
    """Columns for those meanings that have any: the user's choice, or else a usual name."""
    found: Named = {}
    for meaning in meanings:
        parts = [match(names, wanted) for wanted in named.get(meaning, ())]
        if parts and all(parts):
            found[meaning] = tuple(name for part in parts for name in part)
    # Naming the speaker column as the role or the person does not stop it being the speaker.
    taken = {name for m, chosen in found.items() if m not in ("role", "person") for name in chosen}
    free = {plain(name): name for name in reversed(names) if name not in taken}
    for meaning in meanings:
        if meaning not in named and (hits := [key for key in usual(meaning) if key in free]):
            found[meaning] = (free.pop(hits[0]),)
    return found


@dataclass(frozen=True)
class Layout:
    """A table's columns by meaning, and the rest, which may be metadata."""

    columns: Named
    others: tuple[str, ...]

    @property
    def exchanges(self) -> bool:
        return "prompt" in self.columns


def layout(names: Sequence[str], named: Named, where: str, elsewhere: Sequence[str] = ()) -> Layout:
    """Understand the header of a table with one message, or one exchange, a row.

    A table of metadata, whose columns are `elsewhere`, may be the one that names people or teams.
    """
    for meaning, wanted in named.items():
        offered = [*names, *elsewhere] if meaning in ("person", "team") else names
        if absent := [name for name in wanted if not match(offered, name)]:
            raise _lacking(where, names, f"no column {absent[0]!r} (--column {meaning}=)", "")
    shared = ["conversation", "time", "order", "person", "id"]
    found = find(names, named, [*shared, "speaker", "role", "text", "reply_to", "score"])
    has_score = bool(found.pop("score", None))  # it stays among the others, and needs no text
    if not found.keys() & {"speaker", "role"}:
        spare = [(name,) for name in names if plain(name) in ("user", "name", "character")]
        if fallback := [*([found["person"]] if "person" in found else []), *spare]:
            found["speaker"] = fallback[0]
    by_message = ("text" in found or has_score) and bool(found.keys() & {"speaker", "role"})
    paired = find(names, named, [*shared, "prompt", "reply"])
    if {"prompt", "reply"} <= paired.keys() and (not by_message or named.get("prompt")):
        found = paired
    elif "text" not in found and not has_score:
        raise _lacking(where, names, "no column of text", "text")
    elif not by_message:
        raise _lacking(where, names, "no column that says who speaks", "speaker")
    _settle_keys(found, names, named)
    for chosen in found.values():
        if twins := [n for n in chosen if list(names).count(n) > 1]:
            raise InputError(f"{where}: two columns are called {twins[0]!r}. Rename one.")
    used = {name for chosen in found.values() if len(chosen) == 1 for name in chosen}
    used |= set(found.get("time", ()))
    used -= set(find(names, named, ["team"]).get("team", ()) if "team" in named else ())
    return Layout(found, tuple(dict.fromkeys(n for n in names if n not in used and n.strip())))


def _settle_keys(found: Named, names: Sequence[str], named: Named) -> None:
    by_plain = {plain(name): name for name in names}
    if "reply_to" in found and "id" not in found:
        if "reply_to" in named:
            raise InputError("--column reply_to= needs the messages' own ids: add --column id=.")
        del found["reply_to"]
    own_id = found.pop("id", None) if "reply_to" not in found else None
    if "conversation" not in found and "conversation" not in named:
        if {"batchnum", "roundnum"} <= by_plain.keys():  # the key of team_comm_tools
            found["conversation"] = (by_plain["batchnum"], by_plain["roundnum"])
        elif own_id and plain(own_id[0]) == "id" and "id" not in named:
            found["conversation"] = own_id
    if "time" not in named and "date" in by_plain and "time" in by_plain:
        found["time"] = (by_plain["date"], by_plain["time"])
    if "time" in named:
        found.pop("order", None)


def _lacking(where: str, names: Sequence[str], what: str, meaning: str) -> NotConversations:
    shown = some_of(repr(name[:28]) for name in names if name.strip())
    fix = f" Name it with --column {meaning}=NAME." if meaning else ""
    if meaning == "text":
        fix += " For numbers without text, give --score NAME (in Python, columns={'score': NAME})."
        fix += f" {SIMPLEST}"
    return NotConversations(f"{where}: {what}. Its columns are {shown}.{fix}")
