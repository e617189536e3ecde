"""How each term changes with a number or a date."""

from typing import Any

import pandas as pd

from accom_bayes.bayes import Fit
from accom_bayes.bayes.matrices import stacked
from accom_bayes.bayes.spec import Spec
from accom_bayes.errors import TooLittleData
from accom_bayes.findings import claim, find
from accom_bayes.intervals import COLUMNS, describe
from accom_bayes.pairs.gaps import subset
from accom_bayes.pairs.ranges import ranges
from accom_bayes.questions.grouping import Grouping
from accom_bayes.results import interval, number
from accom_bayes.sentences import named, side
from accom_bayes.statement import Statement
from accom_bayes.verdict import judged

_RESPONSES = {"beta1": "gap", "uptake": "uptake"}
_SLOPE = " + direction:moderator"
_YEAR = 365.25


def slopes(grouping: Grouping, terms: list[str], seed: int) -> tuple[pd.DataFrame, list[Fit]]:
    """A row for each direction and term, per unit or per year, and the fits behind them."""
    assert grouping.numbers is not None
    table, x = grouping.table, grouping.numbers / (_YEAR if grouping.dated else 1)
    one_sd = x.groupby(table["direction"], observed=True).std()
    # A line has the same slope through the means of tenths, and then a few extremes cannot tip it.
    tenth = ranges(x, table["stretch" if "stretch" in table else "conversation"], 1, 10)
    x = x.groupby([table["direction"], tenth], observed=True).transform("mean")
    sides = x.groupby(table["direction"], observed=True)
    spread = sides.std()
    standard = (x - sides.transform("mean")) / sides.transform("std")
    third = (sides.rank(pct=True) * 2.999 // 1).astype("Int64").astype("str")
    table = subset(
        table.assign(moderator=standard, third=third), sides.transform("nunique").gt(1) & x.notna()
    )
    found, fits = [], []
    for offset, term in enumerate(terms if len(table) else ()):
        spec = _spec(_RESPONSES[term], table)
        try:
            fit = grouping.analysis.on(table).vary(model=spec, seed=seed + offset, uptake=False).fit
        except TooLittleData:
            continue
        fits.append(fit)
        each = stacked(fit.posterior, fit.model.matrices.mean.common[-1:]).T
        for direction, draws in zip(fit.directions, each, strict=True):
            row = {"direction": direction, "term": term, **describe(draws / spread[direction])}
            found.append(
                row | {"per_sd": row["estimate"] * one_sd[direction], "one_sd": one_sd[direction]}
            )
    if not found:
        return pd.DataFrame(columns=["direction", "term", *COLUMNS, "verdict"]), fits
    return judged(pd.DataFrame(found), fits[0].comparisons), fits


def _spec(response: str, table: pd.DataFrame) -> Spec:
    """The slope varies at each level within which the number does. So does the noise, by thirds."""
    levels = ["conversation"]
    if "cluster" in table and 1 < table["cluster"].nunique() < table["conversation"].nunique():
        levels += [] if "stretch" in table else ["cluster"]
    formula = f"{response} ~ 0 + direction{_SLOPE}"
    for level in levels:
        varies = table.groupby([level, "direction"], observed=True)["moderator"].nunique().max() > 1
        formula += f" + (0 + direction{_SLOPE if varies else ''} | {level})"
    noise = " + third" if table["third"].nunique() > 1 else ""
    return Spec(formula=formula, auxiliary=[f"sigma ~ 0 + direction{noise}"], correlated=False)


def sentence(row: dict[Any, Any], grouping: Grouping) -> str:
    term, column = named(row["term"]), grouping.column
    where = f"In {side(row['direction'])}'s replies"
    figures = f"slope {interval(row)}, for each {'year' if grouping.dated else 'unit'}"
    found = find([row | {"term": "slope"}], ["changes_with"], term=row["term"], column=column)
    if not found:
        return f"{where}, it is unclear whether {term} changes with {column} ({figures})."
    what = "the pair's beta1" if row["term"] == "beta1" else term
    changes = claim(*found, what=what, rises="rises" if row["estimate"] > 0 else "falls")
    per_sd = f"{number(row['per_sd'], signed=True)} for one sd of {number(row['one_sd'])}"
    return Statement(f"{where}, {changes} ({figures}; {per_sd}).", changes)
