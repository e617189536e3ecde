"""The verdicts of the tables, which allow for how many rows were tried."""

import pandas as pd

from accom_bayes.coordination.posterior import is_main
from accom_bayes.verdict import verdict

# Only the main estimate is judged by its 95% interval. Everything else is a search among
# categories, and each such search may err this often, so that a corpus of noise stays quiet.
SEARCH_LEVEL = 0.01


def verdicts(table: pd.DataFrame) -> pd.Series:
    """The verdict of each row that has an estimate. The main rows share the 5%."""
    table = table.dropna(subset="estimate")
    main = is_main(table)
    tried = main.map({True: main.sum(), False: (~main).sum() * 0.05 / SEARCH_LEVEL})
    return pd.Series(map(verdict, table.to_dict("records"), tried), table.index, dtype="str")


def with_verdicts(table: pd.DataFrame, apart: pd.Series | None = None) -> pd.DataFrame:
    """The table with `verdicts`, judged apart for each value of `apart`."""
    parts = [table] if apart is None else [rows for _, rows in table.groupby(apart)]
    found = pd.concat([pd.Series(dtype="str"), *map(verdicts, parts)])
    return table.assign(verdict=found).drop(columns="mcse", errors="ignore")
