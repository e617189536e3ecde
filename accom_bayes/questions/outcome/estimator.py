"""Each outcome's estimates: for single replies, for conversations, and corrected for noise."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from accom_bayes.errors import TooLittleData
from accom_bayes.findings.columns import BY_TURN, CORRECTED, OBSERVED, WITHIN_PERSON
from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.clusters import MIN_CLUSTERS, PEOPLE
from accom_bayes.inference.estimate import BOOTSTRAP, Estimate
from accom_bayes.pairs.designs import design_of_table
from accom_bayes.pairs.gaps import directions
from accom_bayes.questions.outcome import columns, moderation
from accom_bayes.questions.outcome.calibration import associations
from accom_bayes.questions.outcome.columns import Outcome
from accom_bayes.questions.outcome.observed import Observations
from accom_bayes.questions.outcome.reliability import reliabilities
from accom_bayes.questions.outcome.sample import RatedSample

_CALIBRATED = f"{BOOTSTRAP}, calibrated"
_NEGLIGIBLE = 0.05

type Labels = dict[str, Any]


@dataclass
class Estimator:
    """It collects what is estimated from one table of `pairs`, and counts what is left out.

    `moderator` has a value for each pair. An estimate's labels are its `outcome`, the side that
    the outcome is of, if any, the `direction` whose alignment it takes, and its `term`.
    """

    pairs: pd.DataFrame
    moderator: pd.Series | None
    bootstrap: Bootstrap
    estimates: list[Estimate] = field(default_factory=list)
    moderated: list[Estimate] = field(default_factory=list)
    fifths: list[pd.DataFrame] = field(default_factory=list)
    reliability: pd.DataFrame = field(default_factory=pd.DataFrame)
    left_out: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def add_replies(self, ratings: Outcome, alignment: pd.Series, controls: list[str]) -> None:
        """Compare each side's rated replies with its others in the same conversation or stretch."""
        for direction, pairs in directions(design_of_table(self.pairs).clustered(self.pairs)):
            rows = pairs.filter(["cluster", *PEOPLE]).assign(
                outcome=ratings.by_reply,
                alignment=alignment.reindex(pairs.index),
                level=pairs.groupby(list(pairs.filter(["conversation", "stretch"]))).ngroup(),
            )
            seen = Observations.of(rows, columns.reply_controls(pairs, controls).to_numpy())
            labels = {"outcome": ratings.name, "outcome_of": "", "direction": direction}
            measured = int(rows["alignment"].count())
            if seen and self._add(seen, labels, BY_TURN, ratings):
                self._add_fifths(seen, labels)
                self._add_moderation(seen, self.moderator, labels, "replies")
                lacking = f"replies that lack {ratings.name} or a control"
                self.left_out[lacking] += measured - len(seen.rows)
            else:
                why = f"replies by a side with too few differing values of {ratings.name}"
                self.left_out[why] += int(rows["outcome"].count())

    def add_conversations(self, sample: RatedSample, outcomes: list[Outcome]) -> None:
        """The observed associations, and the corrected ones of the sides that are reliable."""
        try:
            spread = sample.alignment.spread_draws(sample.conversations, self.bootstrap)
            self.reliability = reliabilities(sample.alignment, spread, sample.sides)
        except TooLittleData:
            spread = None
        for ratings in outcomes:
            for whose in ratings.values:
                is_observed = self._add_observed(sample, ratings, whose)
                if is_observed and spread is not None and self.reliability["enough"].any():
                    self._add_corrected(sample, ratings, whose, spread)

    def _add_observed(self, sample: RatedSample, ratings: Outcome, whose: str) -> bool:
        """The pair's alignment, and then each side's alone. False if there are too few values."""
        rated = sample.conversations.assign(outcome=ratings.scores(whose), level=0)
        name = f"{ratings.name} for {whose}" if whose else ratings.name
        for direction, alignment in sample.measured.items():
            seen = Observations.of(rated.assign(alignment=alignment), sample.controls)
            labels = {"outcome": ratings.name, "outcome_of": whose, "direction": direction}
            is_estimated = seen is not None and self._add(seen, labels, OBSERVED, ratings)
            if direction != sample.headline:
                continue
            if seen is None or not is_estimated:
                self.notes.append(
                    f"{name} is not related to whole conversations: too few have it, or it varies "
                    f"among under {MIN_CLUSTERS} that share no person."
                )
                return False
            self.left_out[f"conversations that lack {name}"] += len(rated) - len(seen.rows)
            self._add(seen.within(self._people(whose)), labels, WITHIN_PERSON, ratings)
            if not any(each["outcome"] == ratings.name for each in self._turn_estimates):
                self._add_fifths(seen, labels)
                if self.moderator is not None:
                    values = moderation.by_conversation(self.pairs, self.moderator, whose)
                    self._add_moderation(seen, values, labels, "conversations")
        return True

    def _add_corrected(
        self, sample: RatedSample, ratings: Outcome, whose: str, spread: np.ndarray
    ) -> None:
        rated = sample.conversations.assign(outcome=ratings.coded(whose))
        ordered = ratings.type != "continuous"
        try:
            by_side, both = associations(
                sample.alignment, spread, rated, sample.controls, ordered, self.bootstrap
            )
        except TooLittleData as reason:
            self.notes.append(f"{ratings.name} has no corrected association. {reason}")
            return
        reliable = zip(sample.sides, by_side.T, self.reliability["enough"], strict=True)
        by_direction = {sample.headline: both} | {
            side: draws for side, draws, enough in reliable if enough
        }
        sd = np.nan if ordered else rated["outcome"].std(ddof=0)
        for direction, draws in by_direction.items():
            labels = {"outcome": ratings.name, "outcome_of": whose, "direction": direction}
            details = {"in_units": draws.mean() * sd}
            self.estimates.append(
                Estimate(
                    draws, _CALIBRATED, labels | {"term": CORRECTED}, _NEGLIGIBLE, details=details
                )
            )

    @property
    def _turn_estimates(self) -> list[Estimate]:
        return [each for each in self.estimates if each["term"] == BY_TURN]

    def _people(self, whose: str) -> pd.Series:
        """By conversation, a number that those with the same raters share.

        A side's outcome is its speakers'. A whole conversation's may be anyone's, so all of its
        people who repeat must be the same. Without `PEOPLE`, a cluster always has the same people.
        """
        pairs = self.pairs
        if PEOPLE[0] not in pairs:
            return pairs.groupby("conversation")["cluster"].first()
        own = pairs[pairs["direction"] == whose] if whose else pairs
        own = own[["conversation", *(PEOPLE[:1] if whose else PEOPLE)]]
        present = own.melt("conversation", value_name="person")[["conversation", "person"]]
        present = present[present["person"] >= 0].drop_duplicates()
        repeating = present[present.duplicated("person", keep=False)]
        raters = repeating.groupby("conversation")["person"].agg(frozenset)
        numbers = pd.Series(pd.factorize(raters)[0], raters.index)
        numbers = numbers.reindex(pairs["conversation"].unique(), fill_value=-1)
        return numbers.where(numbers >= 0, -1 - np.arange(len(numbers)))  # each of these is alone

    def _add(self, seen: Observations, labels: Labels, term: str, ratings: Outcome) -> bool:
        if (draws := seen.draws(self.bootstrap)) is None:
            return False
        in_units = draws.mean() * seen.outcome_sd if ratings.has_units else np.nan
        details = {"in_units": in_units, "size": len(seen.rows)}
        self.estimates.append(Estimate(draws, BOOTSTRAP, labels | {"term": term}, details=details))
        return True

    def _add_fifths(self, seen: Observations, labels: Labels) -> None:
        means = seen.fifths(self.bootstrap)
        self.fifths.append(means.assign(**labels)[[*labels, *means]])

    def _add_moderation(
        self, seen: Observations, values: pd.Series | None, labels: Labels, unit: str
    ) -> None:
        if values is None:
            return
        estimates, lacking = moderation.estimates(seen, values, self.bootstrap)
        self.moderated += [each.labelled(**labels) for each in estimates]
        why = f"{unit} from the moderation of {labels['outcome']} (no {values.name}, or a rare one)"
        self.left_out[why] += lacking
