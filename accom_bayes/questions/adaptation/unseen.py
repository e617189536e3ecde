"""Unseen replies: whether the user's answer is more like the reply they saw than like other draws.

Given the transcript, a sampled model's reply is a random draw. So are the unseen ones, and the
topic, the task and the user's own style bear on all alike. In each feature,

    chance = seen - mean of all the draws
    answer = stratum + share * chance + controls + error

The controls only lessen noise: that mean, the user's last turn and running mean, and the chance in
the reply's length. The share includes whatever the reply brought up by chance.

All this fails if the unseen replies come from another model, prompt or temperature. The balance
checks look for anything by which the seen reply could be told from them. They cannot see what
only the seen reply and the user were shown at that turn, nor users who leave because of a reply.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl

from accom_bayes.analysis import Analysis
from accom_bayes.errors import TooLittleData
from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.inference.estimate import Estimate
from accom_bayes.inference.regression import Regression
from accom_bayes.inference.verdict import CLEAR
from accom_bayes.pairs import Turns
from accom_bayes.questions.adaptation.evidence import Evidence
from accom_bayes.questions.adaptation.occasions import Occasions
from accom_bayes.questions.adaptation.shares import OVERALL, Residuals, periods
from accom_bayes.questions.adaptation.usage import FORM_CHOICE, Usage
from accom_bayes.results import interval
from accom_bayes.sentences import listed

UNSEEN, BALANCE = "unseen", "balance"
NEEDS = (
    "Unseen replies need a log in which a model's messages carry `unseen`: other draws for the "
    "same context. `accom replay` makes them."
)
_DIFFERS_IN = {
    BALANCE: "likeness to the user's previous turn",
    "length_balance": "length",
    "rate_balance": "mean rates",
    "spread_balance": "how far they lie from the other draws",
}
_RATES_CHECKED = 12
_FLAGS = {
    "regenerated": "of replies that the user regenerated",
    "not_unseen": "that were not made as the seen reply was, and serve only for restyled prompts",
}


def unseen_replies(analysis: Analysis) -> Evidence:
    evidence = Evidence(UNSEEN)
    if not analysis.has_text or analysis.corpus.draws["style"].is_not_null().all():
        raise TooLittleData(NEEDS)
    if (unseen := _unseen_draws(analysis, evidence)).is_empty():
        return evidence
    turns, bootstrap = analysis.layout, analysis.bootstrap
    occasions = Occasions.of(analysis, unseen)
    rows, main = occasions.rows, occasions.usages[0]
    evidence.notes += main.notes
    draws = occasions.draws(main.values, main.trust)
    comparable = draws.trust.any(axis=1)
    varied = comparable & draws.chance.any(axis=1)
    answer = rows["answer"].to_numpy()
    asked = (answer >= 0) & pd.Series(turns.turn[answer]).between(*analysis.plan.window).to_numpy()
    worded = main.amount[occasions.answer_rows].any(axis=1)
    evidence.left_out.update(
        {
            "replies with unseen draws that no one answers in the window": (~asked).sum(),
            "replies whose draws are blank, or in another language": (asked & ~comparable).sum(),
            "replies whose draws all have the same rates": (asked & comparable & ~varied).sum(),
            "answers with no words of their own": (asked & varied & ~worded).sum(),
        }
    )
    if (informative := rows["cluster"][asked & varied & worded].nunique()) < MIN_CLUSTERS:
        evidence.reasons.append(_too_few(informative, all_same=not varied.any()))
        return evidence

    sides = turns.direction[answer[asked]].unique()
    checks = _balance(occasions, turns, bootstrap)
    evidence.add(BALANCE, checks, direction=sides[0])
    evidence.add("estimates", [c for c in checks if c["term"] == BALANCE], direction=sides[0])
    if failed := [check for check in checks if check.verdict in CLEAR]:
        evidence.reasons.append(_unbalanced(failed))
        return evidence
    evidence.notes.append(f"Seen and unseen replies pass all {len(checks)} checks of balance.")
    for direction in sides:
        chosen = asked & (turns.direction[answer] == direction)
        for usage in occasions.usages:
            residuals = _residuals(usage, occasions, turns, answer, occasions.answer_rows, chosen)
            if evidence.add_shares(residuals, bootstrap, direction) and usage is main:
                evidence.add("by_turn", residuals.by_turn(bootstrap), direction=direction)
    if turns.cluster.max() + 1 < MIN_CLUSTERS:
        evidence.notes.append("With so few people, the share is about these conversations alone.")
    return evidence


def _unseen_draws(analysis: Analysis, evidence: Evidence) -> pl.DataFrame:
    """Those of replies that have none of the flags."""
    draws, turns = analysis.corpus.draws.filter(pl.col("style").is_null()), analysis.layout
    for flag in (flag for flag in _FLAGS if flag in turns.columns):
        flagged = turns.column(flag).isin([True, 1]).to_numpy()[draws["turn"].to_numpy()]
        evidence.left_out[f"unseen draws {_FLAGS[flag]}"] += int(flagged.sum())
        draws = draws.filter(~flagged)
    return draws


def _residuals(
    usage: Usage,
    occasions: Occasions,
    turns: Turns,
    turn: np.ndarray,
    measured_in: np.ndarray,
    chosen: np.ndarray,
) -> Residuals:
    """One of the user's turns at each occasion, regressed on the chance in the seen reply.

    That turn is the answer, or for the balance check the turn before. All three arrays are
    (occasion,): `turn` is its row of the corpus, `measured_in` its row of `usage`, and `chosen`
    marks the occasions to use.
    """
    trust = usage.trust
    draws = occasions.draws(usage.values, trust)
    length = occasions.draws(usage.length[:, None], trust.any(axis=1, keepdims=True) * 1.0)
    before = (each[turns.previous[turn]] for each in _history(usage, occasions, turns))
    said = usage.values[measured_in]
    columns = [said, draws.chance, draws.chance, draws.mean, length.chance, *before]
    number = turns.turn[turn[chosen]]
    rows = occasions.rows[chosen].assign(
        voice=turns.voice[turn[chosen]],
        period=periods(number),
        **dict.fromkeys(("turn", "first_turn", "last_turn"), number),
    )
    weight = (trust[measured_in] * draws.trust)[chosen]
    return Residuals.of(usage, rows, [each[chosen] for each in columns], weight, [rows["stratum"]])


def _history(usage: Usage, occasions: Occasions, turns: Turns) -> list[np.ndarray]:
    """Two (turn + 1, feature) controls: each turn's values, and its speaker's mean up to there.

    Both are deviations from the side's mean, shrunk toward 0 where they rest on little. The last
    row is zeros, and is what the index -1 gives for a speaker who has no earlier turn.
    """
    values, trust = usage.values[occasions.turn_rows], usage.trust[occasions.turn_rows]
    sides = [pd.DataFrame(each).groupby(turns.direction.codes) for each in (trust * values, trust)]
    centre = sides[0].transform("sum") / sides[1].transform("sum").clip(lower=1e-12)
    last = trust * (values - centre.to_numpy())
    total, weight = (pd.DataFrame(each).groupby(turns.voice).cumsum() for each in (last, trust))
    return [np.pad(each, ((0, 1), (0, 0))) for each in (last, (total / (weight + 1)).to_numpy())]


def _balance(occasions: Occasions, turns: Turns, bootstrap: Bootstrap) -> list[Estimate]:
    """Four kinds of check, as one family. Each is 0 if the draws are exchangeable.

    They use every occasion, answered or not, since whether a user answers may turn on the reply.
    """
    measured = [usage for usage in occasions.usages if usage.measure != FORM_CHOICE]
    previous = turns.partner[occasions.rows["reply"]]
    checks = []
    for usage in measured if (previous >= 0).any() else ():
        at = occasions.turn_rows[previous]
        residuals = _residuals(usage, occasions, turns, previous, at, previous >= 0)
        checks += residuals.estimate(residuals.products(), bootstrap, term=BALANCE)
    checks = [replace(each, family=len(_DIFFERS_IN) * len(checks)) for each in checks]

    main = measured[0]
    draws = occasions.draws(main.values, main.trust)
    length = occasions.draws(main.length[:, None], main.trust[:, :1])
    variance = np.maximum(np.average(draws.chance**2, axis=0, weights=draws.trust + 1e-12), 1e-30)
    names = main.categories or [f"feature {k + 1}" for k in range(len(variance))]
    rates = dict(zip(names[:_RATES_CHECKED], (draws.chance / np.sqrt(variance)).T, strict=False))
    for term, columns in (
        ("length_balance", {OVERALL: length.chance[:, 0]}),
        ("rate_balance", rates),
        ("spread_balance", {OVERALL: (draws.excess_spread / variance).mean(axis=1)}),
    ):
        mean = Regression(term, "value", weights="weight")
        varying = {name: value for name, value in columns.items() if value.any()}
        for category, value in varying.items():
            rows = occasions.rows.assign(value=value, weight=draws.trust[:, 0], category=category)
            checks += [
                replace(each.labelled(measure=main.measure), family=len(_DIFFERS_IN) * len(varying))
                for each in mean.estimates(rows, bootstrap, by=["category"])
            ]
    return checks


def _too_few(clusters: int, all_same: bool) -> str:
    if all_same:
        return (
            "Unseen replies show nothing here: every reply's draws are the same, so nothing that "
            "the user saw varied by chance. The model must sample, at a temperature above 0, and "
            "some servers ignore that setting."
        )
    return (
        f"Unseen replies need {MIN_CLUSTERS} independent conversations in which the draws differ "
        f"and the user answers, and there are {clusters}."
    )


def _unbalanced(failed: list[Estimate]) -> str:
    first = {each["term"]: each for each in failed[::-1]}
    ways = [
        f"{what} ({interval(first[term].row())})"
        for term, what in _DIFFERS_IN.items()
        if term in first
    ]
    return (
        f"The balance check fails, so unseen replies give no finding. Seen and unseen replies "
        f"differ in {listed(ways)}. They must be draws from the same model, system prompt and "
        "settings, of which the user chose none."
    )
