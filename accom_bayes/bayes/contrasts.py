"""Differences between two directions or groups, from their posterior draws."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.findings import PAIR, claim, find
from accom_bayes.inference.verdict import CLEAR, NEGLIGIBLE
from accom_bayes.intervals import describe
from accom_bayes.results import Result, interval, number
from accom_bayes.sentences import SIDES, capital, named, side
from accom_bayes.statement import Statement
from accom_bayes.verdict import judged, verdict

GAP_TERMS = ("beta1", "beta3")
COMPARED = (*GAP_TERMS, "uptake", "net_uptake")
# Net uptake is never contrasted: it moves with the partner's following and lengths, too.
CONTRASTED = (*GAP_TERMS, "uptake", "mirroring")
RATIOS = ["ratio", "ratio_lower", "ratio_upper"]
# By default a difference is negligible below this share of the larger of the two effects.
_SMALL = 0.1


@dataclass(frozen=True)
class Effects:
    """What one direction or group has, by term. `sizes` are negligible where no effect is clear."""

    name: str
    draws: dict[str, np.ndarray]
    placebos: dict[str, float]
    sizes: dict[str, float]
    direction: str = PAIR  # of its replies


@dataclass(frozen=True, repr=False, kw_only=True)
class Contrast(Result):
    """`table` has a row for each term, and `draws` the posterior of each difference."""

    names: tuple[str, str]
    draws: dict[str, np.ndarray]

    directions: tuple[str, str]

    @classmethod
    def of(
        cls,
        names: tuple[str, str],
        directions: tuple[str, str],
        table: pd.DataFrame,
        draws: dict[str, np.ndarray],
    ) -> Self:
        said = [sentence(row, names, directions) for row in table.to_dict("records")]
        title, tables = " - ".join(names), {"contrasts": table}
        return cls(title, tables, said, names=names, draws=draws, directions=directions)

    @property
    def table(self) -> pd.DataFrame:
        return self.contrasts

    @property
    def sentence(self) -> str:
        """About the first term, which is beta1 where there is one."""
        return self.sentences[0]

    @property
    def about_gaps(self) -> list[str]:
        """A contrast of uptakes alone does not say who follows more, so it is not printed."""
        return [s for s, term in zip(self.sentences, self.draws, strict=True) if term in GAP_TERMS]

    def among(self, comparisons: int) -> Self:
        """With verdicts that allow for its being one of so many."""
        return self.of(self.names, self.directions, judged(self.table, comparisons), self.draws)


def check_rope(rope: float | None) -> None:
    if rope is not None and not rope >= 0:
        raise InputError(f"A ROPE is a half-width, at least 0, not {rope}.")


def compare(first: Effects, second: Effects, rope: dict[str, float]) -> Contrast:
    """First minus second, for each term that both have. `rope` holds half-widths by term."""
    rows, draws, names = [], {}, (first.name, second.name)
    for term in (t for t in CONTRASTED if t in first.draws and t in second.draws):
        size = min(len(first.draws[term]), len(second.draws[term]))
        a, b = first.draws[term][:size], second.draws[term][:size]
        if np.allclose(a, b, rtol=1e-9, atol=1e-14):
            continue  # equal by the formula, which is no finding
        draws[term] = a - b
        row: dict[str, Any] = {"contrast": " - ".join(names), "term": term, **describe(a - b)}
        if (margin := rope.get(term, _margin(term, first, second))) is not None:
            row |= {"rope": margin, "p_in_rope": float(np.mean(abs(a - b) <= margin))}
        # A ratio's interval is unbounded when its denominator may be zero.
        if np.quantile(b, [0.005, 0.995]).prod() > 0:
            quantiles = np.quantile(a / b, [0.5, 0.025, 0.975])
            row |= dict(zip(RATIOS, quantiles, strict=True))
        if term in first.placebos and term in second.placebos:
            row["placebo"] = first.placebos[term] - second.placebos[term]
        rows.append(row)
    if not rows:
        raise TooLittleData(f"No estimate of this model can differ between {' and '.join(names)}.")
    return Contrast.of(
        names, (first.direction, second.direction), judged(pd.DataFrame(rows)), draws
    )


def _margin(term: str, *compared: Effects) -> float | None:
    rows = [describe(c.draws[term]) | {"placebo": c.placebos.get(term, 0)} for c in compared]
    if clear := [abs(row["estimate"] - row["placebo"]) for row in rows if verdict(row) in CLEAR]:
        return float(f"{_SMALL * max(clear):.2g}")
    return compared[0].sizes.get(term)


def sentence(
    row: dict[Any, Any], names: tuple[str, str], directions: tuple[str, str], **labels: Any
) -> str:
    """For a judged difference: the first of `names` less the second, in these sides' replies."""
    term, direction = row["term"], directions[0]
    kind = "tracking_differs" if term == "uptake" else "likeness_differs"
    where = "" if direction == PAIR else f"in {side(direction)}'s replies, "
    if directions[0] != directions[1]:
        kind, direction, where = "sides_differ", PAIR, ""
        if directions != names:
            where = f"in {side(directions[0])}'s against {side(directions[1])}'s replies, "
    a, b = (side(name) if name in SIDES else f"“{name}”" for name in names)
    figures = f"a difference of {interval(row)}"
    if pd.notna(row.get("placebo")):
        figures += f"; strangers alone give {number(row['placebo'], signed=True)}"
    difference = row | {"term": "difference", "direction": direction}
    labels |= {"term": term, "group": names[0], "versus": names[1]}
    # Equal figures for two sides do not show that they do anything equally.
    kinds = [kind] if kind == "sides_differ" else [kind, "no_difference"]
    if row["verdict"] == NEGLIGIBLE:
        figures += f"; less than {row['rope']:.2g} counts as none"
    if not (found := find([difference], kinds, **labels)):
        what = f"it is unclear whether {named(term)} differs between {a} and {b}"
        if row["verdict"] == NEGLIGIBLE:
            what = f"the figures for {named(term)} are practically the same for {a} and {b}"
        return capital(f"{where}{what} ({figures}).")
    text = capital(f"{where}{claim(*found, what=named(term), group=a, versus=b)} ({figures}).")
    if found[0]["kind"] == "sides_differ":
        text += " Unequal turn lengths alone can do that: it does not say who follows."
    return Statement(text, *found)
