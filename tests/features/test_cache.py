import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from accom_bayes.features import FunctionWords, extract, function_words

pytestmark = pytest.mark.usefixtures("small_shards")


class Watched(FunctionWords):
    """Records the shards that it really counts."""

    def __init__(self, *args):
        super().__init__(*args)
        self.counted = []

    def count(self, texts):
        self.counted.append(len(texts))
        return super().count(texts)


def computed(corpus, cache, *args):
    """How many shards had to be counted. The result must equal an uncached one."""
    counter = Watched(*args)
    values = extract(corpus, counter, cache=cache).values
    assert np.array_equal(values, FunctionWords(*args)(corpus.texts()))
    return len(counter.counted)


def test_a_second_run_computes_nothing(chatter, tmp_path):
    assert computed(chatter, tmp_path) == len(list(tmp_path.iterdir())) > 10
    assert computed(chatter, tmp_path) == 0


def test_another_lexicon_tokeniser_or_version_is_recomputed(chatter, tmp_path, monkeypatch):
    shards = computed(chatter, tmp_path)
    assert computed(chatter, tmp_path, {"x": ["the"]}) == shards
    assert computed(chatter, tmp_path, None, "paper") == shards
    monkeypatch.setattr(function_words, "_REVISION", -1)
    assert computed(chatter, tmp_path) == shards


def test_other_text_is_recomputed(corpus_of, tmp_path):
    for texts in (["you and", "the end"], ["you and", "the and"], ["you an", "dthe and"]):
        assert computed(corpus_of(texts), tmp_path) == 1


def test_damaged_entries_are_recomputed(chatter, tmp_path):
    computed(chatter, tmp_path)
    cut, flipped, emptied, swapped, other, *_ = sorted(tmp_path.iterdir())
    cut.write_bytes(cut.read_bytes()[:-20])
    body = bytearray(flipped.read_bytes())
    body[100] ^= 1
    flipped.write_bytes(body)
    emptied.write_bytes(b"")
    swapped.write_bytes(other.read_bytes())
    assert computed(chatter, tmp_path) == 4
    assert computed(chatter, tmp_path) == 0


def test_a_cache_that_cannot_be_written_does_not_stop_the_run(chatter, tmp_path):
    (tmp_path / "file").touch()
    assert computed(chatter, tmp_path / "file") > 10


def test_the_words_of_a_set_extractor_are_not_cached(chatter, tmp_path):
    def words(texts):
        return [set(text.split()) for text in texts]

    words.kind, words.version = "set", "1"
    assert "zebra" in extract(chatter, words, cache=tmp_path).names
    assert len(list(tmp_path.iterdir())) == computed(chatter, False)


RUN = """
import os, signal, sys
from accom_bayes.corpus import read
from accom_bayes.features import extract, shards

def lengths(texts):
    lengths.calls += 1
    if lengths.calls == 6:
        os.kill(os.getpid(), signal.SIGKILL)
    return [len(text) for text in texts]

lengths.version, lengths.calls, shards.SHARD_BYTES = "1", 0, 1_000
extract(read(sys.argv[1]), lengths, cache=sys.argv[2])
"""


def test_a_killed_run_resumes(chatter, tmp_path):
    table = pd.DataFrame({"text": chatter.texts().to_list()}).join(chatter.turns.iloc[:, :2])
    table.to_csv(tmp_path / "t.csv", index=False)
    run = subprocess.run([sys.executable, "-c", RUN, tmp_path / "t.csv", tmp_path / "cache"])
    assert run.returncode == -signal.SIGKILL
    calls = []

    def lengths(texts):
        calls.append(1)
        return [len(text) for text in texts]

    lengths.version = "1"
    features = extract(chatter, lengths, cache=tmp_path / "cache")
    assert features.values[:, 0].tolist() == table["text"].str.len().tolist()
    assert len(calls) == computed(chatter, False) - 5
