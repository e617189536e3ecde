"""`compare` for two logs of restyled prompts: does the model of B adapt more than that of A?

Two replays of one log have the same transcripts, and differ only in their draws. A conversation
that is in both has one cluster, so what its prompts bring about in both models cancels.
"""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from accom_bayes.analysis import Analysis, Source, analysis_of
from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.findings import claim, find
from accom_bayes.inference.clusters import PEOPLE
from accom_bayes.inference.estimate import Estimate, as_family, as_table
from accom_bayes.plan import MEASURING, Choices
from accom_bayes.questions.adaptation.restyled import (
    MEANING,
    NEEDS,
    TERMS,
    Restyled,
    by_style,
    estimate,
    in_families,
    named_style,
    ratios,
    too_rare,
)
from accom_bayes.questions.adaptation.shares import ADAPTATION
from accom_bayes.questions.gate import Gate, Watched
from accom_bayes.replay.styles import EVERY_STYLE
from accom_bayes.results import Result, interval
from accom_bayes.sentences import capital, counted, listed
from accom_bayes.statement import Statement

_NAMES = ["A", "B"]


def two_replays(a: Source, b: Source, term: str | None, choices: Choices) -> list[Analysis] | None:
    """Their analyses, if both have restyled prompts, and nothing of the transcripts is asked."""
    analyses = [analysis_of(each, choices) for each in (a, b)]
    if not all(each.has_corpus for each in analyses):
        return None
    corpora = [each.corpus for each in analyses]
    restyled = all(corpus.draws["style"].is_not_null().any() for corpus in corpora)
    if restyled and term in (None, *TERMS) and not analyses[0].plan.asks("measure"):
        return analyses
    first, second = (set(corpus.conversations["key"]) for corpus in corpora)
    if first == second and any(len(corpus.draws) for corpus in corpora):
        raise InputError(
            "A and B have the same transcripts, so only their other draws can differ. To compare "
            "those, make both with `accom replay --restyle`, and name no measure, and no term but "
            f"{' or '.join(TERMS)}."
        )
    return None


def compare_replays(
    analyses: list[Analysis],
    term: str | None,
    direction: str | None,
    fail_above: float | None,
    fail_unclear: bool,
) -> Result:
    """B minus A, in each style and across them. A check watches both terms, unless one is named."""
    unused = (*MEASURING, "baseline", "within", "model")
    analyses[0].plan.refuse(unused, "restyled prompts are scored by their styles' markers")
    if direction not in (None, "model"):
        raise InputError("Restyled prompts show only the model's side: leave out --direction.")
    lengths = [np.sort(Restyled.of(each).rows["words"]) for each in analyses]
    scored = [
        Restyled.of(each, cut=partial(_no_longer_than, own, other))
        for each, own, other in zip(analyses, lengths, lengths[::-1], strict=True)
    ]
    logs, shared = _paired([each.rows for each in scored])
    first, second = map(by_style, logs)
    styles = [style for style in first if style in second and style != EVERY_STYLE]
    if not styles:
        raise TooLittleData(f"{NEEDS} A and B have no such style in common.")
    parts = {EVERY_STYLE: [rows[rows["style"].isin(styles)] for rows in logs]}
    parts |= {style: [first[style], second[style]] for style in styles}

    estimates: list[Estimate] = []
    rises: list[Estimate] = []
    for name in [term] if term else TERMS:
        draws = {style: ratios(both, name, analyses[0].bootstrap) for style, both in parts.items()}
        each_log = [
            in_families(
                [
                    estimate(draws[style][:, number], style, name, prompts=len(both[number]))
                    for style, both in parts.items()
                ]
            )
            for number in range(2)
        ]
        for old, new in zip(*each_log, strict=True):
            estimates += [old.labelled(group="A"), new.labelled(group="B")]
        # A difference of either sign is a finding, so the one across styles is in the family too.
        rises += as_family(estimate(draws[style][:, 2], style, name) for style in parts)
    contrasts = as_table(each.labelled(contrast="B - A") for each in rises)

    said = _sentences(rises)
    facts: dict[str, object] = {"paired": shared, "design": "restyled", "seed": analyses[0].seed}
    if fail_above is not None:
        watched = [Watched(each["category"], each["term"], each, each, False) for each in rises]
        verdict, facts["gate"] = Gate("model", fail_above, fail_unclear).decide(watched, _NAMES)
        said.insert(0, verdict)
    if unmatched := sorted({style for rows in logs for style in rows["style"]} - set(styles)):
        names = listed(f"`{style}`" for style in unmatched)
        said.append(f"Too few conversations of A or of B have {names} to compare or check.")
    pairing = f"Conversations that are in both were paired, in {counted(shared, 'cluster')}."
    if not shared:
        pairing = "No conversation is in both, so A and B may differ in what they were asked."
    left_out = sum((Counter(each.left_out) for each in scored), Counter(too_rare(logs, parts)))
    sizes = [counted(len(rows), "restyled prompt") for rows in parts[EVERY_STYLE]]
    return Result(
        f"B, {sizes[1]}, minus A, {sizes[0]}",
        {"contrasts": contrasts, "estimates": as_table(estimates)},
        said,
        [pairing, MEANING, *dict.fromkeys(note for each in scored for note in each.notes)],
        dict(left_out),
        facts,
    )


def _no_longer_than(own: np.ndarray, other: np.ndarray, words: int) -> int:
    """So many words, or those at the same rank among the `other` log's sorted lengths if fewer.

    Otherwise a model that only writes longer replies would have the marker in more of them.
    """
    rank = (np.searchsorted(own, words) + np.searchsorted(own, words, "right")) / 2 / len(own)
    return min(words, int(other[int(rank * len(other))]))


def _paired(logs: list[pd.DataFrame]) -> tuple[list[pd.DataFrame], int]:
    """The rows, with one `cluster` for all that share a conversation; and how many are in both."""
    both = pd.concat(logs, keys=_NAMES, names=["log", None]).drop(columns=PEOPLE, errors="ignore")
    own = both.groupby(["log", "cluster"]).ngroup().to_numpy()
    conversation = own.max() + 1 + pd.factorize(both["key"], sort=True)[0]
    links = sparse.coo_array(
        (np.ones(len(own)), (own, conversation)), (conversation.max() + 1,) * 2
    )
    both["cluster"] = connected_components(links, directed=False)[1][own]
    first, second = (both[both.index.get_level_values("log") == name] for name in _NAMES)
    return [first, second], len(set(first["cluster"]) & set(second["cluster"]))


def _sentences(rises: list[Estimate]) -> list[str]:
    said: list[str] = []
    shares = [each for each in rises if each["term"] == ADAPTATION]
    for rise in shares:
        for sign, (versus, group) in ((1, _NAMES), (-1, _NAMES[::-1])):
            row = replace(rise, draws=sign * rise.draws).row()
            for each in find([row], ["adapts"], ["design", "category"], group=group, versus=versus):
                how = f"more in {group} than in {versus}, in {named_style(rise['category'])}"
                clause = capital(claim(each, how=how))
                said.append(Statement(f"{clause} ({group} less {versus} {interval(each)}).", each))
    if shares and not said:
        said.append(
            "The model's adaptation is not shown to differ between A and B, in any style or across "
            f"them (B less A {interval(shares[0].row())})."
        )
    return said
