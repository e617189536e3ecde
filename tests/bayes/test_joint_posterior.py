"""Draws that share an axis are jointly right, and intervals allow for all who are shared."""

import arviz as az
import numpy as np
import pandas as pd
import pytest

import accom_bayes as ab
from accom_bayes.pairs.gaps import gaps

QUICK = {"seed": 1, "effort": {"chains": 2}}
COLUMNS = {"beta1": "gap", "uptake": "uptake", "net_uptake": "net_uptake"}
COLUMNS |= {"reversed_uptake": "reversed_uptake"}


@pytest.fixture(scope="module")
def table():
    return ab.similarities(ab.read(ab.simulate("varied", 200, seed=3)))


@pytest.fixture(scope="module")
def fit(table):
    return ab.Model(table).fit(seed=1)


def correlations_by_cluster(table):
    pairs, errors = gaps(table), {}
    for direction, rows in pairs.groupby("direction"):
        for term, column in COLUMNS.items():
            errors[direction, term] = (
                (rows[column] - rows[column].mean()).groupby(rows["cluster"]).sum()
            )
    return pd.DataFrame(errors).fillna(0).corr()


@pytest.mark.parametrize("saved", [False, True])
def test_draws_correlate_as_the_clusters_do(table, fit, saved, tmp_path):
    trace = fit.idata
    if saved:
        fit.save(tmp_path / "fit.nc")
        trace = az.from_netcdf(tmp_path / "fit.nc")
    expected = correlations_by_cluster(table)
    draws = [trace["posterior"][t].sel(replier=d).values.ravel() for d, t in expected.columns]
    assert expected.loc[("model", "beta1"), ("model", "uptake")] > 0.4
    assert expected.loc[("model", "uptake"), ("model", "net_uptake")] > 0.4
    np.testing.assert_allclose(np.corrcoef(draws), expected, atol=0.15)
    assert len(az.summary(trace, var_names=["beta1", "uptake"])) == 4


def test_the_bootstrap_agrees_with_a_hierarchical_model_of_the_scores(fit):
    ours = fit.summary().set_index(["direction", "term"])
    assert ours["method"].groupby("term").first().to_dict() == {
        **dict.fromkeys(["beta1", "beta3"], "nuts"),
        **dict.fromkeys(["uptake", "reversed_uptake", "net_uptake"], "bootstrap"),
    }
    theirs = fit.scores["uptake"].summary().set_index(["direction", "term"])
    assert (abs(ours["estimate"] - theirs["estimate"]) / theirs["sd"]).max() < 0.2
    assert (ours["sd"] / theirs["sd"]).dropna().between(0.85, 1.15).all()


def test_a_fit_shows_only_what_the_manual_describes(fit):
    public = {name for name in dir(fit) if not name.startswith("_")}
    assert public == {
        *("model", "scores", "idata", "diagnostics", "seed", "directions", "plan", "terms"),
        *("summary", "findings", "result", "draws", "growth", "average", "coefficients"),
        *("variances", "contrast", "contrasts", "conversations", "ppc", "save"),
        *("log_likelihood", "posterior_predictive", "sensitivity"),
        *("predict", "plot_effects", "hypothesis", "group_effects", "plot_gap"),
    }


def with_gaps(table, effect):
    """The table with `effect`, by row, added to each pair's gap."""
    return table.assign(similarity=table["similarity"] + effect * table["is_within"])


def test_groups_that_share_people_are_paired_as_in_compare():
    messages = ab.simulate("nothing", 120, turns=5, seed=2)
    number = pd.factorize(messages["conversation"])[0]
    messages = messages.assign(user_id=number // 2, arm=np.where(number % 2, "b", "a"))
    table = ab.similarities(ab.read(messages), within="arm")
    table = with_gaps(table, np.random.default_rng(0).normal(0, 0.3, 60)[table["cluster"]])
    means = gaps(table).query("direction == 'model'").pivot_table("gap", "cluster", "arm")
    paired = (means["b"] - means["a"]).sem()
    assert paired < 0.5 * np.hypot(*means.sem())
    for result in (
        ab.by_group(table, "arm", uptake=False, **QUICK),
        ab.compare(table, by="arm", term="beta1", **QUICK),
    ):
        row = result.contrasts.query("direction == 'model' and term == 'beta1'").iloc[0]
        assert row["method"] == "bootstrap"
        assert row["sd"] == pytest.approx(paired, rel=0.2)


def test_both_people_are_allowed_for_where_each_has_many_partners():
    rng, size = np.random.default_rng(4), 500
    people = np.array([rng.choice(80, 2, replace=False) for _ in range(size)])
    messages = ab.simulate("nothing", size, turns=3, words=12, seed=4)
    number, second = pd.factorize(messages["conversation"])[0], np.arange(len(messages)) % 2
    messages = messages[["conversation", "text"]].assign(
        speaker=[f"p{n}" for n in people[number, second]]
    )
    table = ab.similarities(ab.read(messages, columns={"person": "speaker"}))
    both = table[["person_replying", "person_answered"]].to_numpy()
    table = with_gaps(table, rng.normal(0, 0.2, 80)[both].sum(axis=1))

    rows = gaps(table).query("direction == 'responder'")
    who, residual = (
        rows.filter(like="person_").to_numpy(),
        (rows["gap"] - rows["gap"].mean()).to_numpy(),
    )
    share_a_person = (who[:, None, :, None] == who[None, :, None, :]).any(axis=(2, 3))
    dyadic = np.sqrt(residual @ share_a_person @ residual) / len(rows)
    summaries = [
        ab.Model(each).fit(seed=1, chains=2, uptake=False).summary()
        for each in (table, table.drop(columns=["person_replying", "person_answered"]))
    ]
    allowed, one = (
        s.query("direction == 'responder' and term == 'beta1'").iloc[0] for s in summaries
    )
    assert (allowed["method"], one["method"]) == ("nuts, widened", "nuts")
    assert one["sd"] < 0.85 * dyadic
    assert allowed["sd"] == pytest.approx(dyadic, rel=0.15)
