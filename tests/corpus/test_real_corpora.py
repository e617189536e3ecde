"""The expected counts were taken from the files with `csv`, `json` and `itertools.groupby`."""

import numpy as np
import pytest

from accom_bayes.corpus import read

PERSUASION = {"conversation": "B2", "role": "B4", "text": "Unit"}


@pytest.mark.parametrize(
    "name, format, conversations, turns, directions",
    [
        ("wildchat.jsonl.gz", "messages", 592, 13_964, "model user"),
        ("persuasion.csv.gz", "csv", 1_017, 20_932, "0 1"),
        ("supreme_court.tar.gz", "convokit", 1_525, 92_856, "advocate justice"),
        ("formats/align", "tsv", 20, 2_715, "cgv kid"),
        ("formats/chatgpt", "chatgpt", 3, 18, "model user"),
        ("formats/claude", "claude", 1, 4, "model user"),
        ("formats/eve.cha", "chat", 1, 999, "investigator mother target_child"),
        ("formats/juries.csv.gz", "csv", 348, 13_898, "all"),
        ("formats/openai_messages.jsonl", "messages", 5, 15, "model user"),
        ("formats/zoom.vtt", "vtt", 1, 34, "all"),
    ],
)
def test_counts(name, format, conversations, turns, directions, real_data):
    corpus = read(real_data / name, columns=PERSUASION if "persuasion" in name else None)
    found = corpus.format, len(corpus.conversations), len(corpus.turns)
    assert found == (format, conversations, turns)
    assert sorted(corpus.turns["direction"].unique()) == directions.split()


def test_switchboard_is_as_the_paper_describes(real_data):
    corpus = read(real_data / "switchboard.tar.gz")
    tokens = np.array([len(text.split()) for text in corpus.texts()])
    assert len(corpus.conversations) == 1_126
    assert len(tokens) / 1_126 == pytest.approx(72.0, abs=0.05)
    assert (tokens.mean(), np.median(tokens)) == (pytest.approx(18.0, abs=0.05), 11)
    assert not corpus.texts().str.contains(r"[\[\]{}<>_]").any()
