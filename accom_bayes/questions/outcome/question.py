"""`outcome`: it chooses the conversations, estimates the associations, and assembles the result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from accom_bayes import measures, style
from accom_bayes.analysis import Analysis, Source, analysis_of
from accom_bayes.bayes.sample import SampleProvenance
from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.findings import PAIR
from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.estimate import BOOTSTRAP, Estimate, as_family, as_table
from accom_bayes.pairs.gaps import gaps, one_measure
from accom_bayes.pairs.provenance import Provenance
from accom_bayes.plan import Choices
from accom_bayes.questions.dynamics.sample import LeftOut, TurnSample
from accom_bayes.questions.dynamics.shift import later_turns
from accom_bayes.questions.outcome import columns, figure, wording
from accom_bayes.questions.outcome.calibration import associations
from accom_bayes.questions.outcome.columns import Outcome
from accom_bayes.questions.outcome.reliability import reliabilities
from accom_bayes.questions.outcome.sample import RatedSample, conversations_needed
from accom_bayes.results import Result
from accom_bayes.sentences import counted, named

TERMS = ("beta1", "uptake", "net_uptake", "shift")
_METHOD = f"{BOOTSTRAP}, calibrated"
_NEGLIGIBLE = 0.05


@dataclass(frozen=True, repr=False)
class Association(Result):
    def plot(self) -> "style.Figure":
        return figure.draw(self)

    def summary(self) -> Result:
        return replace(self, tables={k: t for k, t in self.tables.items() if k != "fifths"})


def outcome(
    source: Source,
    column: str,
    *,
    term: str = "beta1",
    controls: str | Sequence[str] = (),
    type: str | None = None,
    **choices: Unpack[Choices],
) -> Association:
    """How an outcome goes with each conversation's own alignment, on both sides together.

    Parameters
    ----------
    source : a corpus, or a long table that has the column.
    column : it describes conversations or speakers. One that describes turns is averaged.
    term : `beta1`, `uptake`, `net_uptake` or `shift`.
    controls : columns to hold fixed, besides each side's length and the number of turns.
    type : `continuous`, `binary` or `ordinal`, in place of the one that is recognised.
    **choices : those of `similarities`.

    Returns
    -------
    `estimates` of `association`; each side's `reliability`; and `fifths`, the outcome's mean in
    each fifth of the conversations by their measured alignment, which is what `plot()` draws.

    Examples
    --------
    >>> rated = ab.read(ab.simulate("varied", conversations=60, seed=1))
    >>> table = ab.outcome(rated, "strength", seed=1).estimates
    """
    analysis = analysis_of(source, choices)
    analysis.plan.refuse(["model", "effort"], "this estimate needs no formula and no sampler")
    if term not in TERMS:
        raise InputError(f"--term takes one of {', '.join(TERMS)}, not {term!r}.")
    if len(analysis.measures) > 1 or measures.is_several(analysis.measures[0].name):
        raise InputError("An outcome is related to one measure at a time.")
    names = [controls] if isinstance(controls, str) else list(controls)
    if column in names:
        raise InputError(f"{column!r} cannot be both the outcome and a control.")
    table = one_measure(analysis.vary(uptake="uptake" in term).table)
    pairs = gaps(table).sort_values("pair", kind="stable").astype({"conversation": str})
    ratings = Outcome.of(pairs, column, type)
    replies, turns_left_out = _replies(analysis, pairs, term)
    sample = RatedSample.of(pairs, replies, ratings, columns.controls(pairs, names).dropna(), term)
    ratings = replace(ratings, values=ratings.values.loc[sample.conversations.index])
    tables = _tables(sample, ratings, analysis.bootstrap)
    provenance, size = SampleProvenance.of_pairs(pairs), len(sample.conversations)
    left_out = provenance.left_out | turns_left_out | sample.left_out
    facts: dict[str, Any]
    facts = {"outcome": column, "outcome_type": ratings.type, "predictor": term, "controls": names}
    facts |= {"measure": str(table["measure"].iloc[0]), "conversations": size}
    return Association(
        f"{column} ({ratings.type}) against {named(term)} in {facts['measure']}: "
        f"{counted(size, 'conversation')}",
        tables,
        [*wording.sentences(ratings, term, tables), *provenance.whom],
        [*wording.notes(ratings, names, provenance.has_lengths), *provenance.notes],
        {why: count for why, count in left_out.items() if count},
        facts | {"seed": analysis.seed, "plan": provenance.plan | {"seed": analysis.seed}},
    )


def _replies(
    analysis: Analysis, pairs: pd.DataFrame, term: str
) -> tuple[pd.DataFrame, dict[str, int]]:
    """A row for each reply that has a `value` of the term, and counts of the others."""
    if term == "shift":
        if not analysis.has_turns:
            raise InputError("A similarity table has no shift: give the conversations.")
        sample, left_out = TurnSample.of(analysis), LeftOut("shift")
        rows = later_turns(sample, left_out).rename(columns={"toward_partner": "value"})
        ids = sample.turns.conversations["conversation"].astype(str).to_numpy()
        return rows.assign(conversation=ids[rows["conversation"]]), left_out.counts
    if (name := "gap" if term == "beta1" else term) not in pairs or pairs[name].isna().all():
        why = Provenance.of(pairs).why_no_score.get(term, "")
        raise TooLittleData(f"These replies have no {named(term)}. {why}".strip())
    rows = pairs[["conversation", "direction"]].assign(value=pairs[name]).dropna()
    return rows, {f"replies with no {named(term)}": len(pairs) - len(rows)}


def _tables(sample: RatedSample, ratings: Outcome, bootstrap: Bootstrap) -> dict[str, pd.DataFrame]:
    spread = sample.alignment.spread_draws(sample.conversations, bootstrap)
    reliability = reliabilities(sample.alignment, spread, sample.sides)
    can_answer = dict(zip(sample.sides, reliability["enough"], strict=True))
    can_answer[PAIR] = reliability["enough"].any()
    estimates = [
        each if can_answer[each["direction"]] else replace(each, signs=(), negligible=None)
        for whose in ratings.values
        for each in _estimates(sample, ratings, whose, spread, bootstrap)
    ]
    # Each direction's rows are a family: it has one for each side's outcome.
    table = as_table(as_family(estimates, ["outcome_of"]))
    return {
        "estimates": table if table["outcome_of"].any() else table.drop(columns="outcome_of"),
        "reliability": reliability,
        "fifths": figure.fifths(sample, ratings, bootstrap),
    }


def _estimates(
    sample: RatedSample, ratings: Outcome, whose: str, spread: np.ndarray, bootstrap: Bootstrap
) -> Iterator[Estimate]:
    """One outcome's association with each side's alignment, and with the pair's."""
    y, ordered = ratings.coded(whose), ratings.type != "continuous"
    if y.count() < conversations_needed(sample.controls) or y.nunique() < 2:
        raise TooLittleData(f"Too few conversations have differing values of {ratings.name}.")
    rated = sample.conversations.assign(outcome=y)
    by_side, both = associations(
        sample.alignment, spread, rated, sample.controls, ordered, bootstrap
    )
    by_direction = dict(zip(sample.sides, by_side.T, strict=True))
    if len(sample.sides) > 1:
        by_direction[PAIR] = both
    for direction, draws in by_direction.items():
        labels = {"outcome_of": whose, "direction": direction, "term": "association"}
        in_units = np.nan if ordered else draws.mean() * y.std(ddof=0)
        yield Estimate(draws, _METHOD, labels, _NEGLIGIBLE, details={"in_units": in_units})
