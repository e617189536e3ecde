"""Reading LIWC's two formats of dictionary, `.dic` and `.dicx`."""

import csv
import logging
import re
from collections.abc import Iterator

from accom_bayes.errors import InputError

log = logging.getLogger(__name__)

_CONDITIONAL = re.compile(r"(?:\([\d\s]+\)|<[^>]+>)\s*\d+(?:/(\d+))?")  # LIWC2007: (02 134)125/464
_IN_CONTEXT = re.compile(r"\(\w[\w' ]*\)\s*\w|\w\s+\(\w[\w' ]*\)")  # LIWC2015: (i) like*


def read_dic(lines: list[str], name: str) -> dict[str, list[str]]:
    """Terms by category, from the lines of a `.dic` file. `name` is for messages."""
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
        plain, conditions = _CONDITIONAL.subn(lambda match: f" {match[1] or ''} ", line)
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


def read_dicx(lines: list[str], name: str) -> dict[str, list[str]]:
    """Terms by category, from a table with a row for each term and a column for each category."""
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
    """(category, term) for each category that a row marks."""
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
