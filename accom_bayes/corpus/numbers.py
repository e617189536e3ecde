"""Columns of numbers in which a few cells are something else."""

import logging
from collections.abc import Callable

import polars as pl

from accom_bayes.corpus import dates
from accom_bayes.corpus.context import Context
from accom_bayes.corpus.metadata import typed, without_missing

log = logging.getLogger(__name__)

# From a row's number to the words that tell the user where it is.
type Place = Callable[[int], str]

_MOSTLY = 0.8  # the share of numbers from which a column of text was meant to hold only those


def checked(column: pl.Series, place: Place, context: Context) -> pl.Series:
    """With infinite numbers as missing, and Excel's serial dates as dates.

    Tells of those, and of text that spoils the numbers.
    """
    if (dated := dates.from_serials(column)) is not None:
        context.note("Numbers in a column of dates were read as Excel's serial dates.")
        return dated
    if not (column.dtype.is_float() or column.dtype == pl.String):
        return column
    infinite = column.cast(pl.Float64, strict=False).is_infinite().fill_null(False)
    if infinite.any() and (finite := typed(column.set(infinite, None))).dtype.is_numeric():
        context.note("Infinite numbers among the covariates were read as missing.")
        log.warning(
            "The column %s has %s. No model can use an infinite number, so it is read as missing.",
            column.name,
            _first_cell(column, infinite, place),
        )
        return finite
    if column.dtype == pl.String:
        _warn_of_stray_text(column, place)
    return column


def _warn_of_stray_text(column: pl.Series, place: Place) -> None:
    cells = column.str.strip_chars()
    numbers = cells.cast(pl.Float64, strict=False)
    given = without_missing(cells.replace(["", "NA"], None)).is_not_null()
    stray = given & numbers.is_null()
    if stray.any() and int((given & ~stray).sum()) >= _MOSTLY * int(given.sum()):
        log.warning(
            "The column %s holds numbers, but is read as labels because it has %s. To use it as "
            "a number, correct that or leave it blank.",
            column.name,
            _first_cell(column, stray, place),
        )


def _first_cell(column: pl.Series, chosen: pl.Series, place: Place) -> str:
    rows = chosen.arg_true()
    places = {place(row) for row in rows.head(1000)}
    others = ", and more like it elsewhere" if len(places) > 1 else ""
    return f"{str(column[rows[0]])[:40]!r} {place(rows[0])}{others}"
