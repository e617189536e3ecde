"""Refusing what is not read, with advice that leads to a right reading."""

import re
from collections import Counter
from collections.abc import Sequence

from accom_bayes.corpus.files import SIMPLEST, File, NotConversations
from accom_bayes.corpus.formats.nested import are_roles

_BY_SUFFIX = {
    **dict.fromkeys([".doc", ".rtf", ".odt"], "Save it as .docx."),
    **dict.fromkeys([".xls", ".ods", ".rds", ".sav", ".dta"], "Save it as CSV or .xlsx."),
    **dict.fromkeys([".pkl", ".nc", ".db", ".sqlite"], "Save it as CSV or .xlsx."),
    ".pdf": "Save its text as .txt, with lines like 'Speaker: text'.",
}
_AS_JSON = "Export the chat again, and choose JSON as its format."
_HTML = r"(?is)<(?:!doctype html|html)"
_BY_OPENING = (  # how a file begins, what it then is, and the advice
    (rf'{_HTML}.*class="(?:from_name|message default)', "Telegram's export as HTML", _AS_JSON),
    (rf'{_HTML}.*class="[^"<]*(?:_a6-g|_3-95)', "Meta's download as HTML", _AS_JSON),
    (rf'{_HTML}.*class="?chatlog', "Discord's export as HTML", _AS_JSON),
    (r"={20,}\nGuild: ", "Discord's export as text", _AS_JSON),
    (_HTML, "a web page", f"Export it as JSON if you can. {SIMPLEST}"),
    (r"<\?xml", "XML", SIMPLEST),
    (
        r"From \S+ .*\n[\w-]+: |(?:Return-Path|Received|Delivered-To|MIME-Version): ",
        "mail",
        SIMPLEST,
    ),
    (r"BEGIN:V", "a calendar or a list of contacts", SIMPLEST),
)
_PLAIN = ("", ".txt", ".text", ".md", ".log", ".docx", ".transcript", ".chat")
# Labels of a record's fields, which are no one's name. The list is model-written.
_FIELD = re.compile(
    r"(?i)from|to|cc|subject|date|sent|time(stamp)?|title|text|content|message|body|id|type|name"
    r"|role|url|status|info|debug|warn(ing)?|error|note|example|step \d+"
    r"|von|betreff|datum|objet|asunto|fecha"
)
_STAMPED = re.compile(r"(?m)^\W{0,3}(?:\d{1,4}[./-]\d\d?[./-]\d|(?:\w+,? ){0,4}\d\d?:\d\d)\b.*\w")


def refuse_by_suffix(file: File) -> None:
    if advice := _BY_SUFFIX.get(file.suffix):
        raise NotConversations(f"{file.name}: {file.suffix} is not read. {advice}")


def refuse_by_opening(file: File, opening: str) -> None:
    for pattern, what, advice in _BY_OPENING:
        if re.match(pattern, opening):
            raise NotConversations(f"{file.name} is {what}, which is not read. {advice}")


def are_fields(labels: Counter[str]) -> bool:
    """Whether these are largely the names of fields, as in mail, YAML and programs' logs."""
    fields = sum(count for label, count in labels.items() if _FIELD.fullmatch(label))
    return fields > 0.4 * labels.total()


def is_transcript(file: File, text: str, said: Sequence[tuple[int, str, str]]) -> bool:
    """Whether lines that look like `Speaker: text` are speech. Much else has a word and a colon."""
    counts = Counter(speaker for _, speaker, _ in said)
    # In an unknown app's export, a message's own colon makes the only labels that we find.
    opened = {line for line, _, _ in said}
    lines = [line for at, line in enumerate(text.split("\n"), 1) if at not in opened]
    missed = sum(bool(_STAMPED.match(line[:200])) for line in lines)
    # Prose has headings such as `Usage:`, each once, among many other lines.
    recurring = max(counts.values(), default=0) > 1 or are_roles(list(counts))
    return (
        (file.suffix in _PLAIN or file.suffix[1:].isdecimal())
        and not are_fields(counts)
        and missed < len(said)
        and (recurring or sum(map(bool, map(str.strip, lines))) <= len(said))
    )


def refusal(file: File) -> NotConversations:
    return NotConversations(
        f"{file.name} is in no known format: no lines like 'Speaker: text' that are plainly speech "
        "(if they are, give --format transcript), and no header of a table (name its columns with "
        f"--column). {SIMPLEST}"
    )
