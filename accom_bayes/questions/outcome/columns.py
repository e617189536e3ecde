"""An outcome and its controls as numbers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from accom_bayes.corpus import dates
from accom_bayes.errors import InputError
from accom_bayes.pairs.gaps import COLUMNS, KEEP, binned_turns
from accom_bayes.pairs.provenance import Provenance
from accom_bayes.pairs.ranges import ABOUT
from accom_bayes.pairs.table import column_name
from accom_bayes.pairs.turns import check_columns
from accom_bayes.questions.outcome import scales

TYPES = ("continuous", "binary", "ordinal")
_LEVELS, _LABELS = 10, 20  # the most values of an ordinal outcome, and of a control


@dataclass(frozen=True)
class Outcome:
    """One of the user's columns, as numbers.

    Attributes
    ----------
    values : a row a conversation, and a column for each side that has its own, or else one
        called "". What describes turns is averaged.
    higher : what a higher value means, in words.
    by_reply : for what describes turns, a value for each row of the table of pairs.
    off_scale : how many conversations, or such replies, have a label that the scale lacks.
    """

    name: str
    values: pd.DataFrame
    type: str
    higher: str
    by_reply: pd.Series | None
    off_scale: int

    @classmethod
    def of(
        cls, pairs: pd.DataFrame, name: str, type: str | None, order: list[str] | None = None
    ) -> "Outcome":
        if type not in (None, *TYPES):
            raise InputError(f"An outcome's type is {', '.join(TYPES)}, not {type!r}.")
        given, labels = column_of(pairs, name), []
        if order is None and given.dtype.kind in "iuf":
            column = given.astype(float)
        else:
            codes = scales.codes(name, given, order)
            places = {each: codes.get(scales.as_label(each)) for each in given.dropna().unique()}
            column, labels = given.astype(object).map(places).astype(float), list(codes)
        if column.nunique() < 2:
            raise InputError(f"The outcome {name!r} does not vary.")
        if np.isinf(column).any():
            raise InputError(f"The outcome {name!r} has an infinite value.")
        values = _by_side(pairs, column, name)
        distinct = np.unique(values.stack().dropna())
        few = len(distinct) <= _LEVELS and (distinct % 1 == 0).all()
        recognised = "binary" if len(distinct) == 2 else "ordinal" if few else "continuous"
        if type == "binary" and column.nunique() != 2:
            raise InputError(f"{name!r} has {column.nunique():,} values, so it is not binary.")
        higher = f"higher {name}"
        if labels or column.nunique() == 2:
            ends = labels or [f"{column.min():g}", f"{column.max():g}"]
            higher = f"{name} toward “{ends[-1]}” and away from “{ends[0]}”"
        lost = pairs["conversation"][given.notna() & column.isna()]
        if column_name(name) not in Provenance.of(pairs).by_turn:
            return cls(name, values, type or recognised, higher, None, lost.nunique())
        by_reply = _in_tenths(column) if type == "ordinal" else column
        return cls(name, values, type or recognised, higher, by_reply, len(lost))

    @property
    def has_units(self) -> bool:
        """False where least squares takes tenths in place of the values."""
        return self.type == "continuous" or bool(self.values.nunique().max() <= _LEVELS)

    def scores(self, side: str) -> pd.Series:
        """What least squares takes: the values, or their tenths if they are ordinal and many."""
        return self.values[side] if self.type == "continuous" else _in_tenths(self.values[side])

    def coded(self, side: str) -> pd.Series:
        """What a probit takes: for an ordinal outcome, codes from 0."""
        y = self.scores(side)
        return y if self.type == "continuous" else y.rank(method="dense") - 1


def _in_tenths(y: pd.Series) -> pd.Series:
    return (y.rank() - 0.5) * _LEVELS // y.count() if y.nunique() > _LEVELS else y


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
    for name in names:
        blocks += [_by_side(pairs, each, name) for _, each in _as_numbers(pairs, name).items()]
    for name in (name for name in within if column_name(name) in pairs and name not in names):
        if is_number(column := column_of(pairs, name)) or column.nunique() <= _LABELS:
            parts = [_by_side(pairs, each, name) for _, each in _as_numbers(pairs, name).items()]
            blocks += [part.fillna(part.mean()) for part in parts]
    return pd.concat(blocks, axis=1, ignore_index=True)


def reply_controls(pairs: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """For one side's replies: curves in both lengths and in position, and the columns named.

    Position is counted from the start, as a share of the conversation, and at its very end.
    """
    turn = pairs["turn"].astype(float)
    last = turn.groupby(pairs["conversation"]).transform("max")
    words = pairs.reindex(columns=["focal_tokens", "partner_tokens"], fill_value=0)  # if counted
    smooth = np.log1p(words.astype(float)).assign(turn=np.log1p(turn), share=turn / last.clip(1))
    smooth -= smooth.mean()
    blocks = [smooth, smooth**2, smooth**3, smooth["focal_tokens"] * smooth["partner_tokens"]]
    blocks += [pd.get_dummies(binned_turns(turn)), turn == last, turn == last - 1]
    blocks += [_as_numbers(pairs, name) for name in names]
    return pd.concat(blocks, axis=1, ignore_index=True).astype(float)


def is_number(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf" or dates.days(column) is not None


def numbers(column: pd.Series) -> pd.Series:
    """Dates become days."""
    return (column if (days := dates.days(column)) is None else days).astype(float)


def _as_numbers(pairs: pd.DataFrame, name: str) -> pd.DataFrame:
    """A control's one column, or an indicator of each of its labels."""
    if is_number(column := column_of(pairs, name)):
        return numbers(column).to_frame()
    if column.nunique() > _LABELS:
        raise InputError(f"{name!r} has {column.nunique():,} labels; a control takes {_LABELS}.")
    return pd.get_dummies(column.astype("str"), dtype=float).mask(column.isna(), axis=0)


def column_of(pairs: pd.DataFrame, name: str) -> pd.Series:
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
