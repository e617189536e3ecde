import json

import pytest

import accom_bayes as ab


@pytest.fixture(scope="module")
def quick(table):
    return ab.Model(table).fit(seed=1, quick=True)


def test_it_is_near_the_full_fit(quick, fit):
    rough, full = quick.summary(), fit.summary()
    assert (abs(rough["estimate"] - full["estimate"]) < 0.5 * full["sd"]).all()
    assert (quick.diagnostics.chains, quick.diagnostics.draws) == (2, 100)


def test_all_that_it_prints_is_marked_and_has_no_verdict(quick):
    shown = [quick, quick._repr_html_(), quick.summary(), quick.coefficients(), quick.idata]
    for each in [*shown, quick.ppc(20)]:
        assert "unconverged" in str(each).lower() and "verdict" not in str(each)


@pytest.mark.parametrize("name", ["save", "findings", "contrast", "terms", "sensitivity"])
def test_it_asserts_and_saves_nothing(quick, name):
    with pytest.raises(ab.AccomError, match="without `quick`"):
        getattr(quick, name)


def test_the_command(accom, tmp_path):
    chats = tmp_path / "chats.csv"
    ab.simulate("model-adapts", 20, turns=4, seed=1).to_csv(chats, index=False)
    assert accom("fit", chats, "--quick")[1].startswith("UNCONVERGED")
    printed = json.loads(accom("fit", chats, "--quick", "--json", "--draws", 50)[1])
    assert printed["findings"] == [] and printed["diagnostics"]["converged"] is False
    assert printed["diagnostics"]["draws"] == 50
    for more in (["-o", tmp_path / "fit.nc"], ["--rope", 0], ["--measure", "cosine,words"]):
        code, _, err = accom("fit", chats, "--quick", *more)
        assert code == 2 and "--quick" in err
    assert not (tmp_path / "fit.nc").exists()
