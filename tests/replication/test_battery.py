"""The battery in a world where style drifts with position and no one adapts."""

import json

import pandas as pd
import pytest

import accom_bayes as ab
from accom_bayes.cli.printing import _plain
from accom_bayes.report.paper_figures import battery_figures, trajectories

LEXICON = {
    "i": ["i", "me", "my"],
    "structure": ["the", "an", "with", "from", "into", "and", "but"],
    "absent": ["whilst"],
}


@pytest.fixture(scope="module")
def battery(quick):
    messages = ab.simulate("drift", 200, turns=9, seed=1)
    number = pd.factorize(messages["conversation"])[0]
    kept = messages.groupby(number).cumcount() < 18 - 2 * (number % 4)
    corpus = ab.read(messages.assign(topic=number % 2)[kept])
    return ab.replicate(corpus, seeds=2, lexicon=LEXICON, effort=quick)


def test_what_cannot_be_run_is_named_and_nothing_else_fails(battery):
    assert set(battery.facts["not_run"]) == {
        "categories, absent",
        "categories from turn 0, absent",
        "the rate of absent",
        "at least 9 turns",
    }
    assert set(battery.robustness["analysis"]) == {
        *("random slope: is_within", "random slope: turn", "random slope: is_within, turn"),
        *("cluster bootstrap, BCa", "cluster-robust OLS", "at least 7 turns"),
        *("turn 0", "turns 0-10", "turns 1-9", "turns 2-10"),
    }


@pytest.mark.parametrize("name", ["estimates", "robustness", "seeds", "groups", "slopes"])
def test_each_analysis_has_a_like_posterior_and_a_placebo(battery, name):
    rows = battery.tables[name].query("term in ['beta1', 'beta3', 'slope']")
    rows = rows[rows["measure"] == "cosine"] if name == "seeds" else rows
    assert rows[["estimate", "posterior", "placebo"]].notna().all(axis=None)
    # The t-test weighs short conversations as much as long ones, and the model does not.
    allowed = 1 if name == "slopes" else 0.2
    assert ((rows["posterior"] - rows["estimate"]).abs() < allowed * rows["sd"]).all()


def test_drift_shows_in_the_first_person_and_is_matched_by_the_placebo(battery):
    rates = battery.rates.query("category == 'i'")
    assert (rates[["upper", "posterior_upper"]] < 0).all(axis=None)
    rows = battery.categories
    assert (rows.query("category == 'i' and term == 'beta3'")["p"] < 0.05).any()
    assert ((rows["estimate"] - rows["placebo"]).abs() < 3 * rows["sd"]).all()
    assert (battery.default["estimate"].abs() < 3 * battery.default["sd"]).all()


def test_bonferroni_counts_categories_and_directions(battery):
    rows = battery.categories
    assert rows["p_bonferroni"].tolist() == pytest.approx((4 * rows["p"]).clip(upper=1))


def test_seeds_redraw_the_strangers_and_start_from_the_main_draw(battery):
    runs = battery.seeds.query("measure == 'cosine' and direction == 'user' and term == 'beta3'")
    first, second = runs["estimate"]
    assert first == pytest.approx(battery.estimates["estimate"][3], abs=1e-6) != second
    summary = battery.seed_summary.iloc[0]
    assert [summary["least"], summary["most"]] == sorted([first, second])


def test_results_hold_no_ids(battery):
    printed = repr(battery) + battery._repr_html_() + json.dumps(_plain(battery.to_dict()))
    assert "simulated-" not in printed and "user-1" not in printed


def test_figures_draw_the_tables_numbers(battery):
    assert len(battery_figures(battery)) == 6
    table = battery.similarities
    own, strangers, _ = trajectories(table).axes[1].lines
    means = table.query("direction == 'model'").groupby(["is_within", "turn"])["similarity"].mean()
    assert list(own.get_ydata()) == pytest.approx(means[1].tolist())
    assert list(strangers.get_ydata()) == pytest.approx(means[0].tolist())
