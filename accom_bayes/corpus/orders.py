"""The order of a pandas ordered Categorical, which reading its labels as text would lose."""

import os
from collections.abc import Iterable

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from accom_bayes.corpus.metadata import canonical


def restore_orders(inputs: Iterable[object], tables: Iterable[pd.DataFrame]) -> None:
    """Give the tables' columns of labels the order that they had in a DataFrame or parquet file."""
    orders = {
        canonical(str(name)): [str(label).strip() for label in dtype.categories]
        for given in inputs
        for name, dtype in _types(given).items()
        if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered
    }
    for table in tables:
        for name in orders.keys() & set(table):
            seen = set(table[name].dropna().unique())
            if seen and seen <= set(orders[name]):
                levels = [label for label in dict.fromkeys(orders[name]) if label in seen]
                table[name] = pd.Categorical(table[name], levels, ordered=True)


def _types(given: object) -> pd.Series:
    """Parquet keeps the order of a Categorical, of Polars' Enum and of R's ordered factor."""
    if isinstance(given, pd.DataFrame):
        return given.dtypes
    path = os.path.expanduser(given) if isinstance(given, str | os.PathLike) else ""
    if not (path.lower().endswith((".parquet", ".pq")) and os.path.isfile(path)):
        return pd.Series()
    kinds = {field.name: field.type for field in pq.read_schema(path)}
    names = [name for name, kind in kinds.items() if pa.types.is_dictionary(kind) and kind.ordered]
    return pq.read_table(path, columns=names).to_pandas(ignore_metadata=True).dtypes
