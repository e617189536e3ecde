import random

import pandas as pd
import pytest

from accom_bayes.corpus import read


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ACCOM_CACHE", str(tmp_path / "default cache"))


@pytest.fixture(scope="session")
def corpus_of():
    """A corpus from lists of texts, in which a user and a model take turns."""

    def make(*conversations):
        rows = [
            (number, ("user", "assistant")[at % 2], text)
            for number, texts in enumerate(conversations)
            for at, text in enumerate(texts)
        ]
        return read(pd.DataFrame(rows, columns=["conversation", "role", "text"]))

    return make


@pytest.fixture(scope="session")
def chatter(corpus_of):
    """40 conversations of 8 turns of random words: about 20 kB."""
    rng = random.Random(0)
    words = ["I", "you", "we", "the", "and", "of", "not", "maybe", "it", "zebra", "walks", "home"]
    return corpus_of(
        *([" ".join(rng.choices(words, k=rng.randint(5, 25))) for _ in range(8)] for _ in range(40))
    )


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr("accom_bayes.features.shards.SHARD_BYTES", 1_000)
