"""What software puts into a message: a model's reasoning, HTML, escapes and emoji's names.

Each function takes one text, and gives it back with the number of things that it changed. Code in
backticks is left as it was typed. The lists of tags are model-written.
"""

import html
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from html.entities import html5

CODE = r"(?s:```.*?(?:```|\Z))|(?ms:^~~~\w*$.*?(?:^~~~$|\Z))|`[^`\n]+`"

_THOUGHTS = {  # how a passage opens, and how it closes
    "<(?:think|thinking|thought|reasoning|scratchpad|seed:think)>": (
        "</(?:think|thinking|thought|reasoning|scratchpad|seed:think)>"
    ),
    '<details type="(?:reasoning|tool_calls|code_interpreter)"': "</details>",  # Open WebUI
    r"(?:<\|start\|>assistant)?<\|channel\|>analysis": r"<\|end\|>",  # gpt-oss
    r"<\|begin_of_thought\|>": r"<\|end_of_thought\|>",
    r"\[THINK\]": r"\[/THINK\]",
    "◁think▷": "◁/think▷",
    ":::thinking": ":::",
}
_TOKEN = (
    r"<\|(?:start\|>assistant|channel\|>final|im_start\|>assistant)"
    r"|<\|(?:im_end|endoftext|eot_id|end|return|message|(?:begin|end)_of_solution)\|>"
    r"|<(?:end_of_turn|eos)>|</s>\Z"
)
_BLOCK = "p|div|br|hr|li|ul|ol|h[1-6]|table|t[dhr]"
_INLINE = "a|b|i|u|s|em|strong|span|code|sup|sub|font|del|img|thead|tbody"
_ATTRIBUTES = r"(?:\s+[\w:-]+=[^<>]*)?\s*/?"
_ENTITY = r"&(?:amp;)?(#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,30});"
_ANY_EMOJI = "⬜"  # stands for an emoji whose name is not Unicode's

# Quick tests, for Polars, that a text may hold each kind.
MAY_REASON = "|".join([*_THOUGHTS, "</think>"])
MAY_HAVE_TOKENS = r"<\||</s>|<eos>|<end_of_turn>"
MAY_BE_HTML = rf"</?(?:{_BLOCK}|{_INLINE}|pre|blockquote)[\s/>]"
MAY_BE_ESCAPED = r"&#?[0-9A-Za-z]+;|_comma_|_x000[AD]_"
MAY_NAME_EMOJI = r":(?:[a-zA-Z][a-zA-Z0-9_+-]+|[+-]1|100):"


def outside_code(pattern: str) -> re.Pattern[str]:
    """For `replaced`: it matches code too, so that the pattern cannot match inside any."""
    return re.compile(f"(?P<code>{CODE})|{pattern}")


def replaced(
    pattern: re.Pattern[str], change: Callable[[re.Match[str]], str], text: str
) -> tuple[str, int]:
    count = 0

    def changed(found: re.Match[str]) -> str:
        nonlocal count
        put = found[0] if found["code"] else change(found)
        count += put != found[0]
        return put

    return pattern.sub(changed, text), count


# A reply may be cut off while it reasons. In the middle of a line, a tag is only mentioned.
_REASONING = outside_code(
    "(?ms:^ *(?:{})+)".format(
        "|".join(rf"{opens}.*?(?:{closes}\s*|\Z)" for opens, closes in _THOUGHTS.items())
    )
)
_OPENED_IN_PROMPT = re.compile(r"(?s)\A(?:(?!<think>|```).)*?\n</think>\n")
_TOKENS = outside_code(_TOKEN)
_PAGE = re.compile(r'(?s)<div class="[^"]*markdown|(<div[^<>]*>)?<p>.*</(p|div|ol|ul|pre)>\Z')
_SOURCE = re.compile(r"<(?:html|head|body|style|script|form)\b")
_FORMATTING = re.compile(
    rf"</(?:{_BLOCK}|{_INLINE}|pre|blockquote)>|<(?<=[^\s<]<)(?:br ?/?|p)>|<br ?/?>\s*(?:<br|\n)"
)
_TAGS = outside_code(
    r"(?s:(?P<listing><pre\b.*?(?:</pre>|\Z)))"
    rf"|<(?P<end>/)?(?P<name>[a-z][a-z0-9]*){_ATTRIBUTES}>"
)
_ESCAPES = outside_code(rf"{_ENTITY}|_comma_|_x000[AD]_")
_EMOJI = outside_code(
    r"<a?:(?P<custom>\w+):\d+>|(?<!\w)(?<!\w:):(?:[a-z][a-z0-9_+-]+|[+-]1|100):(?!\w)"
    r"(?::(?:[a-z][a-z0-9_+-]+|[+-]1|100):)*"
)


def without_reasoning(text: str) -> tuple[str, int]:
    text, unopened = _OPENED_IN_PROMPT.subn("", text)  # some templates open it for the model
    text, count = replaced(_REASONING, lambda _: "", text)
    return text, count + unopened


def without_tokens(text: str) -> tuple[str, int]:
    """Without the control tokens of a chat template, such as `<|im_end|>`."""
    return replaced(_TOKENS, lambda _: "", text)


def is_page(text: str) -> bool:
    """Whether a whole message was saved as the web page showed it."""
    return bool(_PAGE.match(text))


def is_formatted(text: str) -> bool:
    """Whether tags set a message out. It may also speak of a lone tag, or hold a page's source."""
    prose = re.sub(CODE, " ", text)
    return is_page(text) or (bool(_FORMATTING.search(prose)) and not _SOURCE.search(prose))


def without_html(text: str) -> tuple[str, int]:
    """A `<blockquote>` stays marked, as `[quote]`, and a `<pre>` goes with its code."""

    def shown(tag: re.Match[str]) -> str:
        if tag["name"] == "blockquote":
            return f"[{tag['end'] or ''}quote]"
        if tag["listing"] or re.fullmatch(_BLOCK, tag["name"]):
            return "\n"
        return "" if page or re.fullmatch(_INLINE, tag["name"]) else tag[0]

    page = is_page(text)
    return replaced(_TAGS, shown, text)


def unescaped(text: str) -> tuple[str, int]:
    """An entity needs its semicolon, so `?a=1&copy=2` stays. Some sites escape twice."""

    def meant(found: re.Match[str]) -> str:
        if name := found[2]:
            if name[0] == "#" or f"{name};" in html5:
                return html.unescape(f"&{name};").replace("\u200b", "")
            return found[0].replace("&amp;", "&")
        if found[0] != "_comma_":
            return "\n" if found[0] == "_x000A_" else ""
        return "," if escapes_commas else found[0]

    escapes_commas = re.search(r"_comma_(?![^\W\d])", text)  # `split_comma_list` is a name
    return replaced(_ESCAPES, meant, text)


def with_emoji(text: str) -> tuple[str, int]:
    """`:no_entry:` is one emoji, and not two words."""

    def symbols(found: re.Match[str]) -> str:
        names = [found["custom"]] if found["custom"] else found[0].strip(":").split("::")
        return "".join(_emoji(name) for name in names if not name.startswith("skin-tone"))

    return replaced(_EMOJI, symbols, text)


def _emoji(name: str) -> str:
    with suppress(KeyError):
        symbol = unicodedata.lookup(name.replace("_", " "))
        is_symbol = len(symbol) == 1 and unicodedata.category(symbol) == "So"
        if is_symbol and unicodedata.east_asian_width(symbol) == "W":  # drawn as an emoji
            return symbol
    return _ANY_EMOJI
