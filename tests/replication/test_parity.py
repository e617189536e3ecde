import json

import pytest
from helpers import long_table

import accom_bayes as ab
from accom_bayes.cli import main
from accom_bayes.errors import InputError
from accom_bayes.pairs import save_table


def test_the_posterior_agrees_and_the_placebo_is_shown(table, quick):
    result = ab.frequentist_check(table, seed=1, **quick)
    assert result.facts["agrees"] and len(result.estimates) == 8
    found = result.estimates.set_index(["direction", "term"])
    own = table.query("direction == 'model' and is_within == 1")
    assert found["placebo"]["model", "beta1"] == pytest.approx(own["placebo"].mean())
    ratio = found["estimate"]["model", "beta1"] / found["estimate"]["user", "beta1"]
    assert result.contrasts["frequentist_ratio"][0] == pytest.approx(ratio)
    variances = result.variances
    assert variances["posterior_icc"].tolist() == pytest.approx(variances["icc"], abs=0.02)


def test_a_posterior_dragged_by_its_prior_is_flagged(table, quick):
    prior = {"direction:is_within": {"dist": "Normal", "mu": 0, "sigma": 0.002}}
    fit = ab.Model(table, "paper", priors=prior).fit(1, uptake=False, **quick)
    result = ab.frequentist_check(table, fit)
    assert not result.facts["agrees"]
    assert "DISAGREES" in result.sentences[0] and "model beta1" in result.sentences[0]
    with pytest.raises(InputError, match="other rows"):
        ab.frequentist_check(table.assign(similarity=table["similarity"] ** 2), fit)


def test_another_model_on_a_matched_table_is_listed_not_judged(turns, quick):
    table = long_table(turns)
    fit = ab.Model(table).fit(1, uptake=False, **quick)
    result = ab.frequentist_check(table, fit, seed=1, **quick)
    assert result.facts["agrees"] and "placebo" not in result.estimates
    assert result.your_model.equals(fit.summary())


def test_the_command_checks_a_saved_table_of_one_turn(turns, tmp_path, capsys):
    save_table(long_table(turns, baseline="paper", turns=0), path := tmp_path / "t.parquet")
    out = tmp_path / "out"
    assert main(["check", str(path), "--model", "paper", "--seed=1", "--json", "-o", str(out)]) == 0
    rows = json.loads(capsys.readouterr().out)["estimates"]
    assert [(r["direction"], r["term"]) for r in rows] == [("model", "beta0"), ("model", "beta1")]
    assert {"estimates.csv", "trajectories.png"} <= {file.name for file in out.iterdir()}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("check T --battery", "needs the conversations"),
        ("check T --battery --baseline matched", "follows the paper's recipe"),
        ("check T --syntax", "go with --battery"),
        ("check T --by topic --model joint", "accom fit"),
        ("check T -o T", "is a file"),
        ("check T --measure categories", "has no categories"),
        ("fit T --by conversation", "describes conversations"),
        ("fit T --by cluster", "describes conversations"),
        ("fit T --by topic -o fit.nc", "no one trace"),
        ("fit T --by topic --measure categories", "one measure at a time"),
    ],
)
def test_requests_that_cannot_be_met_name_the_cause(table, tmp_path, capsys, arguments, message):
    save_table(table, path := tmp_path / "t.parquet")
    assert main([str(path) if word == "T" else word for word in arguments.split()]) == 2
    assert message in capsys.readouterr().err


def test_switchboard_lands_near_the_published_row(real_data, quick):
    table = ab.similarities(ab.read(real_data / "switchboard.tar.gz"), baseline="paper")
    result = ab.frequentist_check(table[table["direction"] == "opener"], seed=1, **quick)
    found = result.estimates.set_index("term")
    assert result.facts["agrees"] and result.facts["conversations"] == 1126
    # The paper drew 500 conversations, so its own standard errors are 1.5 times ours.
    for term, published in (("beta1", -0.031), ("beta3", -0.003)):
        assert abs(found["estimate"][term] - published) < 2 * 1.5 * found["sd"][term]
    assert result.variances["icc"].item() == pytest.approx(0.03, abs=0.01)
