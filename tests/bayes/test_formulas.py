"""A formula means what it means to Bambi, under either engine, and after it is adapted or saved."""

import logging

import bambi
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from pymc.model.transform.conditioning import remove_value_transforms
from scipy import stats

import accom_bayes as ab
from accom_bayes.bayes.spec import load_spec, score_spec
from accom_bayes.bayes.wording import in_brief
from accom_bayes.errors import SpecError
from accom_bayes.pairs import save_table

SQUARE = "I((turn - 5)**2)"
NUMBERS = ("turn", "length", "`size (cm)`")
CATEGORIES = ("topic", "direction", "grade", "C(grade)", "S(topic)", "T(grade, ref='mid')")
FACTORS = ("conversation", "team", "team/room", "team:room")


@pytest.fixture(scope="module")
def table(simulated):
    table = simulated(2, conversations=12, turns=5, keep=0.9)
    number, rng = pd.factorize(table["conversation"])[0], np.random.default_rng(0)
    grades = pd.Categorical.from_codes(number % 3, ["low", "mid", "high"], ordered=True)
    size = rng.uniform(1, 2, len(table))[table["pair"]]
    return table.assign(team=number // 4, room=number // 2 % 2, grade=grades, **{"size (cm)": size})


def arithmetic(rng, depth):
    """An expression that changes if any of its brackets are lost."""
    if not depth:
        return rng.choice(NUMBERS)
    a, b = arithmetic(rng, depth - 1), arithmetic(rng, rng.integers(depth))
    forms = ("({a} - 5)**2", "({a} + 1) * ({b} - 0.00002)", "3 * {a} - ({b} - 2)")
    forms += ("({a} + 3) / (1 + ({b})**2)", "log(2 + ({a})**2)", "-(2 + {a})")
    return rng.choice(forms).format(a=a, b=b)


def generated(seed):
    rng = np.random.default_rng(seed)
    category, factor = rng.choice(CATEGORIES), rng.choice(FACTORS)
    first = rng.choice(["I({})", "{{{}}}", "scale({})"]).format(arithmetic(rng, 2))
    second = f"np.sqrt(1 + ({arithmetic(rng, 1)})**2)"
    common = f"{category}{rng.choice([' + ', ':', '*'])}{first} + {second}"
    varying = rng.choice(["1", second, f"0 + {second}", "0 + direction"])
    return f"gap ~ {rng.choice(['', '0 + ', '1 + '])}{common} + ({varying} | {factor})"


def bambis_own(formula, model):
    """Built by Bambi from the user's text, with our priors under the names that it gives terms."""

    def prior(given):
        arguments = {k: prior(v) if isinstance(v, dict) else v for k, v in given.items()}
        return bambi.Prior(arguments.pop("dist"), **arguments)

    priors = {name.replace("÷", "/"): prior(each) for name, each in model.spec.priors.items()}
    own = bambi.Model(formula, model.rows.frame, priors=priors, center_predictors=False)
    own.set_alias({n: n.replace("/", "÷") for n in priors if "/" in n})  # PyMC refuses a slash
    return own


@pytest.mark.parametrize("seed", range(30))
def test_generated_formulas_have_bambis_design_matrices(table, seed):
    formula = generated(seed)
    model = ab.Model(table, formula=[formula], correlated=False)
    matrices, theirs = model.matrices, bambis_own(formula, model).parameters["mu"]
    np.testing.assert_allclose(matrices.mean.x[matrices.row], theirs.design.common.design_matrix)
    assert [term.name.replace("÷", "/") for term in matrices.terms] == list(theirs.terms)
    for term in matrices.mean.group:
        ours = matrices.mean.z[matrices.row][:, term.columns]
        expected = theirs.terms[term.name.replace("÷", "/")].predictor
        np.testing.assert_allclose(ours, expected.reshape(ours.shape))
    np.testing.assert_allclose(matrices.mean.at(matrices.distinct.head(1))[0], matrices.mean.x[:1])


@pytest.mark.parametrize("seed", range(8))
def test_generated_formulas_have_bambis_density_under_both_engines(table, seed):
    formula = generated(seed)
    model = ab.Model(table, formula=[formula], correlated=False)
    assert model.engine == "collapsed" and not model.matrices.crossed
    own, matrices, density = bambis_own(formula, model), model.matrices, model.backend.density
    own.build()
    theirs, ours = (remove_value_transforms(m) for m in (own.backend.model, model.pymc))
    effects = {f"{term.name}_offset": term for term in matrices.mean.group}
    with_priors = [rv for rv in theirs.free_RVs if rv.name not in effects]
    their_density = theirs.compile_fn(
        [theirs.logp(with_priors), theirs.observedlogp],
        inputs=theirs.value_vars,
        mode="FAST_COMPILE",
    )
    our_priors = ours.logp([rv for rv in ours.free_RVs if rv.name[0] != "_"])
    our_density = ours.compile_fn(
        [our_priors, ours.potentiallogp], inputs=ours.value_vars, mode="FAST_COMPILE"
    )
    rng, design, differences = np.random.default_rng(seed), own.parameters["mu"].design, []
    for x in 0.5 * rng.normal(size=(3, len(density.start))):
        draw = model.backend.labelled(density.constrain(x)[None, None])
        point = {name: variable.values[0, 0] for name, variable in draw.items()}
        their_point = dict(point)

        # The Bambi engine, given the same standardised effects.
        by_factor = {factor: [] for factor in matrices.groups}
        for name, term in effects.items():
            dims = theirs.named_vars_to_dims[name]
            coords = {dim: list(theirs.coords[dim]) for dim in dims}
            normals = xr.DataArray(rng.normal(size=[*map(len, coords.values())]), coords, dims)
            their_point[name], labels = normals.values, matrices.labels(term.factor)
            groups = next(dim for dim in dims if dim.endswith("__factor_dim"))
            seen = normals.sel({groups: labels}).transpose(groups, ...)
            by_factor[term.factor].append(seen.values.reshape(len(labels), -1))
        point |= {f"_mu|{factor}": np.hstack(parts) for factor, parts in by_factor.items()}
        log_prior, log_likelihood = their_density(their_point)
        np.testing.assert_allclose(our_density(point), [log_prior, log_likelihood], rtol=1e-7)

        # The collapsed engine: N(X beta, sigma^2 I + Z D Z'), with Bambi's X and Z.
        beta = np.hstack([point[name.replace("/", "÷")] for name in design.common.terms])
        covariance = point["sigma"] ** 2 * np.eye(len(matrices.y))
        for name, term in design.group.terms.items():
            sd = point[f"{name}_sigma".replace("/", "÷")]
            z = term.data.toarray() * np.tile(sd, len(term.groups))
            covariance += z @ z.T
        mean = design.common.design_matrix @ beta
        marginal = stats.multivariate_normal(mean, covariance).logpdf(matrices.y)
        steps = 1e-5 * np.eye(len(x))
        slopes = [(density.constrain(x + h) - density.constrain(x - h)) / 2e-5 for h in steps]
        differences.append(density(x)[0] - log_prior - marginal - np.linalg.slogdet(slopes)[1])
    assert np.ptp(differences) < 1e-5  # the kernel leaves out constants


def squares(model):
    """Whether its mean has a column that is (turn - 5)^2."""
    wanted = (model.matrices.distinct["turn"].to_numpy() - 5) ** 2
    return any(np.array_equal(column, wanted) for column in model.matrices.mean.x.T)


def test_brackets_survive_every_adaptation(table):
    formula = f"gap ~ direction + {SQUARE} + ({SQUARE} | conversation)"
    assert squares(ab.Model(table[table["direction"] == "user"], formula=formula))
    repeated = ab.Model(
        table.assign(cluster=pd.factorize(table["conversation"])[0].clip(1)), formula=formula
    )
    z = repeated.matrices.mean.z
    assert list(repeated.matrices.groups) == ["conversation", "cluster"]
    np.testing.assert_array_equal(z[:, :2], z[:, 2:])
    beside = load_spec("paired").but(formula="gap ~ I((length - 5)**2) + log(`size (cm)`)")
    assert "I((length - 5) ** 2) + log(`size (cm)`)" in score_spec("uptake", beside).formula


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("topic/direction", "topic + topic:direction"),
        (
            "0 + (topic + grade)*direction",
            "0 + topic + grade + direction + topic:direction + grade:direction",
        ),
        ("C(topic, Sum)", "S(topic)"),
        ("C(grade, Treatment('mid'))", "T(grade, ref='mid')"),
    ],
)
def test_shorthands_have_the_columns_of_what_they_stand_for_at_new_values_too(table, short, long):
    a, b = (ab.Model(table, formula=f"gap ~ {terms}").matrices for terms in (short, long))
    np.testing.assert_array_equal(a.mean.x[a.row], b.mean.x[b.row])
    np.testing.assert_array_equal(a.mean.at(a.distinct.tail(2))[0], a.mean.x[-2:])
    assert [term.labels for term in a.mean.common] == [term.labels for term in b.mean.common]


def test_an_ordered_category_keeps_its_order_and_its_slope(table):
    model = ab.Model(table, formula="gap ~ C(grade) + turn_c")
    assert model.matrices.mean.common[1].labels == ["mid", "high"]
    assert "beta3" in model.estimands.recipes


def test_a_prior_may_name_a_term_as_it_was_written(table):
    terms = [SQUARE, "`size (cm)`", "I(length/2)", 'T(grade, ref="mid")']
    priors = {name: bambi.Prior("Normal", mu=n, sigma=7) for n, name in enumerate(terms, 1)}
    priors["1 | team:room"] = bambi.Prior("HalfNormal", sigma=9)
    priors["correlation"] = bambi.Prior("LKJ", eta=3)
    formula = f"gap ~ {' + '.join(terms)} + (length | team/room)"
    model = ab.Model(table, formula=formula, priors=priors)
    means = [model.spec.priors[term.name]["mu"] for term in model.matrices.mean.common[1:]]
    assert means == [1, 2, 3, 4] and model.spec.priors["1|team:room"]["sigma"]["sigma"] == 9
    # For two effects, LKJ(eta) is Beta(eta, eta) on (-1, 1), whose variance is 1 / (2 eta + 1).
    drawn = model.backend.prior(20_000, np.random.default_rng(0))["correlation"]
    assert float(drawn.var()) == pytest.approx(1 / 7, rel=0.03)
    assert "I(length ÷ 2)" in model.bambi.backend.model.named_vars


def test_a_fit_with_slashes_is_saved_and_opened(table, same_fit, tmp_path):
    table = table.rename(columns={"length": "words/min"})
    formula = "gap ~ I(turn / 2) + `words/min` + np.log(turn) + (1 | conversation)"
    fit = ab.Model(table, formula=formula).fit(seed=1, chains=2, uptake=False)
    assert {"I(turn / 2)", "words/min"} < set(fit.coefficients()["term"])
    fit.save(tmp_path / "fit.nc", predictive=True, log_likelihood=True)
    assert "words/min" in ab.load(tmp_path / "fit.nc").model.rows.frame
    fit.save(tmp_path / "fit.nc")
    same_fit(ab.load(tmp_path / "fit.nc"), fit)


def test_a_script_may_use_its_own_functions_and_variables_but_not_save_them(table, tmp_path):
    def text(x, power):  # which is also a name inside the package
        return x**power

    power = 2  # noqa: F841
    formulas = ["gap ~ 0 + text(turn, power) + (1 | conversation)", "sigma ~ np.sign(length)"]
    model = ab.Model(table, formula=formulas)
    fit = model.fit(seed=1, chains=2, uptake=False)
    turns = model.rows.frame.query("direction == 'user'")["turn"]
    coefficient = fit.idata["posterior"]["text(turn, power)"].values.ravel()
    np.testing.assert_allclose(fit.draws("user")["beta3"], 2 * turns.mean() * coefficient)
    assert "text(turn, power)" in model.pymc.named_vars and "coefficients" in fit.result().tables
    with pytest.raises(SpecError, match="takes np, power, text from your script"):
        fit.save(tmp_path / "fit.nc")
    assert not list(tmp_path.iterdir())


def test_a_function_of_the_whole_column_is_refused(table):
    def centred(x):
        return x - x.mean()

    with pytest.raises(SpecError, match="depends on the other rows"):
        ab.Model(table, formula="gap ~ centred(turn)")


def test_files_and_the_command_line_keep_to_the_list(table, accom, tmp_path):
    save_table(table, tmp_path / "table.parquet")
    code, _, said = accom("fit", tmp_path / "table.parquet", "--formula", "gap ~ np.tanh(turn)")
    assert code == 2 and "It may call only" in said
    spec = tmp_path / "spec.toml"
    spec.write_text("formula = 'gap ~ 1'\nauxiliary = ['sigma ~ np.tanh(turn)']")
    with pytest.raises(SpecError, match="It may call only"):  # though the script's may call it
        ab.Model(table, spec, formula="gap ~ np.tanh(turn)")
    spec.write_text("formula = 'gap ~ np.tanh(turn)'\nscope = {names = {np = 1}}")
    with pytest.raises(SpecError, match="'scope' cannot be"):
        ab.Model(table, spec)


@pytest.mark.parametrize("kernel", ["ExpQuad", "Matern52"])
def test_hsgp_has_the_covariance_of_its_kernel(table, kernel):
    term = f"hsgp(turn, m=60, c=5, by=direction, cov='{kernel}')"
    model = ab.Model(table, formula=[f"gap ~ 0 + {term}"])
    smooth, rows = model.matrices.mean.common[0], model.matrices.distinct
    given = dict(zip(smooth.kernel_variables.values(), (0.3, 2.0), strict=True))
    fixed = pm.do(model.pymc, given | {f"_mu|{smooth.name}".replace(",", ""): np.ones((1, 120))})
    root = model.matrices.mean.x * fixed[smooth.name].eval(mode="FAST_COMPILE")
    r = abs(np.subtract.outer(*[rows["turn"].to_numpy()] * 2)) / 2
    exact = {
        "ExpQuad": np.exp(-(r**2) / 2),
        "Matern52": (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r),
    }[kernel] * np.equal.outer(*[rows["direction"].cat.codes.to_numpy()] * 2)
    np.testing.assert_allclose(root @ root.T, 0.3**2 * exact, atol=1e-4)


def test_the_papers_spec_on_another_baseline_says_that_it_is_not_the_recipe(table, caplog):
    with caplog.at_level(logging.WARNING):
        model = ab.Model(table, "paper")
    fit = model.fit(seed=1, chains=2, uptake=False)
    whole = fit.result()
    brief = in_brief(fit.terms, whole)
    for shown in (caplog.text, repr(model), repr(whole), repr(brief)):
        assert "not the paper's recipe" in " ".join(shown.split())
    assert "not as published" in whole.title and "not as published" in brief.title
    assert "not as published" not in repr(ab.Model(table.assign(baseline="paper"), "paper"))
