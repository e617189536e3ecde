"""The order of an ordinal scale's labels: the user's, a Categorical's, or a usual one."""

from collections.abc import Sequence

import pandas as pd

from accom_bayes.corpus.covariates import MIXED
from accom_bayes.errors import InputError
from accom_bayes.statement import unmarked

type Orders = Sequence[str] | Sequence[Sequence[str]]

_LISTED = 10
# Scales whose order is not the alphabet's. They are model-written.
_USUAL = (
    "very low, low, medium, moderate, high, very high",
    "very bad, very poor, bad, poor, fair, neutral, okay, good, very good, excellent",
    "strongly disagree, disagree, somewhat disagree, neutral, neither agree nor disagree, "
    "somewhat agree, agree, strongly agree",
    "very dissatisfied, dissatisfied, neutral, satisfied, very satisfied",
    "never, rarely, sometimes, often, always",
    "incorrect, wrong, correct, right",
    "negative, neutral, positive",
)


def orders_by_outcome(given: Orders, columns: dict[str, pd.Series]) -> dict[str, list[str]]:
    """For each outcome, the order that has the most of its labels, if one has two or more."""
    if isinstance(given, str):
        raise InputError("Give `order` as a list of labels, lowest first.")
    if not len(given):
        return {}
    nested = all(isinstance(each, list | tuple) for each in given)
    orders = [[_folded(label) for label in each] for each in (given if nested else [given])]
    if any(len(set(order)) < len(order) for order in orders):
        raise InputError("--order names a label twice.")
    chosen = {}
    for name, column in columns.items():
        labels = set(map(_folded, column.dropna().unique()))
        shared = [len(labels.intersection(order)) for order in orders]
        if max(shared) >= 2:
            chosen[name] = orders[shared.index(max(shared))]
    if unused := [order for order in orders if order not in chosen.values()]:
        offered = "; ".join(f"{name} has {_some(_labels(each))}" for name, each in columns.items())
        raise InputError(f"--order {','.join(unused[0])} is no outcome's scale: {offered}.")
    return chosen


def codes(name: str, column: pd.Series, order: list[str] | None) -> dict[str, int]:
    """Each label's place on the scale, lowest first. Labels that are off the scale have none."""
    labels = _labels(column)
    if order is not None:
        off_scale = [label for label in labels if _folded(label) not in order]
        absent = [label for label in order if label not in map(_folded, labels)]
        if absent and set(off_scale) - {MIXED}:
            raise InputError(
                f"--order has {absent[0]!r}, which {name} never is, and lacks {_some(off_scale)}. "
                "Correct its spelling; or leave it out, and labels that are not listed are missing."
            )
    elif getattr(column.dtype, "ordered", False):
        order = [_folded(label) for label in column.cat.categories if label != MIXED]
    else:
        order = _usual_order(name, labels)
    places = {label: order.index(_folded(label)) for label in labels if _folded(label) in order}
    return dict(sorted(places.items(), key=lambda item: item[1]))


def as_label(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _usual_order(name: str, labels: list[str]) -> list[str]:
    folded = set(map(_folded, labels))
    if len(folded) > 2:
        folded -= {MIXED}
    for scale in (scale.split(", ") for scale in _USUAL):
        if folded <= set(scale):
            return [label for label in scale if label in folded]
    if len(folded) > 2:
        raise InputError(
            f"The outcome {name!r} has {len(labels):,} labels in no known order: {_some(labels)}. "
            "List them from lowest to highest, as in --order 'poor,so-so,fine'."
        )
    return sorted(folded)


def _labels(column: pd.Series) -> list[str]:
    return sorted(map(as_label, column.dropna().unique()))


def _folded(label: object) -> str:
    return unmarked(as_label(label)).strip().casefold()


def _some(labels: list[str]) -> str:
    shown = ", ".join(repr(label[:40]) for label in labels[:_LISTED])
    return f"{shown} and others" if labels[_LISTED:] else shown
