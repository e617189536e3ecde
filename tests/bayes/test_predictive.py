import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import accom_bayes as ab
from accom_bayes.bayes.check_statistics import Cells, adjusted_p_values, chosen_statistics
from accom_bayes.bayes.definition import Definition
from accom_bayes.bayes.predictive import predictive_check
from accom_bayes.pairs.gaps import gaps


def with_lengths(table):
    tokens = np.random.default_rng(0).integers(2, 60, (2, table["pair"].max() + 1))
    return table.assign(
        focal_tokens=tokens[0, table["pair"]], partner_tokens=tokens[1, table["pair"]]
    )


@pytest.fixture(scope="module")
def misfit(simulated):
    """Short pairs have further noise, which is skewed."""
    table = with_lengths(simulated(2, conversations=60))
    short = table[["focal_tokens", "partner_tokens"]].min(axis=1) < 15
    noise = np.random.default_rng(1).exponential(0.4, len(table)) - 0.4
    table["similarity"] += noise * short * table["is_within"]
    return table, ab.Model(table).fit(seed=1)


def test_the_statistics_are_scipys(misfit):
    table, fit = misfit
    rows = gaps(table).query("direction == 'model'")
    y, shorter = rows["gap"], np.minimum(rows["focal_tokens"], rows["partner_tokens"])
    long = shorter > shorter.median()
    expected = [y.mean(), y.std(ddof=0), stats.skew(y), stats.kurtosis(y), 0]
    expected.append(y[long].std(ddof=0) / y[~long].std(ddof=0))
    observed = fit.ppc(2).statistics.query("direction == 'model'")["observed"]
    np.testing.assert_allclose(observed, expected)


def test_the_statistics_of_quantiles_are_numpys(misfit):
    table, fit = misfit
    rows = gaps(table).query("direction == 'model'")
    y, shorter = rows["gap"], np.minimum(rows["focal_tokens"], rows["partner_tokens"])
    long, (low, median, high) = shorter > shorter.median(), np.quantile(y, [0.05, 0.5, 0.95])
    expected = {
        "quantile skew": (high + low - 2 * median) / (high - low),
        "quantile tails": stats.iqr(y, rng=(1, 99)) / stats.iqr(y),
        "IQR long / IQR short": stats.iqr(y[long]) / stats.iqr(y[~long]),
    }
    observed = fit.ppc(2, stat=list(expected)).statistics.query("direction == 'model'")
    np.testing.assert_allclose(observed["observed"], list(expected.values()))
    of_t = chosen_statistics(None, Cells(rows[["direction"]]), rows, "t")
    assert set(expected) < set(of_t) and "skew" not in of_t


def test_a_misfit_is_named_with_what_it_affects(misfit):
    check = misfit[1].ppc()
    assert check.passes is False
    assert all(name in check.sentences[0] for name in ("skew", "tails", "spread by turn length"))
    assert "single replies" in check.sentences[1] and "matters little" in check.sentences[2]
    assert misfit[1].ppc(stat="mean").passes is True
    assert misfit[1].ppc(18).passes is None


def test_adjusted_p_values_have_their_level_whatever_the_dependence():
    rng = np.random.default_rng(0)
    sets = rng.exponential(size=(1000, 100, 12)) + rng.normal(size=(1000, 100, 1))
    failed = sum(adjusted_p_values(each[0], each[1:]).min() <= 0.05 for each in sets)
    assert stats.binomtest(failed, 1000, 0.05).pvalue > 0.01


def test_data_from_the_model_itself_seldom_fail(misfit):
    model, rng, failed = misfit[1].model, np.random.default_rng(0), 0
    truths = misfit[1].idata["posterior"].to_dataset().isel(chain=[0], draw=slice(40))
    for draw, y in enumerate(model.backend.predict(truths, rng, new_groups=True)):
        rows = replace(model.rows, frame=model.rows.frame.assign(gap=y))
        again, truth = Definition(rows, model.spec, "auto"), truths.isel(draw=[draw] * 39)
        failed += not predictive_check(again, truth, 39, draw + 1, new_groups=True).passes
    assert stats.binomtest(failed, 40, 0.05, alternative="greater").pvalue > 0.01


def test_a_function_by_a_column_that_the_formula_lacks(table, fit, tmp_path):
    check = fit.ppc(stat=[np.median, "mean"], by="topic", new_conversations=True)
    medians = check.statistics.query("statistic == 'median'")
    expected = gaps(table).groupby(["direction", "topic"])["gap"].median()
    assert medians.set_index(["direction", "topic"])["observed"].to_dict() == expected.to_dict()
    assert len(check.plot().axes) == 4
    assert fit.ppc(2, stat="sd", by="length").statistics["length"].nunique() == 4

    fit.save(tmp_path / "fit.nc")
    loaded = ab.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(*(f.ppc(5, by="turn").statistics for f in (loaded, fit)))
    with pytest.raises(ab.AccomError, match="No column 'topic'"):
        loaded.ppc(by="topic")


def test_an_effect_that_the_formula_lacks_is_seen_by_its_column(table):
    moved = table.assign(
        similarity=table["similarity"] + 0.1 * table["length"] * table["is_within"]
    )
    check = ab.Model(moved).fit(seed=1).ppc(stat="mean", by="length")
    assert check.passes is False and "The mean differs by length" in check.sentences[1]


@pytest.mark.parametrize(
    ("stat", "cause"),
    [("skewness", "No statistic"), ([], "No statistic"), (np.sort, "one number")],
)
def test_a_bad_statistic_is_refused(fit, stat, cause):
    with pytest.raises(ab.AccomError, match=cause):
        fit.ppc(stat=stat)


def test_the_command_and_the_report_say_the_same(misfit, accom, tmp_path):
    misfit[1].save(path := tmp_path / "fit.nc")
    said = misfit[1].ppc().sentences
    printed = json.loads(accom("summary", path, "--json")[1])
    assert printed["passes_predictive_check"] is False
    assert " ".join(["Predictive check:", *said]) in printed["notes"]
    report = ab.write_report(ab.load(path), tmp_path / "study", sections="predictive")
    assert set(said) <= set(report.on_page)


def test_wildchats_gaussian_fails(real_data):
    table = ab.similarities(ab.read(real_data / "wildchat.jsonl.gz"))
    check = ab.Model(table).fit(seed=1, uptake=False).ppc()
    assert check.passes is False and "spread by turn length" in check.sentences[0]
