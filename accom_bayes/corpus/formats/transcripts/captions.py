"""Captions in WebVTT and SRT."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from accom_bayes.corpus.context import Batch, Context
from accom_bayes.corpus.files import File
from accom_bayes.corpus.formats.transcripts.conversation import Timed, in_time, seconds
from accom_bayes.errors import InputError

_TIME = r"(?:\d+:)?\d+:\d+(?:[.,]\d+)?"
_TIMING = re.compile(rf"\s*({_TIME})\s*-->\s*{_TIME}")
OPENING = re.compile(
    rf"\s*(?:WEBVTT|\d+ *\n{_TIME} *-->|[\d:]+,\d+ *-->|{_TIME} *-->.*\n(?:<v|[^\n:]{{1,60}}: ))"
)
_VOICE = re.compile(r"<v(?:\.[\w.-]+)?\s+([^>]+)>")
_TAG = re.compile(r"<(?:/?[A-Za-z]|\d+:)[^<>]*>|\{\\[^{}]*\}")
_HIGHLIGHT = re.compile(r"</?(?:u|b|font|c)\b[^<>]*>")
_NAMED = re.compile(
    r"(?:(?:-|>>) ?)?(?:\[([^\]\n]{1,60})\]|((?:\([^()\n]{0,40}\)|[^:：\n?!(]){1,60}?))"
    r" ?(?::(?:\s+|$)|：)(.*)",
    re.DOTALL,
)
_PARTICLES = {"van", "von", "de", "der", "den", "del", "da", "di", "dos", "la", "le", "al", "bin"}


def read(file: File, context: Context) -> Iterator[Batch]:
    lines = [line.rstrip("\n") for line in file.lines()]
    vtt = next(filter(None, lines), "").lstrip().startswith("WEBVTT") or file.suffix == ".vtt"
    cues = _said_once(_cues(lines, vtt, file, context), context)
    rows = [row for cue in cues for row in _voices(*cue)]
    rows = _with_names(sorted(rows, key=lambda row: row[0]))
    named = [row[2] for row in rows if row[2]]
    # Subtitles often give a name only when the speaker changes.
    if not vtt and 0 < len(named) < len(rows) and all(a != b for a, b in pairwise(named)):
        context.note("In subtitles, a caption with no name was given to the last speaker named.")
        for at, (start, line, speaker, text) in enumerate(rows[1:], 1):
            rows[at] = start, line, speaker or rows[at - 1][2], text
    yield from in_time(rows, "vtt" if vtt else "srt", file, context)


def _cues(
    lines: list[str], vtt: bool, file: File, context: Context
) -> Iterator[tuple[float, int, str]]:
    """Every line of times begins a cue, whether or not a blank line comes before it."""
    starts = [(at, timing) for at, line in enumerate(lines) if (timing := _TIMING.match(line))]
    for at, line in enumerate(lines):
        if "-->" in line and re.match(r"\s*\d+:\d", line) and not _TIMING.match(line):
            raise InputError(f"{file.name}, line {at + 1}: cannot read the cue's times. Fix them.")
    ends = [at for at, _ in starts[1:]] + [len(lines)]
    for (at, timing), end in zip(starts, ends, strict=False):
        body = lines[at + 1 : end]
        if end < len(lines) and len(body) > 1 and _names_next_cue(*body[-2:]):
            body.pop()
        text, *rest = "\n".join(body).split("\n\n") if vtt else ["\n".join(body)]
        stray = [b for b in rest if b.strip() and not re.match(r"\s*(NOTE|STYLE|REGION)\b", b)]
        context.left_out["passages outside any caption"] += len(stray)
        if text := "\n".join(filter(None, map(str.strip, text.split("\n")))):
            yield seconds(timing[1]), at + 1, text


def _said_once(
    cues: Iterator[tuple[float, int, str]], context: Context
) -> Iterator[tuple[float, int, str]]:
    """A caption may be repeated for each of its words, with that word highlighted."""
    before, reached = "", -1  # the last caption, and where its highlight has come to
    for cue in cues:
        highlight = _HIGHLIGHT.search(cue[2])
        text, at = _HIGHLIGHT.sub("", cue[2]), highlight.start() if highlight else reached
        if text == before and (at > reached or (not highlight and reached >= 0)):
            context.left_out["captions repeated to highlight a word"] += 1
            reached = at
        else:
            before, reached = text, at if highlight else -1
            yield cue


def _names_next_cue(before: str, line: str) -> bool:
    return line.strip().isdigit() or not before or (before.isspace() and " " not in line)


def _voices(start: float, line: int, text: str) -> Iterator[Timed]:
    before, *voices = (html.unescape(_TAG.sub("", part)) for part in _VOICE.split(text))
    if before.strip("- \n"):
        yield start, line, None, before
    for speaker, said in zip(voices[::2], voices[1::2], strict=True):
        yield start, line, speaker, said


def _label(text: str) -> tuple[str | None, str]:
    named = _NAMED.fullmatch(text)
    return ((named[1] or named[2]).strip(), named[3]) if named else (None, text)


def _like_a_name(label: str | None) -> bool:
    words = [w for w in re.sub(r"\(.*\)", "", label or "").split() if w not in _PARTICLES]
    lower = [word.islower() for word in words]
    return bool(label) and (not any(lower) or (all(lower) and len(words) < 3))


def _with_names(rows: list[Timed]) -> list[Timed]:
    """Take `Name:` from the text. A caption that names no one gets no speaker."""
    labels = [_label(text) for _, _, speaker, text in rows if not speaker]
    counts = Counter(label for label, _ in labels if label)
    names = {label for label in counts if counts[label] > 1 or _like_a_name(label)}
    # People who share a room's microphone are named after it.
    rooms = {label for label in counts if counts[label] > 1}
    rooms -= {label for label, text in labels if not _like_a_name(_label(text)[0])}
    found: list[Timed] = []
    for start, line, speaker, text in rows:
        if speaker:
            found.append((start, line, speaker, text))
            continue
        for number, piece in enumerate(text.split("\n")):
            label, rest = _label(piece)
            if label in rooms and (inner := _label(rest))[0]:
                found.append((start, line, f"{label}: {inner[0]}", inner[1]))
            elif label in names or (piece.startswith(("-", ">>")) and _like_a_name(label)):
                found.append((start, line, label, rest))
            elif number:
                found[-1] = *found[-1][:3], f"{found[-1][3]}\n{piece}"
            else:
                found.append((start, line, None, piece))
    return found
