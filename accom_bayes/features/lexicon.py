"""Word lists, in LIWC's `.dic` and `.dicx` formats."""

import csv
import hashlib
import json
import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from accom_bayes.corpus.files import on_disk
from accom_bayes.errors import InputError
from accom_bayes.features.languages import ENGLISH, FOLDER
from accom_bayes.output import PathLike

log = logging.getLogger(__name__)

CUSTOM, A_FOLDER = "custom", "a local model"  # in records, for the names of a user's files
_OURS = ("function_words", "style")
PERSONAL = ("i", "you", "you_formal")  # categories that swap from one speaker to the other
_CONDITIONAL = re.compile(r"(?:\([\d\s]+\)|<[^>]+>)\s*\d+(?:/(\d+))?")  # LIWC2007: (02 134)125/464
_IN_CONTEXT = re.compile(r"\(\w[\w' ]*\)\s*\w|\w\s+\(\w[\w' ]*\)")  # LIWC2015: (i) like*


class Lexicon:
    """Terms by category. A term is a word or a phrase, and `*` stands for any letters.

    Examples
    --------
    >>> Lexicon({"article": ["a", "an", "the"], "hedge": ["seem*", "sort of"]}).categories
    ('article', 'hedge')
    """

    def __init__(self, terms: Mapping[str, Iterable[str]], name: str = CUSTOM) -> None:
        if any(isinstance(listed, str) for listed in terms.values()):
            raise InputError(f"Lexicon {name}: give each category a list of terms, not a string.")
        self.name = name
        self.terms = {
            category: tuple(sorted({" ".join(term.lower().split()) for term in listed}))
            for category, listed in terms.items()
        }
        if not any(self.terms.values()):
            raise InputError(f"Lexicon {name} has no terms.")
        self.categories = tuple(self.terms)
        self.hash = hashlib.sha256(json.dumps(self.terms).encode()).hexdigest()[:16]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lexicon) and self.hash == other.hash

    def __hash__(self) -> int:
        return int(self.hash, 16)

    def __repr__(self) -> str:
        return f"<Lexicon {self.name} ({self.hash}): {', '.join(self.categories)}>"


def recorded_name(name: str) -> str:
    """A lexicon's name in what may be saved. A user's is that of a file, so is private."""
    return name if name in _OURS else CUSTOM


@cache
def built_in(code: str) -> Lexicon:
    return load_lexicon(FOLDER / code / "function_words.dic")


def personal_words(code: str) -> list[str]:
    return [term for name in PERSONAL for term in built_in(code).terms.get(name, ())]


def stop_words(code: str) -> list[str]:
    """Its function words; and for English, scikit-learn's stop words."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    ours = [term for terms in built_in(code).terms.values() for term in terms if " " not in term]
    return [*ours, *(ENGLISH_STOP_WORDS if code == ENGLISH else ())]


def load_lexicon(source: Lexicon | Mapping[str, Iterable[str]] | PathLike | None = None) -> Lexicon:
    """A `.dic` or `.dicx` file, terms by category, or with None the built-in function words."""
    if isinstance(source, Lexicon):
        return source
    if isinstance(source, Mapping):
        return Lexicon(source)
    if source is None:
        return built_in(ENGLISH)
    path = Path(source).expanduser()
    lines = list(replace(on_disk(path), conversations=False).lines())
    spreadsheet = path.suffix.lower() in (".dicx", ".csv")
    return Lexicon((_dicx if spreadsheet else _dic)(lines, str(path)), path.stem)


def _dic(lines: list[str], name: str) -> dict[str, list[str]]:
    rows = [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]
    fences = [index for index, (_, line) in enumerate(rows) if line == "%"]
    if len(fences) < 2:
        raise InputError(
            f"{name} is not a LIWC .dic file: it needs a line '%', lines of 'number category', "
            "another '%', then lines of 'term number'."
        )
    categories: dict[int, str] = {}
    for number, line in rows[fences[0] + 1 : fences[1]]:
        header = re.fullmatch(r"(\d+)\s+([^\t]+?)(\s+\(.*|\t.*)?", line)
        if not header or int(header[1]) in categories or header[2] in categories.values():
            raise InputError(f"{name}, line {number}: expected a new number and a new category.")
        categories[int(header[1])] = header[2]
    terms: dict[str, list[str]] = {category: [] for category in categories.values()}
    conditional = 0
    for number, line in rows[fences[1] + 1 :]:
        plain, conditions = _CONDITIONAL.subn(lambda found: f" {found[1] or ''} ", line)
        entry = re.fullmatch(r"([^\t]+?) *\t([\d\s]*)", plain)
        entry = entry or re.fullmatch(r"(.+?)((?:\s+\d+)+)\s*", plain)
        if not entry:
            raise InputError(f"{name}, line {number}: expected a term, then category numbers.")
        in_context = bool(_IN_CONTEXT.search(entry[1]))
        conditional += bool(conditions) or in_context
        for code in [] if in_context else map(int, entry[2].split()):
            if code not in categories:
                raise InputError(f"{name}, line {number}: category {code} is not in the header.")
            terms[categories[code]].append(entry[1])
    if conditional:
        log.info("%s: %d entries depend on context; only their default counts.", name, conditional)
    return terms


def _dicx(lines: list[str], name: str) -> dict[str, list[str]]:
    start = next((n for n, line in enumerate(lines) if "dicterm" in line.lower()), None)
    if start is None:
        raise InputError(f"{name} is not a LIWC .dicx file: it needs a column 'DicTerm'.")
    reader = csv.reader(lines[start:], delimiter=max(",;\t", key=lines[start].count))
    header = [cell.strip() for cell in next(reader)]
    terms: dict[str, list[str]] = {
        cell: [] for cell in header if cell.lower() not in ("dicterm", "")
    }
    if len(terms) != sum(map(bool, header)) - 1:
        raise InputError(f"{name}: the header needs 'DicTerm' and each category once.")
    for cells in reader:
        for category, term in _marked(header, cells, f"{name}, line {start + reader.line_num}"):
            terms[category].append(term)
    return terms


def _marked(header: list[str], cells: list[str], place: str) -> Iterator[tuple[str, str]]:
    row = {name: cell.strip() for name, cell in zip(header, cells, strict=False)}
    term = next((row.pop(name) for name in list(row) if name.lower() == "dicterm"), "")
    if any(map(str.strip, cells[len(header) :])):
        raise InputError(f"{place}: more cells than the header has. Fix it.")
    for category, mark in row.items():
        if not category or mark in ("", "0"):
            continue
        if not term:
            raise InputError(f"{place}: the term is blank. Fill it in, or remove the line.")
        if mark.upper() not in ("X", "1"):
            raise InputError(
                f"{place}: mark a category with X, not {mark!r}. Weights are not read."
            )
        yield category, term
