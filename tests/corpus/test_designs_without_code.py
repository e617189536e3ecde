"""Metadata by turn, people of several columns, and the labels of merged messages."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import accom_bayes as ab
from accom_bayes.corpus.covariates import arranged
from accom_bayes.errors import InputError

ROWS = pd.DataFrame(
    {
        "conversation": [7] * 4 + [8] * 4,
        "speaker": ["Ann", "Bo"] * 2 + ["Cy", "Di"] * 2,
        "text": ["one", "two", "three", "four", "five", "six", "seven", "eight"],
    }
)
RATINGS = [1, 2, 3, 4, 5, 6, 7, 8]
RATED = ROWS[["conversation"]].assign(rating=RATINGS)


def ratings(corpus):
    return corpus.covariates.values["rating"].fillna(0).tolist()


@pytest.mark.parametrize("name", ["turn", "Message ID", "utterance_id", "step"])
def test_metadata_joins_by_a_column_that_the_messages_have(name):
    numbers = {name: [10, 20, 30, 40] * 2}
    shuffled = RATED.assign(**numbers).sample(frac=1, random_state=0)
    assert ratings(ab.read(ROWS.assign(**numbers), metadata=shuffled)) == RATINGS


def test_metadata_joins_by_trial_or_by_messages_ids_alone():
    trials = pd.DataFrame(
        {"conversation": [7, 7, 8, 9], "trial": [1, 2, 2, 1], "rating": RATINGS[:4]}
    )
    corpus = ab.read(ROWS.assign(trial=[1, 1, 2, 2] * 2), metadata=trials)
    assert ratings(corpus) == [1, 1, 2, 2, 0, 0, 3, 3]
    assert corpus.left_out == {"rows of metadata that match nothing that was read": 1}
    ids = {"message_id": list("abcdefgh")}
    alone = pd.DataFrame(ids).assign(rating=RATINGS)[::-1].reset_index(drop=True)
    assert ratings(ab.read(ROWS.assign(**ids), metadata=alone)) == RATINGS


@pytest.mark.parametrize("first", [0, 1])
def test_messages_without_numbers_are_counted_as_the_table_counts_them(first):
    every = RATED.assign(turn=np.tile(range(4), 2) + first)
    corpus = ab.read(ROWS, metadata=every)
    assert ratings(corpus) == RATINGS and any(f"from {first}" in note for note in corpus.notes)
    own = every.assign(speaker=ROWS["speaker"], turn=np.tile([0, 0, 1, 1], 2) + first)[1::2]
    assert ratings(ab.read(ROWS, metadata=own.reset_index(drop=True))) == [0, 2, 0, 4, 0, 6, 0, 8]
    some = every[1::2].reset_index(drop=True)
    with pytest.raises(InputError, match="do not show how it counts"):
        ab.read(ROWS, metadata=some)
    headed = some.rename(columns={"turn": ["message_index", "message_number"][first]})
    assert ratings(ab.read(ROWS, metadata=headed)) == [0, 2, 0, 4, 0, 6, 0, 8]


def test_another_numbering_of_the_messages_is_not_taken_for_the_tables():
    rated = RATED.assign(message_index=np.tile(range(4), 2))
    assert ratings(ab.read(ROWS.assign(turn=[1, 1, 2, 2] * 2), metadata=rated)) == RATINGS


def test_an_exchanges_row_can_be_for_its_reply_alone():
    exchanges = pd.DataFrame(
        {"conversation": 1, "turn": [1, 2], "prompt": ["a", "b"], "reply": "c"}
    )
    rated = exchanges[["conversation", "turn"]].assign(rating=[4, 5])
    assert ratings(ab.read(exchanges, metadata=rated)) == [4, 4, 5, 5]
    assert ratings(ab.read(exchanges, metadata=rated.assign(role="assistant"))) == [0, 4, 0, 5]


@pytest.mark.parametrize("form", ["table", "metadata", "messages", "lists"])
def test_a_person_of_several_columns(tmp_path, form):
    """Three games, in each of which Italy talks with France and with Russia."""
    chats = [
        {"id": f"{game}{other}", "game": game, "speakers": ["italy", other] * 2}
        for game in range(3)
        for other in ("france", "russia")
    ]
    chats = [c | {"messages": [f"{c['id']} says {n}" for n in range(4)]} for c in chats]
    rows = pd.DataFrame(chats).explode(["speakers", "messages"], ignore_index=True)
    rows.columns = ["conversation", "game", "speaker", "text"]
    source, metadata, person = rows, None, ["game", "speaker"]
    if form == "metadata":
        source, metadata = rows.drop(columns="game"), rows.drop(columns="text")
    elif form != "table":
        for chat in chats if form == "messages" else ():
            said = zip(chat.pop("speakers"), chat["messages"], strict=True)
            chat["messages"] = [{"speaker": who, "text": text} for who, text in said]
        source, person = tmp_path / "games.jsonl", "game,speaker" + "s" * (form == "lists")
        source.write_text("\n".join(map(json.dumps, chats)))
    turns = ab.read(source, columns={"person": person}, metadata=metadata).turns
    expected = rows.groupby(["game", "speaker"]).ngroup()
    assert turns["person"].tolist() == expected.tolist()
    with pytest.raises(InputError, match="person="):
        ab.read(source, columns={"person": "game,sate"}, metadata=metadata)


def test_a_tables_key_alone_is_not_taken_for_a_person():
    described = pd.DataFrame({"participant_id": [7, 8], "arm": ["x", "y"]})
    assert ab.read(ROWS, metadata=described).turns.equals(ab.read(ROWS).turns)


@pytest.mark.parametrize(("lie", "truth"), [("lie", "truth"), (False, True), (1, 0)])
def test_under_any_no_lie_is_lost_in_a_turn_of_several_messages(lie, truth):
    rng = np.random.default_rng(0)
    lies, speaker = rng.random(300) < 0.2, rng.choice(["Ann", "Bo"], 300)
    messages = pd.DataFrame({"conversation": 1, "speaker": speaker, "text": "a word"})
    messages["label"] = np.where(lies, lie, truth)
    by_turn = pd.Series(lies).groupby(np.r_[0, np.cumsum(speaker[1:] != speaker[:-1])])
    for merge, expected in (
        ("any", by_turn.any()),
        (None, by_turn.first()),
        ("first", by_turn.first()),
        ("last", by_turn.last()),
    ):
        covariates = ab.read(messages, merge=merge).covariates
        assert (covariates.values["label"] == lie).tolist() == expected.tolist()
        assert covariates.merged == {"label": (by_turn.nunique() > 1).sum()}


def test_the_rule_is_chosen_and_shown_on_the_command_line(accom, tmp_path):
    merged = ROWS.assign(speaker=["Ann", "Ann", "Bo", "Ann"] * 2, act=list("qaaaaaaa"))
    merged.to_csv(tmp_path / "chats.csv", index=False)
    for flags, said in (((), "the first of"), (("--merge", "any"), "the rarest of")):
        notes = json.loads(accom("inspect", tmp_path / "chats.csv", "--json", *flags)[1])["notes"]
        assert any("In 1 turns" in note and said in note for note in notes)
    with pytest.raises(InputError, match="--merge takes one of"):
        ab.read(merged, merge="most")


def arrange(column, **options):
    """Three turns of one speaker, of which the first has two messages."""
    zeros = np.zeros(3, int)
    _, covariates = arranged([column.alias("x")], zeros, zeros, np.array([2, 1, 1]), **options)
    return covariates.values["x"]


def test_na_and_statas_dot_are_missing_but_for_a_code():
    assert arrange(pl.Series(["1", ".", "NA", "2.5"])).fillna(0).tolist() == [1, 0, 2.5]
    assert arrange(pl.Series(["EU", "EU", "NA", "APAC"])).tolist() == ["EU", "NA", "APAC"]


@pytest.mark.parametrize("merge", ["any", "first", "last", "mixed"])
def test_an_ordered_scale_keeps_its_order(merge):
    scale = pl.Series(["poor", "fine", "poor", "fine"], dtype=pl.Enum(["poor", "so-so", "fine"]))
    column = arrange(scale, merge=merge)
    assert column.cat.ordered and column.cat.categories[:2].tolist() == ["poor", "fine"]
