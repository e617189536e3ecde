"""Saved fits."""

import json

import arviz as az
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import accom_bayes as ab
from accom_bayes.errors import InputError, SpecError

SECRET = "zebra"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A fit and its file, from chats whose text, ids, people and metadata all say SECRET."""
    messages = ab.simulate("both-adapt", conversations=40, seed=1)
    number = pd.factorize(messages["conversation"])[0]
    messages = pd.DataFrame(
        {
            "conversation": [f"{SECRET}-chat-{n}" for n in number],
            "role": messages["role"],
            "user_id": np.where(
                messages["role"] == "user", [f"{SECRET}-{n // 2}" for n in number], None
            ),
            "text": messages["text"] + f" {SECRET}",
            "town": [f"{SECRET}ville {n % 3}" for n in number],
        }
    )
    table = ab.similarities(ab.read(messages))
    assert table["town"].str.contains(SECRET).all() and table["cluster"].nunique() == 20
    fit, path = ab.Model(table).fit(seed=1), tmp_path_factory.mktemp("fit") / "fit.nc"
    fit.save(path)
    return fit, path


def rewritten(path, target, **attrs):
    tree = xr.load_datatree(path)
    tree.attrs |= attrs
    tree.to_netcdf(target)
    return target


def test_a_loaded_fit_equals_the_saved_one(saved, same_fit):
    fit, path = saved
    loaded = ab.load(path)
    same_fit(loaded, fit)
    for score in ("uptake", "reversed_uptake", "net_uptake"):
        same_fit(loaded.scores[score], fit.scores[score])
    xr.testing.assert_identical(loaded.log_likelihood(), fit.log_likelihood())


def test_plain_arviz_opens_it_and_it_says_how_it_was_made(saved):
    fit, path = saved
    with az.from_netcdf(path) as tree:
        summary = az.summary(tree, var_names=["beta1"], round_to="none")
        assert tree.attrs["accom_format_version"] == 3 and tree.attrs["seed"] == 1
        assert json.loads(tree.attrs["spec"])["formula"] == fit.model.spec.formula
        assert json.loads(tree.attrs["priors"]) == fit.model.spec.priors
        assert json.loads(tree.attrs["versions"])["arviz"] == az.__version__
        assert tree.attrs["lexicon_hash"]
    np.testing.assert_allclose(summary["mean"], fit.summary().query("term == 'beta1'")["estimate"])


def test_it_holds_no_text_and_no_id(saved):
    with h5py.File(saved[1]) as file:
        held = [dict(file.attrs)]
        file.visititems(lambda name, item: held.append((name, dict(item.attrs))))
        file.visititems(
            lambda _, item: held.append(item[()].tolist()) if hasattr(item, "shape") else None
        )
    assert "conversation" in repr(held) and SECRET not in repr(held)


def test_a_formula_in_a_trace_is_checked_like_any_other(saved, tmp_path):
    spec = json.dumps({"formula": "gap ~ np.loadtxt('absent')"})
    with pytest.raises(SpecError, match="calls np.loadtxt"):
        ab.load(rewritten(saved[1], tmp_path / "fit.nc", spec=spec))


def test_files_that_are_not_whole_fits_are_named_as_such(saved, tmp_path):
    whole = saved[1].read_bytes()
    (tmp_path / "half.nc").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "empty.nc").touch()
    xr.Dataset({"x": 1}).to_netcdf(tmp_path / "other.nc")
    rewritten(saved[1], tmp_path / "newer.nc", accom_format_version=99)
    rewritten(saved[1], tmp_path / "damaged.nc", about="{")
    says = {"half": "not a whole", "empty": "not a whole", "other": "not a fit"}
    says |= {"newer": "upgrade", "damaged": "damaged fit", "absent": "no such file"}
    for name, message in says.items():
        with pytest.raises(InputError, match=message):
            ab.load(tmp_path / f"{name}.nc")


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_plain_arviz_summarises_checks_and_scores_a_saved_fit(accom, tmp_path):
    path, chats = tmp_path / "fit.nc", tmp_path / "chats.csv"
    ab.simulate("both-adapt", 30, seed=1).to_csv(chats, index=False)
    assert accom("fit", chats, "--predictive")[0] == 2
    assert accom("fit", chats, "--seed", 1, "-o", path, "--predictive", "--log-likelihood")[0] == 0
    tree, fit = xr.load_datatree(path), ab.load(path)
    theirs = az.summary(tree, var_names=["uptake"], round_to="none")
    ours = fit.summary().query("term == 'uptake'")
    np.testing.assert_allclose(theirs["mean"], ours["estimate"], atol=0.002)
    assert az.loo(tree).n_data_points == 30
    assert az.plot_ppc_dist(tree, num_samples=5).viz["figure"]
    again, seen = tree["posterior_predictive"]["gap"], tree["observed_data"]["gap"]
    assert float(again.std()) == pytest.approx(float(seen.std()), rel=0.1)
    fit.save(tmp_path / "again.nc")
    assert set(xr.load_datatree(tmp_path / "again.nc").groups) == set(tree.groups)
