"""Every reply finds something to be compared with, in one partition or in many."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import analysis, clustered

import accom_bayes as ab
from accom_bayes.pairs import Provenance
from accom_bayes.pairs.designs import planned_pairs
from accom_bayes.pairs.gaps import centre_turns, gaps
from accom_bayes.simulation.counts import simulate_turns
from accom_bayes.simulation.worlds import WORLDS


@pytest.fixture
def small_partitions(monkeypatch):
    def shrink():
        monkeypatch.setattr("accom_bayes.pairs.pairs.PARTITION", 4000)
        monkeypatch.setattr("accom_bayes.pairs.pairs._FEWEST_CLUSTERS", 50)

    return shrink


def test_many_partitions_agree_with_one(small_partitions):
    turns = simulate_turns(WORLDS["both-adapt"], 800, 11, 30, 1)
    whole = analysis(turns).table
    small_partitions()
    pairs = planned_pairs(turns, analysis(turns).full_plan())
    partitions = list(pairs.partitions())
    assert len(partitions) == 4 and sorted(np.concatenate(partitions)) == list(range(len(pairs)))
    assert sum(len(set(pairs.cluster[each])) for each in partitions) == 800
    dealt = analysis(turns).table
    assert len(dealt) == len(whole) and not dealt["similarity"].equals(whole["similarity"])
    for column in ("gap", "uptake", "net_uptake"):
        one, many = (clustered(centre_turns(gaps(each)), column) for each in (whole, dealt))
        assert (abs(many["estimate"] - one["estimate"]) < one["sd"]).all()
        assert (many["sd"] / one["sd"]).between(0.9, 1.1).all()


def test_a_partitions_rows_owe_nothing_to_the_others(small_partitions):
    turns = simulate_turns(WORLDS["both-adapt"], 800, 11, 30, 2)
    small_partitions()
    pairs = planned_pairs(turns, analysis(turns).full_plan())
    chosen = np.isin(turns.conversation, turns.conversation[pairs.reply[next(pairs.partitions())]])
    alone = gaps(analysis(replace(turns, usable=turns.usable & chosen)).table)
    among = gaps(analysis(turns).table).loc[lambda t: t["conversation"].isin(alone["conversation"])]
    np.testing.assert_allclose(among[["gap", "uptake"]], alone[["gap", "uptake"]], atol=1e-9)


def long_meetings(seed):
    """Each has a few of 24 people. Every turn is a stranger's, so no one is alike."""
    rng = np.random.default_rng(seed)
    texts = iter(rng.permutation(ab.simulate("nothing", 900, words=12, seed=seed)["text"]))
    rows = []
    for meeting in range(59):
        size = rng.integers(3, 7)
        kinds = rng.choice(["Grad", "PhD", "Professor", "Postdoc"], size, p=[0.4, 0.35, 0.15, 0.1])
        labels = [f"{kind} {letter}" for kind, letter in zip(kinds, "ABCDEF", strict=False)]
        order = np.cumsum(rng.integers(1, size, rng.integers(150, 450))) % size
        rows += [(meeting, labels[who], next(texts)) for who in order]
    return pd.DataFrame(rows, columns=["conversation", "speaker", "text"])


@pytest.mark.parametrize("columns", [{}, {"role": "speaker"}])
def test_long_meetings_whose_labels_recur_keep_their_replies(columns):
    messages = long_meetings(1)
    table = ab.similarities(ab.read(messages, columns=columns | {"person": "speaker"}))
    provenance, pairs = Provenance.of(table), gaps(table)
    assert pairs["conversation"].nunique() == 59
    assert len(pairs) > 0.99 * (len(messages) - 59)
    assert any("For want of strangers" in note for note in provenance.notes)
    means = pairs.groupby("conversation")["gap"].mean()
    assert abs(means.mean()) < 3 * means.sem()
