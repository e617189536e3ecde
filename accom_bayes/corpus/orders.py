"""The order of a pandas ordered Categorical, which reading its labels as text would lose."""

from collections.abc import Iterable

import pandas as pd

from accom_bayes.corpus.metadata import canonical


def restore_orders(inputs: Iterable[object], tables: Iterable[pd.DataFrame]) -> None:
    """Give the tables' columns of labels the order that they had in any DataFrame of the inputs."""
    orders = {
        canonical(str(name)): [str(label).strip() for label in dtype.categories]
        for given in inputs
        if isinstance(given, pd.DataFrame)
        for name, dtype in given.dtypes.items()
        if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered
    }
    for table in tables:
        for name in orders.keys() & set(table):
            seen = set(table[name].dropna().unique())
            if seen <= set(orders[name]):
                levels = [label for label in dict.fromkeys(orders[name]) if label in seen]
                table[name] = pd.Categorical(table[name], levels, ordered=True)
