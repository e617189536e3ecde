"""What a comparison estimates: one part for each measure and term, in both arms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

from accom_bayes.analysis import Analysis
from accom_bayes.bayes.contrasts import GAP_TERMS, Contrast, between_groups
from accom_bayes.bayes.terms import Terms
from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.inference.estimate import Estimate
from accom_bayes.pairs.saved import by_measure
from accom_bayes.pairs.uptake import SCORES
from accom_bayes.questions.arms import Arms
from accom_bayes.questions.equal_lengths import at_equal_lengths, lengths_differ, were_cut
from accom_bayes.questions.gate import Watched
from accom_bayes.sentences import side

WATCHED_MEASURES = ("cosine", "function_words", "words")  # by a release check, unless it is told


@dataclass(frozen=True)
class Part:
    """One term, or both of the gap's, in each of the `arms`; or its `failure`, saying why not.

    Where replies were cut to equal lengths, it holds for the `only` side that was cut, and `uncut`
    may have the same part on whole replies. `cut` says, for A and B, whose replies were cut.
    """

    measure: str
    term: str | None
    arms: list[Terms] = field(default_factory=list)
    contrasts: list[Contrast] = field(default_factory=list)
    failure: str = ""
    only: str | None = None
    uncut: "Part | None" = None
    cut: tuple[bool, ...] = (False, False)

    @classmethod
    def of(
        cls, arms: Arms, term: str | None, direction: str | None, uptakes: bool = False
    ) -> "Part":
        """With `uptakes`, reversed and net uptake are estimated too, though not contrasted."""
        contrasted = [term] if term else GAP_TERMS
        try:
            old, new = arms.terms(SCORES if uptakes else contrasted)
            contrasts = between_groups(new, old, (arms.names[1], arms.names[0]), {}, contrasted)
        except TooLittleData as reason:
            return cls(arms.measure, term, failure=str(reason))
        if direction:
            contrasts = [each for each in contrasts if set(each.directions) == {direction}]
        if not contrasts:
            whose = f" by {side(direction)}" if direction else ""
            return cls(arms.measure, term, failure=f"Too few replies{whose} could be used.")
        return cls(arms.measure, term, [old, new], contrasts)

    def estimates(self, names: list[str]) -> list[Estimate]:
        """Those of each arm, whose `names` these are."""
        return [
            replace(each, details={"measure": self.measure}).labelled(group=name)
            for name, terms in zip(names, self.arms, strict=True)
            for each in terms.estimates
            if self.only in (None, each["direction"])
        ]

    def watched(self) -> Watched:
        """For a part of one direction."""
        rises = self._rise(), (self.uncut or self)._rise()
        return Watched(self.measure, str(self.term), *rises, longer=self.cut[1])

    def _rise(self) -> Estimate | None:
        """B minus A, less what strangers alone give."""
        if self.failure:
            return None
        ((rise,),) = (contrast.differences for contrast in self.contrasts)
        return Estimate(rise.draws - (rise.placebo or 0), rise.method)


@dataclass(frozen=True)
class Inputs:
    """Two analyses, or one with the column that groups it. A check may take `several` measures."""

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
        cut = {
            name: at_equal_lengths(self.analyses, self.levels[0], name, prompts_too=gated)
            for name in self._sides(direction)
        }
        for name, analyses in cut.items() if any(cut.values()) else [(direction, None)]:
            levels = replace(self, analyses=analyses).levels if analyses else self.levels
            for (whole, arms), term in product(zip(self.levels, levels, strict=True), terms):
                uptakes = term == "uptake" and (randomised or not (gated or len(terms) == 1))
                part = Part.of(arms, term, name, uptakes)
                uncut = Part.of(whole, term, name) if gated and analyses else None
                only = name if any(cut.values()) else None
                yield replace(part, only=only, uncut=uncut, cut=were_cut(whole, arms, name))

    def unequal(self, direction: str | None) -> list[str]:
        """A saved table has no text to cut."""
        if all(each.has_turns for each in self.analyses):
            return []
        return [
            f"Replies by {side(name)} differ in length between A and B, and shorter ones keep "
            "closer to the prompt. To compare them at equal lengths, give the conversations."
            for name in self._sides(direction)
            if lengths_differ(self.levels[0], name)
        ]

    def _sides(self, direction: str | None) -> list[str]:
        old, new = (
            table["direction"].cat.remove_unused_categories() for table in self.levels[0].tables
        )
        return (
            [direction] if direction else [d for d in old.cat.categories if d in new.cat.categories]
        )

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
