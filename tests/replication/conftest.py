import numpy as np
import pytest
from helpers import long_table

from accom_bayes.simulation.counts import simulate_turns
from accom_bayes.simulation.worlds import WORLDS


@pytest.fixture(scope="session")
def quick():
    return {"draws": 400, "tune": 150}


@pytest.fixture(scope="session")
def turns():
    return simulate_turns(WORLDS["both-adapt"], 60, turns=8, seed=1)


@pytest.fixture(scope="session")
def table(turns):
    """A `paper` table with pairs missing, so that no estimator is helped by balance."""
    whole = long_table(turns, baseline="paper")
    kept = np.random.default_rng(0).random(whole["pair"].max() + 1) < 0.8
    return whole[kept[whole["pair"]]]


@pytest.fixture(scope="session")
def user(table):
    rows = table[table["direction"] == "user"]
    return rows.assign(turn_c=rows["turn"] - rows["turn"].mean())
