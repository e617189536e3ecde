"""Transcripts as text: `Speaker: text` lines, and those of Otter, Teams and Zoom."""

import re
from collections import Counter
from collections.abc import Iterator

from accom_bayes.corpus.context import Batch, Context
from accom_bayes.corpus.files import SIMPLEST, File, NotConversations
from accom_bayes.corpus.formats import lines, unknown
from accom_bayes.corpus.formats.transcripts.conversation import one_conversation

_PRIVATELY = re.compile(r"(?i) ?\((?:direct|direkt|priv|mens|messag|личн|私|ダイレクト)[^()]*\)$")


def labelled(text: str, file: File, context: Context, trusted: bool) -> Iterator[Batch]:
    """`trusted` says that the user called it a transcript."""
    found = lines.dialogue(text)
    # The headings of a form or a protocol look like a very short exchange.
    recurring = sum(count > 1 for count in Counter(row[1] for row in found.said).values())
    is_form = file.name.lower().endswith(".docx") and context.several_files and recurring < 2
    if trusted and not found.said:
        raise NotConversations(f"{file.name}: no lines like 'Speaker: text'. {SIMPLEST}")
    if is_form or not (trusted or unknown.is_transcript(file, text, found.said)):
        raise unknown.refusal(file)
    return one_conversation(found.counted(context), "transcript", file, context)


def styled(text: str, style: lines.Style, file: File, context: Context) -> Iterator[Batch]:
    above, found = lines.entries(text, style)
    context.left_out["lines before the first speaker"] += above
    speakers = {entry.head["speaker"] for entry in found}
    rows, facts = [], []
    aside: dict[frozenset[str | None], int] = {}
    for line, head, body in found:
        body, notices = re.subn(style.notice, "", body)
        context.left_out["notices"] += notices
        body = "\n".join(filter(None, map(str.strip, body.split("\n"))))
        if notices and not body:
            continue
        rows.append((line, head["speaker"], body))
        # What two people write to each other in a meeting is a conversation of its own.
        to, private = _PRIVATELY.subn("", head.get("to") or "")
        name = file.stem
        if private or to in speakers:
            name += f":private {aside.setdefault(frozenset([head['speaker'], to]), len(aside) + 1)}"
        facts.append({"conversation": name or None})
    return one_conversation(rows, style.format, file, context, facts=facts)
