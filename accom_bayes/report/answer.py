"""The report's opening: three questions, answered from the intervals."""

import pandas as pd

from accom_bayes.bayes.sentences import sentences, side, verdict
from accom_bayes.report.sections import Section
from accom_bayes.report.study import Study

_ALL = {1: "", 2: ", in both directions"}
_SHORT = {
    "beta1": {1: "yes", -1: "no, they are less alike", 0: "inconclusive"},
    "beta3": {1: "yes", -1: "no, it falls", 0: "inconclusive"},
}


def alike(study: Study) -> Section:
    return _answer(study, "beta1")


def growing(study: Study) -> Section:
    return _answer(study, "beta3")


def who_adapts(study: Study) -> Section:
    rows = _rows(study, "uptake")
    if rows.empty:
        return Section([study.fit.why_no_uptake], lead="This corpus cannot say.")
    by_sign = _sides(rows)
    said = []
    for found, (one, several) in {1: ("adapts", "adapt"), -1: ("moves away", "move away")}.items():
        if sides := by_sign.get(found):
            said.append(f"{' and '.join(sides)} {several if len(sides) > 1 else one}")
    if unclear := by_sign.get(0):
        said.append(f"inconclusive for {' and '.join(unclear)}" if said else "inconclusive")
    more = [c.sentences["uptake"] for c in study.fit.contrasts() if "uptake" in c.sentences]
    return Section(sentences(rows) + more, lead=_capital("; ".join(said)))


def how_sure(study: Study) -> Section:
    said = [
        "Each range above holds the true value with 95% probability, given the model. "
        "“Inconclusive” means that the range includes no effect, not that there is none."
    ]
    if placebo := study.done.get("placebo"):
        said.append(placebo.overall)
    if ladder := study.done.get("ladder"):
        said.append(ladder.overall)
    if priors := study.done.get("priors"):
        said += priors.sentences
    return Section(said)


def _answer(study: Study, term: str) -> Section:
    rows = _rows(study, term)
    if rows.empty:
        return Section([f"This model and window give no estimate of {term}."])
    by_sign = _sides(rows)
    if len(by_sign) == 1:
        short = _SHORT[term][next(iter(by_sign))] + _ALL.get(len(rows), ", on every side")
    else:
        short = "; ".join(f"for {' and '.join(v)}, {_SHORT[term][k]}" for k, v in by_sign.items())
    return Section(sentences(rows), lead=_capital(short))


def _rows(study: Study, term: str) -> pd.DataFrame:
    estimates = study.fit.summary()
    return estimates[estimates["term"] == term]


def _sides(rows: pd.DataFrame) -> dict[int, list[str]]:
    found: dict[int, list[str]] = {}
    for row in rows.to_dict("records"):
        found.setdefault(verdict(row), []).append(side(row["direction"]))
    return found


def _capital(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."
