"""Categories and groups, in worlds where the truth is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import long_table

import accom_bayes as ab
from accom_bayes.errors import TooLittleData
from accom_bayes.report.paper_figures import category_effects, group_effects
from accom_bayes.simulation.counts import simulate_turns
from accom_bayes.simulation.worlds import World


def test_uptake_is_found_only_where_it_was_planted_and_an_absent_category_is_named(quick):
    adapts, idle = (simulate_turns(World(model=m, wander=0.5), 150, seed=2) for m in (0.5, 0))
    # Lengths are drawn among the words, so the second world's rates are put on the first's.
    other = idle.features.values[:, 7] / idle.features.tokens * adapts.features.tokens
    values = np.column_stack([adapts.features.values[:, 6], other, np.zeros(len(other))])
    features = replace(adapts.features, values=values, names=("copied", "own", "absent"))
    turns = replace(adapts, measured=features)
    result = ab.by_category(turns, terms="uptake", seed=1, effort=quick)
    found = result.estimates.set_index(["direction", "category"])
    assert found["estimate"]["model", "copied"] == pytest.approx(0.5, abs=0.1)
    rest = found.drop(("model", "copied"))
    assert len(rest) == 3 and (rest["estimate"].abs() < 3 * rest["sd"]).all()
    assert result.not_estimated["category"].tolist() == ["absent"]
    assert "never occurs" in result.not_estimated["why"][0]
    assert len(category_effects(result).axes) == 1


@pytest.fixture(scope="module")
def arms():
    """Only arm $b$ adapts. Arm a has a style of its own, which is not accommodation."""
    made = {
        "a": ab.simulate("nothing", 60, seed=1).assign(text=lambda m: m["text"] + " we" * 8),
        "$b$": ab.simulate("model-adapts", 60, seed=2),
        "tiny": ab.simulate("nothing", 4, seed=3),
        None: ab.simulate("nothing", 3, seed=4),
    }
    parts = [
        m.assign(arm=arm, conversation=f"{i}" + m["conversation"], user_id=f"{i}" + m["user_id"])
        for i, (arm, m) in enumerate(made.items())
    ]
    return ab.read(pd.concat(parts))


def test_groups_are_contrasted_against_their_own_strangers(arms, quick):
    result = ab.by_group(arms, "arm", seed=1, uptake=False, effort=quick)
    beta1 = result.estimates.query("term == 'beta1'").set_index(["group", "direction"])
    assert (beta1.loc["a", "estimate"].abs() < 3 * beta1.loc["a", "sd"]).all()
    contrast = result.contrasts.query("term == 'beta1' and direction == 'model'").iloc[0]
    a, b = beta1.loc["a", "model"], beta1.loc["$b$", "model"]
    assert contrast["contrast"] == "a - $b$" and contrast["upper"] < 0
    assert contrast["estimate"] == pytest.approx(a["estimate"] - b["estimate"], abs=1e-3)
    assert contrast["sd"] == pytest.approx(np.hypot(a["sd"], b["sd"]), rel=0.1)
    sizes = result.groups.set_index("group")
    assert sizes.loc["tiny", ["conversations", "fitted"]].tolist() == [4, False]
    assert result.left_out["conversations with no arm"] == 3
    labels = [label.get_text() for label in group_effects(result).axes[0].get_yticklabels()]
    assert labels == [r"\$b\$", "a"]


def test_a_column_of_people_never_becomes_a_label(turns, quick):
    table = long_table(turns)
    people = "secret" + table["cluster"].astype(str)
    with pytest.raises(TooLittleData) as error:
        ab.by_group(table.assign(who=people), "who")
    assert "secret" not in str(error.value)
    table = table.assign(who=people.where(table["cluster"] < 20, "anonymous"))
    result = ab.by_group(table, "who", seed=1, uptake=False, effort=quick)
    assert "secret" not in repr(result) + str(result.to_dict())
    assert result.groups["conversations"].tolist() == [40, 20]
    assert "all groups" in result.title
