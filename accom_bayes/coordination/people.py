"""What is known about each lasting person: a name, and measures of status."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from accom_bayes.corpus import Corpus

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

    def status(self) -> tuple[pd.DataFrame, list[str]]:
        """Attributes as numbers, and the names of those that cannot be compared."""
        columns, unused = {}, []
        for name, values in self.attributes.items():
            counts = values.value_counts().loc[lambda count: count > 0]
            common = sorted(counts.index[counts >= _MIN_HOLDERS], key=str)
            if len(counts) > 1 and (numbers := as_numbers(values)) is not None:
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


def as_numbers(values: pd.Series) -> pd.Series | None:
    known = values.dropna().infer_objects()
    if pd.api.types.is_datetime64_any_dtype(known):
        known = (known - known.min()).dt.total_seconds()
    if not pd.api.types.is_numeric_dtype(known):
        return None
    return known.astype(float).replace([np.inf, -np.inf], np.nan).reindex(values.index)
