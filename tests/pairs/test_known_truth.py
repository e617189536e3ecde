"""Least-squares effects in large simulated corpora, where the truth is known."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from helpers import clustered, long_table

from accom_bayes.pairs.gaps import centre_turns, gaps, least_squares
from accom_bayes.simulation.counts import simulate_turns
from accom_bayes.simulation.worlds import WORLDS, World

# Each test looks at a few z-scores, so a true zero passes this by chance all but once in 500.
NOISE = 3.5


def z_scores(world, baseline="matched", column="gap", conversations=1500):
    turns = simulate_turns(WORLDS.get(world, world), conversations, seed=11)
    found = clustered(centre_turns(gaps(long_table(turns, baseline=baseline))), column)
    found = found.set_index(["term", "direction"])
    return found["estimate"] / found["sd"]


@pytest.mark.parametrize(("world", "term"), [("drift", "beta3"), ("lengths", "beta1")])
def test_matched_finds_nothing_where_the_paper_baseline_does(world, term):
    assert z_scores(world).abs().max() < NOISE
    assert z_scores(world, "paper")[term].abs().max() > 5


def test_the_turn_baseline_removes_drift_but_not_coupled_lengths():
    assert z_scores("drift", "turn").abs().max() < NOISE
    assert z_scores("lengths", "turn")["beta1"].min() > 5


@pytest.mark.parametrize(("adapts", "other"), [("model", "user"), ("user", "model")])
def test_uptake_names_the_side_that_beta1_cannot(adapts, other):
    assert z_scores(f"{adapts}-adapts")["beta1"].min() > 10
    uptake = z_scores(f"{adapts}-adapts", column="uptake")["uptake"]
    assert uptake[adapts] > 10
    assert abs(uptake[other]) < NOISE


def test_shared_style_with_coupled_lengths_and_drift_is_not_uptake():
    tangle = World(style=0.3, shared=0.5, coupling=0.7, drift=1.2)
    assert z_scores(tangle, column="uptake", conversations=3000)["uptake"].abs().max() < NOISE


def test_growing_convergence_shows_in_beta3():
    assert z_scores("growing")["beta3"].min() > 10


def test_the_placebo_column_explains_the_paper_baselines_drift():
    pairs = gaps(long_table(simulate_turns(WORLDS["drift"], 1500, seed=11), baseline="paper"))
    pairs = centre_turns(pairs, pooled=True)
    real = clustered(pairs).set_index(["direction", "term"])
    assert ((real["estimate"] - least_squares(pairs, "placebo")) / real["sd"]).abs().max() < NOISE


def test_clustered_errors_equal_statsmodels():
    pairs = gaps(long_table(simulate_turns(WORLDS["heavy-users"], 60, seed=2)))
    rows = centre_turns(pairs).query("direction == 'user'")
    cluster = {"groups": rows["cluster"], "use_correction": False}
    theirs = smf.ols("gap ~ turn_c", rows).fit(cov_type="cluster", cov_kwds=cluster)
    ours, n = clustered(centre_turns(pairs)).query("direction == 'user'"), rows["cluster"].nunique()
    assert ours["estimate"].tolist() == pytest.approx(theirs.params.tolist())
    assert ours["sd"].tolist() == pytest.approx((theirs.bse * np.sqrt(n / (n - 1))).tolist())
