"""A world's effects, by least squares and without text."""

import pandas as pd

from accom_bayes.analysis import Analysis
from accom_bayes.pairs.clustered import clustered
from accom_bayes.pairs.gaps import centre_turns, gaps
from accom_bayes.pairs.uptake import SCORES
from accom_bayes.plan import Plan
from accom_bayes.simulation.counts import simulate_turns
from accom_bayes.simulation.worlds import World

_LARGE_CORPUS = 5000


def quick_estimates(
    world: World, conversations: int, turns: int, words: float, seed: int, uptake: bool = True
) -> pd.DataFrame:
    """Each term of one simulated corpus."""
    made = simulate_turns(world, conversations, turns, words, seed)
    plan = Plan(uptake=uptake)
    pairs = centre_turns(gaps(Analysis(made, plan).table))
    return pd.concat([clustered(pairs, name) for name in pairs.filter(["gap", *SCORES])])


def true_effects(
    world: World, turns: int = 11, words: float = 30, *, uptake: bool = True
) -> pd.Series:
    """By direction and term. They have no closed form, so a very large corpus stands in."""
    found = quick_estimates(world, _LARGE_CORPUS, turns, words, 2**32, uptake)
    return found.set_index(["direction", "term"])["estimate"]
