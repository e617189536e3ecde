"""A file that was edited since we saved it is the user's, and a plan is an input."""

import shutil
from pathlib import Path

import h5py
import pandas as pd
import pytest
import xarray as xr

import accom_bayes as ab
from accom_bayes.errors import InputError

pytestmark = pytest.mark.usefixtures("rough")
REPORT = "report chats.csv --sections convergence --seed 1 -o study"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ab.simulate("nothing", 12, turns=4, seed=1).to_csv("chats.csv", index=False)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def add_csv_column(path):
    pd.read_csv(path).assign(mine=1).to_csv(path, index=False)


def add_parquet_column(path):
    pd.read_parquet(path).assign(mine=1).to_parquet(path)


def rewrite_netcdf(path):
    tree = xr.load_datatree(path)
    tree["mine"] = xr.Dataset({"x": 1})
    tree.to_netcdf(path, engine="h5netcdf")


def edit_netcdf_in_place(path):
    with h5py.File(path, "r+") as file:
        file.attrs["mine"] = 1


@pytest.mark.parametrize(
    ("command", "path", "edit"),
    [
        ("similarities chats.csv -o t.csv", "t.csv", add_csv_column),
        ("similarities chats.csv -o t.csv.gz", "t.csv.gz", add_csv_column),
        ("similarities chats.csv -o t.parquet", "t.parquet", add_parquet_column),
        ("fit chats.csv -o fit.nc", "fit.nc", rewrite_netcdf),
        ("fit chats.csv -o fit.nc", "fit.nc", edit_netcdf_in_place),
        (REPORT, "study/traces/fit.nc", edit_netcdf_in_place),
    ],
)
def test_an_edited_output_is_replaced_only_on_request(accom, command, path, edit):
    assert [accom(*command.split())[0] for _ in range(2)] == [0, 0]
    edit(path)
    before = contents()
    code, _, err = accom(*command.split())
    assert (code, contents()) == (2, before)
    assert path in err and "--overwrite" in err
    assert accom(*command.split(), "--overwrite")[0] == 0
    assert Path(path).read_bytes() != before[Path(path)]


def test_a_plan_is_never_replaced(accom):
    assert accom(*REPORT.split())[0] == 0
    before = contents()
    again = ["report", "chats.csv", "--plan", "study/plan.json", "--seed", 2, "--overwrite"]
    code, _, err = accom(*again, "-o", "study")
    assert (code, contents()) == (2, before)
    assert "plan.json is also an input" in err
    shutil.copytree("study", "copy")
    with pytest.raises(InputError, match="also an input"):
        ab.write_report(ab.read("chats.csv"), "copy", plan="copy/plan.json", overwrite=True)
    assert accom(*again, "-o", "again")[0] == 0
