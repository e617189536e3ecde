"""Fits by the collapsed engine, against lme4 and against simulations with a known truth."""

import arviz as az
import numpy as np
import pandas as pd
import pytest

import accom_bayes as ab
from accom_bayes.bayes.contrasts import compare
from accom_bayes.errors import ConvergenceError, InputError
from accom_bayes.inference.estimate import NUTS, Estimate
from accom_bayes.pairs.gaps import gaps


def estimates(table):
    return table.set_index(["direction", "term"])


@pytest.mark.parametrize("kind", ["correlated", "independent"])
def test_posterior_agrees_with_lme4(golden, agrees_with_lme4, kind):
    table, values = golden
    model = ab.Model(table, formula=[ab.Model(table).spec.formula], correlated=kind == "correlated")
    agrees_with_lme4(model.fit(seed=1), values[kind])


def test_variances_at_zero_sample_cleanly(simulated):
    table = simulated(3, conversations=600, keep=1, sds=(0, 0, 0, 0)).query("topic == 'advice'")
    fit = ab.Model(table).fit(seed=1, retries=1)
    found = estimates(fit.variances())
    assert (found.xs("icc", level="term")["upper"] < 0.05).all()
    residual = found.xs("residual variance", level="term")
    assert (abs(residual["estimate"] - [0.1**2, 0.15**2]) < 4 * residual["sd"]).all()


def test_a_correlation_of_one_samples_cleanly_and_narrows_the_contrast(simulated):
    table = simulated(4, conversations=300, keep=1, sds=(0.15, 0.15, 0, 0), r=1)
    table = table[table["topic"] == "advice"]
    fit = ab.Model(table).fit(seed=1, retries=1)
    assert estimates(fit.variances()).loc[("both", "correlation of beta1"), "estimate"] > 0.95
    means = gaps(table).pivot_table("gap", "conversation", "direction")
    paired_error = (means["model"] - means["user"]).sem()
    assert fit.contrast("model", "user").table["sd"][0] == pytest.approx(paired_error, rel=0.15)
    apart = ab.Model(table, correlated=False).fit(seed=1)
    assert apart.contrast("model", "user").table["sd"][0] > 2 * paired_error


def test_a_moderator_is_recovered_and_can_be_contrasted(simulated):
    formula = "gap ~ 0 + direction:topic + (0 + direction | conversation)"
    fit = ab.Model(simulated(5, conversations=200), formula=formula).fit(seed=1)
    cells = fit.summary(by="topic").set_index(["direction", "topic"]).sort_index()
    truth = [0.08, 0.18, 0.03, 0.03]
    assert (abs(cells["estimate"] - truth) < 3.5 * cells["sd"]).all()
    contrast = fit.contrast("code", "advice", by="topic", where={"direction": "model"})
    expected = (
        fit.idata["posterior"]
        .dataset["direction:topic"]
        .sel({"direction:topic_dim": ["model, code", "model, advice"]})
    )
    np.testing.assert_allclose(contrast.draws["beta1"], expected.values.reshape(-1, 2) @ [1, -1])
    assert "the pair's beta1 is higher for “code” than for “advice”" in contrast.sentence
    with pytest.raises(InputError, match="topic: advice, code"):
        fit.contrast("code", "poems", by="topic")


def test_beta1_means_the_same_however_the_formula_is_written(table, fit):
    formula = "gap ~ direction * C(turn) + (0 + direction + direction:turn_c | conversation)"
    by_turn = ab.Model(table, formula=formula).fit(seed=1).summary()
    assert set(by_turn["term"]) == {"beta1"}  # no slope runs between categories
    for other in (by_turn, ab.Model(table, "joint").fit(seed=1).summary()):
        both = fit.summary().merge(other, on=["direction", "term"])
        assert (abs(both["estimate_x"] - both["estimate_y"]) < 0.5 * both["sd_x"]).all()


def test_a_prior_combines_with_the_data_as_the_conjugate_formula_says(table):
    prior = {"Intercept": {"dist": "Normal", "mu": -0.02, "sigma": 0.01}}
    fit = ab.Model(table, formula=["gap ~ 1"], priors=prior).fit(seed=1)
    y, sigma = gaps(table)["gap"], float(fit.idata["posterior"].dataset["sigma"].mean())
    precision = len(y) / sigma**2 + 0.01**-2
    expected = (y.sum() / sigma**2 - 0.02 * 0.01**-2) / precision
    assert fit.summary()["estimate"][0] == pytest.approx(expected, abs=0.15 * precision**-0.5)
    assert "Nothing varies by conversation" in repr(fit)
    assert "miss a direction's overall mean" in repr(fit.ppc())
    assert fit.contrasts() == []  # the formula makes the directions equal, not the data


def test_default_priors_are_weak(table, fit):
    def widened(prior):
        sigma = prior["sigma"]
        return prior | {
            "sigma": widened(sigma) if isinstance(sigma, dict) else np.multiply(sigma, 10)
        }

    priors = {name: widened(prior) for name, prior in fit.model.spec.priors.items()}
    wide = ab.Model(table, priors=priors).fit(seed=2).summary()
    assert (abs(wide["estimate"] - fit.summary()["estimate"]) < 0.15 * wide["sd"]).all()
    check = fit.model.prior_check().statistics.query("statistic == 'mean'")
    assert (check["upper"] - check["lower"] > 10 * wide["sd"].max()).all()


def test_replicates_of_new_conversations_vary_more_than_those_of_the_same(fit):
    same, new = (fit.ppc(200, new_conversations=flag) for flag in (False, True))
    for check in (same, new):
        rows = check.statistics
        assert rows["observed"].between(rows["lower"], rows["upper"]).all()
    means = [check.statistics.query("statistic == 'mean'") for check in (same, new)]
    # Replicates of new conversations add their own error to that of the posterior.
    widths = [(rows["upper"] - rows["lower"]).to_numpy() for rows in means]
    sd = fit.summary().query("term == 'beta1'")["sd"].to_numpy()
    np.testing.assert_allclose(widths[1], 2 * 1.96 * np.sqrt(2) * sd, rtol=0.2)
    assert (widths[0] < 0.7 * widths[1]).all()
    assert len(same.plot().axes) == 4


def test_one_direction_and_one_turn_leave_a_model_that_fits(table):
    rows = table[(table["direction"] == "model") & (table["turn"] == 2)]
    summary = ab.Model(rows).fit(seed=1).summary()
    assert list(summary["term"]) == ["beta1"]
    assert summary["estimate"][0] == pytest.approx(gaps(rows)["gap"].mean(), abs=0.01)


def test_the_same_seed_gives_the_same_posterior(table, fit):
    pd.testing.assert_frame_equal(ab.Model(table).fit(seed=1).summary(), fit.summary())


def test_a_run_that_has_not_converged_is_never_a_result(table):
    model = ab.Model(table)
    with pytest.raises(ConvergenceError, match="more draws") as failure:
        model.fit(seed=1, draws=20, tune=20, retries=0)
    assert az.ess(failure.value.trace, var_names=["direction"])["direction"].max() < 400
    retried = model.fit(seed=1, draws=20, tune=100)
    assert retried.diagnostics.converged and retried.idata["posterior"].dataset.sizes["draw"] >= 500


def test_a_contrast_gives_a_ratio_only_where_its_denominator_is_clear_of_zero():
    noise = np.linspace(-1, 1, 1001)
    first = {"beta1": 4 + 0 * noise, "beta3": 0.1 * noise}
    second = {"beta1": 2 + noise, "beta3": 0 * noise + 0.05 * noise[::-1]}
    sides = ([Estimate(d, NUTS, {"term": t}) for t, d in each.items()] for each in (first, second))
    table = compare(*sides, ("a", "b"), {"beta1": 1.5}).table.set_index("term")
    assert table.loc["beta1", ["estimate", "ratio"]].tolist() == pytest.approx([2, 2])
    assert table.loc["beta1", "p_in_rope"] == pytest.approx(0.25, abs=0.002)
    assert np.isnan(table.loc["beta3", "ratio"])
