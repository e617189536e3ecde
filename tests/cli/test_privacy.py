"""Saved files hold no name, and no column that was not asked for."""

import json
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import accom_bayes as ab
from accom_bayes.errors import InputError
from accom_bayes.pairs import load_table, save_table

pytestmark = pytest.mark.usefixtures("rough")

PRIVATE = ["email_1", "phone_number", "child_name", "date_of_birth"]
HARMLESS = ["partner", "system", "n_participants", "has_url"]
NAMES = ("Zebedee", "Quillon", "Xanthe")


@pytest.fixture
def chats(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    messages = ab.simulate("model-adapts", 24, turns=4, seed=1).drop(columns="user_id")
    half = messages.index // 8 % 2
    columns = {name: half.map(f"secret-{name}-{{}}".format) for name in PRIVATE + HARMLESS}
    messages.assign(**columns, model="m").to_csv("chats.csv", index=False)
    return messages


def text_in(folder):
    """All that can be read in the files. PNGs are drawn from the same figures as SVGs."""
    found = []
    for path in (p for p in Path(folder).rglob("*") if p.is_file() and p.suffix != ".png"):
        found.append(path.read_bytes().decode("latin-1"))
        if path.suffix == ".nc":
            with h5py.File(path) as file:
                file.visititems(
                    lambda _, item: found.append(
                        str(getattr(item, "shape", None) and item[()].tolist())
                    )
                )
    return "".join(found)


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_saved_table_holds_the_columns_that_were_named(accom, chats, name):
    assert set(PRIVATE + HARMLESS) < set(ab.similarities(ab.read("chats.csv")))
    code, _, err = accom(
        "similarities", "chats.csv", "--keep", "partner", "--within", "system", "-o", name
    )
    assert code == 0 and "Not saved: email_1" in err
    assert set(load_table(name)) & {*PRIVATE, *HARMLESS, "model", "topic"} == {
        "partner",
        "system",
        "model",
        "topic",
    }
    assert not any(column.encode() in Path(name).read_bytes() for column in PRIVATE)
    assert accom("fit", name, "--by", "partner")[0] == 0
    for option in (["--by", "has_url"], ["--formula", "gap ~ has_url"]):
        code, _, err = accom("fit", name, *option)
        assert code == 2 and "--keep has_url" in err


def test_python_keeps_a_column_on_request(chats):
    table = ab.similarities(ab.read("chats.csv"), keep="partner")
    save_table(table.assign(mine=1, topic="long " * 30), "t.csv", keep="mine")
    assert {"partner", "mine"} == set(load_table("t.csv")) & {*PRIVATE, *HARMLESS, "mine", "topic"}
    with pytest.raises(InputError, match="No column 'partnre'"):
        ab.similarities(ab.read("chats.csv"), keep="partnre")


@pytest.fixture
def exports(chats):
    """Two files named after people, in which one role is a person's name."""
    chats["role"] = chats["role"].map({"user": "client", "assistant": f"Dr {NAMES[2]}"})
    for name, (_, rows) in zip(NAMES, chats.groupby(chats.index // 96), strict=False):
        rows.to_csv(f"{name}.csv", index=False)
    return [f"{name}.csv" for name in NAMES[:2]]


def test_a_report_has_neutral_labels_and_the_terminal_has_the_key(accom, exports):
    Path("a.dic").write_text("%\n1 a\n2 b\n%\nthe 1\nand 2\n")
    code, _, err = accom("report", *exports, "-o", "out", "--turns", "1-2", "--lexicon", "a.dic")
    assert code == 0
    assert "file 1 is Quillon.csv" in err and "speaker 1 is Dr Xanthe" in err
    written = text_in("out")
    assert not any(name in written for name in NAMES)
    assert all(label in written for label in ("file 2", "speaker 1", "client"))


@pytest.mark.parametrize(
    "command",
    [
        "fit --formula gap~0+direction:source+(1|conversation) -o out/f.nc --ppc out/p.svg",
        "fit --by source -o out/e.csv",
        "check -o out",
        "similarities -o out/t.csv",
    ],
)
def test_every_saved_file_has_names_only_on_request(accom, exports, command):
    name, *options = command.split()
    assert accom(name, *exports, *options)[0] == 0
    assert not any(name in text_in("out") for name in NAMES)
    assert accom(name, *exports, *options, "--names")[0] == 0
    assert NAMES[2] in text_in("out")


def test_a_trace_keeps_each_number_with_its_label(exports):
    formula = "gap ~ 0 + direction:source + (0 + direction | conversation)"
    fit = ab.Model(ab.similarities(ab.read(exports)), formula=formula).fit(1)
    fit.save("f.nc")
    real, saved = fit.summary(by="source"), ab.load("f.nc").summary(by="source")
    np.testing.assert_allclose(saved["estimate"], real["estimate"])
    assert dict(zip(real["source"], saved["source"], strict=True)) == {
        "Quillon.csv": "file 1",
        "Zebedee.csv": "file 2",
    }
    assert set(real["direction"]) == {"Dr Xanthe", "client"}


def test_names_that_were_saved_do_not_reach_a_later_report(accom, exports):
    accom("similarities", *exports, "--keep", "source", "--names", "-o", "t.parquet")
    accom("fit", "t.parquet", "--names", "-o", "f.nc")
    assert (
        json.loads(accom("summary", "f.nc", "--json")[1])["claims"][0]["direction"] == "Dr Xanthe"
    )
    for source in ("t.parquet", "f.nc"):
        assert accom("report", source, "-o", "out")[0] == 0
        assert not any(name in text_in("out") for name in NAMES)


@pytest.mark.parametrize("people", [0, 1, 3])
@pytest.mark.parametrize(
    ("role", "private"),
    [
        *((role, False) for role in ("therapist", "Project Manager", "tutor B", "2")),
        *((role, True) for role in ("Maria", "sommelier", "J", "J.K.", "06 12 34 56", "🦊")),
    ],
)
def test_a_role_is_private_unless_it_is_made_of_words_for_roles(role, people, private):
    rows = [
        {"conversation": c, "role": r, "text": f"the {c} {r}", "person": p}
        for c in range(3)
        for r, p in (
            (role, f"t{c % people}" if people else None),
            ("client", people and f"c{c}" or None),
        )
    ]
    assert (role in ab.read(pd.DataFrame(rows)).private.get("direction", {})) == private
