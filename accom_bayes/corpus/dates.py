"""Dates as people write them, as numbers."""

import re
import warnings

import numpy as np
import pandas as pd
import polars as pl

from accom_bayes.errors import InputError

_NUMERIC_DATE = r"^(\d{1,2})[./-](\d{1,2})[./-](\d{4}|\d\d)\b,?"
_DATE = rf"^\d{{4}}[-/]\d\d?[-/]\d\d?(\b|T)|^\d\d?[- ][A-Za-z]{{3,9}}[- ]\d{{4}}\b|{_NUMERIC_DATE}"
_DAY = 86_400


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
