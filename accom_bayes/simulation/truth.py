"""A world's effects, by least squares and without text."""

import pandas as pd

from accom_bayes.analysis import start
from accom_bayes.bayes.resampling import term_draws
from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.estimate import BOOTSTRAP, Estimate, as_table
from accom_bayes.pairs.gaps import centre_turns, directions, gaps
from accom_bayes.pairs.uptake import SCORES
from accom_bayes.plan import Plan
from accom_bayes.simulation.counts import simulate_turns
from accom_bayes.simulation.worlds import World

_LARGE_CORPUS = 5000
_BOOTSTRAP = Bootstrap(seed=0, size=2000)


def quick_estimates(
    world: World, conversations: int, turns: int, words: float, seed: int, uptake: bool = True
) -> pd.DataFrame:
    """Each term of one simulated corpus."""
    made = simulate_turns(world, conversations, turns, words, seed)
    pairs = centre_turns(gaps(start(made, Plan(uptake=uptake)).table))
    return as_table(
        Estimate(draws, BOOTSTRAP, {"direction": direction, "term": term})
        for direction, rows in directions(pairs)
        for term in ("beta1", "beta3", *pairs.filter(SCORES))
        if (draws := term_draws(term, rows, _BOOTSTRAP)) is not None
    )


def true_effects(
    world: World, turns: int = 11, words: float = 30, *, uptake: bool = True
) -> pd.Series:
    """By direction and term. They have no closed form, so a very large corpus stands in."""
    estimates = quick_estimates(world, _LARGE_CORPUS, turns, words, 2**32, uptake)
    return estimates.set_index(["direction", "term"])["estimate"]
