"""The report's opening: three questions, answered from the verdicts."""

import pandas as pd

from accom_bayes.bayes.caveats import caveats
from accom_bayes.report.sections import Section, Study
from accom_bayes.sentences import capital, counted, listed, side, who_follows
from accom_bayes.verdict import NEGATIVE, NEGLIGIBLE, POSITIVE, UNCLEAR

_ALL = {1: "", 2: ", in both directions"}
_SHORT = {POSITIVE: "yes", NEGLIGIBLE: "no, or negligibly", UNCLEAR: "unclear"}
_BELOW = {"beta1": "no, they are less alike", "beta3": "no, it falls"}


def following(study: Study) -> Section:
    short, said = who_follows(study.estimates)
    if not short:
        short, said = "This input cannot say.", [study.fit.why_no_uptake]
    rows = _rows(study, "uptake", "net_uptake")
    doubt = _doubt(study, rows[rows["verdict"] == POSITIVE])
    said = study.fit.sentences(_rows(study, "uptake")) + said
    if roles := study.done.get("roles"):
        said += roles.sentences[1:]
    return Section(said, lead=short + doubt)


def extent(study: Study) -> Section:
    facts = study.fit.model.rows.about
    size = f"{facts['pairs']:,} replies in {counted(facts['conversations'], 'conversation')}"
    return Section([f"It rests on {size}.", *study.fit.scope])


def how_sure(study: Study) -> Section:
    said = [
        "Each range above holds the true value with 95% probability, given the model. “Unclear” "
        "does not mean that there is no effect. That a side adapts takes an experiment to show.",
        *caveats(study.fit.model),
    ]
    if placebo := study.done.get("placebo"):
        said.append(placebo.overall)
    if ladder := study.done.get("ladder"):
        said.append(ladder.overall)
    if priors := study.done.get("priors"):
        said += priors.sentences
    return Section(said)


def about(study: Study, term: str) -> Section:
    rows, words = _rows(study, term), _SHORT | {NEGATIVE: _BELOW[term]}
    if rows.empty:
        return Section([f"This model and window give no estimate of {term}."])
    sides = rows.groupby("verdict", sort=False)["direction"].agg(lambda d: listed(map(side, d)))
    short = "; ".join(f"for {who}, {words[found]}" for found, who in sides.items())
    if len(sides) == 1:
        short = words[sides.index[0]] + _ALL.get(len(rows), ", on every side")
    lead = f"{capital(short)}.{_doubt(study, rows[rows['verdict'] != UNCLEAR])}"
    return Section(study.fit.sentences(rows), lead=lead)


def _doubt(study: Study, claims: pd.DataFrame) -> str:
    """A short answer gets quoted alone, so it must say if a control disagrees."""
    fragile = study.done["ladder"].fragile if "ladder" in study.done else []
    who = [
        side(row.direction) for row in claims.itertuples() if (row.term, row.direction) in fragile
    ]
    return f" Not every control agrees for {listed(dict.fromkeys(who))}." if who else ""


def _rows(study: Study, *terms: str) -> pd.DataFrame:
    return study.estimates[study.estimates["term"].isin(terms)]
