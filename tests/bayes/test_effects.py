"""Contrasts, summaries by a predictor, predictions and hypotheses, against hand arithmetic."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.special import expit

import accom_bayes as ab
from accom_bayes.bayes.fit import Fit
from accom_bayes.bayes.part import Part
from accom_bayes.bayes.posterior import Posterior
from accom_bayes.errors import InputError
from accom_bayes.pairs.gaps import gaps

EVERY = 10**6  # as a number of draws
SITES = {"york": -0.1, "bath": -0.02, "hull": 0.06, "ely": 0.14, "rye": 0.22, "deal": 0.3}


def values(fit, name, **labels):
    """A variable's draws, chains end to end."""
    return fit.idata["posterior"].dataset[name].sel(labels).values.ravel()


def with_gaps(table, effect):
    return table.assign(similarity=table["similarity"] + effect * table["is_within"])


def with_draws(model, draws, like):
    """A fit with given draws, since arithmetic on draws needs no sampler."""
    draws = draws.assign(model.estimands.variables(draws))
    tree = xr.DataTree.from_dict({"posterior": draws})
    posterior = Posterior(tree, like.diagnostics, 1, like._posterior.effort)
    return Fit(model, Part(model.rows, model.spec, model.engine, posterior))


@pytest.fixture(scope="module")
def study(simulated):
    """Most of `arm` b is in autumn. Arm and age raise the gap, and wave does nothing."""
    table = simulated(3, conversations=120, sds=(0.03, 0.03, 0.01, 0.01))
    n = table["conversation"].str[5:].astype(int)
    table = table.assign(
        arm=np.where(n < 60, "a", "b"),
        wave=np.where((n < 60) ^ (n % 10 == 0), "spring", "autumn"),
        age=20 + (n * 37) % 50,
        site=np.array(list(SITES))[n // 2 % 6],
        rater=[f"rater {i}" for i in table["pair"] % 7],
        length=table["length"] + 2 * (table["direction"] == "model"),
    )
    return with_gaps(table, 0.25 * (table["arm"] == "b") + 0.002 * (table["age"] - 45))


@pytest.fixture(scope="module")
def controlled(study):
    formula = "gap ~ direction + arm * age + log(age) + wave + length + (1 | conversation)"
    return ab.Model(study, formula=formula).fit(seed=1, chains=2)


@pytest.fixture(scope="module")
def by_site(study):
    return with_gaps(study, study["site"].map(SITES))


@pytest.fixture(scope="module")
def nested(by_site):
    formula = "gap ~ direction + arm + (1 | site) + (1 | conversation)"
    return ab.Model(by_site, formula=formula).fit(seed=1, chains=2)


def test_a_contrast_keeps_the_formulas_controls(controlled):
    adjusted = controlled.contrast("spring", "autumn", by="wave")
    np.testing.assert_allclose(adjusted.draws["beta1"], values(controlled, "wave"), atol=1e-12)
    assert adjusted.table["verdict"][0] == "unclear"
    assert "; adjusted for age, arm, direction, length)" in adjusted.sentence

    raw = controlled.contrast("spring", "autumn", by="wave", adjusted=False)
    means = controlled.model.rows.frame.groupby("wave")["gap"].mean()
    assert raw.table["estimate"][0] == pytest.approx(means["spring"] - means["autumn"], abs=0.01)
    assert raw.table["verdict"][0] == "negative" and "not adjusted for age" in raw.sentence


def test_an_interaction_is_averaged_over_the_chosen_rows(controlled):
    frame, arm, slope = (
        controlled.model.rows.frame,
        *(values(controlled, n) for n in ("arm", "arm:age")),
    )
    for where, age in (
        (None, frame["age"].mean()),
        ({"wave": "spring"}, frame.query("wave == 'spring'")["age"].mean()),
        ({"age": 33.5}, 33.5),
    ):
        contrast = controlled.contrast("b", "a", by="arm", where=where)
        np.testing.assert_allclose(contrast.draws["beta1"], arm + slope * age)


@pytest.mark.filterwarnings("ignore:DataTree.ds is deprecated")
def test_a_contrast_is_bambis_average_comparison(study):
    import bambi

    table = study[study["turn"] == 2]
    formula = ["gap ~ arm * age + wave"]
    fit = ab.Model(table, formula=formula, correlated=False).fit(seed=1, chains=2)
    names = ["Intercept", "arm", "age", "arm:age", "wave", "sigma"]
    observed = xr.Dataset({"gap": ("__obs__", fit.model.matrices.y)}).assign_coords(
        __obs__=lambda d: d["__obs__"]
    )
    tree = xr.DataTree.from_dict(
        {"posterior": fit.idata["posterior"].dataset[names], "observed_data": observed}
    )
    theirs = bambi.interpret.comparisons(
        fit.model.bambi, tree, contrast={"age": [30, 60]}, average_by="all"
    )
    ours = fit.contrast(60, 30, by="age").table["estimate"][0]
    assert ours == pytest.approx(theirs.summary["estimate"].item())


def test_a_contrast_at_values_that_were_not_observed(controlled):
    share = (controlled.model.rows.frame["arm"] == "b").mean()
    expected = 45 * (values(controlled, "age") + share * values(controlled, "arm:age"))
    expected += np.log(75.5 / 30.5) * values(controlled, "log(age)")
    np.testing.assert_allclose(controlled.contrast(75.5, 30.5, by="age").draws["beta1"], expected)


def test_directions_are_adjusted_only_where_there_are_covariates(controlled, fit):
    for contrast in (controlled.contrast("model", "user"), *controlled.contrasts()):
        np.testing.assert_allclose(contrast.draws["beta1"], values(controlled, "direction"))
    for each, adjusted in ((controlled, False), (fit, True)):
        contrast = each.contrast("model", "user", adjusted=adjusted)
        np.testing.assert_allclose(
            contrast.draws["beta1"], each.draws("model")["beta1"] - each.draws("user")["beta1"]
        )
    assert "adjusted" not in repr(contrast)


@pytest.mark.parametrize("adjusted", [True, False])
def test_a_contrast_is_the_difference_of_two_rows_of_the_summary(controlled, adjusted):
    rows = controlled.summary(by="arm", adjusted=adjusted).set_index(["direction", "arm"])
    contrast = controlled.contrast(
        "b", "a", by="arm", where={"direction": "user"}, adjusted=adjusted
    )
    difference = rows["estimate"]["user", "b"] - rows["estimate"]["user", "a"]
    assert contrast.table["estimate"][0] == pytest.approx(difference)


def test_a_number_is_summarised_on_a_grid(controlled, fit):
    grid = controlled.summary(by="length").query("direction == 'user'")["length"]
    quantiles = controlled.model.rows.frame["length"].quantile([0.1, 0.25, 0.5, 0.75, 0.9])
    np.testing.assert_allclose(grid, quantiles, atol=0.02)

    own = controlled.summary(by="length", adjusted=False)
    assert sorted(own["length"]) == list(grid)  # each is in one direction's rows

    rows = fit.summary(by={"turn": [2, 4.5]}).query("direction == 'model' and term == 'beta1'")
    assert list(rows["turn"]) == [2, 4.5]
    assert np.diff(rows["estimate"]) == pytest.approx(2.5 * fit.draws("model")["beta3"].mean())


def test_the_uptakes_models_keep_their_controls():
    messages = ab.simulate("nothing", 40, turns=6, seed=2)
    n = pd.factorize(messages["conversation"])[0]
    messages = messages.assign(arm=np.where(n < 20, "a", "b"), wave=np.where(n < 15, "x", "y"))
    table = ab.similarities(ab.read(messages))
    fit = ab.Model(table, formula="gap ~ arm + wave + (1 | conversation)").fit(1, chains=2)
    wave = values(fit.scores["uptake"], "wave")
    np.testing.assert_allclose(fit.contrast("y", "x", by="wave").draws["uptake"], wave, atol=1e-12)
    assert fit.hypothesis("uptake: wave[y] > 0").probability == (wave > 0).mean()
    above = fit.draws("model")["uptake"] > fit.draws("user")["net_uptake"]
    assert fit.hypothesis("uptake[model] > net_uptake[user]").probability == above.mean()


@pytest.mark.parametrize(
    ("groups", "sampled"),
    [
        ("(1 | site)", False),
        ("(1 | site) + (1 | conversation)", False),
        ("(1 | site) + (1 | rater)", True),
    ],
)
def test_each_site_has_its_own_value(by_site, groups, sampled):
    fit = ab.Model(by_site, formula=f"gap ~ direction + arm + {groups}").fit(seed=1, chains=2)
    assert ("1|site" in fit.idata["posterior"].dataset) == sampled
    rows = fit.summary(by="site").groupby("site")["estimate"].mean()
    means = gaps(by_site).groupby("site")["gap"].mean()
    np.testing.assert_allclose(rows[means.index], means, atol=0.02)
    contrast = fit.contrast("deal", "york", by="site")
    assert contrast.table["estimate"][0] == pytest.approx(rows["deal"] - rows["york"])


def test_group_effects_have_their_conjugate_posterior(by_site):
    formula = ["gap ~ 1 + (1 | site)"]
    fit = ab.Model(by_site, formula=formula, correlated=False).fit(seed=1, chains=2)
    mean, tau, sigma = (values(fit, n)[:, None] for n in ("Intercept", "1|site_sigma", "sigma"))
    sites = gaps(by_site).groupby("site")["gap"].agg(["mean", "size"])
    variance = 1 / (sites["size"].to_numpy() / sigma**2 + 1 / tau**2)
    centre = variance * sites["size"].to_numpy() / sigma**2 * (sites["mean"].to_numpy() - mean)
    effects = fit.group_effects("site", draws=EVERY).set_index("site").loc[sites.index]
    error = np.sqrt(variance.max() / len(mean))
    np.testing.assert_allclose(effects["estimate"], centre.mean(axis=0), atol=4 * error)
    sd = np.sqrt(centre.var(axis=0) + variance.mean(axis=0))
    np.testing.assert_allclose(effects["sd"], sd, rtol=0.03)


def test_directions_that_are_the_only_groups_differ(study):
    fit = ab.Model(study, formula="gap ~ 1 + (1 | direction)").fit(seed=1, chains=2)
    means = gaps(study).groupby("direction")["gap"].mean()
    rows = fit.summary().set_index("direction")["estimate"]
    np.testing.assert_allclose(rows[means.index], means, atol=0.01)


def test_labels_of_groups_are_not_saved(nested, tmp_path):
    nested.save(tmp_path / "fit.nc")
    tree, loaded = xr.load_datatree(tmp_path / "fit.nc"), ab.load(tmp_path / "fit.nc")
    assert "york" not in str(tree.to_dict()) + str(tree.attrs)
    before, after = nested.summary(by="site"), loaded.summary(by="site")
    assert list(before["site"][:6]) == list(SITES) and list(after["site"][:6]) == [*range(6)]
    np.testing.assert_allclose(after["estimate"], before["estimate"])


def test_known_groups_under_a_link_and_bambis_engine(study, fit):
    table = study.assign(similarity=expit(study["similarity"]))
    model = ab.Model(table, formula=["similarity ~ is_within + age + (1 | site)"], family="beta")
    rng, dims = np.random.default_rng(0), ("chain", "draw")
    drawn = {
        n: rng.normal(0, 0.02, (1, 50)) + m
        for n, m in (("Intercept", 0), ("is_within", 1), ("age", 0))
    }
    sites = rng.normal(size=(1, 50, 6))
    draws = xr.Dataset(
        {name: (dims, each) for name, each in drawn.items()}
        | {
            "1|site_sigma": (dims, np.ones((1, 50))),
            "1|site": ((*dims, "site__factor_dim"), sites),
        },
        {"chain": [0], "draw": range(50), "site__factor_dim": list("012345")},
    )
    ours = with_draws(model, draws, fit)
    eta = drawn["Intercept"].T + drawn["age"].T * model.rows.frame["age"].to_numpy()
    york, deal = (
        (expit(eta + u + drawn["is_within"].T) - expit(eta + u)).mean(axis=1)
        for u in (sites[0, :, :1], sites[0, :, 5:])
    )
    np.testing.assert_allclose(ours.contrast("deal", "york", by="site").draws["beta1"], deal - york)
    predicted = ours.predict(pd.DataFrame({"site": ["deal"], "is_within": 0}))
    np.testing.assert_allclose(predicted.draws[:, 0], expit(eta + sites[0, :, 5:]).mean(axis=1))
    with pytest.raises(InputError, match="needs `is_within`"):
        ours.predict(pd.DataFrame({"age": [30]}))


def test_predictions_on_new_rows(controlled):
    rows = {"direction": "user", "arm": ["b", "a", "b"], "age": [80, 25, 80], "wave": "autumn"}
    predicted = controlled.predict(
        pd.DataFrame(rows, index=[7, 7, 3]).assign(unused=1), draws=EVERY
    )
    length = controlled.model.rows.frame.query("direction == 'user'")["length"].mean()
    weights = {
        "Intercept": 1,
        "arm": 1,
        "age": 80,
        "arm:age": 80,
        "log(age)": np.log(80),
        "length": length,
    }
    expected = sum(weight * values(controlled, name) for name, weight in weights.items())
    np.testing.assert_allclose(predicted.draws[:, [0, 2]].T, [expected, expected])
    assert list(predicted.table.index) == [7, 7, 3]
    assert predicted.table["upper"][3] == pytest.approx(np.quantile(expected, 0.975))
    assert predicted.notes == ["Averaged over the data's values of length."]


def test_predictions_for_known_and_new_groups(nested):
    base = {"direction": "user", "arm": "a"}
    average = nested.predict(pd.DataFrame([base]), draws=EVERY).draws[:, 0]
    sites = nested.predict(pd.DataFrame(base | {"site": ["deal", "leeds", "leeds"]}), draws=EVERY)
    effects = nested.group_effects("site", draws=EVERY).set_index("site")["estimate"]
    assert (sites.draws[:, 0] - average).mean() == pytest.approx(effects["deal"])
    standardised = (sites.draws[:, 1] - average) / values(nested, "1|site_sigma")
    assert standardised.std() == pytest.approx(1, rel=0.06)
    assert (sites.draws[:, 1] == sites.draws[:, 2]).all() and "1 group" in sites.notes[0]

    # A conversation brings its site and its arm.
    own = nested.group_effects("conversation", draws=EVERY).set_index("conversation")
    chat = nested.predict(
        pd.DataFrame({"direction": ["user"], "conversation": "chat 70"}), draws=EVERY
    )
    expected = (average + values(nested, "arm")).mean() + effects["deal"]
    assert chat.table["estimate"][0] == pytest.approx(expected + own["estimate"]["chat 70"])
    with pytest.raises(InputError, match="new groups, so it needs their 'arm'"):
        nested.predict(pd.DataFrame({"conversation": ["chat 999"]}))


def test_a_plot_shows_the_summary(controlled):
    ages = [25, 40, 60]
    ax = controlled.plot_effects({"age": ages, "arm": None}).axes[1]
    rows = controlled.summary(by={"age": ages, "arm": ["b"]}).query("direction == 'model'")
    (line,) = [line for line in ax.lines if line.get_label() == "arm = b"]
    np.testing.assert_allclose(line.get_xydata(), rows[["age", "estimate"]])
    ticks = controlled.plot_effects("wave").axes[0].get_xticklabels()
    assert [tick.get_text() for tick in ticks] == ["autumn", "spring"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: f.summary(by="height"), "'height' is not a predictor"),
        (lambda f: f.summary(by={"age": []}), "at least one value"),
        (lambda f: f.summary(by={"age": range(1, 600)}), "1,198 values"),
        (lambda f: f.contrast("old", 30, by="age"), "finite numbers, not 'old'"),
        (lambda f: f.contrast(0, 30, by="age"), "not finite"),
        (lambda f: f.contrast(30.5, 30, by="age", adjusted=False), "No rows have"),
        (lambda f: f.contrast("a", "b", by="arm", where={"arm": "a"}), "cannot be in `where`"),
        (lambda f: f.predict(pd.DataFrame({"arm": ["c"]})), "arm: a, b"),
        (lambda f: f.predict(pd.DataFrame({"age": [30, None]})), "has blanks"),
        (lambda f: f.predict(pd.DataFrame({"Age": [30]})), "none of the model's columns"),
        (lambda f: f.plot_effects(["age", "arm", "wave"]), "one or two"),
        (lambda f: f.plot_effects("age", "beta3"), "no beta3"),
        (lambda f: f.group_effects("site"), "groups by conversation"),
    ],
)
def test_bad_input_is_named(controlled, call, message):
    with pytest.raises(InputError, match=message):
        call(controlled)


def test_a_hypothesis_is_counted_in_the_draws(fit, controlled):
    model, user = (fit.draws(name)["beta1"] for name in ("model", "user"))
    result = fit.hypothesis("beta1[model] > 2 * beta1[user]")
    assert result.probability == (model > 2 * user).mean()
    assert result.table["estimate"][0] == pytest.approx((model - 2 * user).mean())
    both = fit.hypothesis("0 < beta1[ user ] <= 1e-1 and abs(direction:turn_c[model]) < .01")
    holds = (user > 0) & (user <= 0.1) & (abs(fit.draws("model")["beta3"]) < 0.01)
    assert both.probability == holds.mean() and len(both.table) == 3
    ratio = fit.hypothesis("beta1[model] / beta1[user] > 2").table["estimate"][0]
    assert ratio == pytest.approx(np.median(model / user) - 2)

    age, by_arm, curve = (values(controlled, n) for n in ("age", "arm:age", "log(age)"))
    result = controlled.hypothesis("age + arm:age[b] > -`log(age)` / 40")
    np.testing.assert_allclose(*result.draws.values(), age + by_arm + curve / 40)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("beta1[bot] > 0", r"no 'beta1\[bot\]'. The nearest are: beta1\["),
        ("beta1[model] == 0", "Cannot read"),
        ("beta1[model]", "Cannot read"),
        ("beta1[model] >", "Cannot read"),
        ("1 > 0", "names no term"),
        ("beta1[model] > 9 ** 9 ** 9", "not finite"),
        ("beta1[model] > len('a')", "no 'len'"),
        ("beta1[model].real > 0", "Cannot read"),
        ("beta1[model] > " + "-" * 5000 + "1", "at most 2,000"),
    ],
)
def test_only_arithmetic_is_read(fit, text, message):
    with pytest.raises(InputError, match=message):
        fit.hypothesis(text)


def test_a_conversation_with_no_likeness_is_not_among_the_most_alike():
    """Its turns have no function word, so its cosines are 0 and its baselines are far below 0."""
    messages = ab.simulate("nothing", 60, turns=6, seed=4)
    blank = messages["conversation"] == messages["conversation"].iloc[0]
    nouns = [
        " ".join([f"noun{chr(97 + i)}"] * len(t.split()))
        for i, t in enumerate(messages["text"][blank])
    ]
    messages.loc[blank, "text"] = nouns
    table, name = ab.similarities(ab.read(messages)), str(messages["conversation"].iloc[0])
    own = gaps(table).loc[lambda pairs: pairs["conversation"].astype(str) == name]
    assert (own["similarity"] == 0).all() and own["gap"].mean() > 0.3

    fit = ab.Model(table).fit(seed=1, uptake=False, chains=2)
    result = fit.conversations()
    rows = result.effects.query("term == 'beta1' and conversation == @name")
    assert len(rows) == 2 and (rows["lower"] < 0).all() and (rows["upper"] > 0).all()
    assert "outside the measure's range" in result.notes[0]
    means = gaps(table).groupby("direction")["gap"].mean()
    assert fit.draws("model")["beta1"].mean() == pytest.approx(means["model"], abs=0.003)
