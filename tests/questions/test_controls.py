from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import clustered

import accom_bayes as ab
from accom_bayes.errors import TooLittleData
from accom_bayes.pairs.gaps import centre_turns, gaps
from accom_bayes.questions.controls import Ladder
from accom_bayes.simulation.counts import simulate_turns
from accom_bayes.simulation.splice import splice
from accom_bayes.simulation.worlds import WORLDS


def by_term(table):
    return table.set_index(["direction", "term"])


@pytest.mark.parametrize("seed", range(3))
def test_a_splice_gives_each_opener_one_strangers_turns_in_place(seed):
    turns = simulate_turns(WORLDS["heavy-users"], 30, turns=4, seed=seed)
    # Each turn's length becomes its row, so that it can be followed.
    turns = replace(turns, measured=replace(turns.features, tokens=np.arange(len(turns.turn))))
    spliced = splice(turns, np.random.default_rng(seed))
    source, opener = spliced.features.tokens, np.asarray(turns.direction == "user")
    assert spliced.usable.all()
    assert sorted(source) == list(range(len(source)))
    assert (turns.position[source] == turns.position).all()
    assert (source[opener] == np.flatnonzero(opener)).all()
    host, donor = turns.conversation[~opener], turns.conversation[source][~opener]
    assert (turns.cluster[host] != turns.cluster[donor]).all()
    assert len(set(zip(host, donor, strict=True))) == 30


def test_the_placebo_exposes_drift_under_the_paper_baseline():
    turns = simulate_turns(WORLDS["drift"], 600, seed=1)
    result = ab.placebo(turns, baseline="paper", splices=40, seed=1)
    row = by_term(result.estimates).loc["user", "beta3"]
    assert row["upper"] < 0 or row["lower"] > 0
    assert row["placebo_lower"] < row["least_squares"] < row["placebo_upper"]
    assert "beta3" not in result.overall


def test_real_accommodation_stands_clear_of_the_placebo():
    result = ab.placebo(simulate_turns(WORLDS["model-adapts"], 80, seed=1), splices=39, seed=1)
    row = by_term(result.estimates).loc["model", "beta1"]
    assert row["p_value"] == pytest.approx(1 / 40)
    assert row["placebo_lower"] < 0 < row["placebo_upper"] < row["lower"]
    assert "beta1 for the model" in result.overall
    net = by_term(result.estimates).loc["model", "net_uptake"]
    assert net["placebo_lower"] < 0 < net["placebo_upper"] < net["lower"]


def test_the_ladder_tells_length_and_quotation_from_style():
    messages = ab.simulate("lengths", 200, turns=4, seed=1)
    lengths = ab.ladder(ab.read(messages), seed=1)
    rows = lengths.estimates.query("direction == 'model' and term == 'beta1'").set_index("control")
    assert rows.loc["turn baseline", "estimate"] > rows.loc["matched baseline", "estimate"]
    assert rows["placebo"].notna().tolist() == [True] + [False] * (len(rows) - 1)
    assert (lengths.length_coordination.query("term == 'beta1'")["lower"] > 0).all()
    tested = lengths.estimates.groupby("control")["term"].agg(set)
    assert tested["net of content words"] == {"uptake", "net_uptake"} < tested["turns 0-2"]
    assert tested["turns 1-3"] == {"beta1", "beta3"}  # its replies with uptake are the same ones

    replies = messages["role"] == "assistant"
    messages.loc[replies, "text"] += " " + messages["text"].shift()[replies]
    quoting = ab.ladder(ab.read(messages), turns="1-2", seed=1).estimates
    rows = quoting.query("direction == 'model' and term == 'beta1'").set_index("control")
    assert rows.loc["matched baseline", "lower"] > 0.1
    assert abs(rows.loc["copied spans removed", "estimate"]) < 0.04


def test_uptake_by_category_finds_the_category_that_is_followed():
    rng = np.random.default_rng(0)
    turns = simulate_turns(WORLDS["nothing"], 150, seed=1)
    counts, tokens = turns.features.values[:, [0, 6]].copy(), turns.features.tokens
    model = np.flatnonzero(turns.direction == "model")
    heard = counts[model - 1, 1] / tokens[model - 1]
    counts[model, 1] = rng.binomial(tokens[model], 0.035 + heard / 2)
    turns = replace(turns, measured=replace(turns.features, values=counts, names=("i", "article")))
    result = ab.uptake(turns, seed=1)
    found = result.estimates.query("term == 'uptake'").set_index(["direction", "category"])
    assert found.loc[("model", "article"), "estimate"] == pytest.approx(0.5, abs=0.1)
    assert abs(found.drop([("model", "article"), ("model", "all")])["estimate"]).max() < 0.1
    assert (result.contrasts["verdict"] == "positive").all()


def test_a_small_corpus_gets_beta1_and_a_reason_for_no_uptake():
    table = ab.similarities(simulate_turns(WORLDS["both-adapt"], 12, turns=5, seed=1))
    result = ab.Model(table).fit(1).result()
    assert set(result.estimates["term"]) == {"beta1", "beta3"}
    assert not any("track" in sentence for sentence in result.sentences)
    assert any("at least 80 replies" in note for note in result.notes)
    with pytest.raises(TooLittleData, match="at least 80"):
        ab.uptake(table)


def test_robustness_is_claimed_only_of_what_was_tested_and_only_if_all_agree():
    rows = [
        {"control": control, "term": term, "direction": "user", "verdict": "positive"}
        for term, controls in {"beta1": ["turn baseline"], "net_uptake": ["turns 1-5"]}.items()
        for control in ("main", *controls)
    ]
    agreed = Ladder("", {"estimates": pd.DataFrame(rows)}, facts={"main": "main"}).overall
    assert "beta1 are the same with “turn baseline”" in agreed
    assert "net uptake are the same with “turns 1-5”" in agreed
    rows[-1]["verdict"] = "unclear"
    differing = Ladder("", {"estimates": pd.DataFrame(rows)}, facts={"main": "main"}).overall
    assert differing == "The verdict depends on a control for net uptake for the user."


@pytest.mark.parametrize(
    ("window", "group"),
    [
        ("1-3", "(0 + direction + direction:turn_c | conversation)"),
        ("1-2", "(0 + direction | conversation)"),
        ("1", "(1 | conversation)"),
        ("0", ""),
    ],
)
def test_short_conversations_get_the_group_effects_that_they_can_show(window, group):
    turns = simulate_turns(WORLDS["both-adapt"], 200, turns=4, seed=1)
    table = ab.similarities(turns, turns=window)
    fit = ab.Model(table).fit(1, uptake=False)
    assert "".join(fit.model.spec.formula.partition("(")[1:]) == group
    theirs = by_term(clustered(centre_turns(gaps(table)))).loc["model", "beta1"]
    ours = by_term(fit.summary()).loc["model", "beta1"]
    assert ours["estimate"] == pytest.approx(theirs["estimate"], abs=0.2 * theirs["sd"])
    assert ours["sd"] == pytest.approx(theirs["sd"], rel=0.15)
