"""Long tables on disk, as parquet or CSV."""

import json
from pathlib import Path

import pandas as pd
import pyarrow
import pyarrow.parquet

from accom_bayes.errors import InputError
from accom_bayes.output import PathLike, atomic, unguard, write_csv
from accom_bayes.pairs.gaps import REQUIRED, about
from accom_bayes.pairs.turns import ordered_directions
from accom_bayes.results import Result

FORMAT_VERSION = 1
_UNREADABLE = (ValueError, EOFError, pyarrow.ArrowException)


def table_format(path: PathLike) -> str:
    name = Path(path).name.lower()
    if name.endswith(".parquet"):
        return "parquet"
    if name.endswith((".csv", ".csv.gz")):
        return "csv"
    raise InputError(f"{path}: name a similarity table .parquet, .csv or .csv.gz.")


def save_table(table: pd.DataFrame, path: PathLike) -> None:
    record = {"format_version": FORMAT_VERSION, **about(table)}
    if table_format(path) == "parquet":
        stamped = table.copy(deep=False)
        stamped.attrs = {"accom": record}
        with atomic(path) as scratch:
            stamped.to_parquet(scratch, index=False)
        return
    # CSV has no place for metadata or types, so they ride in the first cell of a last column.
    record["text_columns"] = list(table.select_dtypes(exclude=["number", "bool"]))
    record["rows"] = len(table)
    write_csv(table.assign(about=[json.dumps(record)] + [None] * (len(table) - 1)), path)


def is_saved_table(path: PathLike) -> bool:
    try:
        if table_format(path) == "parquet":
            names = pyarrow.parquet.read_schema(path).names
        else:
            names = list(pd.read_csv(path, nrows=0))
    except (*_UNREADABLE, OSError):
        return False  # the corpus reader will say what is wrong with it
    return {"is_within", "similarity"} <= set(names)


def load_table(path: PathLike) -> pd.DataFrame:
    kind = table_format(path)
    try:
        table = pd.read_parquet(path) if kind == "parquet" else _read_csv(path)
    except _UNREADABLE as error:
        raise InputError(f"{path}: cannot read this similarity table ({error}).") from error
    version = about(table).pop("format_version", FORMAT_VERSION)
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has table format {version}: upgrade accom_bayes to read it.")
    if missing := [name for name in REQUIRED if name not in table]:
        raise InputError(f"{path}: the similarity table lacks the columns {', '.join(missing)}.")
    table["direction"] = ordered_directions(table["direction"])
    return table


def describe_table(table: pd.DataFrame) -> Result:
    means = table.groupby(["measure", "direction", "is_within"], observed=True)["similarity"]
    own, strangers = (means.mean().xs(side, level="is_within") for side in (1, 0))
    columns = {"pairs": means.size().xs(1, level="is_within"), "own": own, "strangers": strangers}
    counts = {"rows": len(table), "conversations": table["conversation"].nunique()}
    return Result(
        f"{counts['rows']:,} rows from {counts['conversations']:,} conversations, against the "
        f"`{'` and `'.join(table['baseline'].unique())}` baseline",
        {"mean_similarity": pd.DataFrame(columns).reset_index()},
        notes=about(table).get("notes", []),
        left_out=about(table).get("left_out", {}),
        facts=counts,
    )


def _read_csv(path: PathLike) -> pd.DataFrame:
    stamps = pd.read_csv(path, usecols=lambda name: name == "about", dtype=str).dropna()
    record = json.loads(stamps.iloc[0, 0]) if stamps.size else {}
    text = record.pop("text_columns", ["conversation", "direction", "measure"])
    table = pd.read_csv(
        path,
        usecols=lambda name: name != "about",
        dtype=dict.fromkeys(text, str),
        keep_default_na=False,
        na_values=[""],
    ).rename(columns=unguard)
    for name in table.columns.intersection(text):
        table[name] = table[name].map(unguard).astype("category")
    if (lost := record.pop("rows", 0) - len(table)) > 0 and "pairs" not in record:
        record["left_out"] = record.get("left_out", {}) | {"rows gone from the saved table": lost}
    table.attrs["accom"] = record
    return table
