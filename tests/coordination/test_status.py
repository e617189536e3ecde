import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from accom_bayes.coordination import status
from accom_bayes.coordination.people import People
from accom_bayes.inference.bootstrap import Bootstrap


@pytest.fixture(scope="module")
def network():
    rng = np.random.default_rng(0)
    ends = np.unique(np.sort(rng.integers(60, size=(400, 2))), axis=0)
    ends = ends[ends[:, 0] != ends[:, 1]]
    people = pd.DataFrame({"rank": rng.normal(size=60), "shoe": rng.normal(size=60)})
    gap = people["rank"].to_numpy()[ends] @ [1, -1]
    influence = pd.DataFrame({"led": gap + rng.normal(size=len(gap)), "none": np.nan})
    return influence.assign(noise=rng.normal(size=len(gap))), ends, people, gap


def test_correlation_is_pearsons_over_both_orders(network):
    influence, ends, people, gap = network
    table = status.correlations(influence, ends, people, Bootstrap(0))
    table, led = table.set_index(["category", "attribute"]), influence["led"]
    expected = stats.pearsonr(np.r_[gap, -gap], np.r_[led, -led]).statistic
    assert table.loc[("led", "rank"), "estimate"] == approx(expected)
    assert table.loc["none", "estimate"].isna().all()


def test_the_correlations_interval_allows_for_people_in_many_dyads(network):
    _, ends, people, _ = network
    # In each of 400 categories some people lead all their partners, whatever their rank.
    rng = np.random.default_rng(1)
    leading = rng.normal(size=(60, 400))
    influence = leading[ends[:, 0]] - leading[ends[:, 1]] + rng.normal(size=(len(ends), 400))
    table = status.correlations(pd.DataFrame(influence), ends, people[["rank"]], Bootstrap(0))
    missed = (table["lower"] > 0) | (table["upper"] < 0)
    assert 0.015 < missed.mean() < 0.085  # 5%, within three binomial errors


def test_the_tree_beats_the_majority_only_when_status_matters(network):
    table = status.prediction(*network[:3], np.random.default_rng(0)).set_index("category")
    assert table.loc["led", "gain"] > 0.15 and table.loc["led", "best_attribute"] == "rank"
    assert table.loc["noise", "gain"] < 0.08
    assert np.isnan(table.loc["none", "accuracy"])


PEOPLE = People(
    pd.Series(list("abcdefgh")),
    pd.DataFrame(
        {
            "name": list("abcdefgh"),
            "karma": [1, 2, 3, 4, 5, 6, 7, np.nan],
            "staff": [True] * 3 + [False] * 4 + [None],
            "karma again": [1, 2, 3, 4, 5, 6, 7, np.nan],
            "team": ["red"] * 3 + ["blue"] * 4 + ["only Ada"],
        }
    ),
)


def test_status_takes_numbers_and_shared_labels_but_nothing_that_names_someone():
    table, unused = PEOPLE.status()
    assert list(table) == ["karma", "staff", "team is blue", "team is red"]
    assert unused == ["name"]
    assert np.isnan(table["staff"].iloc[-1])
