"""pandas DataFrames."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from accom_bayes.corpus import draws
from accom_bayes.corpus.columns import MEANINGS, Named, find
from accom_bayes.corpus.context import BATCH_ROWS, Batch, Context
from accom_bayes.corpus.formats import message_lists, nested, table
from accom_bayes.corpus.formats.records import text_of
from accom_bayes.corpus.metadata import flattened
from accom_bayes.errors import InputError


def read(data: pd.DataFrame, name: str, context: Context) -> Iterator[Batch]:
    if data.empty:
        raise InputError(f"{name} is empty.")
    if levels := [level for level in data.index.names if level and level not in data.columns]:
        data = data.reset_index(levels)
    data = data.rename(columns=str)
    if data.columns.has_duplicates:
        twice = data.columns[data.columns.duplicated()][0]
        raise InputError(f"{name}: two columns are called {twice!r}. Rename one.")
    about = table.Table("dataframe", name, name)
    first = list(map(_listed, data.head(nested.SAMPLE).to_dict("records")))
    if unfolding := nested.recognise(first, context, name):
        records = enumerate(map(_listed, data.to_dict("records")))
        return nested.batches(records, unfolding, about, context)
    if message_lists.holds_messages(first[0], context.named):
        records = enumerate(map(_listed, data.to_dict("records")))
        return message_lists.batches(records, about, context)
    drawn = {key: data[key].astype(object).map(draws.as_json) for key in draws.KEYS if key in data}
    data = _with_nested_fields(data.assign(**drawn), context.named)
    frames = (
        to_polars(data.iloc[start : start + BATCH_ROWS]).with_row_index(table.LINE, start)
        for start in range(0, len(data), BATCH_ROWS)
    )
    return table.batches(frames, about, context)


def _with_nested_fields(data: pd.DataFrame, named: Named) -> pd.DataFrame:
    for name in data.select_dtypes("object", exclude="str"):
        known = data[name].dropna()
        if len(known) and isinstance(known.iloc[0], dict) and not find([name], named, MEANINGS):
            fields = pd.DataFrame([flattened({name: cell}) for cell in data[name]], data.index)
            data = data.assign(**{key: fields[key] for key in fields if key not in data})
            data = data.drop(columns=name)
    return data


def _listed(record: dict) -> dict:
    return {key: _cell(value) for key, value in record.items()}


def _cell(value: Any) -> Any:
    if isinstance(value, dict):
        return _listed(value)
    if isinstance(value, np.ndarray):  # as pandas reads Parquet's lists, at any depth
        return list(map(_cell, value.tolist())) if value.ndim else value.item()
    return value


def to_polars(data: pd.DataFrame) -> pl.DataFrame:
    return pl.DataFrame({str(name): _column(column) for name, column in data.items()})


def _column(column: pd.Series) -> pl.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if column.dtype == object:
        column = column.infer_objects()
    if column.dtype == object or isinstance(column.dtype, pd.PeriodDtype | pd.IntervalDtype):
        cells = column.astype(object).where(column.notna(), None)
        return pl.Series([text_of(cell) for cell in cells], dtype=pl.String)
    return pl.Series(column)
