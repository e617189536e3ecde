import numpy as np
import pytest
from helpers import long_table, measure_turns

import accom_bayes as ab
from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.simulation.counts import simulate_turns
from accom_bayes.simulation.text import save_messages
from accom_bayes.simulation.worlds import WORLDS, World


@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv", "parquet"])
def test_text_has_exactly_the_simulated_counts(tmp_path, suffix):
    """So calibration on counts speaks for the path that starts from text."""
    save_messages(ab.simulate("heavy-users", 30, seed=4), path := tmp_path / f"chats.{suffix}")
    read = measure_turns(ab.read(path))
    made = simulate_turns(WORLDS["heavy-users"], 30, seed=4)
    assert read.features.names == made.features.names
    np.testing.assert_array_equal(read.features.values, made.features.values)
    np.testing.assert_array_equal(read.features.tokens, made.features.tokens)
    assert len(set(read.cluster)) == len(set(made.cluster)) == 23


def test_the_planted_share_is_the_slope_on_the_partners_rate():
    turns = simulate_turns(World(model=0.3, style=0), 3000, seed=1)
    rate = turns.features.values[:, 6] / turns.features.tokens
    for side, share in (("model", 0.3), ("user", 0)):
        rows = np.flatnonzero((turns.direction == side) & (turns.partner >= 0))
        slope = np.polyfit(rate[turns.partner[rows]], rate[rows], 1)[0]
        assert slope == pytest.approx(share, abs=0.025)


def test_power_matches_a_normal_approximation_and_the_posterior():
    result = ab.power(0.03, 60, turns=6, corpora=150, seed=1)
    (row,) = result.power.to_dict("records")
    from scipy.stats import norm

    assert row["power"] == pytest.approx(norm.sf(1.96 - 0.03 / row["typical_sd"]), abs=0.15)
    world = World(model=result.facts["planted_share"], wander=0.5)
    fit = ab.Model(long_table(simulate_turns(world, 60, 6, seed=1))).fit(1, uptake=False)
    assert fit.draws("model")["beta1"].std() == pytest.approx(row["typical_sd"], rel=0.2)


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: ab.simulate("utopia"), InputError, "Unknown world"),
        (lambda: ab.simulate(user=1.5), InputError, "from 0 to 1"),
        (lambda: ab.simulate(conversations=0), InputError, "at least 1"),
        (lambda: ab.power(0.01, 5), TooLittleData, "fewer than 10"),
        (lambda: ab.power(0.1, 50, term="uptake", turns=3), TooLittleData, "fewer than 80"),
        (lambda: ab.power(5, 50, turns=3), InputError, "smaller effect"),
    ],
)
def test_bad_plans_name_their_cause(call, error, cause):
    with pytest.raises(error, match=cause):
        call()
