"""Facts about conversations, speakers and turns, from wherever they are kept."""

import json

import numpy as np
import pandas as pd
import pytest

import accom_bayes as ab
from accom_bayes.corpus import dates
from accom_bayes.errors import InputError

ROWS = pd.DataFrame(
    {
        "conversation": [7] * 5 + [8] * 2,
        "speaker": ["Ann", "Ann", "Bo", "Ann", "Bo", "Cy", "Di"],
        "text": ["one", "two", "three", "four", "five", "six", "seven"],
    }
)


def values(corpus):
    return corpus.covariates.values.astype(object).where(lambda t: t.notna(), None).to_dict("list")


def test_each_column_is_kept_at_its_level():
    corpus = ab.read(
        ROWS.assign(arm=list("xxxxxyy"), age=[30, 30, 41, 30, None, 5, 6], act=list("qqaaqaq"))
    )
    assert corpus.conversations["arm"].tolist() == ["x", "y"]
    assert values(corpus) == {"age": [30, 41, 30, 41, 5, 6], "act": list("qaaqaq")}
    assert corpus.covariates.by_turn == {"act"} and not corpus.covariates.merged


@pytest.mark.parametrize(
    ("column", "first"),
    [
        (["truth", "lie", *["truth"] * 5], "mixed"),
        ([False, True, *[False] * 5], "mixed"),
        ([0, 1, 0, 0, 1, 1, 0], "mixed"),
        ([1, 4, 2, 3, 5, 1, 2], 2.5),
        ([f"2024-01-0{d}" for d in (1, 3, 4, 5, 6, 7, 8)], pd.Timestamp("2024-01-02")),
    ],
)
def test_messages_that_disagree_follow_the_rule_and_are_counted(column, first):
    corpus = ab.read(ROWS.assign(label=column), merge="mixed")
    assert values(corpus)["label"][0] == first
    assert corpus.covariates.merged == {"label": 1}


@pytest.mark.parametrize(
    "text",
    [
        "conversation,arm\n7,x\n8,y\n9,z\n",
        "\ufeffConversation ID;arm\r\n 7.0 ;x\r\n8;y\r\n8;y\r\n\r\n9;z\r\n",
        "file,arm\n7.txt,x\n8.txt,y\n9.txt,z\n",
    ],
)
def test_metadata_joins_by_conversation(tmp_path, text):
    (tmp_path / "m.csv").write_text(text, encoding="utf-8", newline="")
    corpus = ab.read(ROWS, metadata=tmp_path / "m.csv")
    assert corpus.conversations["arm"].tolist() == ["x", "y"]
    assert corpus.left_out == {"rows of metadata that match nothing that was read": 1}
    assert corpus.hints[0].endswith(": 9.")


def test_metadata_joins_by_conversation_and_speaker_and_may_name_people():
    people = pd.DataFrame(
        {
            "conversation": [7, 7, 8],
            "speaker": ["ann", "Bo", "Cy"],
            "pid": [1, 2, 1],
            "age": [3, 4, 5],
        }
    )
    corpus = ab.read(ROWS, metadata=people, columns={"person": "pid"})
    assert values(corpus) == {"age": [3, 4, 3, 4, 5, None]}
    assert corpus.turns["person"].tolist() == [0, 1, 0, 1, 0, -1]
    assert "no row for 1 of the speakers" in corpus.notes[0]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"conversation": [7, 7], "arm": ["x", "y"]}, "two different rows describe '7'"),
        ({"conversation": [1, 2], "arm": ["x", "y"]}, "no row matches"),
        ({"conversation": [7, 8]}, "no other column"),
    ],
)
def test_bad_metadata_names_its_cause(table, cause):
    with pytest.raises(InputError, match=cause):
        ab.read(ROWS, metadata=pd.DataFrame(table))


ANN, BO = {"traits": {"age": 30}}, {"traits": {"age": 41}}
PLAIN = [{"speaker": "Ann", "text": "one"}, {"speaker": "Bo", "text": "two"}]


@pytest.mark.parametrize(
    "record",
    [
        {"messages": PLAIN, "participant_info": {"Ann": ANN, "Bo": BO}},
        {"messages": PLAIN, "people": [{"id": "Ann", **ANN}, {"id": "Bo", **BO}]},
        {
            "messages": [
                m | {"speaker": {"id": m["speaker"], **p}}
                for m, p in zip(PLAIN, (ANN, BO), strict=True)
            ]
        },
        {"messages": [m | {"meta": p} for m, p in zip(PLAIN, (ANN, BO), strict=True)]},
    ],
)
def test_nested_speaker_records_are_read(tmp_path, record):
    (tmp_path / "c.jsonl").write_text(json.dumps(record))
    pd.DataFrame([record]).to_parquet(tmp_path / "c.parquet")
    for name in ("c.jsonl", "c.parquet"):
        assert values(ab.read(tmp_path / name)) == {"traits_age": [30, 41]}


def test_chat_ages_dates_and_children_are_read(tmp_path):
    for n, age in enumerate(["1;06.00", "2;03.15"]):
        (tmp_path / f"{n}.cha").write_text(
            "@UTF8\n@Begin\n@Participants:\tCHI Kim Target_Child, MOT Mother\n"
            f"@ID:\teng|Ours|CHI|{age}|male|||Target_Child|||\n@ID:\teng|Ours|MOT||female|||Mother|||\n"
            f"@Date:\t0{n + 1}-OCT-2001\n*CHI:\tmore {n} .\n*MOT:\tyes .\n@End\n"
        )
    corpus = ab.read(tmp_path)
    assert corpus.conversations["age"].tolist() == [18, 27.5]
    assert np.diff(dates.days(corpus.conversations["date"])) == [1]
    assert values(corpus) == {"sex": ["male", "female"] * 2}
    assert corpus.turns["person"].tolist() == [0, -1, 0, -1]


def test_numbers_in_files_names_are_metadata(tmp_path):
    for name in ("time12-cond1", "time30-cond1"):
        (tmp_path / f"{name}.txt").write_text(f"participant\tcontent\nkid\t{name}\ncgv\tyes\n")
    assert ab.read(tmp_path).conversations.iloc[:, 2:].to_dict("list") == {"time": [12, 30]}


def test_teams_are_recognised_or_named():
    chats = ab.simulate("nothing", 12, turns=2).drop(columns="user_id")
    number = pd.factorize(chats["conversation"])[0]
    assert len(set(ab.read(chats.assign(team=number // 2)).teams)) == 6
    assert set(ab.read(chats.assign(team=number % 2)).teams) == {-1}
    assert set(ab.read(chats.assign(crew=number % 2), columns={"team": "crew"}).teams) == {0, 1}


def test_dates_that_read_two_ways_are_refused():
    assert np.diff(dates.days(pd.Series(["13/01/2024", "01/02/2024"]))) == [19]
    assert dates.days(pd.Series(["2024-01-01", "soon"])) is None
    with pytest.raises(InputError, match="day first or month first"):
        dates.days(pd.Series(["01/02/2024", "02/03/2024"], name="visit"))
