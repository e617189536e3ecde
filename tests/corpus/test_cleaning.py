"""Markup, dropped text, text that recurs, and a side that never changes."""

import json

import pandas as pd
import pytest

import accom_bayes as ab
from accom_bayes.errors import InputError


def said(*texts, **options):
    rows = [{"conversation": 1, "speaker": "AB"[i % 2], "text": t} for i, t in enumerate(texts)]
    corpus = ab.read(pd.DataFrame(rows), **options)
    return [" ".join(text.split()) for text in corpus.texts()], corpus


@pytest.mark.parametrize(
    "mark", ["{vocalsound}", "{disfmarker}{gap}", "[Laughs]", "(inaudible 00:01:02)", "<laugh>"]
)
def test_markup_is_not_speech(mark):
    texts, corpus = said(f"so {mark} we start", mark + " .", "and go on", "yes")
    assert texts == ["so we start and go on", "yes"]
    assert corpus.left_out["messages that held only such marks"] == 1


@pytest.mark.parametrize(
    "text", ["fill in {name} [1]", "the man (to the right)", "x[gap] = f(pause)"]
)
def test_other_brackets_are_speech(text):
    texts, corpus = said(text, "yes")
    assert texts[0] == text and not corpus.left_out


def test_one_word_is_dropped_only_as_a_whole_sentence():
    texts, corpus = said(
        *("Please continue it", "Once upon", "continue", "a time", "Good. Continue! Now", "ok"),
        drop_text="Continue",
    )
    assert texts == ["Please continue it", "Once upon a time", "Good. Now", "ok"]
    assert sorted(corpus.left_out.values()) == [1, 1]


def test_a_phrase_is_dropped_anywhere_however_it_is_typed():
    texts, corpus = said(
        *("hi (a + b)", "Well, I’m  AN AI, so no", "I'm an aide"),
        drop_text=["I'm an AI", "(a + b)", "x y"],
    )
    assert texts == ["hi", "Well, so no", "I'm an aide"]
    assert "'x y'" in corpus.hints[0]
    with pytest.raises(InputError, match="no words"):
        said("a", "b", drop_text=" ")


@pytest.fixture(scope="module")
def chats():
    return ab.simulate("both-adapt", 20, turns=4, seed=2)


def test_a_cleaned_corpus_gives_the_table_of_a_clean_one(chats, accom, tmp_path):
    model = chats["role"] == "assistant"
    dirty = chats.assign(
        text=chats["text"].mask(model, "Great question, thank you! " + chats["text"])
    )
    buttons = chats[model].assign(role="user", text="Regenerate").rename(lambda i: i + 0.5)
    dirty = pd.concat([dirty, buttons]).sort_index()
    found = ab.read(dirty, drop_text=["regenerate", "Great question, thank you!"])
    assert ab.similarities(found)["similarity"].equals(
        ab.similarities(ab.read(chats))["similarity"]
    )
    dirty.to_csv(tmp_path / "c.csv", index=False)
    notes = " ".join(json.loads(accom("inspect", tmp_path / "c.csv", "--json")[1])["notes"])
    assert "100% of the turns by model: 'Great question, thank you!'" in notes
    assert "--drop-text" in notes


@pytest.mark.parametrize("varies", [False, True])
def test_a_constant_prompt_is_refused(chats, accom, tmp_path, varies):
    rows = (
        chats[chats["role"] == "assistant"].drop(columns="role").rename(columns={"text": "reply"})
    )
    prompt = "You are the tutor of " + (rows["conversation"] if varies else "a class")
    rows.assign(prompt=prompt).to_csv(tmp_path / "c.csv", index=False)
    code, _, err = accom("fit", tmp_path / "c.csv")
    assert code == 2 and "Every message by the user is the same" in err
    assert "Every message by the user" in accom("inspect", tmp_path / "c.csv")[1]


def test_reasoning_is_not_speech_unless_a_user_pastes_it():
    texts = ["<think>a</think> why?", "b\n</think>\nBecause.", "and?", "<thinking>cut off", "so?"]
    roles = ["user", "assistant"] * 2 + ["user"]
    corpus = ab.read(pd.DataFrame({"role": roles, "text": texts}))
    assert corpus.texts().to_list() == [texts[0], "Because.", "and?", "", "so?"]
    assert corpus.left_out["passages of a model's reasoning"] == 2
