"""Whether a speaker is likelier to use a word for the first time once the partner has.

A word that suits a conversation draws both speakers, in either order. So the partner's use in the
turns just before is set against their use in as many turns just after.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from accom_bayes.errors import TooLittleData
from accom_bayes.findings import claim, find
from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.inference.estimate import BOOTSTRAP, Estimate, as_table, select
from accom_bayes.inference.verdict import POSITIVE
from accom_bayes.pairs.gaps import directions
from accom_bayes.questions.dynamics.confirming import as_confirmed_family
from accom_bayes.questions.dynamics.rate_ratio import log_rate_ratio
from accom_bayes.questions.dynamics.sample import TurnSample
from accom_bayes.results import Result, number
from accom_bayes.sentences import capital, side
from accom_bayes.statement import Statement

_BANDS = ((1, 2), (3, 6), (7, 14), (15, 30))  # of turns since the partner's last use
_NEVER = 10**9  # the distance to a use that there is not
_EXACT = 60  # positions that are matched exactly; later ones, by their doublings
_FEWEST = 5  # clusters with a first use, after hearing the word and without
# For each term, the labels that its family of comparisons runs over.
_FAMILIES = {
    "adoption": ["direction"],
    "later_use": ["direction"],
    "net_adoption": ["direction"],
    "lasting_adoption": ["direction", "lag"],
}
_MEANING = (
    "`adoption` is the log of how many times as often a speaker first uses a word, in that "
    "conversation, once the partner has, as one who has not heard it does at the same position and "
    "length. `later_use` is the same for the partner's use in later turns, which can have caused "
    "nothing. `net_adoption` sets as many turns before against them. Adoption is clear only if "
    "that is too, so it is hidden where the partner takes words up as readily. Copied runs are out."
)


def adoption(sample: TurnSample, uses: np.ndarray, words: tuple[str, ...]) -> Result:
    """`uses` is (turn, word): whether it occurs there."""
    if sample.few_people:
        raise TooLittleData(f"It needs {MIN_CLUSTERS} independent conversations.")
    at_risk = pd.concat(
        [turns_at_risk(sample, used).assign(word=n) for n, used in enumerate(uses.T)],
        ignore_index=True,
    )
    estimates = [
        each.labelled(direction=direction)
        for direction, rows in directions(at_risk)
        for each in _estimates(in_cells(rows), sample.bootstrap)
    ]
    estimates = [
        replace(each, details={"ratio": np.exp(each.mean)})
        for term, by in _FAMILIES.items()
        for each in as_confirmed_family(select(estimates, term=term), by)
    ]
    counts, ordered, said = _counts(at_risk, words), [], []
    for direction, rows in directions(counts):
        ordered += (own := select(estimates, direction=direction))
        said.append(_sentence(direction, [each.row() for each in own], rows))
    return Result("Adoption", {"estimates": as_table(ordered), "words": counts}, said, [_MEANING])


def turns_at_risk(sample: TurnSample, used: np.ndarray) -> pd.DataFrame:
    """Each speaker's turns up to their first use of one word. `used` marks the turns that have it.

    Returns
    -------
    The sample's rows, with `tokens` and:
    first : whether this turn is the speaker's first use.
    since, until : how many turns lie back to anyone else's last use, and on to their next.
    room : how many turns lie between this one and the nearer end of the conversation.
    """
    turns, used = sample.turns, used & sample.turns.usable
    position, conversation = pd.Series(turns.position), turns.conversation
    not_used_before = pd.Series(used).groupby(turns.voice).cumsum() == used
    last_use = position.where(used).groupby(conversation).ffill().groupby(conversation).shift()
    rows = sample.rows.assign(first=used[sample.rows.index])
    rows["since"] = (position - last_use).fillna(_NEVER)
    rows = rows[not_used_before[rows.index] & (turns.own.tokens[rows.index] > 0)]
    # The next use by anyone else is the next of all; or if that is the speaker's own, the first
    # after it at which the speaker changes. These are places in `uses`, whose length means none.
    uses = np.flatnonzero(used)
    voice = np.append(turns.voice[uses], -1)
    next_use = np.searchsorted(uses, rows.index, "right")
    changes = np.flatnonzero(np.diff(voice)) + 1
    next_change = np.append(changes, len(uses))[np.searchsorted(changes, next_use, "right")]
    by_other = np.where(voice[next_use] == rows["voice"], next_change, next_use)
    other_row = np.append(uses, 0)[by_other]
    exists = (by_other < len(uses)) & (conversation[other_row] == rows["conversation"])
    return rows.assign(
        until=np.where(exists, other_row - rows.index, _NEVER),
        room=np.minimum(rows["position"], turns.remaining[rows.index]),
        tokens=turns.own.tokens[rows.index],
    )


def in_cells(rows: pd.DataFrame) -> pd.DataFrame:
    """With a `cell` for each word, stratum, position and length. Those with no use say nothing."""
    # A script has its words at exact positions. Few conversations reach the late ones.
    late = _EXACT + np.log2(rows["position"] + 1).astype(int)
    position = rows["position"].where(rows["position"] < _EXACT, late)
    length = np.log2(rows["tokens"] + 1).astype(int)
    cell = rows.groupby([rows["word"], rows["stratum"], position, length]).ngroup().to_numpy()
    return rows.assign(cell=cell)[np.bincount(cell, rows["first"])[cell] > 0]


def _estimates(rows: pd.DataFrame, bootstrap: Bootstrap) -> Iterator[Estimate]:
    """One side's terms, or none if it has too few first uses."""
    adopted = _against_unheard(rows, 1, _NEVER - 1, bootstrap)
    later, net = _against_later_use(rows, 1, _NEVER - 1, bootstrap)
    if adopted is None or later is None or net is None:
        return
    yield replace(adopted, confirmed_by=(net,)).labelled(term="adoption")
    yield later.labelled(term="later_use")
    yield net.labelled(term="net_adoption")
    for low, high in _BANDS:
        if (band := _against_unheard(rows, low, high, bootstrap)) is not None:
            _, net = _against_later_use(rows, low, high, bootstrap)
            # If too few conversations are long enough to look so far both ways, it is unclear.
            band = replace(band, signs=()) if net is None else replace(band, confirmed_by=(net,))
            yield band.labelled(term="lasting_adoption", lag=low, last_lag=high)


def _against_unheard(
    rows: pd.DataFrame, low: int, high: int, bootstrap: Bootstrap
) -> Estimate | None:
    """First uses `low` to `high` turns after the partner's, against those with none before."""
    heard, unheard = rows["since"].between(low, high), rows["since"] == _NEVER
    if min(rows["cluster"][rows["first"] & each].nunique() for each in (heard, unheard)) < _FEWEST:
        return None
    draws = log_rate_ratio(rows, heard, unheard, bootstrap)
    return None if draws is None else Estimate(draws, BOOTSTRAP, signs=(POSITIVE,))


def _against_later_use(
    rows: pd.DataFrame, low: int, high: int, bootstrap: Bootstrap
) -> tuple[Estimate, Estimate] | tuple[None, None]:
    """The log ratio for the partner's use `low` to `high` turns later, and the net: that for as
    many turns earlier, less this."""
    # Looking back and looking on must cover as many turns, so neither goes past the nearer end.
    has_room, reach = rows["room"] >= low, np.minimum(rows["room"], high)
    earlier, later = (
        log_rate_ratio(rows, distance.between(low, reach), has_room & (distance > reach), bootstrap)
        for distance in (rows["since"], rows["until"])
    )
    if earlier is None or later is None:
        return None, None
    return Estimate(later, BOOTSTRAP), Estimate(earlier - later, BOOTSTRAP, signs=(POSITIVE,))


def _counts(at_risk: pd.DataFrame, words: tuple[str, ...]) -> pd.DataFrame:
    """By direction and word: first uses, and how many of them came after the partner's."""
    uses = at_risk[["direction"]].assign(
        word=np.array(words)[at_risk["word"]],
        first_uses=at_risk["first"],
        after_hearing=at_risk["first"] & (at_risk["since"] < _NEVER),
    )
    return uses.groupby(["direction", "word"], observed=True).sum().reset_index()


def _sentence(direction: str, rows: list[dict[str, Any]], counts: pd.DataFrame) -> str:
    who = side(direction)
    if not rows:
        return (
            f"{capital(who)} first uses these words {counts['first_uses'].sum():,} times, "
            f"{counts['after_hearing'].sum():,} of them after the partner has. Adoption needs "
            f"{_FEWEST} people with each kind of use, at like positions: give more words."
        )
    ever, later, _, *bands = rows
    ratio, lower, upper = (number(np.exp(ever[k])) for k in ("estimate", "lower", "upper"))
    said = (
        f"Once the partner has used one of these words, {who} first uses it {ratio} times as often "
        f"as one who has not heard it (95% interval {lower} to {upper})."
    )
    if ever["verdict"] != POSITIVE:
        if ever["lower"] <= 0:
            return f"{said} So adoption is not shown."
        return (
            f"{said} But the partner's later use, at {number(later['ratio'])} times, does not "
            "clearly go with it less. A shared topic could explain that, so adoption is not shown."
        )
    findings = find(rows[:3], ["adopts"])
    said += f" The partner's later use goes with it less, so {claim(*findings)}."
    lasting = "How long it lasts is unclear."
    if clear := [f"{b['lag']}-{b['last_lag']}" for b in bands if b["verdict"] == POSITIVE]:
        lasting = f"It is still clear {clear[-1]} turns after the last use."
    return Statement(f"{said} {lasting}", *findings)
