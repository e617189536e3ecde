"""CHAT (`.cha`), the format of CHILDES and TalkBank."""

import re
from collections.abc import Iterator

from accom_bayes.corpus.context import Batch, Context
from accom_bayes.corpus.files import File
from accom_bayes.corpus.formats.transcript import one_conversation
from accom_bayes.errors import InputError

# Repeated and retraced words were said, so they stay; only the marks go.
_MARKUP = [
    (r"\x15[^\x15]*\x15|\[[^\]]*\]|\([\d:.]*\)", " "),  # media times, codes, pauses
    (r"&-", ""),  # fillers are words
    (r"(?<![^\s<])(?:[&0+][^\s>]*|xxx|yyy|www)(?![^\s>])", " "),  # events, omissions, unclear
    (r"@[\w:$]+|[():^ˈˌ↑↓≠]", ""),  # marks inside a word
    (r"[<>_+‡„⌈⌉⌊⌋]", " "),
    (r"\s+", " "),
]


def read(file: File, context: Context) -> Iterator[Batch]:
    tiers: list[tuple[int, str]] = []
    for number, line in enumerate(file.lines(), 1):
        if line[0] in "@*%":
            tiers.append((number, line))
        elif line[0].isspace() and tiers:
            tiers[-1] = tiers[-1][0], tiers[-1][1] + line
        elif line.strip():
            raise InputError(
                f"{file.name}, line {number}: a CHAT line starts with @, *, % or a tab. Fix it."
            )
    roles: dict[str, str] = {}
    rows = []
    for number, tier in tiers:
        head, _, body = tier.partition(":")
        if head == "@Participants":
            people = [entry.split() for entry in body.split(",")]
            roles |= {words[0]: words[-1].lower() for words in people if len(words) > 1}
        elif head.startswith("*"):
            rows.append((number, head[1:], _words(body), roles.get(head[1:])))
    yield from one_conversation(rows, "chat", file, context, individuals=False)


def _words(tier: str) -> str:
    for pattern, replacement in _MARKUP:
        tier = re.sub(pattern, replacement, tier)
    return tier if re.search(r"\w", tier) else ""
