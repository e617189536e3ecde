"""Crossed factors, a pair's two rows, and many roles, against dense matrices and known truths."""

import numpy as np
import pandas as pd
import pytest
from helpers import parameters
from scipy import stats

import accom_bayes as ab
from accom_bayes.errors import SpecError

BOTH = "0 + direction + direction:turn_c"
MODELS = {
    "few groups": {"formula": f"gap ~ {BOTH} + ({BOTH} | conversation) + (1 + length | few)"},
    "many groups": {"formula": f"gap ~ {BOTH} + (1 | conversation) + (0 + direction | many)"},
    "four factors": {
        "formula": f"gap ~ {BOTH} + (1 | few) + (1 | conversation) + (1 | team) + (1 | many)"
    },
    "joint": {"spec": "joint"},
    "joint and crossed": {
        "formula": "similarity ~ is_within + (is_within | conversation) + (is_within | few)"
    },
}


def crossing(table, seed):
    rng, pair = np.random.default_rng(seed), table["pair"]
    few, many = (rng.integers(n, size=pair.max() + 1)[pair] for n in (4, 90))
    return table.assign(few=few, many=many, team=pd.factorize(table["conversation"])[0] // 3)


def dense(model, values):
    """Given the sampled effects: residuals, their covariance, and the log prior."""
    rows, matrices = model.rows.frame, model.matrices
    draw = model.backend.labelled(values[None, None])
    named = draw.isel(chain=0, draw=0)
    effects = [name for term in matrices.mean.group for name in term.column_names]
    sd = np.concatenate([named[term.variable].values.ravel() for term in matrices.mean.group])
    correlation = pd.DataFrame(np.eye(len(sd)), effects, effects)
    for label, r in named["correlation"].to_series().items() if "correlation" in named else ():
        a, b = label.split(" ~ ")
        correlation.loc[a, b] = correlation.loc[b, a] = r
    prior = np.outer(sd, sd) * correlation.to_numpy()

    def same(*columns):
        return np.all([rows[c].to_numpy()[:, None] == rows[c].to_numpy() for c in columns], axis=0)

    def linear(predictor):
        beta = np.concatenate([named[term.name].values.ravel() for term in predictor.common])
        return predictor.x[matrices.row] @ beta

    own, sigma = rows["is_within"].to_numpy() == 1, np.exp(linear(matrices.predictors["sigma"]))
    r = np.where(own, named["residual_correlation"], named.get("baseline_correlation", 0))
    v = np.where(np.eye(len(rows)), 1, r * same("conversation", "turn", "is_within"))
    v *= np.outer(sigma, sigma)
    if "pair" in rows:  # strangers' = slope * gap + its own noise; own partner's = that + gap
        slope = model.residuals.slope
        mix = same("pair") * np.where(own, (slope + own)[:, None], 1)
        v = mix @ v @ mix.T
    residual, log_prior = matrices.y - linear(matrices.mean), 0.0
    for factor in matrices.groups:
        mine = np.array([f"|{factor}" in name for name in effects])
        z, covariance = matrices.mean.z[matrices.row][:, mine], prior[np.ix_(mine, mine)]
        if factor in matrices.nested:
            v += same(factor) * (z @ covariance @ z.T)
        else:
            u = matrices.effects(draw, factor)[0]
            residual -= (z * u[matrices.groups[factor]]).sum(axis=1)
            log_prior += stats.multivariate_normal(cov=covariance).logpdf(u).sum()
    for name, given in model.spec.priors.items():
        if "|" not in name:
            log_prior += stats.norm(given["mu"], given["sigma"]).logpdf(named[name]).sum()
            continue
        given = given["sigma"]
        if "alpha" in given:
            spread = stats.gamma(given["alpha"], 0, 1 / np.array(given["beta"]))
        else:
            spread = stats.halfnorm(0, given["sigma"])
        log_prior += spread.logpdf(named[f"{name}_sigma"]).sum()
    return residual, v, log_prior


def differences(function, x, h=1e-5):
    return np.array([function(x + e) - function(x - e) for e in h * np.eye(len(x))]) / (2 * h)


@pytest.mark.parametrize("name", MODELS)
def test_density_gradient_and_log_likelihood_are_the_dense_ones(simulated, name):
    model = ab.Model(crossing(simulated(1, conversations=18, turns=5, keep=0.9), 0), **MODELS[name])
    assert model.engine == "collapsed" and model.matrices.nested[0] == "conversation"
    assert name != "four factors" or model.matrices.crossed == ["few", "many"]
    engine, density, found = model.backend, model.backend.density, []
    for point in 0.7 * np.random.default_rng(0).normal(size=(3, len(density.start))):
        values = density.constrain(point)
        residual, v, log_prior = dense(model, values)
        likelihood = stats.multivariate_normal(cov=v).logpdf(residual)
        ours = engine.log_likelihood(engine.labelled(values[None, None]))
        assert ours.sum() == pytest.approx(likelihood, rel=1e-8)
        jacobian = np.linalg.slogdet(differences(density.constrain, point))[1]
        found.append(density(point)[0] - likelihood - log_prior - jacobian)
        expected = differences(lambda x: density(x)[0], point)
        np.testing.assert_allclose(density(point)[1], expected, rtol=1e-5, atol=1e-5)
    assert np.ptp(found) < 1e-5


def test_a_crossed_factor_is_recovered_and_widens_the_mean(simulated, same_fit, tmp_path):
    table = crossing(simulated(2, conversations=120), 2).assign(few=lambda t: t["many"] % 12)
    u = np.random.default_rng(0).normal(0, 0.1, 12)
    table["similarity"] += u[table["few"]] * table["is_within"]
    fit = ab.Model(table, formula=f"gap ~ {BOTH} + ({BOTH} | conversation) + (1 | few)").fit(1)
    found = fit.idata["posterior"].dataset["1|few"].mean(["chain", "draw"]).values
    assert np.corrcoef(found, u[table["few"].unique()])[0, 1] > 0.97
    assert fit.draws("user")["beta1"].std() == pytest.approx(u.std(ddof=1) / 12**0.5, rel=0.3)
    spread = fit.ppc().statistics.query("statistic == 'sd'")
    assert spread["observed"].between(spread["lower"], spread["upper"]).all()
    fit.save(tmp_path / "fit.nc")
    same_fit(ab.load(tmp_path / "fit.nc"), fit)


def test_joint_is_as_sure_of_the_gap_as_paired_where_rows_share_their_reply(simulated):
    table = simulated(3, conversations=150)
    table["similarity"] += np.random.default_rng(0).normal(0, 0.4, len(table))[table["pair"]]
    paired, joint = (ab.Model(table, spec).fit(1) for spec in ("paired", "joint"))
    for ours, theirs in (
        (joint.draws("user"), paired.draws("user")),
        (joint.contrast("model", "user").draws, paired.contrast("model", "user").draws),
    ):
        for term in ("beta1", "beta3"):
            assert ours[term].std() == pytest.approx(theirs[term].std(), rel=0.15)
            assert abs(ours[term].mean() - theirs[term].mean()) < 0.3 * theirs[term].std()
    assert "as independent" not in " ".join(joint.result().notes)
    again = next(
        joint.model.backend.predict(parameters(joint, 2), np.random.default_rng(0), new_groups=True)
    )
    seen, made = (
        (y - y[joint.model.residuals.other_row]).std() for y in (joint.model.matrices.y, again)
    )
    assert made == pytest.approx(seen, rel=0.1)


def meetings(effects, conversations=15, turns=4):
    rng = np.random.default_rng(0)
    chat, role, turn = np.indices((conversations, len(effects), turns)).reshape(3, -1)
    gap = effects[role] + rng.normal(0, 0.02, conversations)[chat] + rng.normal(0, 0.1, len(turn))
    rows = pd.DataFrame(
        {"conversation": chat, "direction": [f"R{n:03}" for n in role], "turn": turn}
    )
    rows = rows.assign(pair=rows.index, measure="cosine", baseline="matched")
    return pd.concat(
        [rows.assign(is_within=1, similarity=gap), rows.assign(is_within=0, similarity=0.0)]
    )


def test_many_roles_are_pooled_and_none_borrows_a_verdict():
    effects = np.r_[0, 0, np.linspace(0.06, 0.14, 18)]
    fit = ab.Model(meetings(effects)).fit(1)
    assert "| direction)" in fit.model.spec.formula and not fit.contrasts()
    rows = fit.summary().query("term == 'beta1'")
    assert ((rows["lower"] < effects) & (effects < rows["upper"])).sum() >= 17
    clear = (rows["verdict"] == "positive").to_numpy()
    assert not clear[:2].any() and clear[effects > 0.08].all()
    assert fit.average()["estimate"][0] == pytest.approx(effects.mean(), abs=0.015)
    assert f"this holds for {clear.sum()} of them: its replies are more like" in " ".join(
        fit.result().sentences
    )


def test_too_many_roles_or_effects_are_refused_before_any_sampling():
    with pytest.raises(SpecError, match="101 roles, and the most is 100"):
        ab.Model(meetings(np.zeros(101)))
    with pytest.raises(SpecError, match="40 kinds of group effect.*Pool"):
        ab.Model(meetings(np.zeros(20)), correlated=False)
