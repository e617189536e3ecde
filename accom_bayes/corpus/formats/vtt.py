"""WebVTT captions, as Zoom and Teams save meetings."""

import html
import re
from collections.abc import Iterator
from itertools import groupby

from accom_bayes.corpus.context import Batch, Context
from accom_bayes.corpus.files import File
from accom_bayes.corpus.formats.transcript import one_conversation
from accom_bayes.errors import InputError

_VOICE = re.compile(r"<v(?:\.[\w.-]+)?\s+([^>]+)>")
_NAMED = re.compile(r"([^:\n?!]{1,60}):(?:\s+|$)(.*)", re.DOTALL)


def read(file: File, context: Context) -> Iterator[Batch]:
    rows = list(_cues(file))
    if rows and not any(speaker for _, speaker, _ in rows):
        raise InputError(
            f"{file.name}: no caption says who speaks. Export the transcript with speakers' names."
        )
    yield from one_conversation(rows, "vtt", file, context)


def _cues(file: File) -> Iterator[tuple[int, str | None, str]]:
    """A caption that names no one gets no speaker: Zoom writes those when it cannot tell."""
    numbered = enumerate((line.strip() for line in file.lines()), 1)
    for _, group in groupby(numbered, key=lambda pair: bool(pair[1])):
        block = list(group)
        timing = next((at for at, (_, line) in enumerate(block[:2]) if "-->" in line), None)
        if timing is None or block[0][1].startswith("NOTE"):
            continue
        number, payload = block[timing][0], "\n".join(line for _, line in block[timing + 1 :])
        _, *voices = _VOICE.split(payload)
        if voices:
            for speaker, text in zip(voices[::2], voices[1::2], strict=True):
                yield number, _untagged(speaker), _untagged(text)
        elif named := _NAMED.fullmatch(_untagged(payload)):
            yield number, named[1], named[2]
        elif payload:
            yield number, None, _untagged(payload)


def _untagged(text: str) -> str:
    return html.unescape(re.sub(r"<[^<>]*>", "", text))
