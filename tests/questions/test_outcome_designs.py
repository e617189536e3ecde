"""Observed associations, families, moderators, rated turns and scales, against statsmodels."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import accom_bayes as ab
from accom_bayes.errors import InputError
from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.pairs import pair_rows
from accom_bayes.questions.outcome import columns, scales
from accom_bayes.questions.outcome.observed import Observations
from accom_bayes.questions.outcome.slopes import orthonormal

SCALE = ["Extremely dissatisfied", "Undecided", "Pleased, mostly", "Extremely satisfied"]


@pytest.fixture(scope="module")
def messages():
    """Forty people have four chats each, and each person's chats have about the same strength."""
    chats = ab.simulate("varied", 160, turns=8, model=0.4, seed=1)
    rng, chat = np.random.default_rng(0), pd.factorize(chats["conversation"])[0]
    person = (chats["strength"].rank(method="dense") - 1).astype(int) // 4
    noise, age = rng.normal(size=(2, 160))[:, chat]
    arm = np.array(["a", "b"])[chat % 2]
    strength = chats["strength"] - 1
    return chats.assign(
        user_id=person,
        arm=arm,
        age=age,
        site=np.where(chat < 130, np.array(["x", "y"])[chat % 2], chat.astype(str)),
        noise=noise,
        liking=strength + 0.3 * noise,
        enthusiasm=strength.groupby(person).transform("mean") + 0.1 * noise,
        by_arm=strength * (arm == "b") + 0.2 * noise,
        by_age=strength * age + 0.2 * noise,
        satisfaction=np.array(SCALE)[np.digitize(strength + 0.3 * noise, [-0.5, 0, 0.5])],
    )


@pytest.fixture(scope="module")
def table(messages):
    return ab.similarities(ab.read(messages))


@pytest.fixture(scope="module")
def by_conversation(table):
    """As a user would make it from our table, with the formula of the usual controls."""
    pairs = pair_rows(table).astype({"conversation": str})
    sides = pairs.groupby(["conversation", "direction"])["gap"].mean()
    rows = pairs.groupby("conversation").first().assign(x=sides.groupby("conversation").mean())
    held = columns.controls(pairs, []).add_prefix("c")
    held = held.loc[:, held.std() > 1e-9]
    rows, controls = rows.join(held), " + ".join(held)
    net = smf.ols(f"x ~ {controls}", rows).fit().resid
    return rows.assign(x=net / net.std(ddof=0)), controls


def clustered(formula, rows):
    return smf.ols(formula, rows).fit(cov_type="cluster", cov_kwds={"groups": rows["cluster"]})


def row_of(result, term, direction="both"):
    return result.estimates.set_index(["direction", "term"]).loc[direction, term]


def kinds(result):
    return [finding["kind"] for finding in result.findings]


def test_the_observed_association_is_a_clustered_regression(table, by_conversation):
    rows, controls = by_conversation
    result = ab.outcome(table, "enthusiasm", seed=1)
    sd = rows["enthusiasm"].std(ddof=0)
    theirs = clustered(f"enthusiasm ~ x + {controls}", rows)
    ours = row_of(result, "observed_association")
    assert ours["in_units"] == pytest.approx(theirs.params["x"])
    assert ours["estimate"] == pytest.approx(theirs.params["x"] / sd)
    # The jackknife's error is somewhat above the sandwich's.
    assert 1 < ours["sd"] * sd / theirs.bse["x"] < 1.3
    within = clustered(f"enthusiasm ~ x + C(cluster) + {controls}", rows)
    assert row_of(result, "within_person")["in_units"] == pytest.approx(within.params["x"])
    # It comes only from who rates, so it is not found among one person's conversations.
    assert kinds(result) == ["goes_with_outcome", "association_range", "association_range"]


def test_what_an_unclear_result_excludes_is_seldom_the_truth():
    rng, size, missed = np.random.default_rng(0), 60, 0
    bootstrap, cluster = Bootstrap(1, 1000), np.arange(size) // 2
    for _ in range(100):
        x, control, noise = rng.normal(size=(3, size))
        y = 0.2 * x + 0.4 * control + np.sqrt(0.4) * (noise + rng.normal(size=size)[cluster])
        rows = pd.DataFrame({"cluster": cluster, "outcome": y, "alignment": x, "level": 0})
        draws = Observations.of(rows, control[:, None]).draws(bootstrap)
        missed += not 0.025 < (draws < 0.2).mean() < 0.975
    assert missed <= stats.binom.isf(0.01, 100, 0.05)


def test_several_outcomes_are_one_family(table):
    alone = row_of(ab.outcome(table, "noise", seed=1), "observed_association")
    result = ab.outcome(table, ["liking", "noise,age"], seed=1)
    rows = result.estimates.query("direction == 'both' and term == 'observed_association'")
    rows = rows.set_index("outcome")
    assert rows["family"].to_dict() == {"liking": 3, "noise": 3, "age": 3}
    assert rows["estimate"]["noise"] == pytest.approx(alone["estimate"])
    assert (alone["excluded_below"], alone["excluded_above"]) == (alone["lower"], alone["upper"])
    width = rows["excluded_above"] - rows["excluded_below"]
    wider = stats.t.isf(0.025 / 3, 20) / stats.t.isf(0.025, 20)
    assert width["noise"] / (alone["upper"] - alone["lower"]) == pytest.approx(wider, rel=0.1)
    assert result.findings[0]["kind"] == "goes_with_outcome"
    assert "allowing for 3 comparisons" in result.sentences[1]


@pytest.mark.parametrize(
    ("moderator", "terms", "slope"),
    [("arm", "x * arm", "x:arm[T.b]"), ("age", "x * m + I(m**2)", "x:m")],
)
def test_moderation_is_an_interaction(table, by_conversation, moderator, terms, slope):
    rows, controls = by_conversation
    name, rows = f"by_{moderator}", rows.assign(m=stats.zscore(rows["age"]))
    result = ab.outcome(table, name, moderator=moderator, seed=1)
    formula = f"{name} ~ {terms} + ({controls}) * {'arm' if moderator == 'arm' else 'm'}"
    theirs, sd = clustered(formula, rows), rows[name].std(ddof=0)
    ours = result.moderation.iloc[0]
    assert ours["estimate"] == pytest.approx(theirs.params[slope] / sd)
    assert 0.9 < ours["sd"] * sd / theirs.bse[slope] < 1.5
    assert kinds(result)[-1] == "moderates" and "is higher" in result.sentences[0]


def test_a_moderators_rare_labels_are_one_group_and_go_unnamed(table):
    result = ab.outcome(table, "liking", moderator="site", seed=1)
    groups = result.moderation.query("term == 'in_group'")
    assert dict(zip(groups["group"], groups["size"], strict=True)) == {
        "x": 65,
        "y": 65,
        "all others": 30,
    }
    assert "Between any two of its groups, the data exclude" in result.sentences[0]
    assert len(result.plot().axes) == 2


def test_rated_turns_are_compared_within_their_conversation_and_position():
    """Following rises over the turns here, and so does a rating that owes it nothing."""
    rising = ab.simulate("varied", 40, turns=12, seed=1)
    rng, place = np.random.default_rng(0), rising.groupby("conversation").cumcount()
    echoes = (rng.random(len(rising)) < place / 30) & (rising["role"] != "user")
    said = rising["text"].shift().fillna("").map(lambda text: " ".join(text.split()[::-1]))
    rising = rising.assign(
        text=rising["text"].mask(echoes, said),
        by_echo=(echoes + rng.normal(0, 0.5, len(rising))).where(rising["role"] != "user"),
        by_position=np.sqrt(place) + rng.normal(0, 0.2, len(rising)),
        arm=pd.factorize(rising["conversation"])[0] % 2,
    )
    table = ab.similarities(ab.read(rising))
    pairs = pair_rows(table).query("direction == 'model'")
    assert stats.pearsonr(pairs["gap"], pairs["by_position"]).pvalue < 1e-4
    result = ab.outcome(table, ["by_echo", "by_position"], moderator="arm", seed=1)
    found = [f for f in result.findings if f["kind"] == "goes_with_turn_rating"]
    assert [(f["column"], f["direction"]) for f in found] == [("by_echo", "model")]
    assert set(result.moderation["direction"]) == {"user", "model"}

    held = orthonormal(columns.reply_controls(pairs, []).to_numpy())
    held = pd.DataFrame(held, pairs.index).add_prefix("c")
    formula = f"by_echo ~ gap + C(conversation) + {' + '.join(held)}"
    t = clustered(formula, pairs.join(held)).tvalues["gap"]
    ours = result.estimates.iloc[0]
    assert ours["estimate"] / ours["sd"] == pytest.approx(t, rel=0.2)


def test_rated_turns_of_one_long_conversation():
    chat = ab.simulate("varied", 1, turns=300, seed=1)
    echoes = np.random.default_rng(0).random(len(chat)) < 0.3
    said = chat["text"].shift().fillna("").map(lambda text: " ".join(text.split()[::-1]))
    chat = chat.assign(text=chat["text"].mask(echoes, said), liked=echoes)
    result = ab.outcome(ab.read(chat), "liked", seed=1)
    assert kinds(result) == ["goes_with_turn_rating"] * 2
    assert any("Whole conversations are not compared" in note for note in result.notes)


def test_the_order_of_a_scale(accom, messages, tmp_path):
    messages.to_csv(tmp_path / "chats.csv", index=False)
    given = ["outcome", tmp_path / "chats.csv", "--outcome", "satisfaction", "--json"]
    code, _, said = accom(*given)
    assert code == 2 and "--order" in said and "'Undecided'" in said
    order = 'extremely satisfied, "Pleased, mostly", Extremely dissatisfied'
    result = json.loads(accom(*given, "--order", order, "-o", tmp_path / "out")[1])
    assert result["outcome_type"] == "ordinal" and result["estimates"][0]["verdict"] == "negative"
    undecided = messages.query("satisfaction == 'Undecided'")["conversation"].nunique()
    why = "conversations with a label of satisfaction that is off its scale"
    assert result["left_out"][why] == undecided


def test_each_label_has_its_place_on_the_scale():
    labels = pd.Series([SCALE[3], SCALE[0], SCALE[2]])
    places = {SCALE[0]: 0, SCALE[2]: 2, SCALE[3]: 3}
    orders = scales.orders_by_outcome([SCALE, [2, 1]], {"a": labels, "b": pd.Series([1.0, 2.0])})
    assert scales.codes("a", labels, orders["a"]) == places
    assert scales.codes("b", pd.Series([1.0, 2.0]), orders["b"]) == {"2": 0, "1": 1}
    assert scales.codes("a", labels.astype(pd.CategoricalDtype(SCALE, True)), None) == places


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"order": [*SCALE[:3], "Extremly satisfied"]}, "Correct its spelling"),
        ({"order": ["low", "high"]}, "no outcome's scale"),
        ({"order": [*SCALE, SCALE[0]]}, "twice"),
        ({"order": "a,b"}, "a list of labels"),
        ({"order": SCALE, "moderator": "satisfaction"}, "both an outcome and"),
        ({"order": SCALE, "moderator": "absent"}, "No column 'absent'"),
    ],
)
def test_options_that_cannot_be_used(table, options, said):
    with pytest.raises(InputError, match=said):
        ab.outcome(table, "satisfaction", **options)


def test_a_likert_scales_labels_give_what_their_numbers_do():
    rows = pd.read_csv(Path(__file__).parents[1] / "corpus/cases/tables/likert_labels.csv.gz")
    order = ["Extremely dissatisfied", "Slightly dissatisfied", "Undecided"]
    order += ["Slightly satisfied", "Extremely satisfied"]
    with pytest.raises(InputError, match="--order"):
        ab.outcome(ab.read(rows), "satisfaction")
    labelled = ab.outcome(ab.read(rows), "satisfaction", order=order).estimates
    coded = rows.assign(satisfaction=rows["satisfaction"].map(order.index))
    numbered = ab.outcome(ab.read(coded), "satisfaction", type="ordinal").estimates
    np.testing.assert_allclose(labelled["estimate"], numbered["estimate"])
