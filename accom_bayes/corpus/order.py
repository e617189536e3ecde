"""Putting each conversation's messages in order."""

import numpy as np
import polars as pl

from accom_bayes.corpus import dates
from accom_bayes.corpus.collect import Collector
from accom_bayes.corpus.context import Context
from accom_bayes.errors import InputError

_MISSING = ["na", "n/a", "#n/a", "nan", "nat", "null", "none", "-", ".", "<na>"]
_CLOCK = r"^(\d+):(\d\d)(?::(\d\d))?(?:[.,](\d+))?$"
# How Excel, and then Python or R, write a clock that has passed 24:00.
_OVERFLOW = r"^(?:(1899-12-3[01])|1900-01-(\d\d)|(\d+) days?,?)(?:[ T](\d+)(:\d\d[\d:.]*))?$"
_ADVICE = "Write times as 2024-01-31 14:05:00, or keep the order of the rows with --column time="


def timed(messages: pl.DataFrame, collector: Collector) -> pl.DataFrame:
    """Add `number`, from `order`, and `when`, from `time`, where the messages have those.

    `or_when` is the other reading of the time, where day and month cannot be told apart.
    """
    if "order" in messages.columns:
        messages = messages.with_columns(number=pl.col("order").cast(pl.Float64, strict=False))
    if "time" not in messages.columns:
        return messages
    files = messages.select("conversation", "origin", "line", "time")
    readings = [
        _times(file, collector) or [np.full(len(file), np.nan)]
        for file in files.partition_by("origin", maintain_order=True)
    ]
    first, last = (np.concatenate([each[end] for each in readings]) for end in (0, -1))
    return messages.with_columns(when=pl.Series(first).fill_nan(None), or_when=last)


def in_order(messages: pl.DataFrame, collector: Collector, context: Context) -> pl.DataFrame:
    """Sort `timed` messages by time, then by a column that numbers them, then by row."""
    messages = messages.sort("conversation", maintain_order=True)
    if not {"time", "order"} & set(messages.columns):
        return messages
    files = messages.partition_by("origin", maintain_order=True)
    messages = pl.concat(_sorted(file, collector, context) for file in files)
    moved = messages.filter(pl.col("stored").cast(pl.Int64).diff().over("conversation") < 0)
    if count := moved["conversation"].n_unique():
        context.note(f"Rows of {count:,} conversations were put in order by their time or number.")
    return messages.drop("time", "when", "or_when", "order", "number", strict=False)


def _sorted(file: pl.DataFrame, collector: Collector, context: Context) -> pl.DataFrame:
    conversation = file["conversation"].to_numpy()
    number = _numbers(file, context)
    readings = [file[name].to_numpy() for name in ("when", "or_when") if name in file.columns]
    if readings and np.array_equal(readings[0], readings[1], equal_nan=True):
        readings.pop()
    orders = [_arranged(conversation, time, number) for time in readings or [np.zeros(len(file))]]
    if np.array_equal(orders[0], orders[-1]):
        return file[orders[0]]
    if any((np.diff(order) > 0).all() for order in orders):
        return file
    row = file.row(int(orders[0][np.argmax(orders[0] != orders[-1])]), named=True)
    raise InputError(
        f"{collector.place(row)}: {row['time']!r} may be day first or month first, and the order "
        f"of messages depends on which. {_ADVICE}"
    )


def _arranged(conversation: np.ndarray, time: np.ndarray, number: np.ndarray) -> np.ndarray:
    """A message without a time stays by the row before it. Newest-first files reverse ties."""
    filled = pl.col("time").fill_nan(None).forward_fill().backward_fill().over("conversation")
    step = pl.col("time").diff()
    backwards = ((step <= 0).all() & (step < 0).any()).over("conversation")
    row = pl.int_range(pl.len())
    return (
        pl.DataFrame({"conversation": conversation, "time": time, "number": number})
        .with_columns(filled)
        .with_columns(tie=pl.when(backwards).then(-row).otherwise(row))
        .select(pl.arg_sort_by("conversation", "time", "number", "tie"))
        .to_series()
        .to_numpy()
        .astype(np.int64)
    )


def _numbers(file: pl.DataFrame, context: Context) -> np.ndarray:
    """Message numbers, where they settle the order: speakers may share one, or count their own."""
    if "order" not in file.columns:
        return np.zeros(len(file))
    number = pl.col("number")
    distinct = (number.drop_nulls().n_unique() == pl.len()).over("conversation")
    table = file.select(
        number=pl.when(distinct).then(number).otherwise(0.0),
        unsettled=~distinct & (number.diff() < 0).over("conversation"),
    )
    if table["unsettled"].any() and "time" not in file.columns:
        context.note(
            "Turn numbers repeat and run backwards in some conversations, so the order of the "
            "rows was kept. Check that the conversation column tells conversations apart."
        )
    return table["number"].to_numpy()


def _times(file: pl.DataFrame, collector: Collector) -> list[np.ndarray]:
    """Each way to read the times as numbers: two where day and month cannot be told apart."""
    text = file["time"].str.replace_all(r"\s+", " ")
    absent = text.str.to_lowercase().is_in(_MISSING).fill_null(False)
    text = _as_clocks(text.set(absent, None))
    given = text.is_not_null().to_numpy()
    if not given.any():
        return []
    if text.str.contains(_CLOCK).all():
        return [_clock(text, file["conversation"])]
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).to_numpy()
    if np.isfinite(numbers[given]).all():
        return [numbers]
    # A cell that holds a date has a time of its own, before that of the next column.
    text = text.str.replace(r" 00:00:00 (\d+:)", " ${1}")
    readings = dates.readings(dates.serials_written(text))
    if sound := [reading for reading in readings if np.isfinite(reading[given]).all()]:
        return sound
    best = max([numbers, *readings], key=lambda reading: np.isfinite(reading).sum())
    row = file.row(int(np.argmax(given & ~np.isfinite(best))), named=True)
    raise InputError(
        f"{collector.place(row)}: cannot read {row['time'][:40]!r} as a time. {_ADVICE}"
    )


def _as_clocks(text: pl.Series) -> pl.Series:
    """With `1900-01-01 00:20:00` and `1 day, 0:20:00` as 24:20:00."""
    if not text.str.contains(_OVERFLOW).any():
        return text
    zero, date, days, hour, rest = text.str.extract_groups(_OVERFLOW).struct.unnest()
    day = date.fill_null(days).fill_null(zero.str.replace(".+", "0")).cast(pl.Int64)
    hours = 24 * day + hour.cast(pl.Int64).fill_null(0)
    return (hours.cast(pl.String) + rest.fill_null(":00:00")).fill_null(text)


def _clock(text: pl.Series, conversation: pl.Series) -> np.ndarray:
    parts = text.str.extract_groups(_CLOCK).struct.unnest()
    first, second, third = (parts[name].cast(pl.Float64) for name in "123")
    fraction = ("0." + parts["4"]).cast(pl.Float64).fill_null(0)
    if third.null_count() > first.null_count() and third.is_not_null().any():
        # 59:58 is followed by 1:00:03, so the short form is minutes and seconds.
        short = third.is_null()
        seconds = (first * 60 + second).zip_with(short, first * 3600 + second * 60 + third)
        return (seconds + fraction).to_numpy()
    hours = first + second / 60 + (third.fill_null(0) + fraction) / 3600
    hour = pl.col("hour")
    midnight = hour.max().is_between(22, 24) & ~hour.is_between(4, 20).any()
    later = (midnight.over("conversation") & (hour < 4)).cast(pl.Int32) * 24
    table = pl.DataFrame({"hour": hours, "conversation": conversation})
    return table.select(hour + later).to_series().to_numpy()
