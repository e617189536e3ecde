"""JSON as a stream of records, and the text in their fields."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, Protocol

from accom_bayes.corpus import limits
from accom_bayes.corpus.columns import plain
from accom_bayes.corpus.files import File
from accom_bayes.errors import InputError

type Record = tuple[int, Any]  # the line that it starts on, and its value

_CHUNK = 1 << 20
_SPACE = re.compile(r"[\s\ufeff]*")
_ITEM = re.compile(r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|\})(?=(\s+['"{])?)""")
OPENS_LIST = re.compile(r"""\[\s*[\[{'"]|\{\s*['"]""")
_TEXT_PARTS = (
    *("text", "inputtext", "outputtext", "refusal", "voicenote"),
    *("audiotranscription", "audio", "inputaudio", "outputaudio"),
)
_TEXT_KEYS = ("text", "parts", "content", "value", "refusal", "transcript")


def text_of(value: Any) -> str | None:
    """The words in a field: a string, a number, or a list of parts of which only text counts."""
    if isinstance(value, str):
        # JSON can hold half of an emoji, which is not valid Unicode.
        return value if value.isascii() else value.encode("utf-8", "replace").decode()
    if isinstance(value, list | tuple):
        return "\n".join(filter(None, map(text_of, value)))
    if isinstance(value, dict):
        kind = value.get("type") or value.get("content_type") or "text"
        if plain(str(kind)) not in _TEXT_PARTS or value.get("thought"):
            return None
        inner = (value.get(key) for key in _TEXT_KEYS)
        return text_of(next((each for each in inner if each is not None), None))
    if value is None or value != value:
        return None
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def parsed(cell: Any) -> Any:
    """A cell's text, or the list or object that it spells in JSON or Python. Otherwise None."""
    if not isinstance(cell, str):
        return cell if isinstance(cell, list | dict) else None
    cell = cell.strip()
    if (cell == "[]" or OPENS_LIST.match(cell)) and len(cell) <= limits.RECORD_CHARACTERS:
        with suppress(ValueError, RecursionError):
            value = json.loads(cell, strict=False)
            return cell if _is_too_deep(value, cell) else value
        if len(cell) > limits.MESSAGE_BYTES:
            return cell
        # NumPy prints no commas, and Python would run its strings together.
        spelt = _ITEM.sub(lambda item: item[0] + ("," if item[1] else ""), cell)
        invalid = ValueError, SyntaxError, TypeError, RecursionError, MemoryError
        with suppress(*invalid), warnings.catch_warnings(action="ignore"):
            if isinstance(value := ast.literal_eval(spelt), list | dict):
                return cell if _is_too_deep(value, cell) else value
    return None if cell in ("", "NA") else cell


def _is_too_deep(value: Any, spelt: str) -> bool:
    opened = spelt.count("{") + spelt.count("[")
    return opened > limits.JSON_DEPTH and _deeper_than(value, limits.JSON_DEPTH)


def records(file: File) -> Iterator[Record]:
    """The items of a top-level list, or each top-level value in turn, as in JSON Lines."""
    with file.text() as stream:
        scanner = _Scanner(stream, file.name)
        by_line = file.suffix in (".jsonl", ".ndjson")
        while mark := scanner.peek():
            if mark != "[" or (by_line and not scanner.list_spans_lines()):
                yield scanner.value()
                continue
            scanner.skip()
            while scanner.peek() != "]":
                yield scanner.value()
                if scanner.peek() == ",":
                    scanner.skip()
                elif scanner.peek() != "]":
                    raise scanner.invalid("expected a comma or ]")
            scanner.skip()


class _Scanner:
    """Decodes one value at a time, so that a large export never sits in memory whole.

    Not ijson, which refuses the NaN, raw tabs and very long integers that real exports hold, and
    cannot name the line of an error.
    """

    def __init__(self, stream: IO[str], name: str) -> None:
        self._stream, self._name = stream, name
        self._text, self._at, self._line = "", 0, 1
        self._decode = json.JSONDecoder(strict=False).raw_decode

    def _more(self) -> bool:
        held = self._text[self._at :]
        if len(held) > limits.RECORD_CHARACTERS:
            raise InputError(
                f"{self._name}, line {self._line}: one JSON value is over the limit of "
                f"{limits.RECORD_CHARACTERS:,} characters. Save one conversation a line."
            )
        fresh = self._stream.read(max(_CHUNK, len(held)))
        self._text, self._at = held + fresh, 0
        return bool(fresh)

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def skip(self) -> None:
        self._at += 1

    def peek(self) -> str:
        """The next character that is not space, or nothing at the end."""
        if self._text.startswith("\n{", self._at):  # the usual case, between JSON Lines
            self._at, self._line = self._at + 1, self._line + 1
            return "{"
        while True:
            if space := _SPACE.match(self._text, self._at):
                self._advance(space.end())
            if self._at < len(self._text) or not self._more():
                return self._text[self._at : self._at + 1]

    def list_spans_lines(self) -> bool:
        end = self._text.find("\n", self._at)
        return end >= 0 and not self._text[self._at : end].rstrip().endswith("]")

    def value(self) -> Record:
        """The value that `peek` has just found the start of."""
        while True:
            try:
                value, end = self._decode(self._text, self._at)
                break
            except RecursionError:
                raise self._too_deep() from None
            except json.JSONDecodeError as error:
                cut = error.pos > len(self._text) - 10 or error.msg.startswith("Unterminated")
                line = self._line + self._text.count("\n", self._at, error.pos)
                if not (cut and self._more()):
                    raise self.invalid(error.msg.removesuffix(" at"), line) from None
            except ValueError:
                raise self.invalid("a number is too long") from None
        if _is_too_deep(value, self._text[self._at : end]):
            raise self._too_deep()
        line = self._line
        self._advance(end)
        return line, value

    def invalid(self, why: str, line: int | None = None) -> InputError:
        return InputError(
            f"{self._name}, line {line or self._line}: not valid JSON ({why}). The file may be "
            "truncated: export it again, or fix that line."
        )

    def _too_deep(self) -> InputError:
        return InputError(
            f"{self._name}, line {self._line}: JSON is nested deeper than the limit of "
            f"{limits.JSON_DEPTH} levels. Flatten or remove that record."
        )


def _deeper_than(value: Any, limit: int) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(limit):
        if not level:
            break
        level = [
            child
            for node in level
            for child in (node.values() if isinstance(node, dict) else node)
            if isinstance(child, dict | list)
        ]
    return bool(level)


class _Named(Protocol):
    @property
    def name(self) -> str: ...


@contextmanager
def expecting(app: str, file: _Named) -> Iterator[None]:
    """For code that takes the shape of an app's records on trust."""
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
        why = f"no field {error}" if isinstance(error, KeyError) else "a field is of another kind"
        raise InputError(
            f"{file.name} is not as {app} exports it ({why}). Export it again, or name another "
            "format with --format."
        ) from None
