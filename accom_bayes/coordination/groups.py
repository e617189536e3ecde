"""The group that each message's writer is in at the time, which may change, as on a promotion."""

import numpy as np
import pandas as pd

from accom_bayes.coordination.people import MAX_GROUPS, People, as_numbers
from accom_bayes.corpus import Corpus
from accom_bayes.errors import InputError

UNKNOWN = "unknown"


def groups_of_turns(
    corpus: Corpus, people: People, person: np.ndarray, by: str
) -> tuple[pd.Series, list[str]]:
    """A label for each turn whose `person` is not -1, and notes on them.

    A number with many values is split at its median, in which each of a person's values counts
    once. A blank takes the person's one value, if they have only one.
    """
    values = _values(corpus, people, person, by)[person >= 0]
    person = person[person >= 0]
    own = values.groupby(person)
    values = values.fillna(own.transform("first").where(own.transform("nunique") == 1))
    labels = values.astype(object).map(_label, na_action="ignore")
    if values.nunique() > MAX_GROUPS and (numbers := as_numbers(values)) is not None:
        middle = numbers.to_frame("value").assign(person=person).drop_duplicates()["value"].median()
        high = numbers > middle if middle < numbers.max() else numbers == middle
        labels = high.map({True: f"high {by}", False: f"low {by}"}).where(numbers.notna())
    if not 1 < labels.nunique() <= MAX_GROUPS:
        raise InputError(
            f"--by needs 2 to {MAX_GROUPS} groups, and {by!r} makes {labels.nunique():,}. "
            "Choose another attribute, or regroup it in a table given with --speakers FILE."
        )
    notes = []
    if changing := (labels.groupby(person).nunique() > 1).sum():
        notes.append(
            f"{changing:,} people are in more than one group of {by!r}. Each message counts for "
            "the group that its writer was in at the time."
        )
    if missing := labels.isna().sum():
        notes.append(
            f"{missing:,} messages by {len(np.unique(person[labels.isna()])):,} people have no "
            f"{by!r}, and form the group {UNKNOWN!r}."
        )
    return labels.fillna(UNKNOWN).reindex(corpus.turns.index), notes


def _values(corpus: Corpus, people: People, person: np.ndarray, by: str) -> pd.Series:
    """By turn, from what describes turns, speakers, people or conversations, in that order."""
    turns, covariates = corpus.turns, corpus.covariates.values
    described = corpus.conversations.iloc[:, 2:]
    if by in covariates:
        values = covariates[by]
    elif by in corpus.speakers:
        values = corpus.speakers[by].reindex(turns["speaker"].astype(str))
    elif by == "role" and by in people.attributes:
        values = turns["direction"].astype(str)
    elif by in people.attributes:
        values = people.attributes[by].reindex(person)
    elif by in described:
        values = described[by].iloc[turns["conversation"]]
    else:
        offered = dict.fromkeys([*people.attributes, *covariates, *described])
        raise InputError(
            f"Nothing that describes speakers is called {by!r}. --by can be: "
            f"{', '.join(map(str, offered))}. Add others with --speakers or --metadata."
        )
    if values.dtype == object:  # lists cannot be compared
        values = values.map(lambda value: value if pd.api.types.is_scalar(value) else None)
    return values.set_axis(turns.index)


def _label(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
