"""Differences between two directions or groups, from their posterior draws."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from accom_bayes.bayes.intervals import describe, sign
from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.results import Result, interval, number

COMPARED = ("beta1", "beta3", "uptake")


@dataclass(frozen=True, repr=False)
class Contrast:
    """`table` has a row for each term, and `draws` the posterior of each difference."""

    table: pd.DataFrame
    draws: dict[str, np.ndarray]
    sentences: dict[str, str]

    @property
    def sentence(self) -> str:
        """About the first term, which is beta1 where there is one."""
        return next(iter(self.sentences.values()))

    def _result(self) -> Result:
        return Result(
            self.table["contrast"].iloc[0], {"contrasts": self.table}, [*self.sentences.values()]
        )

    def __repr__(self) -> str:
        return repr(self._result())

    def _repr_html_(self) -> str:
        return self._result()._repr_html_()


def check_rope(rope: float | None) -> None:
    if rope is not None and not rope >= 0:
        raise InputError(f"A ROPE is a half-width, at least 0, not {rope}.")


def compare(
    names: tuple[str, str],
    first: dict[str, np.ndarray],
    second: dict[str, np.ndarray],
    rope: dict[str, float] | None = None,
    placebos: tuple[dict[str, float], dict[str, float]] = ({}, {}),
) -> Contrast:
    """First less second, for each term that both have. `rope` holds half-widths by term."""
    rows, draws = [], {}
    for term in (t for t in COMPARED if t in first and t in second):
        size = min(len(first[term]), len(second[term]))
        a, b = first[term][:size], second[term][:size]
        if np.allclose(a, b, rtol=1e-9, atol=1e-14):
            continue  # equal by the formula, which is no finding
        draws[term] = a - b
        row: dict[str, Any] = {"contrast": " - ".join(names), "term": term, **describe(a - b)}
        if rope and term in rope:
            check_rope(rope[term])
            row |= {"rope": rope[term], "p_in_rope": float(np.mean(abs(a - b) <= rope[term]))}
        # A ratio's interval is unbounded when its denominator may be zero.
        if sign(*np.quantile(b, [0.005, 0.995])):
            quantiles = np.quantile(a / b, [0.5, 0.025, 0.975])
            row |= dict(zip(("ratio", "ratio_lower", "ratio_upper"), quantiles, strict=True))
        if term in placebos[0] and term in placebos[1]:
            row["placebo"] = placebos[0][term] - placebos[1][term]
        rows.append(row)
    if not rows:
        raise TooLittleData(f"No estimate of this model can differ between {' and '.join(names)}.")
    return Contrast(pd.DataFrame(rows), draws, {r["term"]: _sentence(names, r) for r in rows})


def _sentence(names: tuple[str, str], row: dict[str, Any]) -> str:
    term, (a, b) = row["term"], (f"“{name}”" if name.isdigit() else name for name in names)
    alone = (
        f"; strangers alone give {number(row['placebo'], signed=True)}" if "placebo" in row else ""
    )
    numbers = f"({a} less {b}: {interval(row)}{alone})"
    if row.get("p_in_rope", 0) >= 0.95:
        same = f"practically the same for {a} and {b}, within {row['rope']:g}"
        return f"{term.capitalize()} is {same} {numbers}."
    if not (side := sign(row["lower"], row["upper"])):
        return f"It is unclear whether {term} differs between {a} and {b} {numbers}."
    relation = "higher" if side > 0 else "lower"
    return f"{term.capitalize()} is {relation} for {a} than for {b} {numbers}."
