import json

import pandas as pd

from accom_bayes.cli import main
from accom_bayes.corpus import read
from accom_bayes.features.inspection import inspect
from accom_bayes.plan import Plan


def test_inspect_prints_what_was_understood(tmp_path, capsys):
    path = tmp_path / "t.csv"
    rows = [
        "a,system,be kind",
        "a,user,I like the sea",
        "a,assistant,you do",
        "a,user,",
        "b,user,hi",
    ]
    path.write_text("\n".join(["Chat,role,Unit", *rows]))
    command = ["inspect", str(path), "--column", "text=Unit"]
    assert main([*command, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert [found[key] for key in ("format", "conversations", "turns", "pairs")] == ["csv", 2, 4, 1]
    assert found["lexicon"]["coverage"] == 3 / 7
    assert found["left_out"] == {
        "system and tool messages": 1,
        "blank turns (they keep their position)": 1,
        "replies that are blank or answer a blank turn": 1,
    }
    assert main(command) == 0
    assert "covers 42.9% of the words" in capsys.readouterr().out


def notes(usual, rare):
    speakers = [usual, "teacher"] * 8 + [rare]
    corpus = read(pd.DataFrame({"speaker": speakers, "text": "the end"}))
    return " ".join(inspect(corpus, Plan()).notes)


def test_likely_typos_are_pointed_out():
    assert "'kid.' was read as a typo for 'kid'" in notes("kid", "kid.")
    assert "may be a typo for 'student'" in notes("student", "studnet")


def test_similar_ids_are_not_typos():
    assert "typo" not in notes("student1", "student2")
    assert "typo" not in notes("5f19a83446ee", "5f19a83446ef")
