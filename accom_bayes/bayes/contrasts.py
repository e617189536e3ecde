"""Differences between two directions or groups, from their posterior draws."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.intervals import describe
from accom_bayes.results import Result, interval, number
from accom_bayes.sentences import SIDES, capital, named, side
from accom_bayes.verdict import CLEAR, NEGATIVE, NEGLIGIBLE, POSITIVE, UNCLEAR, judged, verdict

GAP_TERMS = ("beta1", "beta3")
COMPARED = (*GAP_TERMS, "uptake", "net_uptake")
# By default a difference is negligible below this share of the larger of the two effects.
_SMALL = 0.1
_SAYS = {
    POSITIVE: "{term} is higher for {a} than for {b}",
    NEGATIVE: "{term} is lower for {a} than for {b}",
    NEGLIGIBLE: "{term} is practically the same for {a} and {b}, within {rope:.2g}",
    UNCLEAR: "it is unclear whether {term} differs between {a} and {b}",
}


@dataclass(frozen=True)
class Effects:
    """What one direction or group has, by term. `sizes` are negligible where no effect is clear."""

    name: str
    draws: dict[str, np.ndarray]
    placebos: dict[str, float]
    sizes: dict[str, float]


@dataclass(frozen=True, repr=False, kw_only=True)
class Contrast(Result):
    """`table` has a row for each term, and `draws` the posterior of each difference."""

    names: tuple[str, str]
    draws: dict[str, np.ndarray]

    @classmethod
    def of(cls, names: tuple[str, str], table: pd.DataFrame, draws: dict[str, np.ndarray]) -> Self:
        said = [sentence(names, row) for row in table.to_dict("records")]
        return cls(" - ".join(names), {"contrasts": table}, said, names=names, draws=draws)

    @property
    def table(self) -> pd.DataFrame:
        return self.contrasts

    @property
    def sentence(self) -> str:
        """About the first term, which is beta1 where there is one."""
        return self.sentences[0]

    @property
    def about_gaps(self) -> list[str]:
        """Who follows whom is answered by net uptake, never by a contrast of raw uptakes."""
        return [s for s, term in zip(self.sentences, self.draws, strict=True) if term in GAP_TERMS]

    def among(self, comparisons: int) -> Self:
        """With verdicts that allow for its being one of so many."""
        return self.of(self.names, judged(self.table, comparisons), self.draws)


def check_rope(rope: float | None) -> None:
    if rope is not None and not rope >= 0:
        raise InputError(f"A ROPE is a half-width, at least 0, not {rope}.")


def compare(first: Effects, second: Effects, rope: dict[str, float]) -> Contrast:
    """First minus second, for each term that both have. `rope` holds half-widths by term."""
    rows, draws, names = [], {}, (first.name, second.name)
    for term in (t for t in COMPARED if t in first.draws and t in second.draws):
        size = min(len(first.draws[term]), len(second.draws[term]))
        a, b = first.draws[term][:size], second.draws[term][:size]
        if np.allclose(a, b, rtol=1e-9, atol=1e-14):
            continue  # equal by the formula, which is no finding
        draws[term] = a - b
        row: dict[str, Any] = {"contrast": " - ".join(names), "term": term, **describe(a - b)}
        if (margin := rope.get(term, _margin(term, first, second))) is not None:
            row |= {"rope": margin, "p_in_rope": float(np.mean(abs(a - b) <= margin))}
        # A ratio's interval is unbounded when its denominator may be zero.
        if term != "net_uptake" and np.quantile(b, [0.005, 0.995]).prod() > 0:
            quantiles = np.quantile(a / b, [0.5, 0.025, 0.975])
            row |= dict(zip(("ratio", "ratio_lower", "ratio_upper"), quantiles, strict=True))
        if term in first.placebos and term in second.placebos:
            row["placebo"] = first.placebos[term] - second.placebos[term]
        rows.append(row)
    if not rows:
        raise TooLittleData(f"No estimate of this model can differ between {' and '.join(names)}.")
    return Contrast.of(names, judged(pd.DataFrame(rows)), draws)


def _margin(term: str, *compared: Effects) -> float | None:
    rows = [describe(c.draws[term]) | {"placebo": c.placebos.get(term, 0)} for c in compared]
    if clear := [abs(row["estimate"] - row["placebo"]) for row in rows if verdict(row) in CLEAR]:
        return float(f"{_SMALL * max(clear):.2g}")
    return compared[0].sizes.get(term)


def sentence(names: tuple[str, str], row: dict[Any, Any]) -> str:
    a, b = (side(name) if name in SIDES else f"“{name}”" for name in names)
    claim, figures = _SAYS[row["verdict"]], f"a difference of {interval(row)}"
    if pd.notna(row.get("placebo")):
        figures += f"; strangers alone give {number(row['placebo'], signed=True)}"
        if row["verdict"] == NEGLIGIBLE:
            claim += " of their placebos"
    text = claim.format(term=named(row["term"]), a=a, b=b, rope=row.get("rope"))
    if row["term"] == "uptake" and row["verdict"] in CLEAR:
        return capital(f"{text} ({figures}). Unequal turn lengths alone can do that.")
    return capital(f"{text} ({figures}).")
