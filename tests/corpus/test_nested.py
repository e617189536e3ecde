"""A whole conversation in each row."""

import json

import numpy as np
import pandas as pd
import pytest

from accom_bayes.corpus import read
from accom_bayes.errors import InputError

ROLES = ["user", "assistant"] * 2
TEXTS = [
    [f"it's {n}; so, what", f'say "{n}"\nNote: twice', "and then", "NA then"] for n in range(3)
]


def objects(texts):
    return [{"role": role, "content": text} for role, text in zip(ROLES, texts, strict=True)]


def transcript(texts):
    return "\n".join(f"{role}: {text}" for role, text in zip(ROLES, texts, strict=True))


SHAPES = {
    "transcript": lambda t: {"transcript": transcript(t)},
    "transcript under any name": lambda t: {"Q7": transcript(t)},
    "Otter": lambda t: {"Q7": "\n\n".join(f"S{n % 2}  0:0{n}\n{x}" for n, x in enumerate(t))},
    "HTML": lambda t: {"Q7": "".join(f"<p><b>{ROLES[n]}:</b> {x}</p>" for n, x in enumerate(t))},
    "JSON": lambda t: {"Q7": json.dumps(objects(t))},
    "an object in JSON": lambda t: {"Q7": json.dumps({"messages": objects(t)})},
    "Python": lambda t: {"conversation": repr(objects(t))},
    "NumPy": lambda t: {"dialog": str(np.array(t))},
    "strings": lambda t: {"text": t},
    "labelled strings": lambda t: {"turns": [f"{r}: {x}" for r, x in zip(ROLES, t, strict=True)]},
    "parallel": lambda t: {"roles": ROLES, "utterances": t, "scores": [1, 2, 3, 4]},
    "parallel in an object": lambda t: {"turns": {"speaker": ROLES, "utterance": t}},
    "speaker and text": lambda t: {"dialog": [list(pair) for pair in zip(ROLES, t, strict=True)]},
    "exchanges": lambda t: {"history": [t[:2], t[2:]]},
    "two sides": lambda t: {"prompts": t[::2], "responses": t[1::2]},
    "prompt so far": lambda t: {"prompt": objects(t)[:3], "response": t[3]},
    "wide": lambda t: dict(
        zip(["userMsg1", "AI_reply_1", "userMsg2", "AI_reply_2"], t, strict=True)
    ),
    "wide, sorted": lambda t: {"bot_10": t[3], "bot_9": t[1], "user_10": t[2], "user_9": t[0]},
    "wide, unnamed": lambda t: {f"turn_{n}": text for n, text in enumerate(t)},
}


def table(shape):
    rows = [{"participant_id": f"p{n}", "dose": n, **SHAPES[shape](t)} for n, t in enumerate(TEXTS)]
    return pd.DataFrame(rows)


def check(corpus):
    assert corpus.texts().to_list() == [text for texts in TEXTS for text in texts]
    assert corpus.turns["conversation"].tolist() == [0] * 4 + [1] * 4 + [2] * 4
    assert corpus.conversations["dose"].tolist() == [0, 1, 2]


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_in_csv_and_in_one_other_container(shape, tmp_path, save):
    frame, number = table(shape), list(SHAPES).index(shape)
    # Where the sides are only labels, nothing says which of them is the participant.
    side = "opener" if shape in ("Otter", "NumPy", "strings", "wide, unnamed") else None
    check(read(save("t.csv", frame.to_csv(index=False, sep=",;"[number % 2])), person_of=side))
    others = [
        lambda: frame,
        lambda: save("t.jsonl", frame.to_dict("records")),
        lambda: save("t.parquet", frame.to_parquet()),
        lambda: save("t.txt", frame.to_csv(index=False, sep="\t").encode("utf-16")),
        lambda: frame.to_excel(tmp_path / "t.xlsx", index=False) or tmp_path / "t.xlsx",
    ]
    check(read(others[number % len(others)](), person_of=side))


@pytest.mark.parametrize("extra", [1, 2])
def test_qualtrics_header_rows_and_unfinished_chats(extra, save):
    header = "StartDate,ResponseId,age,bot_1,user_1,user_1_time,bot_2,user_2\n"
    labels = ["Start Date,Response ID,Your age,a,b,c,d,e\n", '"{""ImportId"":""x""}",' * 7 + "\n"]
    rows = "2024-03-05,R_1,30,hi,hello,3,more?,NA\n2024-03-05,R_2,40,,,,,\n"
    corpus = read(save("t.csv", header + "".join(labels[:extra]) + rows))
    assert corpus.texts().to_list() == ["hi", "hello", "more?"]
    assert corpus.turns["direction"].tolist() == ["model", "user", "model"]
    assert corpus.conversations[["conversation", "age"]].values.tolist() == [["R_1", 30]]
    assert corpus.left_out == {
        "rows of a survey's header": extra,
        "conversations without messages": 1,
    }


def test_wide_columns_under_other_names(save):
    path = save("t.csv", "Q1,A1,Q2,A2\na,b,c,d\n")
    assert read(path, columns={"prompt": "Q", "reply": "A"}).texts().to_list() == list("abcd")


def test_a_transcript_that_lost_its_line_breaks(save):
    path = save("t.csv", "log\nUser: hi | AI: note: hello User: bye\n")
    assert read(path).texts().to_list() == ["hi", "note: hello", "bye"]


def test_advice_on_lists_leads_to_the_right_reading(save):
    path = save("t.jsonl", [{"by": ["x", "x", "y"], "messages": ["a", "b", "c"]}])
    with pytest.raises(InputError, match="If one of by holds them"):
        read(path)
    assert read(path, columns={"speaker": "by"}).texts().to_list() == ["a\nb", "c"]
    assert read(path, columns={"speaker": None}).texts().to_list() == ["a", "b", "c"]
    path = save("t.jsonl", [{"id": 1, "chosen": objects("abcd"), "rejected": objects("abce")}])
    with pytest.raises(InputError, match="chosen, rejected. Name one with --column messages="):
        read(path)
    assert read(path, columns={"messages": "rejected"}).texts().to_list() == list("abce")


@pytest.mark.parametrize("text", ["To: me\nRe: it\nTo: you", "User: a\nAI: b", ["one", "two"]])
def test_a_message_that_only_looks_like_a_conversation(text):
    rows = {"conversation": 1, "role": ["user", "assistant"], "content": [text, text]}
    assert len(read(pd.DataFrame(rows)).turns) == 2
