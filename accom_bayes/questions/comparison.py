"""Two models or conditions side by side, and a check that can fail a release."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np
import pandas as pd

from accom_bayes import style
from accom_bayes.analysis import Source, analysis_of
from accom_bayes.bayes import contrasts
from accom_bayes.bayes.contrasts import CONTRASTED, GAP_TERMS
from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.findings import claim, find
from accom_bayes.inference.estimate import Estimate, as_table, on_one_axis, select
from accom_bayes.inference.verdict import CLEAR
from accom_bayes.pairs.uptake import MIRRORING
from accom_bayes.plan import Choices
from accom_bayes.questions.adaptation.two_logs import compare_replays, two_replays
from accom_bayes.questions.arms import Arms
from accom_bayes.questions.each import attributed
from accom_bayes.questions.gate import Gate
from accom_bayes.questions.parts import Inputs, Part
from accom_bayes.results import Result, interval
from accom_bayes.sentences import capital, counted, is_score, worded
from accom_bayes.statement import Statement

# What a release check watches, unless it is told.
WATCHED_TERMS = ("uptake", MIRRORING)
_WHEN_CUT = "in replies cut to equal lengths"
_COPIES = " Both leave out runs of five words that a reply copies; beta1 shows quoting too."
_MEANING = (
    "Uptake is of the last turn, and mirroring of all that the partner has said.{copies} Beta1, "
    "beta3 and mirroring belong to the pair: a change in either side moves them in both sides' "
    "replies."
)


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    @property
    def failed(self) -> bool:
        """Whether the check that `fail_above` asked for has failed."""
        return self.facts.get("gate", {}).get("failed", False)

    def plot(self) -> "style.Figure":
        if self.estimates.empty:
            raise TooLittleData("There are no estimates to draw.")
        rows = self.estimates.rename(columns={"category": "measure"})
        if rows["measure"].nunique() > 1:
            rows = rows.assign(group=rows["group"] + ", " + rows["measure"])
        return style.forest(rows, "group")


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
    term, direction : the only ones to compare. A check watches the `model`'s `uptake` and
        `mirroring`, in function words and in words, unless a term or a measure is named.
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
    if b is not None and not (by or groups) and (logs := two_replays(a, b, term, choices)):
        result = compare_replays(logs, term, direction, fail_above, fail_unclear)
        return Comparison(**vars(result))
    if term not in (None, *CONTRASTED):
        raise InputError(f"--term takes one of {', '.join(CONTRASTED)}, not {term!r}.")
    if (b is None) == (by is None) or (groups and by is None):
        raise InputError("Compare two inputs; or one with --by COLUMN, and perhaps --groups A B.")
    analyses = [
        analysis_of(each, choices).vary(mirroring=True) for each in (a, b) if each is not None
    ]
    direction = direction or ("model" if gated else None)
    inputs = Inputs(analyses, by, [*map(str, groups)] if groups else None, gated and not term)
    arms = inputs.levels[0]
    arms.check_direction(direction)
    parts: list[Part] = []
    if term in GAP_TERMS or not (term or gated):
        parts.append(Part.of(arms, term, direction))
    if term not in GAP_TERMS:
        parts += inputs.following([term] if term else WATCHED_TERMS, direction, gated, randomised)
    if not gated and parts[0].failure:
        raise TooLittleData(parts[0].failure)
    watched = [part.watched() for part in parts] if gated else []
    missing = [f"There is no {p.term} in `{p.measure}`. {p.failure}" for p in parts if p.failure]
    parts = [part for part in parts if not part.failure]
    if parts:
        result = _compared(arms, parts, term, randomised)
    else:
        empty = dict.fromkeys(("estimates", "contrasts"), pd.DataFrame())
        result = Comparison(" - ".join(arms.names[::-1]), empty)
    result = replace(result, sentences=result.sentences + missing + inputs.unequal(direction))
    if fail_above is None:
        return result
    said, record = Gate(str(direction), fail_above, fail_unclear).decide(watched, arms.names)
    return replace(
        result, sentences=[said, *result.sentences], facts=result.facts | {"gate": record}
    )


def _compared(arms: Arms, parts: list[Part], term: str | None, randomised: bool) -> Comparison:
    size = sum(len(contrast.table) for part in parts for contrast in part.contrasts)
    several = len({part.measure for part in parts}) > 1
    rows = []
    said: list[str] = []
    for part in parts:
        for contrast in part.contrasts:
            judged = contrast.among(size)
            rows.append(judged.with_direction)
            rows[-1].insert(2, "measure", part.measure)
            new, old = contrast.directions
            for each in judged.differences:
                text = contrasts.sentence(
                    each.row(), contrast.names, contrast.directions, measure=part.measure
                )
                scope = [f"`{part.measure}`"] * several + [_WHEN_CUT] * any(part.cut)
                whole = f"{capital(', '.join(scope))}: {text}" if scope else text
                said.append(Statement(whole, text))
                if randomised and new == old and each["term"] == "uptake":
                    said += _adapts(each, new, part, arms.names)
    table = pd.concat(rows, ignore_index=True)
    estimates = as_table(each for part in parts for each in part.estimates(arms.names))
    # One arm's mirroring includes all that its pairs share, so it is no finding.
    estimates["verdict"] = estimates["verdict"].mask(estimates["term"] == MIRRORING)
    if table["verdict"].isin(CLEAR).any():
        caused = Statement(
            "As conditions were assigned at random, the condition causes each clear difference. "
            "It may do so through the other side, unless a side is said to adapt.",
            *said,
        )
        uncaused = (
            "That shows no cause: A and B may differ in who took part, and in what they asked."
        )
        said.append(caused if randomised else uncaused)
    behind = [terms for part in parts for terms in part.arms]
    each_arm = dict(zip(arms.names, (terms.provenance for terms in behind), strict=False))
    sizes = [f"{name}, {counted(p.conversations, 'conversation')}" for name, p in each_arm.items()]
    said += [f"In {name}: {text}" for name, each in each_arm.items() for text in each.whom]
    lost: Counter[str] = Counter()
    for part in parts:
        lost |= Counter(part.arms[0].provenance.left_out) + Counter(
            part.arms[1].provenance.left_out
        )
    shown = estimates["term"].isin([term] if term else [*CONTRASTED, "net_uptake"])
    result = Comparison(
        f"{sizes[1]}, minus {sizes[0]}",
        {"contrasts": table, "estimates": estimates[shown]},
        said,
        _notes(arms, parts, size, randomised),
        dict(lost),
        {"paired": arms.pairing.shared, "randomised": randomised},
    )
    return attributed(result, behind, scoped=False)


def _adapts(difference: Estimate, direction: str, part: Part, names: list[str]) -> list[str]:
    """A side's own following differs if its range in one arm lies wholly above that in the other.

    A difference in uptake is not enough: where a topic moves, the partner's lengths change it.
    """
    order = slice(None, None, -1 if difference.mean > 0 else 1)
    higher, lower = (
        {each["term"]: each.draws for each in select(arm, direction=direction)}
        for arm in list(contrasts.jointly(*part.arms))[order]
    )
    if difference.verdict not in CLEAR or "net_uptake" not in higher:
        return []
    net, most, other = on_one_axis([higher["net_uptake"], higher["uptake"], lower["uptake"]]).T
    labels = {"direction": direction, "term": "adaptation", "measure": part.measure}
    separation = Estimate(
        np.minimum(net, most) - other, difference.method, labels, family=difference.family
    ).row()
    group, versus = names[order]
    how = f"more to the last turn under “{group}” than under “{versus}”"
    how += worded("{but_for_copies}", part.measure)
    return [
        Statement(
            f"{capital(claim(finding, how=how))} (its least following there, less its most under "
            f"the other: {interval(finding)}).",
            finding,
        )
        for finding in find([separation], ["adapts"], ["measure"], group=group, versus=versus)
    ]


def _notes(arms: Arms, parts: list[Part], contrasts: int, randomised: bool) -> list[str]:
    notes = [f"Verdicts allow for there being {contrasts} contrasts."] if contrasts > 1 else []
    if randomised:
        notes.append("That conditions were assigned at random is your word, and was not checked.")
    if shared := arms.pairing.shared:
        links = " or ".join(arms.pairing.by)
        notes.append(
            f"Conversations that share {links} were paired, in {counted(shared, 'cluster')}."
        )
    else:
        notes.append("No conversations were paired: that takes a shared prompt or participant.")
    copies = "" if all(is_score(part.measure) for part in parts) else _COPIES
    return [*notes, _MEANING.format(copies=copies)]
