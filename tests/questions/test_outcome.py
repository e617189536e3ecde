"""Outcomes, against statsmodels and worlds with a known truth."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import accom_bayes as ab
from accom_bayes.errors import InputError
from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.clusters import PEOPLE
from accom_bayes.pairs.gaps import gaps
from accom_bayes.questions.outcome.alignment import of_means, of_slopes
from accom_bayes.questions.outcome.calibration import associations
from accom_bayes.questions.outcome.slopes import regress
from accom_bayes.simulation.counts import simulate_turns
from accom_bayes.simulation.worlds import WORLDS


def table(name, conversations=600, turns=20, **changes):
    world = replace(WORLDS[name], **changes)
    return ab.similarities(simulate_turns(world, conversations, turns, seed=3))


def rated(sims, values, **options):
    sims = sims.assign(y=values[sims["conversation"]].to_numpy())
    return ab.outcome(sims, "y", seed=1, **options)


def pairs_row(result, term="association"):
    return result.estimates.set_index(["direction", "term"]).loc["both", term]


@pytest.fixture(scope="module")
def varied():
    return table("varied", talkative=0)


def test_two_levels_give_the_usual_probit_in_sds_of_its_latent_variable():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 3)) * [1, 3, 0.5]
    y = (x @ [0.5, -0.1, 1] + rng.normal(size=2000) > 0.3).astype(int)
    theirs = sm.Probit(y, sm.add_constant(x)).fit(disp=False, cov_type="HC0")
    latent_sd = np.sqrt(1 + theirs.fittedvalues.var())
    slopes = regress(y, x[:, :2], x[:, 2:], ordered=True)
    np.testing.assert_allclose(slopes.estimate, theirs.params[1:3] / latent_sd, atol=1e-3)
    errors = np.sqrt((slopes.influence**2).sum(axis=0))
    np.testing.assert_allclose(errors, theirs.bse[1:3] / latent_sd, rtol=0.03)


@pytest.mark.parametrize("levels", [2, 4])
def test_a_perfect_predictor_still_has_an_estimate(levels):
    x = np.random.default_rng(0).normal(size=(60, 2))
    y = np.digitize(x[:, 0], [0, 0.5, 1][: levels - 1])
    slopes = regress(y, x[:, :1], x[:, 1:], ordered=True)
    assert 0.9 < slopes.estimate[0] * x[:, 0].std() < 1 and np.isfinite(slopes.influence).all()


def test_least_squares_has_statsmodels_robust_errors():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 4)) @ rng.normal(size=(4, 4))
    y = x[:, 0] + rng.normal(size=80) * x[:, 1]
    theirs = sm.OLS(y / y.std(), sm.add_constant(x)).fit(cov_type="HC3")
    slopes = regress(y, x[:, :2], x[:, 2:], ordered=False)
    np.testing.assert_allclose(slopes.estimate, theirs.params[1:3])
    np.testing.assert_allclose(slopes.influence.T @ slopes.influence, theirs.cov_params()[1:3, 1:3])


@pytest.mark.parametrize("slopes", [False, True])
def test_true_differences_are_told_from_noise_that_neighbours_share(slopes):
    rng, (size, replies) = np.random.default_rng(0), (4000, 24)
    true = rng.multivariate_normal([0, 0], [[0.09, 0.03], [0.03, 0.04]], size)
    noise = rng.normal(size=(size, replies + 1))
    rows = pd.DataFrame(np.ndindex(size, replies), columns=["conversation", "place"])
    rows = rows.assign(side=rows["place"] % 2, turn=rows["place"] // 2 / 4, weight=1.0)
    rows["value"] = true[rows["conversation"], rows["side"]] * (rows["turn"] if slopes else 1)
    rows["value"] += (noise[:, 1:] + (not slopes) * noise[:, :-1]).ravel()
    alignment = (of_slopes if slopes else of_means)(rows, np.zeros((size, 0)))
    spreads = alignment.spread_draws(pd.DataFrame({"cluster": range(size)}), Bootstrap(1))
    assert (np.abs(spreads.mean(axis=0) - np.cov(true.T)) < 3.5 * spreads.std(axis=0)).all()
    assert spreads.std(axis=0).max() < 0.01


def test_the_pairs_interval_covers_a_known_association_in_conversations_of_unequal_length():
    rng, size, covered = np.random.default_rng(0), 200, []
    conversation = np.arange(size).repeat(rng.integers(12, 60, size))
    rows = pd.DataFrame({"conversation": conversation, "side": np.arange(len(conversation)) % 2})
    clusters, none = pd.DataFrame({"cluster": range(size)}), np.zeros((size, 0))
    for _ in range(150):
        true = rng.normal(0, 0.3, (size, 2))
        rows["value"] = true[conversation, rows["side"]] + rng.normal(size=len(rows))
        y = 0.5 * true.sum(axis=1) / np.sqrt(0.18) + np.sqrt(0.75) * rng.normal(size=size)
        alignment, bootstrap = of_means(rows, none), Bootstrap(1, 1000)
        spread = alignment.spread_draws(clusters, bootstrap)
        _, both = associations(
            alignment, spread, clusters.assign(outcome=y), none, False, bootstrap
        )
        covered.append(0.025 < (both < 0.5).mean() < 0.975)
    assert np.mean(covered) > 0.95 - 3 * np.sqrt(0.95 * 0.05 / 150)


def test_people_who_cross_clusters_widen_the_interval(varied):
    """Thirty people each have their own strength and their own way of rating."""
    strength = varied.groupby("conversation")["strength"].first()
    person = (strength.rank(method="first") - 1).astype(int) // 20
    y = person.map(pd.Series(np.random.default_rng(0).normal(size=30)))
    crossed = varied.assign(**{PEOPLE[0]: person[varied["conversation"]].to_numpy(), PEOPLE[1]: -1})
    apart, together = (rated(each, y) for each in (varied, crossed))
    for term in ("observed_association", "association"):
        assert pairs_row(together, term)["sd"] > 2 * pairs_row(apart, term)["sd"]


@pytest.mark.parametrize(
    ("cuts", "kind"), [(None, "continuous"), ([0.3], "binary"), ([-1, 0, 1], "ordinal")]
)
def test_a_planted_association_is_recovered_on_its_side(varied, cuts, kind):
    strength = varied.groupby("conversation")["strength"].first()
    y = 0.4 * np.sqrt(3) * (strength - 1) + np.sqrt(0.84) * np.random.default_rng(1).normal(
        size=600
    )
    result = rated(varied, y if cuts is None else pd.Series(np.digitize(y, cuts), y.index))
    rows = result.estimates.query("term == 'association'").set_index("direction")
    assert result.facts["outcome_type"] == kind
    assert abs(rows["estimate"]["model"] - 0.4) < 3 * rows["sd"]["model"] < 0.35
    assert rows["verdict"].to_dict() == {"both": "positive", "model": "positive"}
    assert "the pair's beta1" in result.sentences[0] and "no cause" in result.sentences[1]
    assert [(f["kind"], f["term"]) for f in result.findings] == [
        ("goes_with_outcome", "observed_association"),
        ("association_range", "association"),
    ]
    assert result.reliability["enough"].tolist() == [False, True]


def test_verbosity_is_not_alignment():
    sims = table("shared-style", talkative=0.8)
    each = gaps(sims).groupby("conversation")
    words = np.log(each["focal_tokens"].sum())
    y = words + 0.3 * np.random.default_rng(1).normal(size=600)
    assert y.corr(each["gap"].mean()) > 0.2
    result = rated(sims, y)
    for both in (pairs_row(result, "observed_association"), pairs_row(result)):
        assert abs(both["estimate"]) < 3 * both["sd"] < 0.1


def test_a_control_takes_away_what_it_explains(varied):
    strength = varied.groupby("conversation")["strength"].first()
    y = strength + 0.5 * np.random.default_rng(1).normal(size=600)
    assert "positive" not in set(rated(varied, y, controls="strength").estimates["verdict"])


def test_a_speakers_rating_from_metadata(accom, tmp_path):
    messages = ab.simulate("varied", 150, turns=14, seed=1).drop(columns="user_id")
    each = messages.drop_duplicates(["conversation", "role"])
    words = np.array(["low", "medium", "high"])
    rating = np.where(each["role"] == "user", each["strength"] * 1.49, np.arange(300) % 3)
    each.assign(liking=words[rating.astype(int)])[["conversation", "role", "liking"]].to_csv(
        tmp_path / "people.csv", index=False
    )
    messages.drop(columns="strength").to_csv(tmp_path / "chats.csv", index=False)
    given = [tmp_path / "chats.csv", "--metadata", tmp_path / "people.csv", "--outcome", "liking"]
    for term in ("beta1", "uptake"):
        code, out, _ = accom("outcome", *given, "--term", term, "--json", "-o", tmp_path / "out")
        result = json.loads(out)
        rows = pd.DataFrame(result["estimates"]).query("direction == 'model'")
        rows = rows[rows["term"] == "observed_association"]
        assert code == 0 and result["outcome_type"] == "ordinal"
        assert dict(zip(rows["outcome_of"], rows["verdict"], strict=True))["user"] == "positive"
    assert "simulated-" not in "".join(p.read_text() for p in (tmp_path / "out").glob("*.csv"))
    assert "The observed association is" in " ".join(
        accom("outcome", *given, "--term", "shift")[1].split()
    )


def test_outcomes_that_cannot_be_used(varied):
    index = varied["conversation"].unique()
    for values, options, said in (
        (1, {}, "does not vary"),
        (["red", "green", "blue"] * 200, {}, "no known order"),
        (range(600), {"type": "binary"}, "not binary"),
        ([1, 2] * 10 + [None] * 580, {}, "There are 20 "),
    ):
        with pytest.raises(InputError, match=said):
            rated(varied, pd.Series(values, index), **options)


def test_each_conversations_uptake_joins_to_its_id():
    messages = ab.simulate("varied", 80, turns=14, seed=1)
    effects = ab.Model(ab.similarities(ab.read(messages))).fit(1, chains=2).conversations().effects
    own = effects.query("term == 'uptake' and direction == 'model'")
    joined = own.merge(messages.drop_duplicates("conversation"), on="conversation")
    assert len(joined) == 80 and joined["estimate"].corr(joined["strength"]) > 0.5


def test_the_replies_needed_follow_from_the_reliability_and_hold_in_longer_chats():
    def reliability(turns):
        sims = table("varied", 1500, turns, talkative=0, model=0.15)
        noise = pd.Series(np.random.default_rng(0).normal(size=1500), sims["conversation"].unique())
        return rated(sims, noise).reliability.set_index("direction").loc["model"]

    short = reliability(12)
    needed = 12 * (1 - short["estimate"]) / short["estimate"]  # Spearman and Brown's formula
    assert short["replies_needed"] == pytest.approx(needed, rel=0.05)  # to two figures
    assert reliability(int(short["replies_needed"]))["upper"] >= 0.5  # so it is not too hopeful


def test_where_conversations_may_not_differ_no_number_of_replies_is_promised():
    sims = table("nothing", 200, 10, style=0)
    noise = pd.Series(np.random.default_rng(0).normal(size=200), sims["conversation"].unique())
    result = rated(sims, noise)
    assert result.reliability["replies_needed"].isna().all()
    assert set(result.estimates["term"]) == {"observed_association"}
    assert [finding["kind"] for finding in result.findings] == ["association_range"]
    assert "too noisy to be corrected" in result.sentences[1]
    assert (result.reliability["estimate"] <= result.reliability["upper"]).all()
