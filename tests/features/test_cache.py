import signal
import subprocess
import sys

import diskcache
import numpy as np
import pandas as pd
import pytest

from accom_bayes.features import FunctionWords, cache, extract, function_words

pytestmark = pytest.mark.usefixtures("small_shards")


class Watched(FunctionWords):
    """Records the shards that it really counts."""

    def __init__(self, *args):
        super().__init__(*args)
        self.counted = []

    def count(self, texts):
        self.counted.append(len(texts))
        return super().count(texts)


def entries(folder):
    return diskcache.Cache(folder / "features")


def computed(corpus, cache, *args):
    """How many shards had to be counted. The result must equal an uncached one."""
    counter = Watched(*args)
    values = extract(corpus, counter, cache=cache).values
    assert np.array_equal(values, FunctionWords(*args)(corpus.texts()))
    return len(counter.counted)


def test_a_second_run_computes_nothing(chatter, tmp_path):
    assert computed(chatter, tmp_path) == len(entries(tmp_path)) > 10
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
    store = entries(tmp_path)
    cut, flipped, pickled, swapped, other, *_ = sorted(store)
    store[cut] = store[cut][:-20]
    store[flipped] = store[flipped][:100] + bytes([store[flipped][100] ^ 1]) + store[flipped][101:]
    store[pickled] = {"never": "loaded"}
    store[swapped] = store[other]
    assert computed(chatter, tmp_path) == 4
    assert computed(chatter, tmp_path) == 0


def test_a_damaged_index_does_not_stop_the_run(chatter, tmp_path):
    (tmp_path / "features").mkdir()
    (tmp_path / "features/cache.db").write_bytes(b"no database" * 1000)
    assert computed(chatter, tmp_path) > 10


def test_the_cache_keeps_to_its_size(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "SIZE_LIMIT", 1_000_000)
    store, rng = cache.Cache(tmp_path), np.random.default_rng(0)
    for key in range(40):
        store.save(str(key), {"values": rng.random(12_000)})
    assert sum(f.stat().st_size for f in tmp_path.rglob("*.val")) < 1_200_000
    assert store.load("0") is None and store.load("39") is not None


def test_a_cache_that_cannot_be_written_does_not_stop_the_run(chatter, tmp_path):
    (tmp_path / "file").touch()
    assert computed(chatter, tmp_path / "file") > 10


def test_the_words_of_a_set_extractor_are_not_cached(chatter, tmp_path):
    def words(texts):
        return [set(text.split()) for text in texts]

    words.kind, words.version = "set", "1"
    assert "zebra" in extract(chatter, words, cache=tmp_path).names
    assert len(entries(tmp_path)) == computed(chatter, False)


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
