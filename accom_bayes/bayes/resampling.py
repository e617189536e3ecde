"""Every term of a table by least squares, under the bootstrap's shared weights.

For the uptakes, mirroring and growth these are the estimates. For beta0 to beta3 a model gives the
estimates, and these draws say how the model's errors go with all the others'.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from accom_bayes import measures
from accom_bayes.bayes.sample import Sample
from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.regression import Regression
from accom_bayes.pairs.gaps import directions, precision
from accom_bayes.pairs.growth import Growth, growth
from accom_bayes.pairs.uptake import EVERY_SCORE

type Cell = tuple[str, str]  # a direction and a term

REGRESSIONS = {
    each.term: each
    for each in (
        Regression("beta0", "between", varying="intercepts"),
        Regression("beta1", "gap", varying="intercepts"),
        Regression("beta2", "between", ["turn_c"], varying="slopes"),
        Regression("beta3", "gap", ["turn_c"], varying="slopes"),
        *(
            Regression(each, each, weights="precision", varying="intercepts")
            for each in EVERY_SCORE
        ),
    )
}
_TERMS_OF = {"gap": ("beta1", "beta3"), "similarity": ("beta0", "beta1", "beta2", "beta3")}
ARM_WEIGHT = "weight_in_arm"  # a column that makes a person weigh the same in each arm
_FEWEST = 3  # clusters; a `Sample` has already left out the directions with too little


def terms_of(response: str) -> tuple[str, ...]:
    """The terms that a model of this response has."""
    return _TERMS_OF.get(response, (response,))


def term_draws(term: str, pairs: pd.DataFrame, bootstrap: Bootstrap) -> np.ndarray | None:
    """One term's draws, from pairs with their `cluster`; or None if they say nothing of it."""
    least_sd, regression = 0.0, REGRESSIONS[term]
    if ARM_WEIGHT in pairs and not regression.weights:
        regression = replace(regression, weights=ARM_WEIGHT)
    if term in EVERY_SCORE:
        pairs = pairs.assign(precision=precision(pairs, term))
    elif regression.response == "between":
        pairs = pairs.assign(between=pairs["similarity"] - pairs["gap"])
    elif term == "beta1" and "chance_variance" in pairs:  # `noise.at_least_chance` says why
        least_sd = np.nan_to_num(np.sqrt(pairs["chance_variance"].mean() / len(pairs)))
    return regression.draws(pairs, bootstrap, _FEWEST, least_sd)


@dataclass
class Resampled:
    """
    Attributes
    ----------
    draws : (draw,) values of each cell.
    pairs : how many each cell rests on.
    growth : the course of the pair's likeness.
    clusters : the numbers of all the clusters behind them.
    """

    draws: dict[Cell, np.ndarray] = field(default_factory=dict)
    pairs: dict[Cell, int] = field(default_factory=dict)
    growth: Growth = field(default_factory=Growth)
    clusters: set[int] = field(default_factory=set)

    @classmethod
    def of(
        cls, samples: Iterable[Sample], bootstrap: Bootstrap, *, with_growth: bool = True
    ) -> "Resampled":
        resampled = cls()
        for sample in samples:
            pairs = sample.provenance.design.clustered(sample.pairs)
            resampled.clusters.update(pairs["cluster"].unique())
            for direction, rows in directions(pairs):
                for term in terms_of(sample.response):
                    resampled.pairs[direction, term] = len(rows)
                    if (draws := term_draws(term, rows, bootstrap)) is not None:
                        resampled.draws[direction, term] = draws
            # A measure of the whole history grows, whatever anyone does.
            of_history = measures.named(sample.provenance.measure).history
            if with_growth and sample.response not in EVERY_SCORE and not of_history:
                resampled.growth = growth(pairs, bootstrap)
        return resampled
