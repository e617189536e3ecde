"""How each term changes with a number or a date."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from accom_bayes.bayes.sample import Sample
from accom_bayes.bayes.terms import Terms, with_omissions
from accom_bayes.errors import TooLittleData
from accom_bayes.findings import claim, find
from accom_bayes.inference.regression import Regression
from accom_bayes.pairs.gaps import precision, subset
from accom_bayes.pairs.ranges import ranges
from accom_bayes.questions.grouping import Grouping
from accom_bayes.results import interval, number
from accom_bayes.sentences import named, side
from accom_bayes.statement import Statement

_RESPONSES = {"beta1": "gap", "uptake": "uptake"}
_YEAR = 365.25


def slopes(grouping: Grouping, terms: list[str]) -> Terms | None:
    """Each direction's slope of each term, per unit or per year; or None if there is none."""
    assert grouping.numbers is not None
    table, x = grouping.table, grouping.numbers / (_YEAR if grouping.dated else 1)
    one_sd = x.groupby(table["direction"], observed=True).std()
    # A line has the same slope through the means of tenths, and then a few extremes cannot tip it.
    tenth = ranges(x, table["stretch" if "stretch" in table else "conversation"], 1, 10)
    x = x.groupby([table["direction"], tenth], observed=True).transform("mean")
    varies = x.groupby(table["direction"], observed=True).transform("nunique") > 1
    table = subset(table.assign(moderator=x), varies & x.notna())
    estimates, samples = [], []
    for term in terms if len(table) else ():
        with suppress(TooLittleData):
            samples.append(sample := Sample.of(table, _RESPONSES[term]))
            estimates += _slope(term, sample).estimates(_rows(sample), grouping.analysis.bootstrap)
    if not estimates:
        return None
    estimates = [
        replace(each, details={"per_sd": each.mean * sd, "one_sd": sd})
        for each in estimates
        for sd in [one_sd[each["direction"]]]
    ]
    provenance = with_omissions(samples[0].provenance, samples)
    return Terms.without_model(estimates, provenance, grouping.analysis.bootstrap)


def _slope(term: str, sample: Sample) -> Regression:
    """Where stretches are the clusters, those of one conversation may err together too."""
    return Regression(
        term,
        sample.response,
        ["moderator"],
        weights="precision",
        crossed_with="conversation" if sample.provenance.few_people else None,
        varying="intercepts",
    )


def _rows(sample: Sample) -> pd.DataFrame:
    pairs = sample.provenance.design.clustered(sample.pairs)
    return pairs.assign(
        precision=precision(pairs, sample.response),
        conversation=pd.factorize(pairs["conversation"])[0],
    )


def sentence(row: dict[Any, Any], grouping: Grouping) -> str:
    term, column = named(row["term"]), grouping.column
    where = f"In {side(row['direction'])}'s replies"
    figures = f"slope {interval(row)}, for each {'year' if grouping.dated else 'unit'}"
    findings = find([row | {"term": "slope"}], ["changes_with"], term=row["term"], column=column)
    if not findings:
        return f"{where}, it is unclear whether {term} changes with {column} ({figures})."
    what = "the pair's beta1" if row["term"] == "beta1" else term
    changes = claim(*findings, what=what, rises="rises" if row["estimate"] > 0 else "falls")
    per_sd = f"{number(row['per_sd'], signed=True)} for one sd of {number(row['one_sd'])}"
    return Statement(f"{where}, {changes} ({figures}; {per_sd}).", changes)
