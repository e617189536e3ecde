"""Skewed and ordinal families, and weights, against Bambi and SciPy."""

import bambi
import numpy as np
import pytest
import xarray as xr
from pymc.model.transform.conditioning import remove_value_transforms
from scipy import special, stats

import accom_bayes as ab
from accom_bayes.bayes.caveats import caveats
from accom_bayes.bayes.expectation import expected_response

TERMS = "0 + direction + log(turn)"
CASES = {
    "laplace": ("laplace", [f"gap ~ {TERMS}", "b ~ 1"]),
    "asymmetriclaplace": ("asymmetriclaplace", [f"gap ~ {TERMS}", "kappa ~ 0 + direction"]),
    "exgaussian": ("exgaussian", [f"gap ~ {TERMS}", "nu ~ 0 + direction"]),
    "cumulative": ("cumulative", [f"gap ~ {TERMS}"]),
    "weights": ("gaussian", [f"weighted(gap, 0.3 * turn) ~ {TERMS}"]),
}


@pytest.fixture(scope="module")
def table(simulated):
    """Its gaps have a few values, which are not evenly spaced."""
    table = simulated(1, conversations=12, turns=5)
    own = table["is_within"] == 1
    gap = table["similarity"] - table["pair"].map(table[~own].set_index("pair")["similarity"])
    values = np.array([-0.2, 0, 0.1, 0.4])[np.digitize(gap, [-0.1, 0.05, 0.2])]
    return table.assign(similarity=0.5 + own * values)


def log_density(pymc_model, point, part):
    plain = remove_value_transforms(pymc_model)
    function = plain.compile_fn(getattr(plain, part), inputs=plain.value_vars, mode="FAST_COMPILE")
    return function(point)


@pytest.mark.parametrize("case", CASES)
def test_densities_are_bambis(table, case):
    family, formulas = CASES[case]
    model = ab.Model(table, formula=formulas, family=family)
    draw = model.backend.prior(2, np.random.default_rng(0)).isel(draw=[0])
    point = {name: variable.values[0, 0] for name, variable in draw.items()}
    frame = model.rows.frame
    if family == "cumulative":
        frame = frame.astype({"gap": "category"})
    own = bambi.Model(bambi.Formula(*formulas), frame, family=family, center_predictors=False)
    own.build()
    expected = log_density(own.backend.model, point, "observedlogp")
    assert log_density(model.pymc, point, "potentiallogp") == pytest.approx(expected)
    by_row = model.backend.log_density(draw, np.arange(len(frame)), model.backend.effects)
    assert by_row.sum() == pytest.approx(expected)
    stock = log_density(model.bambi.backend.model, point, "varlogp")
    assert log_density(model.pymc, point, "varlogp") == pytest.approx(stock)


@pytest.mark.parametrize(
    ("family", "values", "noise"),
    [
        ("laplace", {"b": 0.3}, stats.laplace(scale=0.3)),
        ("asymmetriclaplace", {"b": 4, "kappa": 0.5}, stats.laplace_asymmetric(0.5, scale=1 / 4)),
        ("exgaussian", {"sigma": 0.1, "nu": 0.3}, stats.exponnorm(3, scale=0.1)),
    ],
)
def test_replicates_and_their_expectation_are_scipys(table, family, values, noise):
    model = ab.Model(table, formula=["gap ~ 1"], family=family)
    draws = xr.Dataset(
        {
            n: (("chain", "draw"), np.full((1, 100), v))
            for n, v in {"Intercept": 2, **values}.items()
        }
    )
    rows = model.matrices.distinct
    expected = expected_response(model.spec, model.matrices, draws, rows)
    np.testing.assert_allclose(expected, 2 + noise.mean())
    again = np.ravel([*model.backend.predict(draws, np.random.default_rng(0), new_groups=True)])
    assert stats.kstest(again - 2, noise.cdf).pvalue > 0.001


def test_an_ordinal_expectation_is_the_mean_over_new_conversations(table):
    model = ab.Model(table, formula=["gap ~ turn + (1 | conversation)"], family="cumulative")
    shape, thresholds = (1, 2000), np.array([-1, 0.5, 2])
    draws = xr.Dataset(
        {
            "turn": (("chain", "draw"), np.full(shape, 0.3)),
            "1|conversation_sigma": (("chain", "draw"), np.full(shape, 1.5)),
            "threshold": (("chain", "draw", "threshold_dim"), np.tile(thresholds, (*shape, 1))),
        }
    )
    rows = model.rows.frame
    expected = expected_response(model.spec, model.matrices, draws.isel(draw=[0]), rows)[0]

    def by_hand(effect):
        below = special.expit(thresholds - 0.3 * rows["turn"][0] - effect)
        return np.diff([0, *below, 1]) @ [-0.2, 0, 0.1, 0.4]

    assert expected[0] == pytest.approx(stats.norm(0, 1.5).expect(by_hand), abs=1e-5)
    again = np.mean([*model.backend.predict(draws, np.random.default_rng(0), new_groups=True)], 1)
    assert abs(again.mean() - expected.mean()) < 4 * stats.sem(again)


@pytest.mark.parametrize(
    ("family", "says"),
    [
        ("t", "robust centre, and not the mean gap"),
        ("laplace", "the median"),
        ("asymmetriclaplace", "the mode"),
        ("exgaussian", "its normal part"),
        ("cumulative", "latent logit"),
    ],
)
def test_a_family_that_changes_the_estimand_says_so(table, family, says):
    assert says in " ".join(caveats(ab.Model(table, family=family)))
    assert "family" not in " ".join(caveats(ab.Model(table)))


def test_a_weighted_ordinal_fit_with_a_smooth_is_checked_saved_and_opened(
    table, same_fit, tmp_path
):
    formula = "weighted(gap, turn / 3) ~ direction + hsgp(turn, m=4, c=2) + (1 | conversation)"
    fit = ab.Model(table, formula=formula, family="cumulative").fit(seed=1, uptake=False)
    assert any("latent logit" in caution for caution in fit.result().cautions)
    again = fit.posterior_predictive(5)["posterior_predictive"]["gap"]
    np.testing.assert_allclose(np.unique(again), [-0.2, 0, 0.1, 0.4], atol=1e-7)
    assert np.isfinite(fit.ppc(5, prior=True).by_turn["predicted"]).all()
    assert np.isfinite(fit.log_likelihood()["log_likelihood"]["gap"]).all()
    fit.save(tmp_path / "fit.nc")
    same_fit(ab.load(tmp_path / "fit.nc"), fit)
