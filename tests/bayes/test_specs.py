"""What a model accepts, and what it says about what it does not."""

import pytest

import accom_bayes as ab
from accom_bayes.cli import main
from accom_bayes.errors import InputError, SpecError
from accom_bayes.pairs import save_table

NORMAL = {"dist": "Normal", "mu": 0, "sigma": 0.1}


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"spec": "pared"}, "one of: bounded, by_length, joint, paired"),
        ({"formula": "gap ~"}, "Cannot parse"),
        ({"formula": "gap ~ 'direction"}, "Cannot parse"),
        ({"formula": "direction + turn"}, "needs a response"),
        ({"formula": "direction"}, "needs a response"),
        ({"formula": "score ~ direction"}, "response must be one of"),
        ({"formula": "gap ~ topik"}, "topik, which the table lacks"),
        ({"formula": "gap ~ gap"}, "cannot also predict"),
        ({"formula": "gap ~ conversation"}, r"as in \(1 \| conversation\)"),
        ({"formula": "gap ~ 0 + (1 | conversation)"}, "common to all groups"),
        ({"formula": "gap ~ direction | conversation"}, r"from '\|' on"),
        ({"formula": "gap ~ direction + 2"}, "2 is no term"),
        ({"formula": "gap ~ I((turn - 5)**2) + I(turn - 5**2)"}, "one would be lost"),
        ({"formula": "gap ~ (1 | C(topic))"}, "group by plain columns"),
        ({"formula": "gap ~ nowhere(turn)"}, "'nowhere' is not defined"),
        ({"formula": "gap ~ offset(length)"}, "no offset"),
        ({"formula": "gap ~ topic:hsgp(turn, m=5, c=2)"}, "must stand alone"),
        ({"formula": "gap ~ hsgp(turn, m=5)"}, "one of c and L"),
        ({"formula": "gap ~ hsgp(turn, m=5000000000, c=2)"}, "300 basis functions"),
        ({"formula": "weighted(gap) ~ 1"}, "response and weights"),
        ({"formula": "weighted(gap, length) ~ 1"}, "from 0 up"),
        ({"formula": "weighted(gap, wait) ~ 1"}, "wait, which the table lacks"),
        ({"family": "cumulative"}, "at most 25 values"),
        ({"priors": {"correlation": NORMAL}}, r"as LKJ\(eta=2\)"),
        ({"formula": "gap ~ 1", "priors": {"correlation": {"dist": "LKJ", "eta": 2}}}, "has none"),
        ({"formula": ["gap ~ 1", "kappa ~ direction"]}, "no parameter 'kappa'"),
        ({"formula": ["gap ~ 1", "sigma ~ 1", "sigma ~ turn"]}, "two formulas"),
        ({"priors": {"directon": NORMAL}}, "Did you mean 'direction'"),
        ({"priors": {"direction": 0.1}}, "must be a bambi.Prior"),
        ({"priors": {"direction": NORMAL | {"sigma": -1}}}, "above 0"),
        ({"priors": {"direction": NORMAL | {"mu": float("nan")}}}, "finite"),
        ({"priors": {"direction": NORMAL | {"mu": [0, 0, 0]}}}, "a list of 2"),
        ({"priors": {"direction|conversation": NORMAL}}, "on its sd"),
        ({"formula": ["gap ~ 1"], "priors": {"sigma": NORMAL}}, "cannot be negative"),
        ({"engine": "stan"}, "Unknown engine"),
        ({"family": "t", "engine": "collapsed"}, "cannot serve this model: the family is t"),
    ],
)
def test_a_bad_model_is_refused_with_its_cause(table, options, says):
    with pytest.raises(SpecError, match=says):
        ab.Model(table, **options)


def test_a_column_cannot_take_the_name_of_an_estimate(table):
    with pytest.raises(SpecError, match="rename that column"):
        ab.Model(table.rename(columns={"length": "beta1"}), formula="gap ~ beta1")


def test_a_misspelt_sampling_option_is_named(table):
    with pytest.raises(InputError, match="'draw'"):
        ab.Model(table).fit(draw=100)


@pytest.mark.parametrize(
    "term",
    [
        "os.getpid()",
        "os.getpid ()",
        "I(os.getpid())",
        "{os.getpid()}",
        "(os.getpid)()",
        "`os.getpid`()",
        "(os.getpid() | conversation)",
        "I('a\" + os.getpid() + \"b')",  # formulae ends a string at either kind of quote
    ],
)
@pytest.mark.parametrize(
    "place", ["formula = '''gap ~ {} '''", "formula = 'gap ~ 1'\nauxiliary = ['''sigma ~ {} ''']"]
)
def test_a_formula_in_a_file_calls_nothing_but_known_transforms(table, tmp_path, term, place):
    path = tmp_path / "spec.toml"
    path.write_text(place.format(term))
    with pytest.raises(SpecError, match="It may call only"):
        ab.Model(table, path)


def test_known_transforms_and_plain_brackets_are_allowed(table):
    formula = "gap ~ (direction + topic):scale(length) + log(turn) + I(2 * (turn > 3)) + `length`"
    assert len(ab.Model(table, formula=formula).spec.priors) == 7


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("formula = ", "not valid TOML"),
        ("family = 'gaussian'", "'formula' is needed"),
        ("formula = 'gap ~ 1'\nprior = {}", "Unknown option 'prior'"),
        ("formula = 'gap ~ 1'\nauxiliary = 'sigma ~ 1'", "'auxiliary' cannot be"),
        ("formula = 'gap ~ 1'\nlkj = 0", "greater than 0"),
    ],
)
def test_a_bad_spec_file_exits_2_and_writes_nothing(table, tmp_path, capsys, text, says):
    spec, saved, out = (tmp_path / name for name in ("spec.toml", "table.parquet", "fit.nc"))
    spec.write_text(text)
    save_table(table, saved)
    assert main(["fit", str(saved), "--model", str(spec), "-o", str(out)]) == 2
    assert says in capsys.readouterr().err
    assert not out.exists()


def test_a_spec_file_sets_the_formula_and_priors_that_are_shown(table, tmp_path):
    path = tmp_path / "spec.toml"
    lines = [
        'formula = "gap ~ 0 + direction:topic + (0 + direction | conversation)"',
        "lkj = 2",
        "[priors]",
        '"direction:topic" = { dist = "Normal", mu = 0, sigma = 0.07 }',
        '"direction | conversation" = { dist = "Exponential", lam = 9 }',
    ]
    path.write_text("\r\n".join(lines), encoding="utf-8-sig")
    shown = repr(ab.Model(table, path))
    assert "collapsed engine" in shown
    assert "direction:topic ~ Normal(mu=0, sigma=0.07)" in shown
    assert "direction|conversation ~ Normal(mu=0, sigma=Exponential(lam=9))" in shown
    assert "LKJ(eta=2)" in shown


def test_repeated_people_are_a_level_above_their_conversations(table):
    people = table["conversation"].str.removeprefix("chat ").astype(int) // 2
    model = ab.Model(table.assign(cluster=people))
    assert list(model.matrices.groups) == ["conversation", "cluster"]
    own = (
        model.fit(seed=1).conversations(50).effects.query("term == 'beta3' and direction == 'user'")
    )
    own = own.set_index("conversation")["estimate"]
    assert own.nunique() == len(own) == 30
