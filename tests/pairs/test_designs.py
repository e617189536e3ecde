"""Long conversations, ties in length, a single pair, and people who repeat."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import analysis, clustered, long_table

import accom_bayes as ab
from accom_bayes.pairs import Provenance
from accom_bayes.pairs.gaps import centre_turns, gaps
from accom_bayes.simulation.counts import simulate_turns
from accom_bayes.simulation.splice import rotate
from accom_bayes.simulation.worlds import WORLDS, World


@pytest.mark.parametrize("size", [40, 300])
@pytest.mark.parametrize("baseline", ["matched", "turn"])
def test_the_same_features_give_the_same_table(size, baseline):
    chats = ab.simulate("both-adapt", size, turns=3, words=4, seed=1)
    straight = chats.assign(
        text=chats["text"] + " It's " + chats["conversation"].str[-3:].str.strip("-d")
    )
    curly = straight.assign(text=straight["text"].str.replace("'", "’"))
    a, b = (ab.similarities(ab.read(c), baseline=baseline) for c in (straight, curly))
    pd.testing.assert_frame_equal(a, b, check_exact=True)


def test_strangers_of_one_length_count_equally():
    turns = simulate_turns(World(spread=0), 40, turns=1, seed=3)
    rates = turns.features.rates / np.linalg.norm(turns.features.rates, axis=1, keepdims=True)
    s = rates[1::2] @ rates[::2].T
    expected = np.diag(s).mean() - s[~np.eye(40, dtype=bool)].mean()
    assert gaps(long_table(turns))["gap"].mean() == pytest.approx(expected)


def test_every_turn_is_used_by_default_and_the_paper_keeps_its_own():
    turns = simulate_turns(WORLDS["uneven"], 30, turns=300, seed=1)
    table, replies = long_table(turns, uptake=False), (turns.partner >= 0).sum()
    assert table["turn"].max() == turns.turn.max() > 100
    assert Provenance.of(table).pairs > 0.99 * replies
    for paper in ({"baseline": "paper"}, {"model": "paper", "baseline": "matched"}):
        assert set(long_table(turns, uptake=False, **paper)["turn"]) == set(range(1, 11))
    said = analysis(turns, turns="1-10", seed=1, uptake=False).fit.result().sentences
    assert f"of the {replies:,} replies" in said[-1] and "--turns all" in said[-1]


def test_a_few_long_conversations_do_not_decide_beta3():
    """Forty short ones fall by 0.01 a turn, and three very long ones rise by 0.001."""
    rng = np.random.default_rng(0)
    length = np.r_[np.full(40, 12), 600, 600, 600]
    turn = np.concatenate([np.arange(n) for n in length])
    chat = np.repeat(np.arange(43), length)
    gap = np.where(chat < 40, -0.01, 0.001) * turn + rng.normal(0, 0.1, len(turn))
    rows = pd.DataFrame({"conversation": chat, "cluster": chat, "direction": "a", "turn": turn})
    found = clustered(centre_turns(rows.assign(gap=gap))).set_index("term").loc["beta3"]
    assert found["lower"] < -0.01 * 40 / 43 < found["upper"] < 0


@pytest.mark.parametrize("others", [0, 5, 9, 11, 12, 30])
def test_one_persons_many_chats_keep_their_pairs_however_many_others_there_are(others):
    size = 100 + others
    turns = simulate_turns(World(heavy=100.5 / size, heavy_users=1), size, turns=4, seed=others)
    table = long_table(turns, uptake=False)
    assert Provenance.of(table).pairs >= 0.99 * 7 * size
    assert Provenance.of(table).people_given == (others < 9)


def test_one_persons_chats_are_said_to_be_about_that_person():
    turns = simulate_turns(World(dyads=1, habit=1), 30, seed=1)
    result = analysis(turns, seed=1, uptake=False).fit.result()
    assert "the one person" in " ".join(result.sentences)
    assert "stranger" not in result.sentences[0] and result.facts["compared_with"] == "own"


def test_a_users_formula_keeps_conversations_and_gains_people():
    table = long_table(simulate_turns(WORLDS["nested"], 60, turns=4, seed=1), uptake=False)
    model = ab.Model(table, formula="gap ~ direction + age + (1 | conversation)")
    assert model.spec.formula == "gap ~ direction + age + (1 | conversation) + (1 | cluster)"
    assert model.engine == "collapsed" and "People repeat, so" in model.rows.provenance.notes[-1]
    own = "gap ~ direction + (1 | cluster)"
    assert ab.Model(table, formula=own).spec.formula == own


def test_a_nested_fit_is_saved_and_asked_like_any_other(tmp_path):
    turns = simulate_turns(WORLDS["nested"], 45, turns=6, seed=1)
    fit = analysis(turns, seed=1, uptake=False).fit
    fit.save(tmp_path / "f.nc")
    loaded = ab.load(tmp_path / "f.nc")
    assert repr(loaded) == repr(fit)
    assert {"variance of beta1 by cluster", "variance of beta1 by conversation"} < set(
        fit.variances()["term"]
    )
    assert fit.conversations(50).effects["conversation"].nunique() == 45
    assert loaded.log_likelihood()["log_likelihood"]["gap"].sizes["cluster"] == 15
    assert len(loaded.ppc(5, new_conversations=True).statistics) == 12


def test_one_pair_gets_local_likeness_and_uptake():
    turns = simulate_turns(World(model=0.3), 1, turns=400, seed=1)
    result = analysis(turns, seed=1).fit.result()
    assert result.facts["baseline"] == "local" and result.facts["pairs"] == 799
    assert result.facts["claims"].set_index("direction")["follows"].to_dict() == {
        "user": False,
        "model": True,
    }
    assert "other turns nearby" in result.sentences[1]
    assert any("local likeness" in said for said in result.sentences)
    assert "this one conversation only" in " ".join(result.sentences)
    moved = rotate(turns, np.random.default_rng(0))
    assert sorted(moved.features.tokens) == sorted(turns.features.tokens)
    assert (
        analysis(moved, seed=1)
        .fit.summary()
        .set_index(["direction", "term"])
        .loc[("model", "uptake"), "upper"]
        < 0.15
    )


@pytest.mark.parametrize(
    "world",
    [WORLDS["common-trend"], WORLDS["own-drift"], replace(WORLDS["lengths"], drift=2)],
    ids=["trend", "own drift", "lengths and greetings"],
)
def test_local_likeness_is_zero_where_no_one_follows(world):
    pairs = gaps(
        long_table(simulate_turns(world, 40, turns=100, seed=1), baseline="local", uptake=False)
    )
    means = pairs.groupby("conversation")["gap"].mean()
    assert abs(means.mean()) < 3 * means.sem()


def test_too_little_gives_descriptives_and_how_much_more(accom, tmp_path):
    ab.simulate("nothing", 2, turns=10).to_csv(tmp_path / "c.csv", index=False)
    code, out, err = accom("fit", tmp_path / "c.csv", "--json")
    shown = json.loads(out)
    assert code == 2 and not shown["estimates"] and "30 more are needed" in err
    assert shown["more_needed"] == {"conversations": 8, "replies": 30}
    assert [row["replies"] for row in shown["descriptives"]] == [18, 20]


def test_a_direction_in_which_nothing_varies_is_left_out_and_counted():
    table = long_table(simulate_turns(World(), 12, seed=1), uptake=False)
    table.loc[table["direction"] == "user", "similarity"] = 1.0
    model = ab.Model(table)
    assert (
        model.estimands.directions == ["model"] and 120 in model.rows.provenance.left_out.values()
    )
