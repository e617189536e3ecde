"""The chance that a planned study detects an effect, by simulating it many times."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from scipy import optimize, stats

from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.pairs.uptake import MIN_REPLIES, SCORES
from accom_bayes.progress import progress
from accom_bayes.results import Result
from accom_bayes.simulation.truth import quick_estimates, true_effects
from accom_bayes.simulation.worlds import SIDES, World

# The fewest turns a side for which each term exists.
_TURNS_NEEDED = {"beta1": 2, "beta3": 3, "uptake": 3, "net_uptake": 3}


def power(
    effect: float,
    conversations: int | Sequence[int] = 100,
    *,
    term: str = "beta1",
    direction: str = "model",
    turns: int = 11,
    words: float = 30,
    corpora: int = 200,
    seed: int = 0,
) -> Result:
    """The share of simulated studies whose 95% interval for `term` lies above zero.

    Parameters
    ----------
    effect : the true value of `term`, in its own units.
    conversations : the planned number, or several to compare.
    term : `beta1`, `beta3`, `uptake` or `net_uptake`.
    direction : the side that follows, `user` or `model`.
    turns, words : turns a side in each conversation, and words in the median turn.
    corpora : how many studies to simulate for each number of conversations.

    Examples
    --------
    >>> table = ab.power(0.03, [20, 40], turns=3, words=20, corpora=10).power
    """
    sizes = [int(size) for size in np.atleast_1d(conversations)]
    _check(effect, sizes, term, direction, turns, corpora)
    world = _world_with(effect, term, direction, turns, words)
    rows = []
    for size in sizes:
        seeds = np.random.SeedSequence([seed, size]).generate_state(corpora)
        studies = pd.concat(
            quick_estimates(world, size, turns, words, int(s), term in SCORES)
            for s in progress(seeds, f"Studies of {size}")
        )
        studies = studies[(studies["direction"] == direction) & (studies["term"] == term)]
        detected = int((studies["lower"] > 0).sum())
        lower, upper = stats.binomtest(detected, corpora).proportion_ci(method="wilson")
        rows.append(
            {"conversations": size, "direction": direction, "term": term, "effect": effect}
            | {"power": detected / corpora, "lower": lower, "upper": upper}
            | {"typical_sd": studies["sd"].median()}
        )
    return Result(
        f"Power to detect {term} = {effect:g}, with {turns} turns a side of about {words:g} words",
        {"power": pd.DataFrame(rows)},
        [
            f"With {row['conversations']:,} conversations the chance is {row['power']:.0%} "
            f"({row['lower']:.0%} to {row['upper']:.0%}, given {corpora} simulated studies)."
            for row in rows
        ],
        [
            "Studies are judged by least squares under the bootstrap, which is close to the "
            "posterior and far quicker. Real conversations may vary more than simulated ones: "
            "set typical_sd beside the sd from a pilot."
        ],
        facts={"seed": seed, "planted_share": getattr(world, direction)},
    )


def _check(
    effect: float, sizes: list[int], term: str, direction: str, turns: int, corpora: int
) -> None:
    if term not in _TURNS_NEEDED or direction not in SIDES:
        raise InputError(
            "The term is beta1, beta3, uptake or net_uptake, and the direction user or model."
        )
    if not effect >= 0 or corpora < 1 or not sizes:
        raise InputError("Give an effect of at least 0, and at least one study to simulate.")
    if turns < _TURNS_NEEDED[term]:
        raise TooLittleData(f"Estimating {term} takes at least {_TURNS_NEEDED[term]} turns a side.")
    least = max(MIN_CLUSTERS, -(-MIN_REPLIES // (turns - 2)) if term in SCORES else 0)
    if min(sizes) < least:
        raise TooLittleData(f"No estimate of {term} is given for fewer than {least} conversations.")


def _world_with(effect: float, term: str, direction: str, turns: int, words: float) -> World:
    """The world in which one side adapts just enough for `term` to equal `effect`."""

    def world(share: float) -> World:
        shares = {"user": share * (direction == "user"), "model": share * (direction == "model")}
        return replace(World(wander=0.5, growing=term == "beta3"), **shares)  # type: ignore[arg-type]

    @cache
    def excess(share: float) -> float:
        if share == 0:
            return -effect
        effects = true_effects(world(share), turns, words, uptake=term in SCORES)
        return effects[direction, term] - effect

    if excess(0.9) < 0:
        raise InputError(
            f"With turns of {words:g} words, even copying nine words in ten from the partner's "
            f"style gives {term} = {excess(0.9) + effect:.3g}: ask about a smaller effect."
        )
    return world(optimize.brentq(excess, 0, 0.9, rtol=0.02))
