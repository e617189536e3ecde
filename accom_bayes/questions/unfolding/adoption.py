"""Whether a speaker is likelier to use a word for the first time once the partner has.

A word that suits a conversation draws both speakers, in either order. So the partner's use in the
turns just before is set against their use in as many turns just after.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from accom_bayes.errors import TooLittleData
from accom_bayes.findings import claim, find
from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.inference.verdict import POSITIVE, UNCLEAR
from accom_bayes.intervals import describe
from accom_bayes.pairs.gaps import directions
from accom_bayes.questions.unfolding.course import Course
from accom_bayes.results import Result, number
from accom_bayes.sentences import capital, side
from accom_bayes.statement import Statement
from accom_bayes.verdict import verdict

_BANDS = ((1, 2), (3, 6), (7, 14), (15, 30))  # of turns since the partner's last use
_NEVER = 10**9
_EXACT = 60  # positions that are matched exactly; later ones, by their doublings
_FEWEST = 5  # first uses, after hearing the word and without
_GROUPS, _DRAWS = 200, 2000
_MEANING = (
    "`adoption` is the log of how many times as often a speaker first uses a word, in that "
    "conversation, once the partner has, as one who has not heard it does at the same position and "
    "length. `later_use` is the same for the partner's use in later turns, which can have caused "
    "nothing. `net_adoption` sets as many turns before against them. Adoption is clear only if "
    "that is too, so it is hidden where the partner takes words up as readily. Copied runs are out."
)


def adoption(course: Course, uses: np.ndarray, words: tuple[str, ...]) -> Result:
    """`uses` says by turn and word whether it occurs."""
    if course.few:
        raise TooLittleData(f"It needs {MIN_CLUSTERS} independent conversations.")
    risks = pd.concat([_at_risk(course, used).assign(word=n) for n, used in enumerate(uses.T)])
    counts = (
        risks.assign(
            word=np.array(words)[risks["word"]], heard=risks["first"] & (risks["since"] < _NEVER)
        )
        .groupby(["direction", "word"], observed=True)[["first", "heard"]]
        .sum()
        .set_axis(["first_uses", "after_hearing"], axis=1)
    )
    found, said, rng = [], [], course.rng()
    for direction, rows in (sides := list(directions(risks))):
        each = list(_terms(_Ratios.of(rows, rng), len(sides) - 1))
        found += [row | {"direction": direction, "ratio": np.exp(row["estimate"])} for row in each]
        said.append(_sentence(direction, each, counts.loc[direction].sum()))
    estimates = pd.DataFrame(found, columns=None if found else ["direction", "term"])
    tables = {"estimates": estimates, "words": counts.reset_index()}
    return Result("Adoption", tables, said, [_MEANING])


def _at_risk(course: Course, used: np.ndarray) -> pd.DataFrame:
    """Each speaker's turns up to their first use, with the distance to anyone else's uses."""
    turns, used = course.turns, used & course.turns.usable
    position, talk = pd.Series(turns.position), turns.conversation
    fresh = pd.Series(used).groupby(turns.voice).cumsum() == used
    since = position - position.where(used).groupby(talk).ffill().groupby(talk).shift()
    rows = course.rows.assign(first=used[course.rows.index], since=since.fillna(_NEVER))
    rows = rows[fresh[rows.index] & (turns.own.tokens[rows.index] > 0)]
    # The next use by anyone else: the next one, or if that is the speaker's, the next change.
    at = np.flatnonzero(used)
    voice, following = np.append(turns.voice[at], -1), np.searchsorted(at, rows.index, "right")
    changes = np.flatnonzero(np.diff(voice)) + 1
    change = np.append(changes, len(at))[np.searchsorted(changes, following, "right")]
    other = np.append(at, 0)[
        index := np.where(voice[following] == rows["voice"], change, following)
    ]
    near = (index < len(at)) & (talk[other] == rows["conversation"])
    return rows.assign(
        until=np.where(near, other - rows.index, _NEVER),
        room=np.minimum(rows["position"], turns.remaining[rows.index]),
        tokens=turns.own.tokens[rows.index],
    )


@dataclass(frozen=True)
class _Ratios:
    """Mantel-Haenszel ratios of the rate of first uses, under one Bayesian bootstrap of people."""

    rows: pd.DataFrame
    weights: np.ndarray
    rng: np.random.Generator

    @classmethod
    def of(cls, rows: pd.DataFrame, rng: np.random.Generator) -> "_Ratios":
        # A script has its words at exact positions. Few conversations reach the late ones.
        late = _EXACT + np.log2(rows["position"] + 1).astype(int)
        position = rows["position"].where(rows["position"] < _EXACT, late)
        length = np.log2(rows["tokens"] + 1).astype(int)
        cell = rows.groupby([rows["word"], rows["stratum"], position, length]).ngroup().to_numpy()
        rows = rows.assign(cell=cell)[np.bincount(cell, rows["first"])[cell] > 0]
        rows = rows.assign(cell=pd.factorize(rows["cell"])[0], unit=rows["unit"] % _GROUPS)
        return cls(rows, rng.standard_exponential((_DRAWS, _GROUPS), np.float32), rng)

    def __call__(self, exposed: pd.Series, other: pd.Series) -> np.ndarray:
        rows, shape = self.rows, (_GROUPS, self.rows["cell"].max() + 1)
        sums = (
            sparse.coo_array((rows[n] * chosen, (rows["unit"], rows["cell"])), shape, np.float32)
            for chosen in (exposed, other)
            for n in ("first", "tokens")
        )
        uses, words, other_uses, other_words = (self.weights @ each.toarray() for each in sums)
        share = words / np.maximum(words + other_words, 1e-12)
        # Half an event on each side, as Jeffreys's prior adds.
        usual = ((uses + other_uses) * share).sum(axis=1) / (uses + other_uses).sum(axis=1).clip(
            1e-12
        )
        half = self.rng.gamma(0.5, size=(2, _DRAWS))
        above = (uses * (1 - share)).sum(axis=1) + half[0] * (1 - usual)
        return np.log(
            above.clip(1e-9) / ((other_uses * share).sum(axis=1) + half[1] * usual).clip(1e-9)
        )

    def enough(self, chosen: pd.Series) -> bool:
        return self.rows["unit"][self.rows["first"] & chosen].nunique() >= _FEWEST


def _terms(ratio: _Ratios, comparisons: int) -> Iterator[dict[str, Any]]:
    since, until, room = (ratio.rows[name] for name in ("since", "until", "room"))
    unheard = since == _NEVER
    if not (ratio.enough(~unheard) and ratio.enough(unheard)):
        return

    def against_later(low: int, high: int) -> tuple[np.ndarray, np.ndarray]:
        inside, reach = room >= low, np.minimum(room, high)
        before, after = (inside & d.between(low, reach) for d in (since, until))
        return ratio(before, inside & (since > reach)), ratio(after, inside & (until > reach))

    before, after = against_later(1, _NEVER - 1)
    net = describe(before - after)
    yield _judged(describe(ratio(~unheard, unheard)), net, comparisons) | {"term": "adoption"}
    yield (later := describe(after)) | {"term": "later_use", "verdict": verdict(later, comparisons)}
    yield _judged(net, net, comparisons) | {"term": "net_adoption"}
    for low, high in _BANDS:
        if ratio.enough(band := since.between(low, high)):
            row, net = (
                describe(ratio(band, unheard)),
                describe(np.subtract(*against_later(low, high))),
            )
            labels = {"term": "lasting_adoption", "lag": low, "last_lag": high}
            yield _judged(row, net, len(_BANDS) * max(comparisons, 1)) | labels


def _judged(row: dict[str, float], net: dict[str, float], comparisons: int) -> dict[str, Any]:
    clear = verdict(row, comparisons) == verdict(net, comparisons) == POSITIVE
    return row | {"verdict": POSITIVE if clear else UNCLEAR}


def _sentence(direction: str, rows: list[dict[str, Any]], counts: pd.Series) -> str:
    who = side(direction)
    if not rows:
        return (
            f"{capital(who)} first uses these words {counts['first_uses']:,} times, "
            f"{counts['after_hearing']:,} of them after the partner has. Adoption needs {_FEWEST} "
            "people with each kind of use: give more words."
        )
    whole, later, _, *bands = rows
    ratio, lower, upper = (number(np.exp(whole[k])) for k in ("estimate", "lower", "upper"))
    said = (
        f"Once the partner has used one of these words, {who} first uses it {ratio} times as often "
        f"as one who has not heard it (95% interval {lower} to {upper})."
    )
    if whole["verdict"] != POSITIVE:
        if whole["lower"] <= 0:
            return f"{said} So adoption is not shown."
        control = number(np.exp(later["estimate"]))
        return (
            f"{said} But the partner's later use, at {control} times, does not clearly go with it "
            "less. A shared topic could explain that, so adoption is not shown."
        )
    found = find([row | {"direction": direction} for row in rows[:3]], ["adopts"])
    said += f" The partner's later use goes with it less, so {claim(*found)}."
    if clear := [f"{b['lag']}-{b['last_lag']}" for b in bands if b["verdict"] == POSITIVE]:
        return Statement(f"{said} It is still clear {clear[-1]} turns after the last use.", *found)
    return Statement(f"{said} How long it lasts is unclear.", *found)
