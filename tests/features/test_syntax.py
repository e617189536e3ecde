import numpy as np
import pytest
from helpers import needs_model

from accom_bayes.errors import InputError
from accom_bayes.features import Syntax, callables, extract, parsing
from accom_bayes.features.extraction import measured
from accom_bayes.features.reader import Reader

CAT = "The cat chased a mouse."
TRIPLES = {
    "det NOUN DET",
    "nsubj VERB NOUN",
    "ROOT VERB VERB",
    "dobj VERB NOUN",
    "punct VERB PUNCT",
}


@needs_model
def test_triples_by_hand():
    assert Syntax()([CAT, "She sleeps", ""]) == [
        TRIPLES,
        {"nsubj VERB PRON", "ROOT VERB VERB"},
        set(),
    ]


@needs_model
def test_code_is_parsed_only_under_the_papers_rule():
    text = f"{CAT}\n```\nx = [1, 2]\n```"
    assert Syntax()([text]) == [TRIPLES]
    assert Syntax(tokeniser="paper")([text])[0] > TRIPLES


@needs_model
def test_a_pasted_book_is_past_spacys_own_limit_and_still_parses():
    book = (CAT + " " + "QUJD" * 100_000 + "\n") * 3 + CAT
    assert len(book) > 1_000_000
    assert "det NOUN DET" in Syntax()([book])[0]


def test_long_text_is_cut_between_sentences_and_nothing_is_lost():
    book = " ".join([CAT] * 100_000)
    pieces = list(parsing.pieces(book))
    assert "".join(pieces) == book
    assert all(len(piece) <= 10_000 and piece.endswith(".") for piece in pieces)


@needs_model
def test_processes_and_the_cache_give_each_needed_turn_its_own_parse(
    chatter, tmp_path, monkeypatch
):
    monkeypatch.setattr(callables, "PARSE_BYTES", 2_000)
    needed = np.arange(len(chatter.turns)) % 4 == 0
    direct = iter(Syntax()(chatter.texts(needed).to_list()))
    expected = [next(direct) if wanted else set() for wanted in needed]

    def found():
        features = measured(Reader(chatter, tmp_path), Syntax(), needed)
        return [set(np.array(features.names)[row.indices]) for row in features.values]

    assert found() == expected
    monkeypatch.setattr("accom_bayes.features.shards._workers", None)
    assert found() == expected


def test_a_missing_pipeline_gets_its_install_command(chatter):
    with pytest.raises(InputError, match="python -m spacy download xx_absent_sm"):
        extract(chatter, Syntax("xx_absent_sm"))


def test_a_pipeline_without_a_parser_is_refused(tmp_path):
    import spacy

    spacy.blank("en").to_disk(tmp_path)
    with pytest.raises(InputError, match="has no parser"):
        Syntax(tmp_path)([CAT])


@needs_model
def test_a_pipeline_without_a_tagger_is_refused(tmp_path):
    import spacy

    spacy.load("en_core_web_sm", exclude=["tagger", "ner", "lemmatizer"]).to_disk(tmp_path)
    with pytest.raises(InputError, match="no parts of speech"):
        Syntax(tmp_path)([CAT])
