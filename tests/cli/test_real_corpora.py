"""The main job on real corpora, against an independent prototype's least-squares figures."""

import json

import pandas as pd
import pytest

import accom_bayes as ab
from accom_bayes.simulation.text import cut_monologues

PERSUASION = ["--column", "conversation=B2", "--column", "role=B4", "--column", "text=Unit"]


def fitted(accom, real_data, name, *options):
    lexicon = real_data / "check_lexicon.dic"
    code, out, err = accom(
        "fit", real_data / name, "--lexicon", lexicon, "--json", "--seed", 1, *options
    )
    assert code == 0, err
    return {(row["direction"], row["term"]): row for row in json.loads(out)["estimates"]}


def test_wildchat_in_every_language(accom, real_data):
    rows = fitted(accom, real_data, "wildchat.jsonl.gz", "--any-language")
    for direction, beta1 in (("user", 0.046), ("model", 0.063)):
        assert rows[direction, "beta1"]["estimate"] == pytest.approx(beta1, abs=0.012)
        assert rows[direction, "beta3"]["lower"] < 0 < rows[direction, "beta3"]["upper"]


def test_persuasion(accom, real_data):
    rows = fitted(accom, real_data, "persuasion.csv.gz", *PERSUASION)
    assert rows["0", "beta1"]["estimate"] == pytest.approx(0.013, abs=2 * 0.0021)
    assert rows["0", "beta3"]["estimate"] == pytest.approx(-0.0028, abs=2 * 0.0008)


def test_one_writers_text_in_pieces_has_no_follower(accom, real_data, tmp_path):
    corpus = ab.read(real_data / "wildchat.jsonl.gz")
    answers = corpus.turns[corpus.turns["direction"] == "model"]
    texts = pd.Series(corpus.texts(answers.index), answers["conversation"]).groupby(level=0)
    cut_monologues(texts.agg(" ".join)).to_csv(path := tmp_path / "cut.csv", index=False)
    code, out, err = accom("fit", path, "--json", "--seed", 1)
    assert code == 0, err
    found = json.loads(out)
    assert [(row["tracks"], row["follows"]) for row in found["claims"]] == [(True, False)] * 2
    assert "A shared topic would look the same" in " ".join(found["sentences"])
