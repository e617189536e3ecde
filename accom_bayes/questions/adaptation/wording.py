"""The sentences and notes of `adaptation`."""

from typing import Any

import pandas as pd

from accom_bayes import measures
from accom_bayes.findings import claim, find
from accom_bayes.inference.verdict import NEGATIVE
from accom_bayes.questions.adaptation.partners import PARTNERS
from accom_bayes.questions.adaptation.restyled import RESTYLED
from accom_bayes.questions.adaptation.shares import ADAPTATION, GROWTH, OVERALL
from accom_bayes.questions.adaptation.unseen import UNSEEN
from accom_bayes.questions.adaptation.usage import FORM_CHOICE
from accom_bayes.results import interval, within
from accom_bayes.sentences import capital, listed, side
from accom_bayes.statement import Statement
from accom_bayes.style import CATEGORIES

NO_DESIGN = (
    "Transcripts alone cannot tell adaptation from a shared topic. It takes one of these designs:"
)
_TO_WHAT = {PARTNERS: "to the partner's habits", UNSEEN: "to the reply that they saw"}
_KEYS = ["design", "measure", "category"]
_NOTES = {
    PARTNERS: (
        "Partners' habits: the share is how far a speaker's rates move with the partner's, as far "
        "as those are foretold by the partner's conversations with other people. A habit may be "
        "one of style or of subject."
    ),
    UNSEEN: (
        "Unseen replies: the share is how far the user's rates move with what chance put in the "
        "reply that they saw, beside other draws for the same context. That includes its subject; "
        "form choice is about wording alone. `balance` is the same estimate for the user's "
        "previous turn, and should be 0. It assumes that the unseen draws had all that the seen "
        "one had, such as attachments, and that whether users answer does not turn on the draw."
    ),
}
METHODS = {
    PARTNERS: (
        "Adaptation to partners' habits was the slope of a speaker's rates on the partner's, "
        "instrumented by the partner's rates with other people, with fixed effects for speakers."
    ),
    UNSEEN: (
        "The user's adaptation was the slope of their rates on those of the reply that they saw, "
        "less the mean of that reply and of unseen draws for the same context."
    ),
    RESTYLED: (
        "The model's adaptation was the change in its replies' rate of a style's marker, over the "
        "change that restyling made in the prompt's."
    ),
}


def sentences(tables: dict[str, pd.DataFrame], randomised: bool) -> list[str]:
    said: list[str] = []
    shares = tables["estimates"][tables["estimates"]["term"] == ADAPTATION]
    for (design, direction), rows in shares.groupby(["design", "direction"], sort=False):
        kind = "adapts" if randomised or design != PARTNERS else "moves_with_habits"
        whole = rows["category"].isin([OVERALL, FORM_CHOICE])
        said += [_share(row, kind) for row in rows[whole].to_dict("records")]
        if parts := find(rows[~whole], [kind], _KEYS):
            names = listed([CATEGORIES.get(each["category"], each["category"]) for each in parts])
            clause = claim(*parts, how=_TO_WHAT[str(design)])
            said.append(Statement(f"Of single categories, {clause} in: {names}.", *parts))
        own = {
            name: table[(table["design"] == design) & (table["direction"] == direction)]
            for name, table in tables.items()
        }
        said += _growth(own["by_turn"], shown=bool(find(rows[whole][:1], [kind], _KEYS)))
        said += _people(own["people"])
    return said


def _share(row: dict[Any, Any], kind: str) -> str:
    level = _level(row["measure"])
    share = "share of choices" if row["measure"] == FORM_CHOICE else "share"
    how, figure = _TO_WHAT[row["design"]], f"{share} {interval(row)}"
    if findings := find([row], [kind], _KEYS):
        text = f"In {level}, {claim(*findings, how=how)} ({figure})."
        if kind != "adapts" and row["category"] == OVERALL:
            text += " That is adaptation, unless partners were chosen to suit the occasion."
        return Statement(text, *findings)
    verb = f"adapt {how}" if kind == "adapts" else "move toward the partner's habits"
    text = f"In {level}, {side(row['direction'])} is not shown to {verb} ({figure})"
    if row["verdict"] == NEGATIVE:
        return f"{text}: the share is below zero."
    if row["lower"] > 0:
        return f"{text}, allowing for the other comparisons and for Monte Carlo error."
    if row["upper"] >= 1:
        return f"{text}: the data exclude no share."
    upper = within(row["upper"], row["estimate"], row["lower"], row["upper"])
    return f"{text}: the data exclude a share above {upper}."


def _level(measure: str) -> str:
    if measure == FORM_CHOICE:
        return "the choice between equivalent forms"
    return measures.PLAIN.get(measure, measure)


def _growth(by_turn: pd.DataFrame, shown: bool) -> list[str]:
    """A trend is said only of a share that is shown."""
    if not shown:
        return []
    return [
        Statement(
            f"{capital(claim(each))} (the share's growth per turn is {interval(each)}).", each
        )
        for each in find(by_turn[by_turn["term"] == GROWTH], ["adapts_increasingly"], _KEYS[:2])
    ]


def _people(people: pd.DataFrame) -> list[str]:
    roles = {"sd_adapting": "between speakers", "sd_adapted_to": "between partners"}
    figures = [
        f"{row['estimate']:.2f} {roles[row['term']]} (95% interval {row['lower']:.2f} to "
        f"{row['upper']:.2f})"
        for row in people.to_dict("records")
    ]
    return [f"The share has an sd of {listed(figures)}."] if figures else []


def notes(design: str, randomised: bool) -> list[str]:
    if design != PARTNERS:
        return [_NOTES[design]]
    if randomised:
        return [_NOTES[design], "That partners were assigned at random is your word."]
    return [f"{_NOTES[design]} It assumes that partners were not chosen to suit the occasion."]
