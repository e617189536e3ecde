"""The uptakes' own models, for what a mean cannot say: covariates, and single conversations."""

import logging
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from accom_bayes.bayes.definition import Definition
from accom_bayes.bayes.part import Part
from accom_bayes.bayes.posterior import Posterior
from accom_bayes.errors import ConvergenceError

log = logging.getLogger(__name__)


class ScoreFits[Fit](Mapping[str, Fit]):
    """By score, a fit that is sampled when it is first asked for. `make` is the class `Fit`."""

    def __init__(
        self, parts: dict[str, Part], main: Posterior, make: Callable[[Definition, Part], Fit]
    ) -> None:
        self.parts, self._failed = dict(parts), set[str]()
        self._fits: dict[str, Fit] = {}
        self._seed, self._effort, self._make = main.seed, main.effort, make

    def __getitem__(self, score: str) -> Fit:
        if score not in self._fits:
            part = self.parts[score]
            model = Definition(part.rows, part.spec, part.engine)
            if part.posterior is None:
                seeds = np.random.SeedSequence(self._seed).spawn(len(self.parts))
                own_seed = int(seeds[list(self.parts).index(score)].generate_state(1)[0])
                posterior = Posterior.sampled(model, self._seed, self._effort, own_seed)
                part = self.parts[score] = Part(part.rows, model.spec, model.engine, posterior)
            self._fits[score] = self._make(model, part)
        return self._fits[score]

    def __contains__(self, score: object) -> bool:
        return score in self.parts

    def __iter__(self) -> Iterator[str]:
        return iter(self.parts)

    def __len__(self) -> int:
        return len(self.parts)

    def with_covariates(self) -> list[tuple[str, Fit]]:
        """Those that have a user's covariates, but for any that will not converge."""
        fits = []
        for score, part in list(self.parts.items()):
            if part.rows.provenance.own_formula and score not in self._failed:
                try:
                    fits.append((score, self[score]))
                except ConvergenceError as reason:
                    self._failed.add(score)
                    log.warning("There is no %s by the formula's covariates. %s", score, reason)
        return fits
