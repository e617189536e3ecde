"""Equations 1 to 8 against hand arithmetic, and the tests against SciPy."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from accom_bayes.coordination import Forum, published
from accom_bayes.coordination.exchanges import Exchanges
from accom_bayes.inference.bootstrap import Bootstrap

BOOTSTRAP = Bootstrap(seed=0)

# Person 1 answers 0 twenty times: 8 of 10 after the category, 2 of 10 otherwise.
# Person 0 answers 1 sixteen times: 3 of 12 after the category, 3 of 4 otherwise.
WORKED = [
    *[(0, 1, 1, 1, 8), (0, 1, 1, 0, 2), (0, 1, 0, 1, 2), (0, 1, 0, 0, 8)],
    *[(1, 0, 1, 1, 3), (1, 0, 1, 0, 9), (1, 0, 0, 1, 3), (1, 0, 0, 0, 1)],
]


def counted(messages, min_replies=10):
    return published.Counts.of(Exchanges.of(messages), min_replies)


def summarised(counts, names=("c",)):
    tested = published.one_order(counts, np.random.default_rng(0))
    return published.accommodation(counts, tested, names, BOOTSTRAP), tested


def test_cohesion_equations_1_5_6(exchanged):
    row = published.cohesion(exchanged(*WORKED), BOOTSTRAP).iloc[0]
    assert row["real"] == approx(11 / 36)
    assert row["fake"] == approx(22 * 16 / 36**2)
    assert row["estimate"] == approx(11 / 36 - 22 * 16 / 36**2)
    tables = stats.hypergeom(36, 22, 16).pmf(np.arange(17))
    assert row["p_value"] == approx(tables[tables <= tables[11] * (1 + 1e-9)].sum())
    # 11 of 36 real turns against 10 of 36 fake ones: the two likeliest tables tie.
    assert row["p_real_vs_fake"] == approx(1)
    echo = published.cohesion(exchanged((0, 1, 1, 1, 20), (0, 1, 0, 0, 20)), BOOTSTRAP).iloc[0]
    assert echo["p_real_vs_fake"] == approx(2 * stats.hypergeom(80, 30, 40).sf(19))


def test_pair_scores_equations_2_4_7_8(exchanged):
    counts = counted(exchanged(*WORKED))
    assert counts.baseline.ravel() == approx([10 / 20, 6 / 16])
    assert counts.prompted.ravel() == approx([8 / 10, 3 / 12])
    assert counts.accommodation.ravel() == approx([0.3, -0.125])
    assert counts.influence.ravel() == approx([0.425])


def test_overall_is_the_plain_mean_of_qualifying_pairs_equation_3(exchanged):
    just_short = [(2, 3, 1, 1, 9), (2, 3, 0, 0, 30)]
    row = summarised(counted(exchanged(*WORKED, *just_short)))[0].iloc[0]
    assert row["estimate"] == approx((0.3 - 0.125) / 2)
    assert (row["pairs"], row["pairs_tested"], row["pairs_below_threshold"]) == (2, 1, 1)
    assert np.isnan(row["p_value"])


def answering(a, b, after, otherwise):
    """Twenty replies by b, of which so many have the category after it, and so many otherwise."""
    cells = [(1, 1, after), (1, 0, 10 - after), (0, 1, otherwise), (0, 0, 10 - otherwise)]
    return [(a, b, *cell) for cell in cells]


def test_where_no_one_has_two_partners_both_intervals_are_students(exchanged):
    after = np.random.default_rng(0).integers(3, 10, 15)
    rows = [row for d, k in enumerate(after) for row in answering(2 * d, 2 * d + 1, k, 10 - k)]
    messages, scores = exchanged(*rows), after / 10 - 0.5
    # Half of every pair's prompts and replies have it, so cohesion is half of accommodation.
    tables = {1: summarised(counted(messages))[0], 0.5: published.cohesion(messages, BOOTSTRAP)}
    for factor, table in tables.items():
        expected = stats.ttest_1samp(factor * scores, 0).confidence_interval()
        row = table.iloc[0]
        assert (row["lower"], row["upper"]) == approx(expected, abs=4 * row["mcse"])


def test_many_dyads_of_a_few_repliers_are_no_more_evidence_than_those_few(exchanged):
    # Each replier answers 12 people of their own, and all in the same way.
    after = np.random.default_rng(0).integers(3, 10, 15)
    rows = [
        row
        for replier, k in enumerate(after)
        for partner in range(12)
        for row in answering(100 + 12 * replier + partner, replier, k, 10 - k)
    ]
    row = summarised(counted(exchanged(*rows)))[0].iloc[0]
    expected = stats.ttest_1samp(after / 10 - 0.5, 0).confidence_interval()
    assert row["upper"] - row["lower"] == approx(expected.high - expected.low, rel=0.1)


def test_a_category_without_a_qualifying_pair_says_so(exchanged):
    row = summarised(counted(exchanged(*WORKED), min_replies=13))[0].iloc[0]
    assert np.isnan(row["estimate"]) and row["pairs"] == 0
    assert "no pair has 13" in row["note"]


def test_self_replies_and_unknown_people_form_no_pair(exchanged):
    exchanges = Exchanges.of(exchanged(*WORKED, (0, 0, 1, 1, 5), (-1, 1, 1, 1, 5)))
    assert exchanges.replies.tolist() == [20, 16]


def test_symmetry_shares_count_only_accommodating_dyads(exchanged):
    up, flat, down = (8, 2), (3, 3), (2, 8)
    dyads = [(up, up), (up, flat), (flat, up), (down, up), (down, flat)]
    rows = [
        r for d, (b, a) in enumerate(dyads, 1) for r in answering(0, d, *b) + answering(d, 0, *a)
    ]
    row = published.imbalance(counted(exchanged(*rows)), ("c",), np.random.default_rng(0)).iloc[0]
    assert (row["dyads"], row["accommodating"]) == (5, 4)
    assert list(row[list(published.DYAD_KINDS)]) == approx([0.25, 0.5, 0.25])
    most, least = [0.3, 0.3, 0.3, 0.3, 0], [0.3, 0, 0, -0.3, -0.3]
    assert (row["most"], row["least"]) == approx((0.24, -0.06))
    assert row["t"] == approx(stats.ttest_rel(most, least).statistic)


@pytest.fixture(scope="module")
def noise():
    forum = Forum(threads=30, categories=("article", "negation", "you"))
    return counted(forum.messages(1)), forum.categories


def test_t_tests_match_scipy_and_take_one_order_of_each_pair(noise):
    counts, names = noise
    table, tested = summarised(counts, names)
    assert np.array_equal(~np.isnan(tested), counts.qualifies.any(axis=1))
    assert np.all((tested[:, None] == counts.accommodation).any(axis=1) | np.isnan(tested))
    samples = [column[~np.isnan(column)] for column in tested.T]
    assert list(table["p_value"]) == approx([stats.ttest_1samp(s, 0).pvalue for s in samples])

    from statsmodels.stats.multitest import multipletests

    compared = published.comparisons(tested, names)
    expected = [stats.ttest_ind(samples[i], samples[j]).pvalue for i, j in [(0, 1), (0, 2), (1, 2)]]
    assert list(compared["p_value"]) == approx(expected)
    assert list(compared["p_holm"]) == approx(multipletests(expected, method="holm")[1])


def test_the_published_influence_statistic_is_as_large_after_shuffling(noise):
    table = published.imbalance(*noise, np.random.default_rng(0))
    assert (table["t"] > 5).all()
    assert list(table["t"]) == approx(list(table["t_shuffled"]), rel=0.3)
