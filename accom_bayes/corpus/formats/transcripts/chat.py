"""CHAT (`.cha`), the format of CHILDES and TalkBank."""

import re
from collections.abc import Iterator

from accom_bayes.corpus.context import Batch, Context
from accom_bayes.corpus.files import File
from accom_bayes.corpus.formats.transcripts.conversation import one_conversation
from accom_bayes.errors import InputError

# Repeated and retraced words were said, so they stay; only the marks go.
_MARKUP = [
    (r"\x15[^\x15]*\x15|\[[^\]]*\]|\([\d:.]*\)", " "),  # media times, codes, pauses
    (r"↫[^↫\s]*↫|[⌈⌉⌊⌋]\d?|[\x01\x02]", ""),  # stutters, numbered overlaps, underlining
    (r"[°∆∇⁎⁇◉▁▔☺♋∬∮§∾↻⁑∙⤇⤆ˈˌ↑↓≠]|(?<=[a-z])[ἩΫ]|[ἩΫ](?![^\Wa-z])", ""),  # how it was said
    (r"[⇗↗→↘⇘∞≈≋≡]|(?<=xxx|yyy|www)(?=[.?!,])", " "),  # intonation at the end
    (r"@s:\w+(?:[&+]\w+)+", ""),  # a word of several languages
    (r"&-", ""),  # fillers are words
    (r"(?<![^\s<])(?:[&0+][^\s>]*|xxx|yyy|www)(?![^\s>])", " "),  # events, omissions, unclear
    (r"[<>_+‡„]", " "),
    (r"\b(\w)@l\b", r"letter_\1"),  # one word, and neither the article nor the pronoun
    (r"[@$][\w:$]+|[():^]", ""),  # marks inside a word
    (r"\s+", " "),
]
_ID = ("language", "corpus", "code", "age", "sex", "group", "ses", "role", "education")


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
    names: dict[str, str] = {}
    facts: dict[str, dict[str, str | None]] = {}
    rows, date = [], None
    for number, tier in tiers:
        head, _, body = tier.partition(":")
        if head == "@Participants":
            people = [entry.split() for entry in body.split(",")]
            roles |= {words[0]: words[-1].lower() for words in people if len(words) > 1}
            names |= {words[0]: words[1] for words in people if len(words) > 2}
        elif head == "@ID":
            given = dict(zip(_ID, body.strip().split("|"), strict=False))
            facts[given.get("code", "")] = _described(given, names, context)
        elif head == "@Date":
            date = date or body.strip()
        elif head.startswith("*"):
            rows.append((number, head[1:], _words(body), roles.get(head[1:])))
    known = [{"date": date, **facts.get(row[1], {})} for row in rows]
    yield from one_conversation(rows, "chat", file, context, individuals=False, facts=known)


def _described(
    given: dict[str, str], names: dict[str, str], context: Context
) -> dict[str, str | None]:
    """The facts in an @ID line. A child with a name is one person throughout a corpus."""
    facts = {name: given.get(name) or None for name in ("sex", "group", "ses", "education")}
    if age := re.fullmatch(r"(\d+)(?:;(\d*)\.?(\d*))?", given.get("age", "")):
        years, months, days = (int(part or 0) for part in age.groups())
        facts["age"] = f"{12 * years + months + days / 30:.2f}"
        context.note("Ages in CHAT files are read as months.")
    name = names.get(given.get("code", ""), "child")
    if given.get("role") == "Target_Child" and not re.search("(?i)child|chi$|target", name):
        facts["person"] = f"{given['corpus']} {name}"
    return facts


def _words(tier: str) -> str:
    for pattern, replacement in _MARKUP:
        tier = re.sub(pattern, replacement, tier)
    return tier if re.search(r"\w", tier) else ""
