"""What is known about each lasting person: a name, a group, and measures of status."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from accom_bayes.corpus import Corpus
from accom_bayes.errors import InputError

MAX_GROUPS = 6
_MIN_HOLDERS = 3  # a rarer value may be someone's name
_NOT_ROLES = {"all", "opener", "responder"}


@dataclass(frozen=True)
class People:
    """Both are indexed by person code."""

    names: pd.Series
    attributes: pd.DataFrame

    @classmethod
    def of(cls, corpus: Corpus, person: np.ndarray) -> "People":
        """`person` codes each turn's speaker, or is -1."""
        turns = corpus.turns.assign(person=person)[person >= 0]
        present = turns[["person", "speaker", "direction"]].drop_duplicates()
        known = corpus.speakers.reindex(present["speaker"].astype(str)).set_axis(present["person"])
        if "role" not in known and not set(present["direction"]) <= _NOT_ROLES:
            known["role"] = present["direction"].astype(str).to_numpy()
        for name in known.select_dtypes("object", exclude="str"):  # lists cannot be compared
            known[name] = known[name].map(lambda v: v if pd.api.types.is_scalar(v) else None)
        # What changes from one conversation to the next is not an attribute of the person.
        grouped = known.groupby(level=0)
        attributes = grouped.first().where(grouped.nunique() == 1)
        if "messages" not in attributes:
            attributes["messages"] = turns["person"].value_counts()
        return cls(present.groupby("person")["speaker"].first().astype(str), attributes)

    def default_by(self) -> str | None:
        """Roles are compared unasked, if everyone keeps one."""
        role = self.attributes.get("role")
        usable = role is not None and role.notna().all() and 1 < role.nunique() <= MAX_GROUPS
        return "role" if usable else None

    def groups(self, by: str) -> pd.Series:
        """Each person's group. A number with many values is split at its median."""
        if by not in self.attributes:
            raise InputError(
                f"No attribute of speakers is called {by!r}. --by can be: "
                f"{', '.join(map(str, self.attributes))}. Add others with --speakers FILE."
            )
        values = self.attributes[by]
        labels = values.map(_label, na_action="ignore").astype(object)
        if values.nunique() > MAX_GROUPS and (numbers := _numbers(values)) is not None:
            middle = numbers.median()
            high = numbers > middle if middle < numbers.max() else numbers == middle
            labels = high.map({True: f"high {by}", False: f"low {by}"}).where(numbers.notna())
        if not 1 < labels.nunique() <= MAX_GROUPS:
            raise InputError(
                f"--by needs 2 to {MAX_GROUPS} groups, and {by!r} makes {labels.nunique():,}. "
                "Choose another attribute, or regroup it in a table given with --speakers FILE."
            )
        return labels

    def status(self) -> tuple[pd.DataFrame, list[str]]:
        """Attributes as numbers, and the names of those that cannot be compared."""
        columns, unused = {}, []
        for name, values in self.attributes.items():
            counts = values.value_counts().loc[lambda count: count > 0]
            common = sorted(counts.index[counts >= _MIN_HOLDERS], key=str)
            if len(counts) > 1 and (numbers := _numbers(values)) is not None:
                columns[str(name)] = numbers
            elif 1 < len(counts) <= MAX_GROUPS and common:
                for level in common[-1:] if len(counts) == 2 else common:
                    columns[f"{name} is {level}"] = (values == level).where(values.notna())
            else:
                unused.append(str(name))
        table = pd.DataFrame(columns, index=self.attributes.index).astype(float)
        # A role is often another attribute under a second name.
        first = {values.to_numpy().tobytes(): name for name, values in reversed([*table.items()])}
        return table[[name for name in table if name in first.values()]], unused


def _numbers(values: pd.Series) -> pd.Series | None:
    known = values.dropna().infer_objects()
    if pd.api.types.is_datetime64_any_dtype(known):
        known = (known - known.min()).dt.total_seconds()
    if not pd.api.types.is_numeric_dtype(known):
        return None
    return known.astype(float).replace([np.inf, -np.inf], np.nan).reindex(values.index)


def _label(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
