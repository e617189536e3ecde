"""An outcome and its controls as numbers, with a row a conversation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from accom_bayes.corpus import dates
from accom_bayes.corpus.covariates import MIXED
from accom_bayes.errors import InputError
from accom_bayes.pairs.gaps import COLUMNS, KEEP
from accom_bayes.pairs.provenance import Provenance
from accom_bayes.pairs.ranges import ABOUT
from accom_bayes.pairs.table import column_name
from accom_bayes.pairs.turns import check_columns

TYPES = ("continuous", "binary", "ordinal")
_LEVELS, _LABELS = 10, 20  # the most values of an ordinal outcome, and of a control
# Scales whose order is not the alphabet's. They are model-written.
_SCALES = (
    "very low, low, medium, moderate, high, very high",
    "very bad, very poor, bad, poor, fair, neutral, okay, good, very good, excellent",
    "strongly disagree, disagree, somewhat disagree, neutral, neither agree nor disagree, "
    "somewhat agree, agree, strongly agree",
    "very dissatisfied, dissatisfied, neutral, satisfied, very satisfied",
    "never, rarely, sometimes, often, always",
    "incorrect, wrong, correct, right",
    "negative, neutral, positive",
)


@dataclass(frozen=True)
class Outcome:
    """`values` has a column for each side that has its own, or else one called ""."""

    name: str
    values: pd.DataFrame
    type: str
    higher: str  # what a higher value means
    averaged: bool

    @classmethod
    def of(cls, pairs: pd.DataFrame, name: str, type: str | None) -> "Outcome":
        if type not in (None, *TYPES):
            raise InputError(f"An outcome's type is {', '.join(TYPES)}, not {type!r}.")
        column, labels = _column(pairs, name), None
        if column.nunique() < 2:
            raise InputError(f"The outcome {name!r} does not vary.")
        if column.dtype.kind not in "iuf":
            codes = {MIXED: 0.5} if column_name(name) in Provenance.of(pairs).by_turn else {}
            labels = sorted(set(map(str, column.dropna().unique())) - set(codes))
            if getattr(column.dtype, "ordered", False):
                labels = [label for label in map(str, column.cat.categories) if label in labels]
            else:
                labels = _in_order(name, labels)
            codes = {label: n for n, label in enumerate(labels)} | (
                codes if len(labels) == 2 else {}
            )
            column = column.astype("str").map(codes)
        values = _by_side(pairs, column.astype(float), name)
        if not np.isfinite(values.fillna(0)).all(axis=None):
            raise InputError(f"The outcome {name!r} has an infinite value.")
        distinct = np.unique(values.stack().dropna())
        few = len(distinct) <= _LEVELS and (distinct % 1 == 0).all()
        type = type or ("binary" if len(distinct) == 2 else "ordinal" if few else "continuous")
        if type == "binary" and len(distinct) != 2:
            raise InputError(f"{name!r} has {len(distinct):,} values, so it is not binary.")
        higher = f"higher {name}"
        if len(distinct) == 2 or labels:
            ends = labels or [f"{value:g}" for value in distinct]
            higher = f"{name} toward “{ends[-1]}” and away from “{ends[0]}”"
        return cls(name, values, type, higher, column_name(name) in Provenance.of(pairs).by_turn)

    def coded(self, side: str) -> pd.Series:
        """For an ordinal outcome, codes from 0. Many values are cut into tenths."""
        y = self.values[side]
        if self.type == "continuous":
            return y
        if y.nunique() > _LEVELS:
            y = (y.rank() - 0.5) * _LEVELS // y.count()
        return y.rank(method="dense") - 1


def controls(pairs: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Each side's length, the number of turns, the strata, and those named. Blanks stay blank."""
    conversation = pairs["conversation"]
    heard = pairs.get("source_role", pairs["direction"])
    words = pairs.reindex(columns=["focal_tokens", "partner_tokens"], fill_value=0)  # if counted
    lengths = pd.concat([words["focal_tokens"], words["partner_tokens"]], ignore_index=True)
    keys = [np.r_[conversation, conversation], np.r_[pairs["direction"], heard]]
    typical = np.log1p(lengths).groupby(keys).mean().unstack()
    mean = np.log1p(lengths.groupby(keys).mean()).unstack()
    sizes = pd.concat([typical, np.log(conversation.value_counts())], axis=1).dropna(how="all")
    sizes, mean = (t.fillna(t.mean()) - t.mean() for t in (sizes, mean))
    blocks = [sizes, sizes**2, mean, sizes.iloc[:, 0] * sizes.iloc[:, 1]]
    within = (name.removeprefix(ABOUT) for name in Provenance.of(pairs).within)
    shared = [name for name in within if column_name(name) in pairs]
    for name in dict.fromkeys([*names, *shared]):
        column = _column(pairs, name)
        if (day := dates.days(column)) is not None or column.dtype.kind in "iuf":
            parts = [_by_side(pairs, (column if day is None else day).astype(float), name)]
        elif column.nunique() <= _LABELS:
            each = pd.get_dummies(column.astype("str"), dtype=float).mask(column.isna(), axis=0)
            parts = [_by_side(pairs, each[label], name) for label in each]
        elif name in names:
            raise InputError(
                f"{name!r} has {column.nunique():,} labels; a control takes {_LABELS}."
            )
        else:
            continue
        blocks += parts if name in names else [part.fillna(part.mean()) for part in parts]
    return pd.concat(blocks, axis=1, ignore_index=True)


def _column(pairs: pd.DataFrame, name: str) -> pd.Series:
    known = [str(column) for column in pairs if column not in (*COLUMNS, "gap")]
    is_saved = Provenance.of(pairs).keep is not None
    advice = KEEP.format(name) if is_saved else " --metadata FILE adds more."
    check_columns(known, [column_name(name)], advice)
    return pairs[column_name(name)]


def _by_side(pairs: pd.DataFrame, column: pd.Series, name: str) -> pd.DataFrame:
    """What describes speakers has a column a side. What describes turns is averaged."""
    described = Provenance.of(pairs).covariates.get(column_name(name))
    if described and not described.by_turn:
        means = column.groupby([pairs["conversation"], pairs["direction"].astype(str)]).mean()
        return means.unstack().dropna(axis="columns", how="all")
    return column.groupby(pairs["conversation"]).mean().to_frame("")


def _in_order(name: str, labels: list[str]) -> list[str]:
    for scale in (scale.split(", ") for scale in _SCALES):
        if all(label.lower() in scale for label in labels):
            return sorted(labels, key=lambda label: scale.index(label.lower()))
    if len(labels) > 2:
        raise InputError(
            f"The outcome {name!r} has {len(labels):,} labels in no known order. Write them as "
            "numbers, with blanks where there is none."
        )
    return sorted(labels, key=str.casefold)
