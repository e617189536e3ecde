"""A refusal names its true cause, and nothing else is printed."""

import numpy as np
import pandas as pd
import pytest

import accom_bayes as ab
from accom_bayes.errors import TooLittleData
from accom_bayes.pairs import load_table, save_table


@pytest.fixture(scope="module")
def texts():
    return ab.simulate("nothing", 150, turns=10, seed=1)["text"].to_numpy()


def refusal(table, columns=None, **choices):
    with pytest.raises(TooLittleData) as caught:
        ab.Model(ab.similarities(ab.read(table, columns=columns), **choices)).fit(1)
    return str(caught.value)


@pytest.mark.parametrize("people", [300, 3000])
def test_a_long_group_chat_is_not_called_short(texts, people):
    speakers = [f"Name{n}" for n in np.random.default_rng(0).integers(people, size=len(texts))]
    message = refusal(pd.DataFrame({"conversation": 1, "speaker": speakers, "text": texts}))
    assert "too few exchanges between the same two speakers" in message
    assert "shorter" not in message and "too few turns" not in message


def test_a_long_chat_without_strangers_is_offered_the_local_baseline(texts):
    table = pd.DataFrame({"conversation": 1, "speaker": ["Ann", "Bob"] * 1500, "text": texts})
    assert "--baseline local" in refusal(table, baseline="matched")


def test_people_taken_as_roles_are_named_as_the_cause(texts):
    number = np.arange(360) // 12
    speakers = [f"Bob{n}" if row % 2 else f"Ann{n // 5}" for row, n in enumerate(number)]
    table = pd.DataFrame({"conversation": number, "speaker": speakers, "text": texts[:360]})
    message = refusal(table, {"role": "speaker"})
    assert "the same two roles, and at most 1 of the 30" in message and "--column role=" in message


@pytest.mark.filterwarnings("error::pandas.errors.PerformanceWarning")
@pytest.mark.parametrize("by_turn", [False, True])
def test_many_columns_bring_no_warning(by_turn, rough, tmp_path):
    chats = ab.simulate("nothing", 12, turns=4, seed=1)
    values = np.random.default_rng(0).normal(size=(len(chats), 120))
    rows = chats.index if by_turn else pd.factorize(chats["conversation"])[0]
    many = pd.DataFrame(values[rows]).add_prefix("m")
    corpus = ab.read(pd.concat([chats, many], axis=1))
    assert "estimates" in ab.write_report(corpus, tmp_path / "study", seed=1).tables
    table = ab.similarities(corpus, measure=["cosine", "words"])
    for name in ("t.csv", "t.parquet"):
        save_table(table, tmp_path / name, keep=list(many))
        assert len(ab.Model(load_table(tmp_path / name), measure="cosine").fit(1).summary())
