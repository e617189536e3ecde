"""Styles: one change to a prompt, and the marker by which a text is scored for it.

    rate = (matches of `marker` - matches of `opposite`) / words

Code and addresses are neither changed nor counted.
"""

import re
import tomllib
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from accom_bayes.errors import InputError
from accom_bayes.output import PathLike
from accom_bayes.replay.prose import CODE

EVERY_STYLE = "all"  # the name of the estimate across styles

_TOKEN = re.compile(r"[\w'’]+|\S")
_MOST_ADDED = 60  # characters
_HELD = "\ue000"  # stands in for a piece of code while the rest is changed; it is no letter


class Style(BaseModel):
    """A table of a file of styles. It has one of `append`, `replace`, `swap` and `lower`.

    Attributes
    ----------
    append : text to add at the end of a prompt that lacks the marker.
    replace : pairs of a regular expression and its replacement, all of which are applied.
    swap : pairs of equivalent words or phrases. A prompt's first forms become second ones; or if
        it has none, its second forms become first ones.
    unless_before : a regular expression before which a form is not swapped.
    lower : put the prompt in lower case.
    marker, opposite : regular expressions for what counts for the style and against it. If
        neither is given, they are the second and the first forms of `swap`.
    language : the code of the only language in which it applies.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    append: str = ""
    replace: tuple[tuple[re.Pattern[str], str], ...] = ()
    swap: tuple[tuple[str, str], ...] = ()
    unless_before: re.Pattern[str] | None = None
    lower: bool = False
    marker: re.Pattern[str] | None = None
    opposite: re.Pattern[str] | None = None
    language: str | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if sum(map(bool, (self.append, self.replace, self.swap, self.lower))) != 1:
            raise ValueError("give just one of append, replace, swap and lower")
        if not (self.swap or self.marker or self.opposite):
            raise ValueError("give the marker by which a reply is scored")
        if not all(form.strip() for pair in self.swap for form in pair):
            raise ValueError("a form of swap is blank")
        for pattern, replacement in self.replace:
            try:
                pattern.sub(replacement, "")
            except (re.error, IndexError) as error:
                raise ValueError(f"the replacement {replacement!r}: {error}") from None
        return self

    @cached_property
    def markers(self) -> "Markers":
        if self.marker or self.opposite:
            return Markers(self.marker, self.opposite)
        first, second = zip(*self.swap, strict=True)
        return Markers(_any_of(second, re.IGNORECASE), _any_of(first, re.IGNORECASE))

    def applied(self, prompt: str) -> str | None:
        """The prompt in this style; or None, if that would leave its marker as it was."""
        if _HELD in prompt:
            return None
        pieces = CODE.split(prompt.rstrip())
        before, code = _HELD.join(pieces[::2]), pieces[1::2]
        after = self._changed(before)
        if after.count(_HELD) != len(code) or self.markers.net(after) == self.markers.net(before):
            return None
        ends = [*code, prompt[len(prompt.rstrip()) :]]
        return "".join(a + b for a, b in zip(after.split(_HELD), ends, strict=True))

    def _changed(self, text: str) -> str:
        if self.append:
            fits = text and not text.endswith(_HELD) and not self.markers.net(text)
            return text + self.append if fits else text
        if self.lower:
            return text.lower()
        for pattern, replacement in self.replace:
            text = pattern.sub(replacement, text)
        for forms, other in self._swaps:
            if (swapped := self._swapped(text, forms, other)) != text:
                return swapped
        return text

    @cached_property
    def _swaps(self) -> list[tuple[re.Pattern[str] | None, dict[str, str]]]:
        """For each way round, the pattern of the forms to find, and the other form of each."""
        ways = [dict(self.swap), {second: first for first, second in self.swap}]
        return [
            (_any_of(way, re.IGNORECASE), {_plain(form): other for form, other in way.items()})
            for way in ways
        ]

    def _swapped(self, text: str, forms: re.Pattern[str] | None, other: dict[str, str]) -> str:
        def swap(found: re.Match[str]) -> str:
            if self.unless_before and self.unless_before.match(text, found.end()):
                return found[0]
            return _in_case_of(found[0], other.get(_plain(found[0]), found[0]))

        return forms.sub(swap, text) if forms else text


class Markers:
    """What counts for a style in a text, and what counts against it."""

    def __init__(self, marker: re.Pattern[str] | None, opposite: re.Pattern[str] | None) -> None:
        self._signed = [(each, sign) for each, sign in ((marker, 1), (opposite, -1)) if each]
        self._least = 1 if marker else 0

    @classmethod
    def inferred(cls, before: Iterable[str], after: Iterable[str]) -> "Markers":
        """For a style that is known only by its prompts: what it added, and what it took out."""
        added: Counter[str] = Counter()
        for old, new in zip(before, after, strict=True):
            # A style changes little. More is a quotation, which cleaning took from the old one.
            if len(new) - len(old) <= _MOST_ADDED:
                added.update(_TOKEN.findall(new))
                added.subtract(_TOKEN.findall(old))
        return cls(_any_of(+added), _any_of(-added))

    def net(self, text: str) -> int:
        return sum(sign * len(pattern.findall(text)) for pattern, sign in self._signed)

    def shown(self, net: int) -> bool:
        """Whether the marker outnumbers its opposite; or with no marker, the opposite is absent."""
        return net >= self._least


def read_styles(own: PathLike | None = None) -> dict[str, Style]:
    """The package's styles, and those in a TOML file, which replace any of the same name."""
    styles = _from_file(Path(__file__).with_name("styles.toml"))
    return styles | (_from_file(Path(own).expanduser()) if own else {})


def _from_file(path: Path) -> dict[str, Style]:
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the styles in {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not a file of styles in TOML: {error}.") from None
    if EVERY_STYLE in tables:
        raise InputError(f"{path}: `{EVERY_STYLE}` stands for every style. Use another name.")
    styles = {}
    for name, table in tables.items():
        try:
            styles[name] = Style.model_validate(table)
        except ValidationError as error:
            first = error.errors()[0]
            where = "".join(f", `{key}`" for key in first["loc"][:1])
            why = first["msg"].removeprefix("Value error, ")
            raise InputError(f"{path}, the style `{name}`{where}: {why}.") from None
    return styles


def _any_of(forms: Iterable[str], flags: int = 0) -> re.Pattern[str] | None:
    """Any of these as a whole word or phrase, the longest first, with either apostrophe."""
    longest_first = sorted(forms, key=lambda form: (-len(form), form))
    escaped = {form: re.sub("['’]", "['’]", re.escape(form)) for form in longest_first}
    words = "|".join(pattern for form, pattern in escaped.items() if form[0].isalnum())
    symbols = [pattern for form, pattern in escaped.items() if not form[0].isalnum()]
    choices = [rf"(?<![\w-])(?:{words})(?![\w'’-])"] * bool(words) + symbols
    return re.compile("|".join(choices), flags) if choices else None


def _plain(form: str) -> str:
    return form.lower().replace("’", "'")


def _in_case_of(old: str, new: str) -> str:
    """Capitals are another style, so the new form has the old one's."""
    if old.isupper() and len(old) > 2:
        return new.upper()
    return new[0].upper() + new[1:] if old[0].isupper() else new.lower()
