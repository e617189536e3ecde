"""People are neither invented nor missed."""

from itertools import combinations
from pathlib import Path

import pandas as pd
import pytest

from accom_bayes import read

CASES = Path(__file__).with_name("cases") / "other" / "checked"


def people(corpus):
    return corpus.turns["person"].max() + 1


def talks(casts, **facts):
    """A conversation for each list of speakers, who speak twice each."""
    return pd.DataFrame(
        {"conversation": n, "speaker": who, "text": f"{n} {turn}"}
        | {name: values[n] for name, values in facts.items()}
        for n, cast in enumerate(casts)
        for turn, who in enumerate([*cast, *cast])
    )


def test_duos_users(real_data):
    assert people(read(real_data / "duo.tar.gz")) == 39


@pytest.mark.parametrize(
    "on_record, on_message, count",
    [
        *((None, name, 3) for name in ("user_id", "workerId", "account_uuid", "meta_user_id")),
        *((name, None, 3) for name in ("user", "accountId", "turker_id")),
        *((None, name, 0) for name in ("user_message_id", "reply_to_user_id", "annotator_id")),
    ],
)
def test_a_field_that_names_people(save, on_record, on_message, count):
    log = [
        {on_record or "arm": f"p{n % 3}"}
        | {
            "messages": [
                {"role": "user", "content": f"a{n}", on_message or "mood": f"p{n % 3}"},
                {"role": "assistant", "content": f"b{n}"},
            ]
        }
        for n in range(6)
    ]
    corpus = read(path := save("log.jsonl", log))
    assert people(corpus) == count and (corpus.turns["person"][1::2] == -1).all()
    assert people(read(path, columns={"person": None})) == 0


@pytest.mark.parametrize(
    "name, values, count",
    [
        ("speaker_id", range(12), 12),
        ("speaker_id", [0, 1] * 6, 0),
        ("account_id", ["ours"] * 12, 0),
        ("pid", range(12), 0),
    ],
)
def test_an_id_beside_a_label(name, values, count):
    rows = talks([["A", "B"]] * 6)
    rows[name] = [values[2 * (row // 4) + row % 2] for row in rows.index]
    assert people(read(rows)) == count


@pytest.mark.parametrize("ids_restart, count", [(True, 12), (False, 4)])
def test_people_numbered_afresh_with_their_conversations(ids_restart, count):
    rows = talks([["user", "assistant"]] * 12, user_id=[1, 2, 3, 4] * 3, site=sorted("PQR" * 4))
    rows["conversation"] %= 4 if ids_restart else 12
    assert people(read(rows)) == count


def test_each_side_may_have_a_column_of_ids():
    rows = talks([["tutor", "student"]] * 6, tutor_id=[1, 2] * 3, StudentID=[1, 2, 3] * 2)
    counts = read(rows).turns.groupby("direction")["person"].nunique()
    assert counts.to_dict() == {"student": 3, "tutor": 2}


@pytest.mark.parametrize("columns", [None, {"team": "game_id"}])
def test_a_seat_in_twelve_games(columns):
    corpus = read(CASES / "seats_not_people.jsonl.gz", columns=columns)
    assert (len(corpus.conversations), people(corpus), len(set(corpus.teams))) == (72, 48, 12)


@pytest.mark.parametrize(
    "names, column, count",
    [
        (["Italy", "France", "Russia"], "game", 18),
        (["Italy", "France", "Russia"], "week", 0),
        (["wolf", "seer", "villager"], "game_id", 18),
        (["Gryffindor", "Slytherin", "Ravenclaw"], "team", 18),
        (["Player 1", "Player 2", "Player 3"], "game", 0),
        (["Ann", "Bo", "Cy"], "game", 3),
        (["ann", "bo", "cy"], "week", 3),
    ],
)
def test_labels_in_every_game(names, column, count):
    rows = talks(list(combinations(names, 2)) * 6, **{column: [n // 3 for n in range(18)]})
    assert people(read(rows)) == count


@pytest.mark.parametrize(
    "casts, count",
    [
        ([["Grad A", "PhD B", "Professor C"], ["Professor A", "Grad B", "Grad D"]] * 2, 0),
        ([["SPEAKER_00", "SPEAKER_01", "Guest 1"], ["SPEAKER_00", "SPEAKER_02", "Guest 1"]], 0),
        ([["Maria A", "Tom B", "Sue C"], ["Maria A", "Tom B", "Jo A"]] * 2, 4),
        ([[f"Teacher {t}", f"Student {s}"] for t, s in zip("ABCABC", "DEFGHI", strict=True)], 9),
        ([[f"Tutor {1 + n % 2}", f"Student {1 + n % 4}"] for n in range(8)], 6),
        (list(combinations([f"P{n}" for n in range(1, 9)], 2)), 8),
    ],
)
def test_labels_that_are_counted_off_in_each_meeting(casts, count):
    assert people(read(talks(casts))) == count
    assert people(read(talks(casts), columns={"person": "speaker"})) == len(set().union(*casts))


def test_two_deleted_accounts():
    assert people(read(CASES / "meta_deleted")) == 3


def test_assistant_then_ai():
    turns = read(CASES / "assistant_then_ai.csv.gz").turns
    replies = turns[turns["partner"] >= 0]
    assert turns["speaker"].nunique() == 2 and turns["turn"].max() == 8
    assert (turns["direction"].to_numpy()[replies["partner"]] != replies["direction"]).all()


@pytest.mark.parametrize(
    "cast, speakers",
    [
        (["Human", "Assistant", "User", "AI"], 2),
        (["Participant", "AI", "Participant", "Chatbot"], 2),
        (["User", "Claude", "User", "Assistant"], 2),
        (["User", "GPT-4", "Claude 3"], 3),
        (["Bot", "Assistant"], 2),
        (["Ai", "Ken", "Assistant"], 3),
    ],
)
def test_labels_for_one_side(cast, speakers):
    turns = read(talks([cast])).turns
    assert turns["speaker"].nunique() == speakers
    assert turns["turn"].max() == 2 * len(cast) // speakers - 1


def test_system_as_a_side():
    turns = read(CASES / "system_side.json").turns
    assert turns["direction"].tolist() == ["user", "model"] * 4
    assert turns["conversation"].tolist() == [0] * 4 + [1] * 4


@pytest.mark.parametrize(
    "casts, turns",
    [
        ([["system", "customer"]] * 2, 8),
        ([["system", "user", "assistant"]] * 2 + [["system", "user"]], 9),
        ([["Ann", "System", "Bo"]] * 2 + [["Cy", "System"]], 9),
    ],
)
def test_system_is_a_side_only_where_no_one_else_answers(casts, turns):
    assert len(read(talks(casts)).turns) == turns
