"""Whether conversations with more alignment end better."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from accom_bayes import measures, style
from accom_bayes.analysis import Analysis, Source
from accom_bayes.bayes import scope
from accom_bayes.bayes.association import Measured, associations
from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.findings import PAIR
from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.inference.verdict import UNCLEAR
from accom_bayes.intervals import describe
from accom_bayes.pairs.gaps import about, gaps, one_measure
from accom_bayes.plan import Choices
from accom_bayes.questions.outcomes import alignment, columns, figure, wording
from accom_bayes.questions.outcomes.columns import Outcome
from accom_bayes.questions.unfolding.course import Course
from accom_bayes.questions.unfolding.shift import later_turns
from accom_bayes.results import Result
from accom_bayes.sentences import counted, named
from accom_bayes.verdict import judged

TERMS = ("beta1", "uptake", "net_uptake", "shift")
_FEWEST, _MOST_SIDES = 30, 6
_HARDLY = 0.1  # below this reliability, a small flaw in the controls would outweigh any finding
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
    analysis = Analysis.of(source, choices)
    analysis.plan.refuse(["model", "effort"], "this posterior needs no formula and no sampler")
    if term not in TERMS:
        raise InputError(f"--term takes one of {', '.join(TERMS)}, not {term!r}.")
    if len(analysis.measures) > 1 or measures.is_several(analysis.measures[0].name):
        raise InputError("An outcome is related to one measure at a time.")
    names = [controls] if isinstance(controls, str) else list(controls)
    if column in names:
        raise InputError(f"{column!r} cannot be both the outcome and a control.")
    table = one_measure(analysis.vary(uptake="uptake" in term).table)
    pairs = gaps(table).sort_values("pair", kind="stable").astype({"conversation": str})
    result = Outcome.of(pairs, column, type)
    rows, fixed = _values(analysis, pairs, term), columns.controls(pairs, names).dropna()
    rated = result.values.dropna(how="all").index
    # In the table's order, which is one of content.
    kept = pd.Index(pairs["conversation"].unique()).intersection(rows["conversation"].unique())
    kept = kept.intersection(fixed.index).intersection(rated)
    cluster = pd.factorize(pairs.groupby("conversation")["cluster"].first()[kept])[0]
    rows = rows[rows["conversation"].isin(kept)]
    rows = rows[rows.groupby("direction")["conversation"].transform("nunique") >= _FEWEST]
    x = _independent(fixed.loc[kept].to_numpy())
    needed, apart = max(_FEWEST, 3 * x.shape[1]), len(set(cluster))
    if rows.empty or len(kept) < needed or apart < MIN_CLUSTERS:
        raise TooLittleData(
            f"An outcome needs {needed} conversations that have it, every control and "
            f"{named(term)}, and {MIN_CLUSTERS} that share no person. There are {len(kept):,} and "
            f"{apart:,}."
        )
    side, sides = pd.factorize(rows["direction"], sort=True)
    if len(sides) > _MOST_SIDES:
        raise InputError(f"An outcome takes up to {_MOST_SIDES} roles, and there are {len(sides)}.")
    rows = rows.assign(talk=kept.get_indexer(rows["conversation"]), side=side)
    measured = (alignment.of_slopes if term == "shift" else alignment.of_means)(rows, x, cluster)
    if not measured.weight.sum(axis=0).diagonal().all():
        raise TooLittleData(
            "These conversations are too short to tell their differences from noise."
        )
    rng = np.random.default_rng(analysis.seed)
    spreads = measured.spreads(rng)
    reliability = pd.DataFrame(_reliability(measured, spreads, list(sides)))
    result = replace(result, values=result.values.loc[kept])
    tables = {
        "estimates": _estimates(result, measured, spreads, x, reliability, rng),
        "reliability": reliability,
        "fifths": figure.fifths(result, measured, x, list(sides)),
    }
    every, record = pairs["conversation"].nunique(), about(table)
    lost = {f"conversations that lack {column}, a control or {named(term)}": every - len(kept)}
    facts: dict[str, Any]
    facts = {"outcome": column, "outcome_type": result.type, "predictor": term, "controls": names}
    facts |= {"measure": str(table["measure"].iloc[0]), "conversations": len(kept)}
    return Association(
        f"{column} ({result.type}) against {named(term)} in {facts['measure']}: "
        f"{counted(len(kept), 'conversation')}",
        tables,
        [*wording.sentences(result, term, tables), *scope.of_table(table)],
        [*wording.notes(result, names), *record.get("notes", [])],
        record.get("left_out", {}) | {why: n for why, n in lost.items() if n},
        facts | {"seed": analysis.seed, "plan": record.get("plan", {}) | {"seed": analysis.seed}},
    )


def _values(analysis: Analysis, pairs: pd.DataFrame, term: str) -> pd.DataFrame:
    """A row for each reply that has one."""
    if term == "shift":
        if isinstance(analysis.source, pd.DataFrame):
            raise InputError("A similarity table has no shift: give the conversations.")
        rows = later_turns(course := Course.of(analysis)).rename(columns={"toward": "value"})
        ids = course.turns.conversations["conversation"].astype(str).to_numpy()
        return rows.assign(conversation=ids[rows["conversation"]])
    if (name := "gap" if term == "beta1" else term) not in pairs or pairs[name].isna().all():
        why = about(pairs).get("why_no_score", {}).get(term, "")
        raise TooLittleData(f"These replies have no {named(term)}. {why}".strip())
    return pairs[["conversation", "direction"]].assign(value=pairs[name]).dropna()


def _independent(controls: np.ndarray) -> np.ndarray:
    """Columns with the same span, less whatever is constant or repeated."""
    if not len(controls):
        return controls
    spread = controls.std(axis=0)
    standard = (controls - controls.mean(axis=0))[:, spread > 1e-9] / spread[spread > 1e-9]
    left, sizes, _ = np.linalg.svd(standard, full_matrices=False)
    return left[:, sizes > 1e-6]


def _reliability(measured: Measured, spreads: np.ndarray, sides: list[str]) -> Iterator[dict]:
    """The share of the variance in conversations' measured values that is true."""
    for n, direction in enumerate(sides):
        size, true = measured.size[measured.size[:, n] > 0, n], spreads[:, n, n].clip(0)
        noise = measured.unit_noise[n, n]
        draws = (true[:, None] / (true[:, None] + noise / size)).mean(axis=1)
        lower, estimate, upper = np.quantile(draws, [0.025, 0.5, 0.975])
        # Where true differences may be 0, the replies that they would need have no bound.
        needed = float(f"{noise / np.median(true):.2g}") if lower > 0 else np.nan
        yield {
            "direction": direction,
            **{"estimate": estimate, "lower": lower, "upper": upper},
            "replies": round(np.median(size)),
            "replies_needed": needed,
            "enough": lower > 0 and estimate >= _HARDLY,
        }


def _estimates(
    result: Outcome,
    measured: Measured,
    spreads: np.ndarray,
    controls: np.ndarray,
    reliability: pd.DataFrame,
    rng: np.random.Generator,
) -> pd.DataFrame:
    sides, rows = list(reliability["direction"]), []
    for whose in result.values:
        y = result.coded(whose).to_numpy()
        if np.isfinite(y).sum() < max(_FEWEST, 3 * controls.shape[1]) or np.nanstd(y) == 0:
            raise TooLittleData(f"Too few conversations have differing values of {result.name}.")
        draws = associations(measured, spreads, y, controls, result.type != "continuous", rng)
        for direction, each in zip(
            [*sides, PAIR][: len(sides) + (len(sides) > 1)], draws.T, strict=False
        ):
            row: dict[str, Any] = {
                "outcome_of": whose,
                "direction": direction,
                "term": "association",
            }
            units = each.mean() * np.nanstd(y) if result.type == "continuous" else np.nan
            rows.append(row | describe(each) | {"in_units": units, "rope": _NEGLIGIBLE})
    table = judged(pd.DataFrame(rows), len(rows) / 3)
    enough = reliability.set_index("direction")["enough"]
    can = table["direction"].map(dict(enough) | {PAIR: enough.any()})
    table["verdict"] = table["verdict"].where(can, UNCLEAR)
    return table if table["outcome_of"].any() else table.drop(columns="outcome_of")
