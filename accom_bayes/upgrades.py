"""Files that earlier releases saved, brought up to date as they are loaded.

Nothing else in the package knows of those releases. Release 0.1.0 wrote table 1 and trace 1, and
release 0.2.0 table 1, trace 2 and plan 1. tests/released has files from both.
"""

import json
import mmap
import re
import struct
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from accom_bayes.features.lexicon import A_FOLDER, recorded_name

type Record = dict[str, Any]  # a `Provenance`, as plain data

_HEAP = b"GCOL\x01\0\0\0"
_APART = (
    "An earlier release sampled each uptake apart, so their draws are not joint with each other or "
    "with beta1. For a pair plot, or any quantity across terms, fit the conversations again."
)


def table_record(record: Record, table: pd.DataFrame) -> Record:
    """The record as it was saved with this table, which may be empty."""
    record = {name: value for name, value in deepcopy(record).items() if name != "format_version"}
    directions, ids = (map(str, table[name].unique()) for name in ("direction", "conversation"))
    # Before 0.3.0, labels and ids that we made up were not recorded as such.
    inferred: Record = {
        "neutral_labels": [name for name in directions if re.fullmatch(r"speaker \d+", name)],
        "generated_ids": any(re.fullmatch(r"chat \d+/\d+", name) for name in ids),
    }
    if "uptake" in table and "uptake_sd" not in table and "features" in record:
        inferred["comparable_uptake"] = False
    upgraded = inferred | _record(record)
    for name, part in record.get("by_measure", {}).items():
        upgraded["by_measure"][name] = inferred | _record(part)
    return upgraded


def trace(tree: xr.DataTree, version: int) -> None:
    """Change a trace of format 1 or 2, in place, to format 3."""
    prefixes = [str(name)[: -len("about")] for name in tree.attrs if str(name).endswith("about")]
    records = {each: _record(json.loads(tree.attrs[f"{each}about"])) for each in prefixes}
    main = records[""]
    for prefix, record in records.items():
        main["left_out"] = record["left_out"] | main["left_out"]
        tree.attrs.setdefault(f"{prefix}effort", "{}")
        record.setdefault("own_formula", True)
        record["few_people"] = record.pop("local", False)
        record["slopes_within"] = record.pop("slopes", "pooled") == "within"
        if placebos := record.pop("placebo", None):
            _add_placebo_column(tree[f"{prefix}constant_data"], placebos)
    main["why_no_uptake"] = tree.attrs["why_no_uptake"]
    has_uptake = len(prefixes) > 1 or "uptake" in tree["observed_data"]
    if version == 1 and has_uptake:
        main["why_no_uptake"] = (
            "This fit was saved without net uptake: fit the conversations again."
        )
    if len(prefixes) > 1:
        main["notes"] = [*main["notes"], _APART]
    tree.attrs |= {f"{prefix}about": json.dumps(record) for prefix, record in records.items()}


def check_heaps(path: Path) -> None:
    """HDF5 loops for ever on zeros in a heap of strings, and trace 1 has no checksum to say so."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = data.find(_HEAP)
        while start >= 0:
            at, end = start + 16, start + struct.unpack_from("<Q", data, start + 8)[0]
            while at + 16 <= end:
                index, size = struct.unpack_from("<H6xQ", data, at)
                if not (index or size):
                    raise ValueError("a heap is damaged")
                at += 16 + -(-size // 8) * 8 if index else size
            start = data.find(_HEAP, start + 1)


def _record(record: Record) -> Record:
    """What tables and traces have in common."""
    record = dict(record)
    if "within" in record and not isinstance(record["within"], list):  # 0.1.0: one name, or none
        record["within"] = [record["within"]] if record["within"] else []
    if "plan" not in record and "window" in record:
        record["plan"] = {"turns": record["window"], "within": record.get("within", [])}
    # Before 0.3.0, the names of a lexicon's file and of an embedding model's folder were saved.
    features = record.get("features", {})
    if "lexicon" in features:
        features["lexicon"] = recorded_name(features["lexicon"])
    if features.get("extractor") == "meaning":  # a name on the hub has a slash
        folder = r"(?<= from )[^/]+(?= \(hash )"
        features["description"] = re.sub(folder, A_FOLDER, features.get("description", ""))
    return record


def _add_placebo_column(data: Any, placebos: list[list[Any]]) -> None:
    """Trace 1 has each direction's placebos of beta1 and beta3. Its rows get that line."""
    directions, codes = json.loads(data["direction"].attrs["levels"]), data["direction"].values
    column = np.zeros(len(codes))
    for direction, term, value in placebos:
        if direction in directions and pd.notna(value):
            rows = codes == directions.index(direction)
            column[rows] += value * (data["turn_c"].values[rows] if term == "beta3" else 1)
    data["placebo"] = xr.Variable(data["direction"].dims, column)
