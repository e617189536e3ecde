"""Switchboard, in the Mississippi State transcripts: one file a speaker, merged by time."""

import re
from collections import defaultdict
from collections.abc import Iterator

from accom_bayes.corpus.context import Context, Piece
from accom_bayes.corpus.files import File
from accom_bayes.corpus.formats.message_lists import Conversation, gather
from accom_bayes.corpus.formats.table import Table
from accom_bayes.errors import InputError

NAME = re.compile(r"(sw\d+)([AB])-ms98-a-(trans|word)\.text")
_LINE = re.compile(r"(\S+)\s+(\d+\.?\d*)\s+\d+\.?\d*\s*(.*)")
_SOUNDS = {"[silence]", "[noise]", "[laughter]", "[vocalized-noise]", "<b_aside>", "<e_aside>"}
_MARKUP = re.compile(r"[\[{<_]|-$|^-")


def read(files: list[File], name: str, context: Context) -> Iterator[Piece]:
    about = Table("switchboard", name, name, "conversation", individuals=False)
    return gather(_conversations(files, context), about, context)


def _conversations(files: list[File], context: Context) -> Iterator[Conversation]:
    calls: dict[str, dict[str, File]] = defaultdict(dict)
    for file in files:
        # Both kinds hold the same words, so a `trans` file replaces its `word` file.
        named = NAME.fullmatch(file.plain.name)
        if named and (named[3] == "trans" or named[2] not in calls[named[1]]):
            calls[named[1]][named[2]] = file
    for number, (call, sides) in enumerate(sorted(calls.items()), 1):
        if len(sides) < 2:
            context.left_out["conversations with one speaker's file missing"] += 1
            continue
        said = sorted(
            (start, side, text) for side, file in sides.items() for start, text in _said(file)
        )
        yield Conversation(
            number, call, [{"speaker": side, "text": text} for _, side, text in said]
        )


def _said(file: File) -> Iterator[tuple[float, str]]:
    """Each utterance that has words, with its start. A `word` file has a line for each word."""
    starts: dict[str, float] = {}
    words: dict[str, list[str]] = defaultdict(list)
    for number, line in enumerate(file.lines(), 1):
        if not line.strip():
            continue
        if not (fields := _LINE.fullmatch(line.strip())):
            raise InputError(
                f"{file.name}, line {number}: expected an id, a start, an end and the words. "
                "The file may be truncated: copy it again."
            )
        starts.setdefault(fields[1], float(fields[2]))
        words[fields[1]] += filter(None, map(spoken, fields[3].split()))
    return ((starts[key], " ".join(said)) for key, said in words.items() if said)


def spoken(token: str) -> str:
    """A token without its markup. A broken-off word counts as the word that was begun."""
    if not _MARKUP.search(token):
        return token
    if token in _SOUNDS:
        return ""
    if token.startswith("[laughter-"):
        return spoken(token.removeprefix("[laughter-").removesuffix("]"))
    if token.startswith("[") and "/" in token:  # [said/meant]
        return spoken(token.split("/", 1)[1].removesuffix("]"))
    return re.sub(r"[\[\]{}]|_\d", "", token).strip("-")
