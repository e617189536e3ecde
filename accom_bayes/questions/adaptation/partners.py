"""Partners' habits: whether people speak more as a partner does in that partner's other talk.

For speaker i with partner j, in each feature,

    said[i, j] = speaker[i] + stratum + share * said[j, i] + error

The instrument for what the partner said here is the partner's habit: their mean in conversations
that i has no part in (after Cohen Priva and Sanker). It owes nothing to this conversation's
topic, nor to the partner's following of i. The speaker's fixed effect removes like seeking like.
The partner's habitual length of turn is held fixed, since rates go with length.

It assumes that partners are not chosen for the occasion. If they were assigned at random, speakers
with a single partner need no fixed effect, and count too.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from accom_bayes.analysis import Analysis
from accom_bayes.errors import TooLittleData
from accom_bayes.inference.clusters import MIN_CLUSTERS, PEOPLE
from accom_bayes.inference.fixed_effects import demeaned
from accom_bayes.questions.adaptation.evidence import Evidence
from accom_bayes.questions.adaptation.heterogeneity import heterogeneity
from accom_bayes.questions.adaptation.shares import Residuals, periods
from accom_bayes.questions.adaptation.usage import Usage, usages
from accom_bayes.questions.sides import are_mere_labels
from accom_bayes.sentences import side

PARTNERS = "partners"
NEEDS = (
    f"Partners' habits need at least {MIN_CLUSTERS} identified people (--column person=NAME) who "
    "each talk with several others, in separate conversations."
)
_NO_HABIT = "replies from partners' habits, as the partner talks with no one else"
_UNMEASURED = "replies from partners' habits, as no words of their own were measured"
_ONE_PARTNER = "replies from partners' habits, as the speaker has no second partner with any"
_HALF_WEIGHT = 5  # the `Usage.amount` at which a conversation counts half as much as a long one
_SPEAKER, _PARTNER = PEOPLE


def have_habits(analysis: Analysis) -> bool:
    """Whether enough partners also talk with other people."""
    return _replies_to_habits(analysis, Evidence(PARTNERS)) is not None


def _replies_to_habits(
    analysis: Analysis, evidence: Evidence
) -> "tuple[_People, pd.DataFrame] | None":
    """Who speaks where, and the replies to partners who have habits; or None, if too few have."""
    if analysis.corpus.turns["person"].nunique() < MIN_CLUSTERS:
        return None
    people = _People.of(analysis)
    replies = people.replies(analysis.plan.window, evidence)
    return (people, replies) if replies[_PARTNER].nunique() >= MIN_CLUSTERS else None


def partners_habits(analysis: Analysis, randomised: bool) -> Evidence:
    evidence = Evidence(PARTNERS)
    if (usable := _replies_to_habits(analysis, evidence)) is None:
        raise TooLittleData(NEEDS)
    people, replies = usable
    measured, bootstrap = usages(analysis), analysis.bootstrap
    evidence.notes += measured[0].notes
    unmeasured = ~measured[0].amount[replies.index].any(axis=1)
    evidence.left_out[_UNMEASURED] += int(unmeasured.sum())
    sides = dict(list(replies.groupby("direction", observed=True)))
    split = {}
    if are_mere_labels(map(str, sides)):
        sides, split = {"all": replies}, sides

    for direction, own in sides.items():
        own = _comparable(own, randomised, evidence)
        for usage in measured if len(own) else ():
            residuals = people.residuals(usage, own.assign(period=0))
            if evidence.add_shares(residuals, bootstrap, direction) and usage is measured[0]:
                by_period = people.residuals(usage, own.assign(period=periods(own["turn"])))
                evidence.add("by_turn", by_period.by_turn(bootstrap), direction=direction)
                evidence.add("people", heterogeneity(residuals, bootstrap), direction=direction)
        if not any(each["direction"] == direction for each in evidence.tables.get("estimates", ())):
            evidence.reasons.append(_why_none(own, str(direction)))
    for direction, own in split.items():
        if len(own := _comparable(own, randomised, Evidence(PARTNERS))):
            residuals = people.residuals(measured[0], own.assign(period=0))
            evidence.add("by_side", residuals.overall(bootstrap), direction=direction)
    return evidence


def _comparable(replies: pd.DataFrame, randomised: bool, evidence: Evidence) -> pd.DataFrame:
    """With `effect`, the speaker's fixed effect. Those with one partner share one, or are out."""
    several = replies.groupby(_SPEAKER)[_PARTNER].transform("nunique") > 1
    if randomised:
        return replies.assign(effect=replies[_SPEAKER].where(several, -1))
    evidence.left_out[_ONE_PARTNER] += (~several).sum()
    return replies.assign(effect=replies[_SPEAKER])[several]


def _why_none(replies: pd.DataFrame, direction: str) -> str:
    if (partners := replies[_PARTNER].nunique()) < MIN_CLUSTERS:
        return (
            f"Partners' habits cannot show whether {side(direction)} adapts. That takes "
            f"{MIN_CLUSTERS} partners who talk with others too, each compared with another partner "
            f"of the same speaker's, and there are {partners}. If partners were assigned at "
            "random, --randomised lets speakers with a single partner count."
        )
    return (
        f"Partners' habits cannot show whether {side(direction)} adapts: what the partners say "
        "elsewhere does not clearly foretell what they say here."
    )


@dataclass(frozen=True)
class _People:
    """Who speaks where. A *voice* is one speaker in one conversation.

    Attributes
    ----------
    turns : `voice`, `turn`, `direction`, `stratum`, and `answers`: the voice answered, or -1.
    voices : `conversation`, `stratum` (with the role), and `person`. The unidentified each have a
        number of their own, but an AI model is one speaker throughout.
    """

    turns: pd.DataFrame
    voices: pd.DataFrame

    @classmethod
    def of(cls, analysis: Analysis) -> "_People":
        layout, person = analysis.layout, analysis.corpus.turns["person"].to_numpy()
        stratum = layout.strata(analysis.plan.within).whoever_is_given
        # Two people may go by one label, such as "student".
        voice = pd.Series(person).groupby([layout.voice, person]).ngroup().to_numpy()
        unidentified = person.max() + 2 + np.where(layout.direction == "model", -1, voice)
        turns = pd.DataFrame(
            {
                "voice": voice,
                "turn": layout.turn,
                "direction": layout.direction,
                "stratum": stratum * len(layout.direction.categories) + layout.direction.codes,
                "answers": np.append(voice, -1)[layout.partner],
                "conversation": layout.conversation,
                "person": np.where(person >= 0, person, unidentified),
            }
        )
        return cls(turns, turns.groupby("voice")[["conversation", "stratum", "person"]].first())

    def replies(self, window: tuple[int, float], evidence: Evidence) -> pd.DataFrame:
        """The turns that answer someone who also talks where the speaker has no part."""
        replies = self.turns[(self.turns["answers"] >= 0) & self.turns["turn"].between(*window)]
        partner = self.voices["person"].to_numpy()[replies["answers"]]
        replies = replies.rename(columns={"person": _SPEAKER}).assign(**{_PARTNER: partner})
        elsewhere = self._elsewhere(replies, np.ones((len(self.voices), 1)))[:, 0] > 0
        evidence.left_out[_NO_HABIT] += int((~elsewhere).sum())
        return replies[elsewhere]

    def residuals(self, usage: Usage, replies: pd.DataFrame) -> Residuals:
        """A row for each voice, partner, stratum and period of the `replies`."""
        groups = replies.groupby(["voice", "answers", "stratum", "period"], as_index=False)
        rows = groups.agg(
            **{name: (name, "first") for name in (*PEOPLE, "effect")},
            turn=("turn", "mean"),
            first_turn=("turn", "min"),
            last_turn=("turn", "max"),
        )
        rows["cluster"] = pd.factorize(rows[_PARTNER], sort=True)[0]
        at = replies.index.to_numpy()
        said, weight = _means(usage.values[at], usage.amount[at], groups.ngroup().to_numpy())
        voice = self.turns["voice"].to_numpy()
        spoken, spoken_weight = _means(usage.values, usage.amount, voice)
        length = _means(usage.length[:, None], np.ones((len(voice), 1)), voice)
        columns = [
            said,
            spoken[rows["answers"]],
            self._habits(rows, spoken, spoken_weight),
            self._habits(rows, *length),
        ]
        fixed = [
            rows[name] * (rows["period"].max() + 1) + rows["period"]
            for name in ("effect", "stratum")
        ]
        return Residuals.of(
            usage, rows, columns, weight * (spoken_weight[rows["answers"]] > 0), fixed
        )

    def _habits(self, rows: pd.DataFrame, values: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """(row, feature) means of the partner's other voices, from (voice, feature) values.

        They are taken from their strata's means, and shrunk as if by one more conversation.
        """
        stratum = self.voices["stratum"].to_numpy()
        deviations = np.hstack(
            [demeaned(values[:, [k]], stratum, weight[:, k]) for k in range(values.shape[1])]
        )
        return self._elsewhere(rows, weight * deviations) / (self._elsewhere(rows, weight) + 1)

    def _elsewhere(self, rows: pd.DataFrame, values: np.ndarray) -> np.ndarray:
        """(row, feature) sums of (voice, feature) values: the partner's, without the speaker."""
        person, conversation = (self.voices[name].to_numpy() for name in ("person", "conversation"))
        voice, ones = np.arange(len(person)), np.ones(len(person))
        voices_of = sparse.csr_array((ones, (person, voice)))
        held_in = sparse.csr_array((ones, (voice, conversation)))
        listener, met = (voices_of @ held_in @ held_in.T).nonzero()  # each voice that one meets
        size = person.max() + 1
        pair, pairs = pd.factorize(rows[_SPEAKER] * size + rows[_PARTNER])
        its_pair = pairs.get_indexer(listener.astype(np.int64) * size + person[met])
        at = its_pair[its_pair >= 0], met[its_pair >= 0]
        together = sparse.csr_array((np.ones(len(at[0])), at), (len(pairs), len(person)))
        left = (voices_of @ values)[rows[_PARTNER]] - (together @ values)[pair]
        return np.where(np.abs(left) < 1e-9, 0, left)


def _means(
    values: np.ndarray, amount: np.ndarray, group: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(group, feature) means of (turn, feature) values by their amounts, and weights for those."""
    members = sparse.csr_array((np.ones(len(group)), (group, np.arange(len(group)))))
    total = members @ amount
    return members @ (amount * values) / np.maximum(total, 1e-12), total / (total + _HALF_WEIGHT)
