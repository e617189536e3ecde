"""Excel workbooks. Every visible sheet with the needed columns is read."""

import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any
from xml.etree.ElementTree import ParseError

import polars as pl

from accom_bayes.corpus.context import Batch, Context
from accom_bayes.corpus.files import File, NotConversations, check_unpacked
from accom_bayes.corpus.formats import table
from accom_bayes.corpus.formats.records import text_of
from accom_bayes.errors import InputError


def read(file: File, context: Context) -> Iterator[Batch]:
    usable, refusals = {}, []
    for title, rows in sheets(file).items():
        try:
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
        for batch in table.batches(table.from_rows(iter(rows), about, context), about, context):
            yield batch if len(usable) == 1 else _of_sheet(batch, title)


def _of_sheet(batch: Batch, title: str) -> Batch:
    """Sheets, like files, keep their conversations apart."""
    apart = pl.lit(f"{title}:") + pl.col("conversation")
    metadata = None if batch.metadata is None else batch.metadata.with_columns(conversation=apart)
    return replace(
        batch, messages=batch.messages.with_columns(conversation=apart), metadata=metadata
    )


def sheets(file: File) -> dict[str, list[table.Row]]:
    """The rows of each visible sheet that has any, as text."""
    import openpyxl

    try:
        with file.seekable() as stream, warnings.catch_warnings(action="ignore"):
            members = zipfile.ZipFile(stream).infolist()
            check_unpacked(file.name, file.size, sum(member.file_size for member in members))
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            found = {
                sheet.title: _rows(sheet)
                for sheet in book.worksheets
                if sheet.sheet_state == "visible"
            }
    except (zipfile.BadZipFile, KeyError, ParseError, OSError) as error:
        raise InputError(
            f"{file.name} is not a readable .xlsx workbook ({error}). Save it as .xlsx or CSV."
        ) from None
    return {title: rows for title, rows in found.items() if rows}


def _rows(sheet: Any) -> list[table.Row]:
    sheet.reset_dimensions()  # some programs record a wrong size
    rows = [
        (number, [text_of(cell) or "" for cell in cells])
        for number, cells in enumerate(sheet.iter_rows(values_only=True), 1)
        if any(cell is not None for cell in cells)
    ]
    width = max((len(cells) for _, cells in islice(rows, table.HEADER_WITHIN)), default=0)
    return [(number, cells + [""] * (width - len(cells))) for number, cells in rows]
