"""Marked quotations: another's words, which would make a reply look like what it answers.

`[quote]` and `Replying to "..."` mean one thing. A `>` does not. Between people it marks a
quotation, but in a chat with an AI it is mostly a console's prompt, or sets off the model's own
poem or draft. There, and wherever a line could be code or a number, it marks a quotation only if
someone else said those words earlier in the conversation.
"""

import re
from collections.abc import Callable, Iterable

from accom_bayes.corpus.unspoken import CODE, outside_code, replaced

_REACTED = r"(?:Liked|Loved|Disliked|Laughed at|Emphasi[sz]ed|Questioned|Reacted(?: \S+)? to) "
# Quick tests, for Polars, which is far slower if they are one pattern.
MAY_QUOTE = (
    r"\n {0,3}>|\[(?:quote|QUOTE|Quote)",
    rf'\A(?:>|Replying to|\[In reply to|{_REACTED}["“])',
)

_BBCODE = re.compile(rf"(?P<code>{CODE})|(?i:\[(?P<end>/)?quote(?:[= ][^\[\]\n]*)?\])")
_MARKED = outside_code(
    r"""\A(?P<header>Replying to (?:["“][^\n]*["”]|@\w+(?:,? (?:and )?@\w+)*):? *(?:\n|\Z)"""
    r"|\[In reply to [^\n]*\]\n)"
    rf"""|\A{_REACTED}["“](?P<reacted>[^\n]*)["”](?: with \S+)?\Z"""
    r"|(?m:^(?:[^\n]{1,200} (?:wrote|writes|schrieb[^\n]{0,80}|a écrit ?|escribió):\n+)?"
    r"(?P<lines>(?:^ {0,3}>[^\n]*\n?)+))"
)
# One `>`, then words. Not `>15`, `>_<`, `>>> x`, `> f(x)`, nor a transcriber's `>fast talk<`.
_PROSE = re.compile(r"""(?m)^ *>(?: *["“'‘(\[*@.…]*[^\W\d_])(?![^\n]*(?:[<=]|\w\(|[{};]$))""")
_PROMPTS = re.compile(r"(?: *>>> [^\n]*\n?)+")
_ELLIPSIS = re.compile(r"\.\.\.|…")


def words(text: str) -> str:
    """A text's words outside blocks of code, in lower case and between spaces."""
    prose = re.sub(CODE, lambda code: " " if "\n" in code[0] else code[0], text)
    return f" {' '.join(re.findall(r'[^\W_]+', prose.casefold()))} "


def without_quotations(
    text: str, between_people: bool, earlier: Callable[[], Iterable[str]]
) -> tuple[str, int]:
    """The text and how many went. `earlier` gives the `words` of others' earlier messages."""

    def repeats(quoted: str) -> bool:
        pieces = [piece for part in _ELLIPSIS.split(quoted) if (piece := words(part).strip())]
        # Chinese and Japanese put no space round a word, and a shortened quotation cuts one.
        pieces = [f" {piece}" if piece[0].isascii() else piece for piece in pieces]
        return bool(pieces) and any(all(p in said for p in pieces) for said in earlier())

    def kept(found: re.Match[str]) -> str:
        if lines := found["lines"]:
            answered = len(found[0]) < len(text)  # a message that is all `>` may be its own
            certain = between_people and answered and bool(_PROSE.search(lines))
            quoted = certain or (not _PROMPTS.fullmatch(lines) and repeats(lines))
        else:
            quoted = bool(found["header"]) or repeats(found["reacted"])
        return "" if quoted else found[0]

    text, tagged = _without_bbcode(text)
    own, marked = replaced(_MARKED, kept, text)
    return own, tagged + marked


def _without_bbcode(text: str) -> tuple[str, int]:
    """Quotations nest. One that is never closed is only a word in brackets."""
    opened: list[int] = []
    spans: list[tuple[int, int]] = []
    for tag in _BBCODE.finditer(text):
        if not tag["code"] and not tag["end"]:
            opened.append(tag.start())
        elif tag["end"] and opened:
            start = opened.pop()
            while spans and spans[-1][0] > start:
                spans.pop()
            spans.append((start, tag.end()))
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    return "\n".join(text[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True)), len(spans)
