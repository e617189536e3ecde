"""Dates as people write them, as numbers."""

import re
import warnings

import numpy as np
import pandas as pd
import polars as pl

from accom_bayes.corpus.column_kinds import words
from accom_bayes.errors import InputError

_NUMERIC_DATE = r"^(\d{1,2})[./-](\d{1,2})[./-](\d{4}|\d\d)\b,?"
_DATE = rf"^\d{{4}}[-/]\d\d?[-/]\d\d?(\b|T)|^\d\d?[- ][A-Za-z]{{3,9}}[- ]\d{{4}}\b|{_NUMERIC_DATE}"
_DAY = 86_400
_SERIAL = r"^([1-6]\d{4}(?:[.,]\d+)?)(?: (0(?:[.,]\d+)?)| (\d+:.*))?$"  # 1927 to 2091, and a time
_SERIAL_1970 = 25_569
_NAMES = {"date", "dates", "datetime", "timestamp", "dob", "birthday", "datum", "fecha"}
_PAST_MIDNIGHT = r"^(.*\d[ T])(2[4-9]|[34]\d)(:\d\d.*)$"


def readings(text: pl.Series) -> list[np.ndarray]:
    """Seconds since 1970, or NaN: day first and then month first, where those could differ."""
    if not text.str.contains(_NUMERIC_DATE).any():
        return [_seconds(text)]
    return [_seconds(_year_first(text, order)) for order in ("${2}-${1}", "${1}-${2}")]


def sound_readings(text: pl.Series) -> list[np.ndarray]:
    """The different ways in which a whole column reads as dates: none, one or two."""
    if text.null_count() == len(text) or not text.str.contains(_DATE).all():
        return []
    given = text.is_not_null().to_numpy()
    found = [reading for reading in readings(text) if np.isfinite(reading[given]).all()]
    return found[:1] if found and np.array_equal(found[0], found[-1], equal_nan=True) else found


def from_serials(column: pl.Series) -> pl.Series | None:
    """As text, a column that is named for dates and holds Excel's counts of days; or None."""
    named = words(column.name)
    if _NAMES.isdisjoint(named) and named[-1:] != ("at",):
        return None
    text = column.cast(pl.String)
    if not text.str.contains(_SERIAL).any():
        return None
    written = serials_written(text)
    return written if sound_readings(written) else None


def serials_written(text: pl.Series) -> pl.Series:
    """With 45322.5 as 2024-01-31 12:00:00. The time may also follow, as 0.5 or as 12:00."""
    day, fraction, clock = text.str.extract_groups(_SERIAL).struct.unnest()
    day, fraction = (part.str.replace(",", ".").cast(pl.Float64) for part in (day, fraction))
    seconds = ((day + fraction.fill_null(0) - _SERIAL_1970) * _DAY).round().cast(pl.Int64)
    written = pl.from_epoch(seconds).dt.strftime("%Y-%m-%d %H:%M:%S").str.strip_suffix(" 00:00:00")
    return (written + (" " + clock).fill_null("")).fill_null(text).alias(text.name)


def days(column: pd.Series) -> pd.Series | None:
    """A column of dates as days since 1970, or None if it holds anything else."""
    if column.dtype.kind == "M":
        return (pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")) / pd.Timedelta("1D")
    if column.dtype.kind in "biuf":
        return None
    codes, values = pd.factorize(column)
    found = sound_readings(pl.Series([str(value) for value in values], dtype=pl.String))
    if len(found) > 1:
        raise InputError(
            f"The dates in {column.name!r} may be day first or month first. Write them as in "
            "2024-01-31."
        )
    return pd.Series(np.append(found[0], np.nan)[codes] / _DAY, column.index) if found else None


def day(number: float) -> str:
    return f"{pd.Timestamp(number * _DAY, unit='s'):%Y-%m-%d}"


def _year_first(text: pl.Series, month_day: str) -> pl.Series:
    dated = text.str.replace(_NUMERIC_DATE, "${3}-" + month_day)
    return dated.str.replace(r"^(\d\d)-", "20${1}-")


def _seconds(text: pl.Series) -> np.ndarray:
    if text.str.contains(_PAST_MIDNIGHT).any():  # 24:20 is twenty past midnight on the next day
        day, hour, rest = text.str.extract_groups(_PAST_MIDNIGHT).struct.unnest()
        hours = hour.cast(pl.Int64).fill_null(0).to_numpy()
        return _seconds((day + "00" + rest).fill_null(text)) + 3600 * hours
    values = text.to_pandas()
    dates = pd.to_datetime(values, format="ISO8601", utc=True, errors="coerce").dt.as_unit("us")
    rest = dates.isna() & values.notna()
    # The lenient parser would take "2024-13-01" as the 13th of January.
    rest &= ~values.str.contains(re.compile(r"^\d{4}-(?:1[3-9]|[23]\d)-"), na=False)
    if rest.any():
        with warnings.catch_warnings(action="ignore"):
            loose = pd.to_datetime(values[rest], format="mixed", utc=True, errors="coerce")
        dates[rest] = loose.dt.as_unit("us")
    return (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()
