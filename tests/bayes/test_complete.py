import json

import arviz as az
import bambi
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import accom_bayes as ab
from accom_bayes.pairs.gaps import gaps

FIXED = "gap ~ 0 + direction"


def complete(fit, folder):
    fit.save(folder / "whole.nc", complete=True)
    return xr.load_datatree(folder / "whole.nc")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("complete")


@pytest.fixture(scope="module")
def trace(fit, folder):
    return complete(fit, folder)


def test_arviz_takes_it(fit, trace):
    theirs = az.psense_summary(trace, var_names=["beta1"], round_to=8)
    ours = fit.sensitivity().estimates.query("term == 'beta1'")
    np.testing.assert_allclose(ours["prior"], theirs["prior"], atol=1e-8)
    assert set(ours["diagnosis"]) == {"robust"}
    assert az.plot_prior_posterior(trace, var_names=["beta1"]).viz["figure"]
    assert az.plot_loo_pit(trace).viz["figure"]


def test_replicates_line_up_with_the_log_likelihood(table, trace):
    assert trace["posterior_predictive"]["gap"].sizes == trace["log_likelihood"]["gap"].sizes
    means = gaps(table).groupby("conversation", sort=False)["gap"].mean()
    np.testing.assert_allclose(trace["observed_data"]["gap"], means)
    # A conversation that is left out has new effects, so its own mean does not predict itself.
    spread = trace["posterior_predictive"]["gap"].std(["chain", "draw"]).mean()
    assert spread == pytest.approx(means.std(), rel=0.25)
    assert stats.kstest(az.loo_pit(trace)["gap"], "uniform").pvalue > 0.01


def test_the_prior_and_its_density_are_the_specs(fit, trace):
    priors, posterior = fit.model.spec.priors, trace["posterior"]
    scale = priors["direction"]["sigma"]
    assert stats.kstest(trace["prior"]["beta1"][0, :, 0], stats.norm(0, scale).cdf).pvalue > 0.01
    expected = stats.norm(0, scale).logpdf(posterior["direction"])
    np.testing.assert_allclose(trace["log_prior"]["direction"], expected, rtol=1e-6)
    sd, prior = "direction|conversation_sigma", priors["direction|conversation"]["sigma"]
    expected = stats.halfnorm(0, prior["sigma"]).logpdf(posterior[sd])
    np.testing.assert_allclose(trace["log_prior"][sd], expected, rtol=1e-6)


def test_bambi_interprets_it(fit, trace):
    model, interpret = fit.model.bambi, bambi.interpret
    own = fit.conversations(4000).effects.query("conversation == 'chat 3'")
    own = own.set_index(["term", "direction"])["estimate"]
    at = {"conversation": [3], "turn_c": [0.0]}
    both = {"direction": ["user", "model"]}
    levels = interpret.predictions(model, trace, both | at).summary.set_index("direction")
    assert levels["estimate"].to_dict() == pytest.approx(own["beta1"].to_dict(), abs=0.005)
    difference = interpret.comparisons(model, trace, both, at).summary["estimate"].item()
    assert abs(difference) == pytest.approx(abs(levels["estimate"].diff().iloc[1]))
    slopes = interpret.slopes(model, trace, "turn_c", both | {"conversation": [3]}).summary
    slopes = slopes.set_index("direction")["estimate"]
    assert slopes.to_dict() == pytest.approx(own["beta3"].to_dict(), abs=0.002)


def test_bambi_reads_each_groups_own_effect(table, tmp_path):
    """The groups come in another order than Bambi's, and one of Bambi's has no rows."""
    table = table.query("conversation != 'chat 2' or direction == 'user'")
    table = table.sort_values("direction", kind="stable")
    formula = "gap ~ 1 + (1 | direction) + (1 | conversation:direction)"
    priors = {"1|direction": {"dist": "HalfNormal", "sigma": 0.1}}
    fit = ab.Model(table, formula=formula, priors=priors).fit(seed=1, target_accept=0.98)
    tree, rows = complete(fit, tmp_path), fit.model.rows.frame
    draws = tree["posterior"].to_dataset().mean(["chain", "draw"])
    groups = rows["conversation"].astype(str) + ":" + rows["direction"].astype(str)
    expected = (
        draws["Intercept"].item()
        + draws["1|direction"].to_series()[rows["direction"]].to_numpy()
        + draws["1|conversation:direction"].to_series()[groups].to_numpy()
    )
    fit.model.bambi.predict(tree)
    np.testing.assert_allclose(tree["posterior"]["mu"].mean(["chain", "draw"]), expected, atol=1e-5)
    assert "beta1" in tree["prior"]


def test_it_loads_and_is_saved_again_whole(fit, trace, folder):
    loaded = ab.load(folder / "whole.nc")
    assert repr(loaded) == repr(fit)
    pd.testing.assert_frame_equal(loaded.ppc(5).statistics, fit.ppc(5).statistics)
    loaded.save(folder / "again.nc")
    xr.testing.assert_equal(xr.load_datatree(folder / "again.nc"), trace)
    with pytest.raises(ab.AccomError, match="alone"):
        fit.save(folder / "both.nc", complete=True, predictive=True)


@pytest.mark.parametrize(
    ("offset", "sigma", "diagnosis"),
    [(-0.1, 0.015, "prior-data conflict"), (0, 0.001, "strong prior, weak likelihood")],
)
def test_a_prior_that_matters_is_diagnosed(table, offset, sigma, diagnosis):
    means = gaps(table).groupby("direction")["gap"].mean()
    mu = (means[["user", "model"]] + offset).tolist()
    priors = {"direction": {"dist": "Normal", "mu": mu, "sigma": sigma}}
    result = ab.Model(table, formula=FIXED, priors=priors).fit(seed=1).sensitivity()
    assert result.estimates["diagnosis"].tolist() == [diagnosis] * 2
    assert "beta1" in result.sentences[0]


def test_the_command_saves_it_and_the_report_scales_its_priors(accom, tmp_path):
    ab.simulate("model-adapts", 20, turns=4, seed=1).to_csv(tmp_path / "c.csv", index=False)
    path = tmp_path / "fit.nc"
    assert accom("fit", tmp_path / "c.csv", "--complete")[0] == 2
    code, out, err = accom("fit", tmp_path / "c.csv", "--complete", "-o", path, "--json")
    assert code == 0 and json.loads(out)["model"] == "paired", err
    loaded = ab.load(path)
    assert {"prior", "prior_predictive", "log_prior"} < set(loaded.idata.children)
    report = ab.write_report(loaded, tmp_path / "study", sections="priors")
    assert set(loaded.sensitivity().sentences) <= set(report.on_page)
