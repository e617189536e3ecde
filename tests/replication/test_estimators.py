"""Each frequentist estimator against statsmodels, SciPy or arithmetic."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import analysis, long_table
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.regression.mixed_linear_model import MixedLMParams

from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.pairs.gaps import gaps
from accom_bayes.replication import descriptives, robust, trends, variants
from accom_bayes.replication.equation import equation_one
from accom_bayes.replication.reml import reml

FORMULA = "similarity ~ is_within * turn_c"


@pytest.mark.filterwarnings("ignore:The MLE may be on the boundary")
@pytest.mark.parametrize("mixedlm", [True, False])
def test_equation_one_is_the_published_call(user, mixedlm):
    peer = smf.mixedlm(FORMULA, user, groups=user["cluster"]).fit(reml=True, method="powell")
    ours = equation_one(user, mixedlm=mixedlm)
    assert_allclose(ours.estimates["estimate"], peer.fe_params, atol=1e-5)
    assert_allclose(ours.estimates["sd"], peer.bse_fe, rtol=2e-3)
    assert_allclose(ours.estimates["p"], peer.pvalues[:4], atol=2e-3)
    between = peer.cov_re.iloc[0, 0]
    found = ours.variances[["conversation_variance", "residual_variance", "icc"]].iloc[0]
    assert_allclose(found, [between, peer.scale, between / (between + peer.scale)], rtol=2e-3)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ConvergenceWarning")
@pytest.mark.parametrize("slopes", [["is_within"], ["turn"], ["is_within", "turn"]])
def test_our_solver_does_at_least_as_well_on_mixedlms_own_criterion(user, slopes):
    effects = np.random.default_rng(2).normal(size=(60, 2))[user["cluster"]]
    extra = 0.2 * effects[:, 0] * user["is_within"] + 0.04 * effects[:, 1] * user["turn_c"]
    rows = user.assign(similarity=user["similarity"] + extra)
    varying = "~" + "+".join(slopes).replace("turn", "turn_c")
    model = smf.mixedlm(FORMULA, rows, groups=rows["cluster"], re_formula=varying)
    peer = model.fit(reml=True, method="powell")
    # Powell stops short of the maximum near a boundary, so variances are compared by likelihood.
    solved = reml(model.endog, model.exog, model.exog_re, pd.factorize(rows["conversation"])[0])
    relative = solved.covariance / solved.residual + 1e-9 * np.eye(model.k_re)
    reached = model.loglike(MixedLMParams.from_components(solved.beta, cov_re=relative))
    assert peer.llf - 1e-4 < reached < peer.llf + 0.1
    ours = equation_one(rows, slopes=slopes, mixedlm=False)
    assert_allclose(ours.estimates["estimate"], peer.fe_params, atol=1e-4)
    assert_allclose(ours.estimates["sd"], peer.bse_fe, rtol=0.01)
    variances = ours.variances.filter(like="_variance").iloc[0]
    assert_allclose(variances, [*np.diag(solved.covariance), solved.residual])


def test_our_solver_keeps_its_precision_on_a_rare_category(user):
    tiny = user.assign(similarity=1 - 1e-6 * user["similarity"])
    usual, small = (equation_one(rows, mixedlm=False).estimates for rows in (user, tiny))
    assert_allclose(small["p"][1:], usual["p"][1:], rtol=1e-3)


def test_no_variance_between_conversations_is_a_boundary_and_gives_least_squares(user):
    means = user.groupby("cluster")["similarity"].transform("mean")
    rows = user.assign(similarity=user["similarity"] - means)
    ours, peer = equation_one(rows, mixedlm=False), smf.ols(FORMULA, rows).fit()
    assert ours.variances[["converged", "boundary"]].all(axis=None)
    assert_allclose(ours.estimates["sd"], peer.bse, rtol=1e-4)


def test_d_is_in_pooled_sds_and_cumulative_for_beta3(user):
    sides = [user.loc[user["is_within"] == side, "similarity"] for side in (0, 1)]
    sd = np.sqrt((sides[0].var() + sides[1].var()) / 2)
    found = equation_one(user, mixedlm=False).estimates.set_index("term")
    assert_allclose(found["d"].dropna(), found["estimate"][["beta1", "beta3"]] * [1, 6] / sd)


def test_robust_errors_match_statsmodels(user):
    peer = smf.ols(FORMULA, user).fit(cov_type="cluster", cov_kwds={"groups": user["cluster"]})
    ours = robust.robust_ols(user)
    assert_allclose(ours[["estimate", "sd", "p"]].T, [peer.params, peer.bse, peer.pvalues])


def test_one_dominant_person_does_not_make_noise_significant(user):
    rng, rows = np.random.default_rng(6), user.assign(cluster=np.maximum(user["cluster"], 52))
    p = [robust.clustered_p(rows.assign(similarity=rng.normal(size=len(rows)))) for _ in range(100)]
    assert np.mean(np.array(p) < 0.05) < 0.08
    # With many like clusters it is the usual robust test.
    usual, t = robust.robust_ols(user), stats.t.isf(robust.clustered_p(user) / 2, 59)
    assert_allclose(t, (usual["estimate"] / usual["sd"]).abs(), rtol=0.03)


def test_both_bootstraps_resample_whole_conversations(user):
    # With gaps that differ by conversation, resampling rows would be far too narrow.
    effect = np.random.default_rng(4).normal(size=60)[user["cluster"]]
    rows = user.assign(similarity=user["similarity"] + effect * user["is_within"])
    rng, usual = np.random.default_rng(0), robust.robust_ols(rows)
    found = robust.bootstrap(rows, rng)
    assert_allclose(found["estimate"], usual["estimate"])
    assert_allclose(found["sd"], usual["sd"], rtol=0.1)
    bayesian = [each.summary["sd"] for each in robust.resampled(rows, Bootstrap(0))]
    assert_allclose(bayesian, usual["sd"][[1, 3]], rtol=0.1)


def test_slopes_match_polyfit_and_scipys_t_test(user):
    own = trends.own_rows(user)
    lone = (own["cluster"] == 0) & own["cluster"].duplicated()
    each = own[own["cluster"] > 0].groupby("cluster")
    slopes = np.array([np.polyfit(rows["turn"], rows["similarity"], 1)[0] for _, rows in each])
    found, peer = trends.slope_test(own[~lone]).iloc[0], stats.ttest_1samp(slopes, 0)
    assert_allclose(
        found[["t", "df", "p", "lower", "upper", "share_positive", "without_slope"]].astype(float),
        [peer.statistic, 58, peer.pvalue, *peer.confidence_interval(), (slopes > 0).mean(), 1],
    )


def test_bands_are_t_intervals_that_widen_when_people_repeat(user):
    rows = trends.own_rows(user).query("turn == 3")
    peer = stats.ttest_1samp(rows["similarity"], 0).confidence_interval()
    once, repeated = (trends.means_by_turn(each).iloc[0] for each in (rows, pd.concat([rows] * 5)))
    monte_carlo_error = 0.043 * rows["similarity"].sem()  # of an end, with 4,000 draws
    assert_allclose([once["lower"], once["upper"]], peer, atol=3 * monte_carlo_error)
    assert_allclose([repeated["lower"], repeated["upper"]], [once["lower"], once["upper"]])


def test_survivorship_correlates_length_with_own_partner_similarity(user):
    mean = trends.own_rows(user).groupby("conversation")["similarity"].mean()
    lengths = (40 * mean + np.random.default_rng(5).normal(0, 6, 60)).iloc[::-1]
    means = trends.length_and_similarity(user, lengths)
    r = mean.corr(lengths)
    assert trends.survivorship(means)["estimate"].item() == pytest.approx(r)
    draws = trends.correlation_draws(means, Bootstrap(0))
    assert draws.mean() == pytest.approx(r, abs=0.02)
    without_one = [mean.drop(each).corr(lengths) for each in mean.index]
    assert draws.std() == pytest.approx(np.sqrt(59 * np.var(without_one)), rel=0.05)
    assert trends.survivorship(means.assign(length=20))["estimate"].isna().all()


def test_descriptives_and_attrition_count_what_was_simulated(turns):
    table = long_table(turns, baseline="paper")
    found = descriptives.descriptives(turns, table).set_index("direction")
    counts = ["conversations", "turns", "turns_per_conversation", "observations"]
    assert found.loc["together", counts].tolist() == [60, 960, 16, 60 * 7 * 2 * 2]
    assert found.loc["user", "median_tokens"] == np.median(turns.features.tokens[::2])
    short = table[(table["turn"] < 7) | (table["cluster"] < 25)]
    assert descriptives.attrition(short).iloc[0].tolist() == ["user", *[60] * 6, 25]
    assert variants.thresholds(short)["at least 7 turns"]["conversation"].nunique() == 25


def test_adding_turn_zero_keeps_the_windows_own_strangers(turns):
    table = long_table(turns, baseline="paper")
    windows = variants.windows(variants.from_turn_zero(analysis(turns, baseline="paper")), (1, 10))
    assert list(windows) == ["turn 0", "turns 0-10", "turns 1-9", "turns 2-10"]
    assert windows["turn 0"]["direction"].tolist() == ["model"] * 120
    assert_allclose(gaps(windows["turns 0-10"]).query("turn > 0")["gap"], gaps(table)["gap"])


def test_a_rate_table_holds_the_categorys_share_of_words(turns):
    rows = gaps(variants.rate_tables(analysis(turns))["you"])
    features = turns.features
    assert len(rows) == 60 * 15
    assert_allclose(rows["gap"], (features.values[:, 2] / features.tokens)[rows["pair"]])
