import arviz as az
import numpy as np
import pandas as pd
import pytest

import accom_bayes as ab
from accom_bayes.bayes.loo import common_unit, log_likelihood_by

BY_TOPIC = "gap ~ 0 + direction:topic + direction:turn_c + (0 + direction | conversation)"


@pytest.fixture(scope="module")
def fixed(table):
    return ab.Model(table, formula="gap ~ 0 + direction").fit(seed=1)


def test_it_is_arvizs_comparison(fit, fixed):
    fits = {"paired": fit, "custom": fixed}
    result = ab.compare_models(list(fits.values()), draws=4000)
    theirs = az.compare({name: f.log_likelihood() for name, f in fits.items()}, round_to="none")
    ours = result.models.set_index("model")
    assert list(ours.index) == list(theirs.index) == ["paired", "custom"]
    np.testing.assert_allclose(ours[["elpd", "dse"]], theirs[["elpd", "dse"]], atol=0.1)
    assert "`paired` predicts better than `custom`" in result.sentences[0]
    assert "cannot be told apart" in ab.compare_models([fit, fit], draws=200).sentences[0]


def test_conversations_are_summed_into_the_largest_unit(table, fit):
    sites = table.assign(site=pd.factorize(table["conversation"])[0] // 10)
    by_site = ab.Model(sites, formula="gap ~ direction + (1 | site) + (1 | conversation)")
    name, unit = common = common_unit([fit.model, by_site])
    assert (name, unit.max()) == ("site", 2)
    draws = fit.idata["posterior"].to_dataset()
    own = fit.log_likelihood()["log_likelihood"]["gap"].values.reshape(-1, 3, 10).sum(axis=-1)
    np.testing.assert_allclose(log_likelihood_by(fit.model, draws, common, None), own)
    assert common_unit([fit.model, ab.Model(table, family="t")])[0] == "exchange"


def test_a_unit_that_importance_sampling_cannot_leave_out_is_counted(table, fit):
    wild = table["similarity"] + 5 * table["is_within"] * (table["conversation"] == "chat 0")
    fits = {
        formula: ab.Model(table.assign(similarity=wild), formula=formula).fit(seed=1)
        for formula in ("gap ~ 0 + direction", "gap ~ 1")
    }
    result = ab.compare_models(fits)
    assert result.models["high_k"].tolist() == [1, 1]
    assert "Pareto k is too high for 1 of" in result.sentences[-1]


def test_other_responses_and_rows_are_refused(table, fit):
    others = {
        "different responses, gap and similarity": ab.Model(table, "paper"),
        "different rows, 272 and": ab.Model(table[table["turn"] > 1]),
        "their values": ab.Model(table.assign(similarity=table["similarity"] / 2)),
    }
    for cause, model in others.items():
        with pytest.raises(ab.AccomError, match=cause):
            ab.compare_models([fit, model.fit(seed=1)])
    for bad in (fit, [fit], [fit, fit.model], [fit, fit.model.fit(quick=True)]):
        with pytest.raises(ab.AccomError, match="fits"):
            ab.compare_models(bad)
