"""What a comparison estimates: one part for each measure and term, in every arm."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, product
from math import sqrt
from statistics import fmean

from accom_bayes.analysis import Analysis
from accom_bayes.bayes.contrasts import GAP_TERMS, Contrast, between_groups
from accom_bayes.bayes.terms import Terms
from accom_bayes.bayes.wording import amount
from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.findings import PAIR
from accom_bayes.findings.unclear import rise_excluded, what_is_excluded
from accom_bayes.inference.estimate import Estimate, select
from accom_bayes.inference.precision import conversation_sd
from accom_bayes.pairs.saved import by_measure
from accom_bayes.pairs.uptake import SCORES
from accom_bayes.questions.arms import Arms
from accom_bayes.questions.equal_lengths import at_equal_lengths, lengths_differ, were_cut
from accom_bayes.questions.gate import Watched
from accom_bayes.questions.sides import with_sides_pooled
from accom_bayes.sentences import listed, side

WATCHED_MEASURES = ("cosine", "function_words", "words")  # by a release check, unless it is told
WHEN_CUT = "in replies cut to equal lengths"


@dataclass(frozen=True)
class Part:
    """One term, or both of the gap's, in each of the `arms`; or its `failure`, saying why not.

    Where replies were cut to equal lengths, it holds for the `only` side that was cut, and `uncut`
    may have the same part on whole replies. `cut` says, for each arm, whether it was cut.

    `contrasts` has one for each two arms, side and term. Where the sides are pooled, those of each
    side alone are in `by_side`.
    """

    measure: str
    term: str | None
    arms: list[Terms] = field(default_factory=list)
    contrasts: list[Contrast] = field(default_factory=list)
    by_side: list[Contrast] = field(default_factory=list)
    failure: str = ""
    only: str | None = None
    uncut: "Part | None" = None
    cut: tuple[bool, ...] = ()

    @classmethod
    def of(
        cls, arms: Arms, term: str | None, direction: str | None, uptakes: bool = False
    ) -> "Part":
        """With `uptakes`, reversed and net uptake are estimated too, though not contrasted."""
        contrasted = [term] if term else GAP_TERMS
        try:
            each_arm = arms.terms(SCORES if uptakes else contrasted)
            if direction == PAIR:
                each_arm = [*map(with_sides_pooled, each_arm)]
            pairs = combinations(zip(arms.names, each_arm, strict=True), 2)
            every = [
                Contrast.of(contrast.names, contrast.directions, [difference])
                for (a, old), (b, new) in pairs
                for contrast in between_groups(
                    new, old, (b, a), {}, contrasted, at_least_pooled=True
                )
                for difference in contrast.differences
            ]
        except TooLittleData as reason:
            return cls(arms.measure, term, failure=str(reason))
        contrasts = [c for c in every if not direction or set(c.directions) == {direction}]
        if not contrasts:
            whose = f" by {side(direction)}" if direction else ""
            return cls(arms.measure, term, failure=f"Too few replies{whose} could be used.")
        by_side = [c for c in every if direction == PAIR and PAIR not in c.directions]
        return cls(arms.measure, term, each_arm, contrasts, by_side)

    @property
    def scope(self) -> str:
        """In plain words, what was measured."""
        return ", ".join([self.arms[0].provenance.level, *[WHEN_CUT] * any(self.cut)])

    def cell(self, direction: str, term: str) -> list[Estimate]:
        """That estimate, from each arm that has it."""
        return [
            e for arm in self.arms for e in select(arm.estimates, direction=direction, term=term)
        ]

    def on_unclear(self, what: str, unclear: list[Contrast]) -> str:
        """What these contrasts, of one side and term, exclude."""
        differences = [each.differences[0] for each in unclear]
        return what_is_excluded(what, differences, *self._scale(unclear[0]))

    def on_limit(self, limit: float, checks: int) -> str:
        """The same for the one rise that it has among so many `checks`."""
        (contrast,) = self.contrasts
        what = f"{self.term} ({self.scope})"
        # A check is one-sided, so two of them have the risk of one two-sided comparison.
        rise = replace(contrast.differences[0], family=max(checks // 2, 1))
        return rise_excluded(what, rise, limit, *self._scale(contrast))

    def _scale(self, contrast: Contrast) -> tuple[int, float, str]:
        """All the arms' conversations, their pooled sd for one, and what is counted, in words."""
        sizes, units = zip(*(amount(arm.provenance) for arm in self.arms), strict=True)
        variances = [
            conversation_sd(own, size) ** 2
            for arm, size in zip(self.arms, sizes, strict=True)
            for own in arm.estimates
            if own["direction"] in contrast.directions and own["term"] in contrast.draws
        ]
        return sum(sizes), sqrt(fmean(variances)), units[0]

    def estimates(self, names: list[str]) -> list[Estimate]:
        """Those of each arm, whose `names` these are."""
        return [
            replace(each, details={"measure": self.measure}).labelled(group=name)
            for name, terms in zip(names, self.arms, strict=True)
            for each in terms.estimates
            if self.only in (None, PAIR, each["direction"])
        ]

    def watched(self) -> Watched:
        """For a part of one direction."""
        rises = self._rise(), (self.uncut or self)._rise()
        return Watched(self.measure, str(self.term), *rises, longer=any(self.cut[1:]))

    def _rise(self) -> Estimate | None:
        """B minus A, less what strangers alone give."""
        if self.failure:
            return None
        ((rise,),) = (contrast.differences for contrast in self.contrasts)
        return Estimate(rise.draws - (rise.placebo or 0), rise.method)


@dataclass(frozen=True)
class Inputs:
    """An analysis an arm, or one with its column of arms. A check may take `several` measures."""

    analyses: list[Analysis]
    by: str | None
    groups: list[str] | None
    several: bool

    @cached_property
    def levels(self) -> list[Arms]:
        """The arms, for each measure that is compared."""
        return [Arms.of(each, self.by, self.groups) for each in self._by_measure()]

    def following(
        self, terms: Sequence[str], direction: str | None, gated: bool, randomised: bool
    ) -> Iterator[Part]:
        """The parts for uptake or mirroring, each side's at equal lengths."""
        cut = {name: self._at_equal_lengths(name, gated) for name in self._sides(direction)}
        for name, levels in cut.items() if any(cut.values()) else [(direction, None)]:
            versions = zip(self.levels, levels or self.levels, strict=True)
            for (whole, arms), term in product(versions, terms):
                uptakes = term == "uptake" and (randomised or not (gated or len(terms) == 1))
                part = Part.of(arms, term, name, uptakes)
                uncut = Part.of(whole, term, name) if gated and levels else None
                only = name if any(cut.values()) else None
                yield replace(part, only=only, uncut=uncut, cut=were_cut(whole, arms, name))

    def _at_equal_lengths(self, direction: str, gated: bool) -> list[Arms] | None:
        """`levels`, with that side's replies cut; or None if none are.

        Pooled sides are each cut apart: a reply must be set beside all of the turn that it heard.
        """
        if direction != PAIR:
            analyses = at_equal_lengths(self.analyses, self.levels[0], direction, prompts_too=gated)
            return replace(self, analyses=analyses).levels if analyses else None
        cut = {name: self._at_equal_lengths(name, gated) for name in self.levels[0].sides}
        if not any(cut.values()):
            return None
        return [
            whole.with_replies_of({name: (own or self.levels)[n] for name, own in cut.items()})
            for n, whole in enumerate(self.levels)
        ]

    def unequal(self, direction: str | None) -> list[str]:
        """A saved table has no text to cut."""
        if all(each.has_turns for each in self.analyses):
            return []
        arms = listed(self.levels[0].names)
        return [
            f"Replies by {side(name)} differ in length between {arms}, and shorter ones keep "
            "closer to the prompt. To compare them at equal lengths, give the conversations."
            for name in self._sides(direction)
            if lengths_differ(self.levels[0], name)
        ]

    def _sides(self, direction: str | None) -> list[str]:
        return [direction] if direction else self.levels[0].sides

    def _by_measure(self) -> list[list[Analysis]]:
        first = self.analyses[0]
        if not self.several or first.plan.extractor is not None or len(first.plan.measure) == 1:
            if len(first.measures) > 1:
                raise InputError("Compare on one measure at a time.")
            return [self.analyses]
        names = [measure.name for measure in first.measures] if first.plan.measure else []
        for saved in (each for each in self.analyses if not each.has_turns):
            names = names or list(by_measure(saved.table))  # it has only its own
        every = [each.vary(measure=names or WATCHED_MEASURES) for each in self.analyses]
        for analysis in every:
            analysis.read_words()
        return [[each.for_measure(name) for each in every] for name in names or WATCHED_MEASURES]
