"""Names of files and of people among a corpus's labels, and neutral ones to publish instead."""

import logging
from collections.abc import Collection

import pandas as pd

from accom_bayes.corpus.covariates import Covariates
from accom_bayes.corpus.role_words import reads_as_role

log = logging.getLogger(__name__)

# By column, the neutral label for each value that must not be written.
type Key = dict[str, dict[str, str]]

LONGEST = 100  # characters: a longer value is text, not a label
_OURS = ("user", "model", "opener", "responder", "all", "other", "target_child")


def private_labels(
    turns: pd.DataFrame, conversations: pd.DataFrame, covariates: Covariates, files: list[str]
) -> Key:
    """Roles that may be one person, and metadata that is a file's name, a person's, or text."""
    roles = [str(role) for role, rows in turns.groupby("direction") if _one_person(str(role), rows)]
    people = set(turns.loc[turns["person"] >= 0, "speaker"].unique())
    speakers = numbered("speaker", roles)
    key = {"direction": speakers, "source_role": speakers}
    described = (conversations.iloc[:, 2:], covariates.values)
    for name, column in (item for table in described for item in table.items()):
        if column.dtype.kind in "biufM":
            continue
        values = [value for value in column.unique() if isinstance(value, str)]
        named = set(files) if name == "source" else () if name in ("model", "topic") else people
        found = [value for value in values if value in named or len(value) > LONGEST]
        key[str(name)] = numbered("file" if name == "source" else str(name), found)
    key |= {name: key.get(covariates.own(name), {}) for name in covariates.names}
    return {name: labels for name, labels in key.items() if labels}


def relabelled(table: pd.DataFrame, key: Key) -> pd.DataFrame:
    """A categorical column keeps the order of its levels, on which a model's terms depend."""
    changed = {}
    for name, labels in present(table, key).items():
        column = table[name].astype("category")
        if not column.cat.ordered:
            column = column.cat.reorder_categories(sorted(column.cat.categories), ordered=True)
        column = column.cat.rename_categories(labels)
        changed[name] = column if table[name].dtype == "category" else column.astype("str")
    return table.assign(**changed)


def present(table: pd.DataFrame, key: Key) -> Key:
    """The part of the key for the columns of labels that the table has."""
    table = table.select_dtypes(exclude="number")
    return {name: labels for name, labels in key.items() if name in table}


def announce(key: Key) -> None:
    """Tell the person at the terminal, and no file, who is who."""
    pairs = {label: value for labels in key.values() for value, label in labels.items()}
    if pairs:
        listed = "; ".join(f"{label} is {value[:LONGEST]}" for label, value in pairs.items())
        log.warning("In what is saved, %s. --names keeps the real ones.", listed)


def _one_person(role: str, rows: pd.DataFrame) -> bool:
    """A role must be shown to have several holders, or read as a role, to be published."""
    if role in _OURS:
        return False
    if people := rows.loc[rows["person"] >= 0, "person"].nunique():
        return people == 1
    if rows["speaker"].nunique() > 1:
        return False
    return not reads_as_role(role)


def numbered(kind: str, values: Collection[str]) -> dict[str, str]:
    width = len(str(len(values)))
    return {value: f"{kind} {n:0{width}}" for n, value in enumerate(sorted(values), 1)}
