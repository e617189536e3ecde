"""Ordinary corpora that a check could split, join or reorder, and faults that it could miss."""

import random

import pandas as pd
import pytest

from accom_bayes import read
from accom_bayes.errors import InputError

ROLES, SIDES = ("tutor", "student"), ("user", "assistant")


def line(name, place):
    return f"This is what is said in {name} at place {place}."


def study(**columns):
    """Six conversations of 12 turns. Each further column is a function of the turn."""
    return pd.DataFrame(
        {"conversation": c, "role": ROLES[t % 2], "text": line(c, t)}
        | {name: of_turn(t) for name, of_turn in columns.items()}
        for c in range(6)
        for t in range(12)
    )


def texts(corpus):
    said = pd.Series(corpus.texts().to_list())
    return sorted(said.groupby(corpus.turns["conversation"]).agg(list))


def dated(turn):
    return f"2024-03-01 09:{turn:02}:00"


WHOLE = [[line(c, t) for t in range(12)] for c in range(6)]
CHATS = [[{"role": SIDES[t % 2], "content": text} for t, text in enumerate(c)] for c in WHOLE]
CALLS = [chat[:end] for chat in CHATS for end in range(2, 13, 2)]


@pytest.mark.parametrize("trust_ids", [False, True])
@pytest.mark.parametrize(
    "columns",
    [
        {"block": lambda t: t // 4, "turn": lambda t: t % 4},
        {"trialNum": lambda t: t // 4, "start": lambda t: 1 + 2.5 * (t % 4) - t / 100},
        {"block": lambda t: t // 6, "trial": lambda t: t % 6 // 3, "turn": lambda t: t % 3},
        {"picture": lambda t: t // 4, "turn": lambda t: t % 4, "timestamp": dated},
        {"turn": lambda t: t % 4, "timestamp": dated},
        {"time": lambda t: f"{12 if t < 6 else 1}:{(54 + t) % 60:02}"},
        {"time": lambda t: f"{(54 + t) % 60:02}:10"},
        {"time": lambda t: 5 * t % 12 / 2 + t % 2 * 9},  # how long each reply took
    ],
)
def test_a_clock_that_falls_within_one_conversation(columns, trust_ids):
    assert texts(read(study(**columns), trust_ids=trust_ids)) == WHOLE


def test_trials_within_dyads_that_are_numbered_at_each_site():
    rows = study(trial=lambda t: t // 4, turn=lambda t: t % 4)
    rows = rows.assign(sede=rows["conversation"] // 2, conversation=rows["conversation"] % 2)
    assert (
        texts(read(rows)) == texts(read(rows.sort_values("conversation", kind="stable"))) == WHOLE
    )


@pytest.mark.parametrize("by", [["code"], ["conversation", "code"]])
@pytest.mark.parametrize("code", [lambda t: -(t // 4), lambda t: t // 2 % 3])
@pytest.mark.parametrize("name", ["code", "phase"])
def test_a_table_that_was_sorted_by_a_code(by, code, name):
    rows = study(code=code, timestamp=dated).sort_values(by, kind="stable")
    assert texts(read(rows.rename(columns={"code": name}))) == WHOLE


def test_shuffled_rows_are_sorted_though_that_joins_them_into_turns():
    rows = pd.DataFrame({"conversation": 1, "time": range(400), "text": "so"})
    rows["speaker"] = [f"Name{chr(97 + n // 10 % 9)}" for n in range(400)]
    assert len(read(rows.sample(frac=1, random_state=0)).turns) == 40


def test_each_trial_opens_with_the_same_words():
    rows = study()
    rows.loc[rows.index % 6 < 2, "text"] = ["Are you ready for the next one?", "Yes."] * 12
    assert len(read(rows).conversations) == 6


@pytest.mark.parametrize("exchanges, columns", [(1, ["model"]), (3, [])])
def test_the_same_prompts_run_again_under_one_id(exchanges, columns):
    rows = pd.DataFrame(
        {"id": n, "model": model, "prompt": line(n, turn), "reply": line(model, (n, turn))}
        for n in range(4)
        for model in "xyz"
        for turn in range(exchanges)
    )
    assert len(read(rows[["id", "prompt", "reply", *columns]]).conversations) == 12


def test_a_scripted_bot_with_long_buttons(save):
    choose = random.Random(0).choice
    chats = [
        [text for n in range(3) for text in (line("the script", n), line(choose("abc"), n))] + own
        for own in ([line(n, 0), line(n, 1)] for n in range(20))
    ]
    assert texts(read(save("log.jsonl", [{"dialog": chat} for chat in chats]))) == sorted(chats)


def test_one_opening_under_two_system_prompts(save):
    log = [
        {"messages": [{"role": "system", "content": tone}, *chat[:4], *ending]}
        for chat, other in zip(CHATS[:3], CHATS[3:], strict=True)
        for tone, ending in (("Be warm.", chat[4:]), ("Be cold.", other[4:]))
    ]
    assert [len(each) for each in texts(read(save("log.jsonl", log)))] == [12] * 6


def test_passages_that_are_added_to_the_newest_prompt(save):
    def sent(call):
        asked = call[-2] | {"content": f"Context: a long passage.\n{call[-2]['content']}"}
        return {"messages": [*call[:-2], asked], "response": call[-1]["content"]}

    corpus = read(save("log.jsonl", [sent(call) for call in CALLS[::-1]]))
    assert [each[:10] for each in texts(corpus)] == [each[:10] for each in WHOLE]
    assert corpus.left_out["passages that an application added to a prompt"] == 30


def test_a_reply_that_the_history_keeps_without_its_sources(save):
    log = [{"messages": call[:-1], "response": f"{call[-1]['content']} [1]"} for call in CALLS]
    whole = [[text + " [1]" * (at % 2) for at, text in enumerate(each)] for each in WHOLE]
    assert texts(read(save("log.jsonl", log))) == whole


def as_text(call):
    lines = [f"{each['role'].title()}: {each['content']}" for each in call[:-1]]
    return {"prompt": "\n".join(["Be brief.", *lines, "Assistant:"]), "reply": call[-1]["content"]}


def as_pairs(call):
    *history, (query, response) = zip(*[(each["content"] for each in call)] * 2, strict=True)
    return {"history": history, "query": query, "response": response}


@pytest.mark.parametrize(
    "record", [as_text, as_pairs, lambda call: {"prompt": call[:-1], "completion": call[-1:]}]
)
def test_other_ways_to_send_a_history(save, record):
    assert texts(read(save("log.jsonl", [record(call) for call in CALLS]))) == WHOLE


@pytest.mark.parametrize("mark", [" </s> ", " ||| "])
def test_marks_between_turns_without_speakers(mark):
    assert texts(read(pd.DataFrame({"dialogue": map(mark.join, WHOLE)}))) == WHOLE


@pytest.mark.parametrize(
    "name, value, people",
    [("end_user", "u", 3), ("customer_id", "c", 3), ("user", "You are a tired nurse, aged ", 0)],
)
def test_whether_a_field_names_the_user(save, name, value, people):
    log = [{name: f"{value}{n % 3}", "messages": chat} for n, chat in enumerate(CHATS)]
    assert read(save("log.jsonl", log)).turns["person"].max() + 1 == people


@pytest.mark.parametrize("label, people", [("Sprecher {seat}", 0), ("G{group}P{seat}", 9)])
def test_labels_that_are_counted_off(label, people):
    rows = study(seat=lambda t: t % 3 + 1)
    seats = zip(rows.pop("seat"), rows["conversation"] % 3, strict=True)
    rows["speaker"] = [label.format(seat=seat, group=group) for seat, group in seats]
    assert read(rows.drop(columns="role")).turns["person"].max() + 1 == people


@pytest.mark.parametrize(
    "name, given, meant",
    [
        ("arm", ["CTRL", "TRT", "NA"], ["CTRL", "TRT", None]),
        ("country", ["DE", "FR", "NA"], ["DE", "FR", "NA"]),
        ("ratio", ["1.5", "2", "#DIV/0!"], [1.5, 2, None]),
        ("paid_to_date", [45322, 41000, 30000], [45322, 41000, 30000]),
    ],
)
def test_what_a_value_means(name, given, meant):
    rows = study()
    rows[name] = [given[conversation % 3] for conversation in rows["conversation"]]
    found = read(rows).conversations[name][:3]
    assert [None if pd.isna(value) else value for value in found] == meant


@pytest.mark.parametrize(
    "quoting", ["＞行きますか\nはい", "はい\n-----Original Message-----\nFrom: A"]
)
def test_other_marks_of_a_quotation(quoting):
    rows = pd.DataFrame({"speaker": ["Ann", "Bo"], "text": ["行きますか", quoting]})
    assert read(rows).texts()[1] == "はい"


def test_records_of_fields_are_no_transcript(save):
    with pytest.raises(InputError, match="no known format"):
        read(save("a.txt", "Name: Ann\nAge: 3\nCity: Rome\n\nName: Bo\nAge: 4\nCity: Paris\n"))


def test_a_corrected_transcript_beside_its_captions(save):
    said = list(zip(["Ann", "Bo"] * 4, WHOLE[0], strict=False))
    cues = (f"00:0{n}.000 --> 00:0{n}.500\n<v {who}>{text}\n" for n, (who, text) in enumerate(said))
    save("a.vtt", "WEBVTT\n\n" + "\n".join(cues))
    path = save("a_transcript.txt", "\n".join(map(": ".join, said)).replace("place 3", "plays"))
    assert texts(read(path.parent)) == [WHOLE[0][:8]]


def test_a_class_that_is_called_after_its_teacher_is_not_saved_in_ids(accom, tmp_path):
    rows = study()
    rows["class"] = ["Ms Quirk" if n < 3 else "Mr Zeal" for n in rows["conversation"]]
    rows["text"] += [" and" * (n % 5) + " we" * (n % 3) for n in rows.index]
    rows.assign(conversation=rows["conversation"] % 3).to_csv(tmp_path / "a.csv", index=False)
    assert read(tmp_path / "a.csv").conversations["conversation"][0] == "Ms Quirk/0"
    assert accom("similarities", tmp_path / "a.csv", "--output", tmp_path / "pairs.csv")[0] == 0
    assert "Quirk" not in (tmp_path / "pairs.csv").read_text()
