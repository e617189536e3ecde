"""An id that stands for several conversations is taken apart, and a phase of one is not."""

from pathlib import Path

import pandas as pd
import pytest

from accom_bayes import read
from accom_bayes.errors import InputError

CASES = Path(__file__).with_name("cases") / "other" / "checked"


def study(outer="school", ids=5, turns=6):
    """Dyads that are numbered afresh under each of three values of `outer`."""
    return pd.DataFrame(
        {outer: value, "dyad": dyad, "turn": turn, "role": ("tutor", "student")[turn % 2]}
        | {"text": f"{value}{dyad} {turn}", "time": f"00:{10 * turn + dyad:02}"}
        for value in "PQR"
        for dyad in range(ids)
        for turn in range(turns)
    )


def is_apart(corpus):
    """Whether each conversation has all the rows of one dyad of one school, in order."""
    said = pd.Series(corpus.texts().to_list()).groupby(corpus.turns["conversation"]).agg(list)
    return sorted(said) == [[f"{v}{d} {t}" for t in range(6)] for v in "PQR" for d in range(5)]


def test_dyads_numbered_in_each_school(accom):
    corpus = read(CASES / "ids_restart.csv")
    by_hand = read(CASES / "ids_restart.csv", columns={"conversation": ["school", "dyad"]})
    assert len(corpus.conversations) == 60 and (corpus.teams == -1).all()
    assert corpus.turns.equals(by_hand.turns)
    assert corpus.conversations.equals(by_hand.conversations.drop(columns="dyad"))
    _, out, _ = accom("inspect", CASES / "ids_restart.csv", "--trust-ids", "--json")
    assert '"conversations": 10' in out


@pytest.mark.parametrize(
    "outer, clock, sort",
    [
        *(("school", None, by) for by in (None, ["dyad"], ["dyad", "turn"])),
        *(("Schule", clock, None) for clock in (None, "turn", "time")),
        *(("Schule", clock, ["dyad"]) for clock in ("turn", "time")),
        ("Schule", "turn", "shuffled"),
        ("siteID", "time", ["time"]),
        ("class", None, ["dyad"]),
        *((None, clock, by) for clock in ("turn", "time") for by in (None, ["dyad"])),
    ],
)
def test_ids_that_restart(outer, clock, sort):
    rows = study(outer or "school")
    if sort:
        shuffled = rows.sample(frac=1, random_state=1)
        rows = shuffled if sort == "shuffled" else rows.sort_values(sort, kind="stable")
    corpus = read(rows[[name for name in (outer, "dyad", clock, "role", "text") if name]])
    assert is_apart(corpus) and "5 were read as 15" in " ".join(corpus.notes)
    assert not outer or corpus.conversations[outer].value_counts().tolist() == [5] * 3


@pytest.mark.parametrize("sort", ["dyad", "time"])
def test_ids_that_are_used_again_on_another_day(sort):
    rows = study("Schule").drop(columns="turn")
    rows["time"] = rows["Schule"].map({"P": "2024-01-01 ", "Q": "2024-01-02 ", "R": "2024-01-05 "})
    rows["time"] += "09:" + study()["time"]
    assert is_apart(read(rows.sort_values(sort, kind="stable")))


def test_two_models_answer_each_prompt_under_one_id():
    rows = pd.DataFrame(
        {"id": n, "model": model, "prompt": f"Please answer question {n}.{turn}", "reply": model}
        for n in range(3)
        for turn in range(4)
        for model in "xy"
    )
    corpus = read(rows)
    assert corpus.conversations["model"].tolist() == ["x", "y"] * 3 and len(corpus.turns) == 48


def test_a_condition_that_changes_under_an_id_is_asked_about():
    rows = phases("condition").drop(columns="time")
    assert len(read(rows).conversations) == 5  # its turns count on
    with pytest.raises(InputError, match="--column conversation=condition --column conversation="):
        read(rows := rows.drop(columns="turn"))
    assert is_apart(read(rows, columns={"conversation": ["condition", "dyad"]}))


def test_ids_that_restart_within_two_columns():
    rows = pd.concat(study("class").assign(school=name) for name in "XY").drop(columns="time")
    rows["text"] += rows["school"]
    ids = read(rows.drop(columns="turn")).conversations["conversation"]
    assert len(set(ids)) == 30 and sorted(ids[0].split("/")) == ["0", "P", "X"]


def test_sessions_numbered_for_each_participant():
    rows = (
        study("participant_id").rename(columns={"dyad": "session"}).drop(columns=["turn", "time"])
    )
    rows["role"] = rows["role"].map({"tutor": "user", "student": "assistant"})
    for table in (
        rows,
        rows.assign(participant_id=rows["participant_id"].where(rows.index % 2 == 0)),
    ):
        corpus = read(table.sort_values("session", kind="stable"))
        assert is_apart(corpus) and corpus.turns["person"].max() == 2
        assert not corpus.conversations["conversation"].str.contains("P").any()


def test_occasions_of_one_dyad_are_by_the_same_people():
    corpus = read(study("round"))
    assert is_apart(corpus) and corpus.teams.tolist() == [0, 1, 2, 3, 4] * 3
    corpus = read(phases("visit").drop(columns=["turn", "time"]))
    assert is_apart(corpus) and corpus.teams.tolist() == sorted([0, 1, 2, 3, 4] * 3)


def test_ids_that_come_round_again_with_nothing_to_tell_them_apart():
    rows = study()
    with pytest.raises(InputError, match="add a column that tells them apart.*--trust-ids"):
        read(rows[["dyad", "role", "text"]])
    assert len(read(rows[["dyad", "role", "text"]], trust_ids=True).conversations) == 5
    assert is_apart(
        read(rows.assign(speaker=rows["role"] + rows["school"])[["dyad", "speaker", "text"]])
    )


def test_a_file_that_holds_its_rows_twice():
    rows = study().query("school == 'P'")
    corpus = read(pd.concat([rows, rows]))
    assert len(corpus.turns) == 30 and corpus.conversations["conversation"].tolist() == list(
        "01234"
    )


@pytest.mark.parametrize("as_records", [False, True])
def test_metadata_and_filters_follow_the_split(as_records):
    rows = study().assign(model=lambda t: t["school"].str.lower())
    facts = rows[["school", "dyad"]].drop_duplicates()
    facts = facts.assign(label=facts["school"] + facts["dyad"].astype(str))[::-1]
    if as_records:
        lists = rows.groupby(["school", "dyad", "model"])[["role", "text"]]
        rows = lists.apply(lambda t: t.to_dict("records")).rename("messages").reset_index()
    corpus = read(rows, metadata=facts, models="q")
    assert corpus.conversations["conversation"].tolist() == list("01234")
    assert corpus.conversations["label"].tolist() == [f"Q{n}" for n in range(5)]


def phases(name):
    """Five whole conversations, each in three phases."""
    rows = study(name).sort_values("dyad", kind="stable")
    turn = rows.groupby("dyad").cumcount()
    return rows.assign(turn=turn, time=100 + 7 * turn)


@pytest.mark.parametrize(
    "rows",
    [
        *(phases(name).drop(columns=["turn", "time"]) for name in ("topic", "trial", "model")),
        phases("topic").sort_values(["time", "dyad"]).drop(columns="turn"),
        phases("topic").sort_values(["topic", "dyad"], kind="stable"),
        phases("day").sort_values(["day", "dyad"], kind="stable").drop(columns="turn"),
        phases("topic").sample(frac=1, random_state=1),
        phases("topic")[::-1],
        phases("topic").assign(trial=lambda t: t["turn"] // 2, turn=lambda t: t["turn"] % 2),
        phases("topic").sort_values(["dyad", "role"], kind="stable").drop(columns="turn"),
        phases("topic").assign(turn=lambda t: t["turn"] // 2).drop(columns="time"),
        phases("topic")
        .assign(time=lambda t: t["time"].mask(t["turn"] == 9, 100))
        .drop(columns="turn"),
        phases("topic").assign(school=lambda t: t["role"].str[0]),
    ],
)
def test_phases_of_one_conversation_are_left_alone(rows):
    assert len(read(rows).conversations) == 5


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("as_messages", [False, True])
def test_an_exchange_a_call_is_one_conversation(newest_first, as_messages):
    rows = pd.DataFrame(
        {"chat_id": n, "time": 100 * turn + n, "request_id": f"{n}-{turn}", "session": turn // 3}
        | {"turn": turn, "system": "Follow these long instructions."}
        | {"user": f"{n} {2 * turn}", "assistant": f"{n} {2 * turn + 1}"}
        for n in range(3)
        for turn in range(5)
    )
    if as_messages:
        rows = rows.drop(columns=["turn", "session"])
        rows = rows.melt(["chat_id", "time", "request_id"], var_name="role", value_name="text")
        rows = rows.sort_values(["chat_id", "time"], ascending=not newest_first, kind="stable")
    elif newest_first:
        rows = rows.drop(columns=["turn", "session"])[::-1]
    corpus = read(rows)
    assert len(corpus.conversations) == 3 and "ids" not in " ".join(corpus.notes)
    assert sorted(corpus.turns["turn"]) == sorted([0, 1, 2, 3, 4] * 6)


def test_a_missing_id_is_refused():
    rows = phases("topic").astype({"dyad": str})
    assert len(read(rows.replace({"dyad": {"3": "NA"}})).conversations) == rows["dyad"].nunique()
    rows.loc[[3, 54], "dyad"] = "NA"
    with pytest.raises(InputError, match="row 3: the conversation is 'NA'"):
        read(rows)
