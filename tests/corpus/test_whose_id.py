"""An id on all of a conversation's messages goes to its own side, or the user is asked."""

import pandas as pd
import pytest

from accom_bayes import read, simulate
from accom_bayes.errors import InputError

CLIENTS = [f"Ann{letter}" for letter in "abcdefghijkl"]


def interviews(first, second, column="role"):
    """Twelve conversations. A side is one label, or a list with a label for each."""
    sides = [[side] * 12 if isinstance(side, str) else side for side in (first, second)]
    return pd.DataFrame(
        {"conversation": n, column: side[n], "text": f"{n} {turn}", "participant_id": f"id{n}"}
        for n in range(12)
        for turn, side in enumerate(sides * 2)
    )


def people(corpus):
    """How many people spoke first, and how many second."""
    turns = corpus.turns[corpus.turns["person"] >= 0]
    return [turns.loc[turns.index % 2 == side, "person"].nunique() for side in (0, 1)]


@pytest.mark.parametrize("column", ["role", "speaker"])
@pytest.mark.parametrize("client", ["client", CLIENTS, ["Anna", *CLIENTS[:11]]])
def test_the_id_is_not_the_interviewers_whoever_speaks_first(client, column):
    assert people(read(interviews("Maria", client, column))) == [0, 12]
    assert people(read(interviews(client, "Maria", column))) == [12, 0]


def test_nor_is_it_hers_where_the_client_never_answered():
    table = interviews("Maria", "client").query("conversation > 1 or role == 'Maria'")
    persons = read(table).turns.groupby("direction")["person"].max()
    assert persons.to_dict() == {"Maria": -1, "client": 9}


def test_names_that_vary_with_the_id_own_it_beside_a_role():
    assert people(read(interviews("interviewer", CLIENTS, "speaker"))) == [0, 12]


def test_several_interviewers_are_known_by_their_names():
    assert people(read(interviews(["Maria", "Tom", "Sue"] * 4, "client", "speaker"))) == [3, 12]


def test_where_both_sides_vary_with_the_id_each_is_a_person():
    partners = [f"Bob{letter}" for letter in "abcdefghijkl"]
    corpus = read(interviews(CLIENTS, partners, "speaker"))
    assert people(corpus) == [12, 12] and corpus.turns["person"].nunique() == 24


def test_an_id_from_a_table_of_metadata_goes_the_same_way():
    table = interviews("Maria", "client")
    ids = table[["conversation", "participant_id"]].drop_duplicates()
    assert people(read(table.drop(columns="participant_id"), metadata=ids)) == [0, 12]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("interviewer", "client"),
        ("coach", "client"),
        ("A", "B"),
        ("Therapeutin", "Klient"),
        (["Maria", "Tom"] * 6, "Klient"),
        (["Tom"] + ["Maria"] * 11, "client"),
    ],
)
def test_where_the_data_do_not_show_it_the_user_is_asked(first, second):
    table = interviews(first, second)
    with pytest.raises(InputError, match="--person-of SIDE"):
        read(table)
    assert people(read(table, person_of=second))[1] == 12
    as_teams = read(table, columns={"team": "participant_id", "person": None})
    assert len(set(as_teams.teams)) == 12


def test_the_id_of_a_whole_meeting_is_the_groups():
    table = simulate("meeting", 40, turns=6, seed=1)
    corpus = read(table)
    assert (corpus.turns["person"] == -1).all() and "the group's" in " ".join(corpus.notes)
    ids = table.groupby("conversation")["user_id"].first()[corpus.conversations["conversation"]]
    assert corpus.teams.tolist() == pd.factorize(ids, sort=True)[0].tolist()
    assert ids.nunique() < 40


def test_the_users_word_settles_it_and_is_not_saved(accom, tmp_path):
    corpus = read(table := interviews("Maria", "client"), person_of="maria")
    assert people(corpus) == [12, 0] and corpus.options == {"person_of": True}
    table.to_csv(tmp_path / "t.csv", index=False)
    code, _, err = accom("inspect", tmp_path / "t.csv", "--person-of", "patient")
    assert code == 2 and "'Maria', 'client'" in err
    with pytest.raises(InputError, match="here none do"):
        read(table.drop(columns="participant_id"), person_of="client")
