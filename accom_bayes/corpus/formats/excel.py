"""Excel workbooks. Every visible sheet with the needed columns is read."""

import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from typing import Any
from xml.etree.ElementTree import ParseError

import polars as pl

from accom_bayes.corpus.columns import Named, find
from accom_bayes.corpus.context import Batch, Context, Piece, changed
from accom_bayes.corpus.files import File, NotConversations, check_unpacked
from accom_bayes.corpus.formats import nested, table
from accom_bayes.corpus.formats.records import text_of
from accom_bayes.errors import InputError

_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >]")


def read(file: File, context: Context) -> Iterator[Piece]:
    usable, refusals = {}, []
    for title, rows in sheets(file, context.named).items():
        try:
            if not nested.in_rows(rows[: nested.SAMPLE], context, f"{file.name}, {title}"):
                table.find_header(rows[: table.HEADER_WITHIN], context, f"{file.name}, {title}")
            usable[title] = rows
        except NotConversations as error:
            refusals.append(error)
    if not usable:
        raise refusals[0] if refusals else NotConversations(f"{file.name} is empty.")
    context.left_out["sheets that are not conversations"] += len(refusals)
    context.several_files |= len(usable) > 1
    for title, rows in usable.items():
        about = table.Table("excel", f"{file.name}, {title}", file.stem, untyped=True)
        for piece in nested.from_rows(iter(rows), about, context):
            yield piece if len(usable) == 1 else changed(piece, partial(_of_sheet, title=title))


def _of_sheet(batch: Batch, title: str) -> Batch:
    """Sheets, like files, keep their conversations apart."""
    apart = pl.lit(f"{title}:") + pl.col("conversation")
    metadata = None if batch.metadata is None else batch.metadata.with_columns(conversation=apart)
    return replace(
        batch, messages=batch.messages.with_columns(conversation=apart), metadata=metadata
    )


def sheets(file: File, named: Named) -> dict[str, list[table.Row]]:
    """The rows of each visible sheet that has any, as text."""
    import openpyxl

    try:
        with file.seekable() as stream, warnings.catch_warnings(action="ignore"):
            members = zipfile.ZipFile(stream).infolist()
            check_unpacked(file.name, file.size, sum(member.file_size for member in members))
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            typed = cache(lambda: openpyxl.load_workbook(stream, read_only=True))
            found = {
                sheet.title: _rows(sheet, typed, named)
                for sheet in book.worksheets
                if sheet.sheet_state == "visible"
            }
    except (zipfile.BadZipFile, KeyError, ParseError, OSError) as error:
        raise InputError(
            f"{file.name} is not a readable .xlsx workbook ({error}). Save it as .xlsx or CSV."
        ) from None
    return {title: rows for title, rows in found.items() if rows}


def _rows(sheet: Any, typed: Callable[[], Any], named: Named) -> list[table.Row]:
    """`typed` gives the workbook with its formulas in place of their values."""
    from openpyxl.utils import column_index_from_string

    rows = _cells(sheet)
    with sheet._get_source() as source:  # a streamed sheet does not tell of merged cells
        xml = source.read()
    texts = {
        cells.index(names[0])
        for cells in islice(rows.values(), table.HEADER_WITHIN)
        for names in find(cells, named, ["text", "prompt", "reply"]).values()
    }
    # Excel takes a message that begins with = or - for a formula, and fails to work it out.
    for number, cells in _cells(typed()[sheet.title]).items() if _FORMULA.search(xml) else ():
        for at in texts:
            if number in rows and at < len(cells) and rows[number][at] in ("", "#NAME?"):
                rows[number][at] = cells[at]
    last = max(rows, default=0)
    for letters, top, bottom in _MERGED.findall(xml):
        at, first = column_index_from_string(letters.decode()) - 1, rows.get(int(top), [])
        if at < len(first) and at not in texts:  # a merged message was still said once
            for number in range(int(top) + 1, min(int(bottom), last) + 1):
                if at < len(rows.get(number, [])):
                    rows[number][at] = first[at]
    return list(rows.items())


def _cells(sheet: Any) -> dict[int, list[str]]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # some programs record a wrong size
    rows = {
        number: [text_of(unescape(c) if isinstance(c, str) else c) or "" for c in cells]
        for number, cells in enumerate(sheet.iter_rows(values_only=True), 1)
        if any(cell is not None for cell in cells)
    }
    width = max(map(len, islice(rows.values(), table.HEADER_WITHIN)), default=0)
    return {number: cells + [""] * (width - len(cells)) for number, cells in rows.items()}
