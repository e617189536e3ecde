"""Two models or conditions side by side, and a check that can fail a release."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Unpack

import numpy as np
import pandas as pd

from accom_bayes import style
from accom_bayes.analysis import Analysis, Source
from accom_bayes.bayes import Fit, contrasts, scope
from accom_bayes.bayes.model import SEEDS
from accom_bayes.bayes.spec import score_spec
from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.pairs.gaps import about, one_measure, subset
from accom_bayes.pairs.people import MIN_CLUSTERS
from accom_bayes.pairs.uptake import SCORES
from accom_bayes.plan import Choices
from accom_bayes.questions.grouping import grouped, in_order
from accom_bayes.questions.groups import labelled
from accom_bayes.questions.pairing import Pairing, coupled
from accom_bayes.questions.provenance import from_fits
from accom_bayes.results import Result, number
from accom_bayes.sentences import named, side
from accom_bayes.verdict import CLEAR, judged

_SURE = 0.95
_QUOTING = "Uptake leaves out runs of five words that a reply copies. Beta1 shows quoting too."


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    @property
    def failed(self) -> bool:
        """Whether the check that `fail_above` asked for has failed."""
        return self.facts.get("gate", {}).get("failed", False)

    def plot(self) -> "style.Figure":
        if self.estimates.empty:
            raise TooLittleData("There are no estimates to draw.")
        return style.forest(self.estimates, "group")


def compare(
    a: Source,
    b: Source | None = None,
    *,
    by: str | None = None,
    groups: Sequence[str] | None = None,
    term: str | None = None,
    direction: str | None = None,
    fail_above: float | None = None,
    fail_unclear: bool = False,
    randomised: bool = False,
    **choices: Unpack[Choices],
) -> Comparison:
    """B minus A, for two corpora or long tables, or two groups of one.

    Conversations that share a prompt or a participant are paired. Tables are paired by id.

    Parameters
    ----------
    by, groups : a column of `a`, and its values for A and B. By default its two, in sorted order.
    term, direction : the only ones to compare. For a check they are `uptake` and `model`.
    fail_above : `failed` is True if B exceeds A by more than this, with 95% probability.
    fail_unclear : it is also True if the data are too few to tell.
    randomised : the conditions were assigned at random, so a difference may be called an effect.
    **choices : those of `similarities`, with `model` and `effort`.

    Examples
    --------
    >>> new = ab.read(ab.simulate("model-adapts", conversations=40, seed=2))
    >>> failed = ab.compare(corpus, new, term="uptake", fail_above=0.02, seed=1).failed
    """
    gated = fail_above is not None
    if fail_unclear and not gated:
        raise InputError("--fail-unclear needs a limit: add --fail-above.")
    if fail_above is not None and not np.isfinite(fail_above):
        raise InputError(f"--fail-above must be a number, not {fail_above}.")
    if (term := term or ("uptake" if gated else None)) not in (None, *contrasts.COMPARED):
        raise InputError(f"--term takes one of {', '.join(contrasts.COMPARED)}, not {term!r}.")
    names, sources, tables = _arms(a, b, by, groups, choices)
    direction = _direction(tables, direction or ("model" if gated else None))
    pairing = Pairing.of(sources, tables)
    try:
        fits = _fitted(names, sources, pairing.tables, term)
        result, draws = _compared(names, fits, pairing, term, direction, randomised)
    except TooLittleData as reason:
        if not gated:
            raise
        empty = dict.fromkeys(("estimates", "contrasts"), pd.DataFrame())
        result, draws = Comparison(" - ".join(names[::-1]), empty, [str(reason)]), None
    if fail_above is None:
        return result
    gate = {"term": term, "direction": direction, "limit": fail_above}
    return _gated(result, gate, draws, fail_unclear)


def _arms(
    a: Source, b: Source | None, by: str | None, groups: Sequence[str] | None, choices: Choices
) -> tuple[list[str], list[Analysis], list[pd.DataFrame]]:
    if (b is None) == (by is None) or (groups and by is None):
        raise InputError("Compare two inputs; or one with --by COLUMN, and perhaps --groups A B.")
    first = Analysis.of(a, choices)
    if len(first.measures) > 1:
        raise InputError("Compare on one measure at a time.")
    if b is not None:
        sources = [first, Analysis.of(b, choices)]
        tables = [one_measure(source.table) for source in sources]
        _check_alike(tables)
        return ["A", "B"], sources, tables
    grouping = grouped(first, f"C({by})" if by and not by.startswith("C(") else str(by))
    found = in_order(grouping.labels.dropna().unique())
    if len(names := list(map(str, groups or found))) != 2 or len(set(names) & set(found)) != 2:
        raise InputError(
            f"Name two values of {by!r} with --groups A B. It has: {', '.join(found[:20])}."
        )
    why = f"pairs with another {by}"
    table = grouping.table.drop(
        columns=list(SCORES[1:]) if grouping.by_turn else [], errors="ignore"
    )
    tables = [subset(table, grouping.labels == name) for name in names]
    about(tables[1])["left_out"] = {}  # what the two share is counted once
    if others := (len(table) - sum(map(len, tables))) // 2:
        about(tables[0])["left_out"] = about(table).get("left_out", {}) | {why: others}
    return names, [grouping.analysis] * 2, tables


def _check_alike(tables: list[pd.DataFrame]) -> None:
    def made(table: pd.DataFrame) -> dict[str, Any]:
        record = about(table)
        features = {
            k: v
            for k, v in record.get("features", {}).items()
            if k not in ("coverage", "languages")
        }
        columns = {name: table[name].iloc[0] for name in ("measure", "baseline") if name in table}
        return columns | {"turns": record.get("plan", {}).get("turns"), "features": features}

    first, second = map(made, tables)
    for name in (name for name in first if first[name] != second.get(name)):
        if first[name] and second.get(name):
            raise InputError(
                f"A and B differ in their {name} ({first[name]} and {second[name]}), which alone "
                "would make a difference. Give both the same, as with --baseline or --turns."
            )


def _direction(tables: list[pd.DataFrame], wanted: str | None) -> str | None:
    both = set.intersection(*(set(table["direction"]) for table in tables))
    if wanted and wanted not in both:
        raise InputError(
            f"A and B do not both have the direction {wanted!r}. Name one that they share with "
            f"--direction: {', '.join(sorted(both)) or 'there is none'}."
        )
    return wanted


def _fitted(
    names: list[str], sources: list[Analysis], tables: list[pd.DataFrame], term: str | None
) -> list[Fit]:
    fits = []
    for i, (name, source, table) in enumerate(zip(names, sources, tables, strict=True)):
        part = source.on(table).vary(seed=sources[0].seed + SEEDS * i, uptake=term is None)
        model = part.as_published()
        if term in SCORES:
            model = model.but(spec=score_spec(term, part.spec), formula=None)
        try:
            fits.append(part.vary(model=model).fit)
        except TooLittleData as reason:
            raise TooLittleData(f"In {name}: {reason}") from None
    return fits


def _compared(
    names: list[str],
    fits: list[Fit],
    pairing: Pairing,
    term: str | None,
    direction: str | None,
    randomised: bool,
) -> tuple[Comparison, np.ndarray]:
    """With the draws of the last difference, which for a check is the only one."""
    sides = [
        (d, d) for d in fits[0].directions if d in fits[1].directions and direction in (None, d)
    ]
    if not sides and direction:
        raise TooLittleData(f"Too few replies by {side(direction)} could be used.")
    rows, rng = [], np.random.default_rng(fits[0].seed)
    # Corpora may name their sides differently, as in user against opener.
    for x, y in sides or product(fits[0].directions, fits[1].directions):
        old, new = (
            f.effects(n, {"direction": d}) for f, n, d in zip(fits, names, (x, y), strict=True)
        )
        draws = {}
        for each in (t for t in old.draws if t in new.draws and term in (None, t)):
            size = min(len(old.draws[each]), len(new.draws[each]))
            r = pairing.correlation(x, each) if x == y else 0
            draws[each] = coupled(old.draws[each][:size], new.draws[each][:size], r, rng)
        found = contrasts.compare(replace(new, draws=draws), old, {})
        rows.append(found.table.assign(direction=x if x == y else f"{y} - {x}"))
    table = pd.concat(rows, ignore_index=True).drop(
        columns=["ratio", "ratio_lower", "ratio_upper"], errors="ignore"
    )
    table = judged(
        table[["contrast", "direction", *table.columns.drop(["contrast", "direction"])]], len(table)
    )
    estimates = pd.concat(map(labelled, (fit.summary() for fit in fits), names), ignore_index=True)
    said = [
        f"Replies by {row['direction']}. {contrasts.sentence((names[1], names[0]), row)}"
        for row in table.to_dict("records")
    ]
    if table["verdict"].isin(CLEAR).any():
        said.append(
            "As conditions were assigned at random, the condition causes each clear difference."
            if randomised
            else "That shows no cause: A and B may differ in who took part, and in what they asked."
        )
    notes = [f"Verdicts allow for there being {len(table)} contrasts."] if len(table) > 1 else []
    if randomised:
        notes.append("That conditions were assigned at random is your word, and was not checked.")
    if pairing.shared >= MIN_CLUSTERS:
        links = " or ".join(pairing.by)
        notes.append(
            f"Conversations that share {links} were paired, in {pairing.shared:,} clusters."
        )
    else:
        notes.append("Too few conversations share a prompt or a participant to be paired.")
    sizes = [
        f"{name}, {fit.model.rows.about['conversations']:,} conversations"
        for name, fit in zip(names, fits, strict=True)
    ]
    whom = [
        f"In {n}: {s}"
        for n, fit in zip(names, fits, strict=True)
        for s in scope.whom(fit.model.rows.about)
    ]
    result = Comparison(
        f"{sizes[1]}, minus {sizes[0]}",
        {
            "contrasts": table,
            "estimates": estimates[estimates["term"].isin([term] if term else contrasts.COMPARED)],
        },
        said + whom,
        notes + ([_QUOTING] if term in (None, "uptake") else []),
        dict(Counter(fits[0].left_out) + Counter(fits[1].left_out)),
        {"paired": pairing.shared * (pairing.shared >= MIN_CLUSTERS), "randomised": randomised},
    )
    return from_fits(result, fits, scoped=False), found.draws[str(table["term"].iloc[-1])]


def _gated(
    result: Comparison, gate: dict[str, Any], draws: np.ndarray | None, fail_unclear: bool
) -> Comparison:
    what = f"{side(gate['direction'])}'s {named(gate['term'])}"
    chance, figures = np.nan, ""
    if draws is not None:
        placebo = result.contrasts.get("placebo", pd.Series([0.0])).fillna(0).iloc[0]
        chance = float((draws - placebo > gate["limit"]).mean())
        figures = f" (probability {number(chance)} that it does)"
    status = "fail" if chance >= _SURE else "pass" if chance <= 1 - _SURE else "unclear"
    failed = status == "fail" or (status == "unclear" and fail_unclear)
    claim = {
        "fail": "{what} rises by more than {limit:g}",
        "pass": "{what} does not rise by more than {limit:g}",
        "unclear": "the data are too few to tell whether {what} rises by more than {limit:g}",
    }[status].format(what=what, limit=gate["limit"])
    word = "fails" if failed else "passes" if status == "pass" else "is undecided"
    gate |= {"probability": chance, "status": status, "failed": failed}
    said = [f"The check {word}: from A to B, {claim}{figures}.", *result.sentences]
    return replace(result, sentences=said, facts=result.facts | {"gate": gate})
