import re

import pandas as pd
import pytest
from helpers import long_table

import accom_bayes as ab
from accom_bayes.errors import InputError
from accom_bayes.pairs import Provenance, load_table, save_table


@pytest.fixture(scope="module")
def table():
    messages = ab.simulate("both-adapt", 12, turns=4, seed=1).drop(columns="user_id")
    awkward = ["007", "NA", "=SUM(A1)", "'=x", "-1", "a,b", "é", "null", "1e3", "+", "@", "7"]
    ids = dict(zip(messages["conversation"].unique(), awkward, strict=True))
    messages["conversation"] = messages["conversation"].map(ids)
    return ab.similarities(ab.read(messages.assign(model="=cmd()")))


@pytest.mark.parametrize("name", ["t.parquet", "t.csv", "t.csv.gz"])
def test_a_saved_table_equals_the_loaded_one(table, tmp_path, name):
    save_table(table, tmp_path / name)
    loaded = load_table(tmp_path / name)
    assert Provenance.of(loaded) == Provenance.of(table)
    pd.testing.assert_frame_equal(loaded.astype(object), table.astype(object), check_exact=True)


def test_csv_holds_no_live_formula(table, tmp_path):
    save_table(table, tmp_path / "t.csv")
    cells = pd.read_csv(tmp_path / "t.csv", dtype=str, keep_default_na=False)
    assert not cells[["conversation", "model"]].stack().str.match("[=+@-]").any()


def test_a_later_format_asks_for_an_upgrade(table, tmp_path):
    save_table(table, path := tmp_path / "t.csv")
    text = path.read_text().replace('""format_version"": 1', '""format_version"": 99')
    path.write_text(re.sub("accom-sha256-begin.*sha256-end", "", text))
    with pytest.raises(InputError, match="upgrade"):
        load_table(path)


def test_narrowing_gives_part_of_a_table_and_no_more(table):
    assert set(long_table(table, turns="2-3")["turn"]) == {2, 3}
    assert len(long_table(table, turns="0-99")) == len(table)
    part = long_table(table, turns="1-3")
    for options in ({"turns": "0-3"}, {"turns": "all"}, {"baseline": "paper"}, {"measure": "lsm"}):
        with pytest.raises(InputError):
            long_table(part, **options)
