"""Pair scores against ALIGN's, pydialign's and hand arithmetic."""

import numpy as np
import pandas as pd
import pytest
from helpers import measure_turns, needs_model

import accom_bayes as ab
from accom_bayes.features import Features, Formatting
from accom_bayes.features.bags import Structures
from accom_bayes.features.meaning import Meaning
from accom_bayes.features.parsing import Parser
from accom_bayes.features.reader import Stream
from accom_bayes.measures import named
from accom_bayes.measures.measure import Similarity

GAME = [
    "the tall one with a square head is leaning left",
    "do you mean the one with a square head and two feet",
    "yes the square head one we can call it the skater",
    "the skater is first and the tall one is last",
    "good so the skater is first and a rabbit comes next",
    "a small rabbit comes next to the tall one",
]
TAGS = (  # NLTK's
    "DT JJ NN IN DT JJ NN VBZ VBG VBN VB PRP VB DT NN IN DT JJ NN CC CD NNS "
    "RB DT JJ NN CD PRP MD VB PRP DT NN DT NN VBZ JJ CC DT JJ NN VBZ JJ "
    "JJ IN DT NN VBZ JJ CC DT NN VBZ JJ DT JJ NN VBZ JJ TO DT JJ NN"
)


def chat(texts):
    speakers = ["ab"[n % 2] for n in range(len(texts))]
    return ab.read(pd.DataFrame({"conversation": 1, "role": speakers, "text": texts}))


def scores(texts, measure, **choices):
    turns = measure_turns(chat(texts), measure=measure, any_language=True, **choices)
    replies = np.arange(1, len(texts))
    return Similarity(named(measure), turns.features, turns.voice)(replies, replies - 1)


@pytest.mark.parametrize(
    ("measure", "expected"),
    [
        ("words", [0.547723, 0.40032, 0.44475, 0.564076, 0.502519]),
        ("bigrams", [0.402015, 0.095346, 0.105409, 0.421637, 0.223607]),
    ],
)
def test_words_as_align_scores_them(measure, expected):
    np.testing.assert_allclose(scores(GAME, measure), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("size", "keep", "expected"),
    [
        (2, False, [0, 0.316228, 0.19245, 0.547723, 0]),
        (2, True, [0.501745, 0.381385, 0.263117, 0.83205, 0.288675]),
        (1, False, [0, 0.603023, 0.365148, 0.790569, 0.721688]),
    ],
)
def test_parts_of_speech_as_align_scores_them(size, keep, expected):
    word, tag = (pd.factorize(np.array(t.split()))[0].astype("u8") for t in (" ".join(GAME), TAGS))
    every, sizes = np.ones(len(word), bool), np.array([len(text.split()) for text in GAME])
    stream = Stream(word, np.r_[0, sizes.cumsum()], every, {"tag": tag, "spoken": every})
    structures, replies = Structures(Parser(), size, keep), np.arange(1, 6)
    rest = {"tokens": sizes, "names": (), "usable": sizes > 0, "left_out": {}, "about": {}}
    features = Features(kind=structures.kind, **rest, **structures.of(stream))
    found = Similarity(named("pos"), features, sizes)(replies, replies - 1)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_expressions_as_pydialign_counts_them():
    np.testing.assert_allclose(scores(GAME, "expressions"), [5 / 12, 2 / 11, 5 / 10, 5 / 11, 6 / 9])
    whole = ab.expressions(chat(GAME), least=1).introduced
    np.testing.assert_allclose(whole["repetition"], [10 / 32, 17 / 31])
    np.testing.assert_allclose(whole["share"], [9 / 11, 2 / 11])


def test_expressions_are_spelt_out_only_on_request():
    assert "skater" not in str(ab.expressions(chat(GAME)).to_dict())
    listed = ab.expressions(chat(GAME), listed=True).listed.set_index("text")["introduced_by"]
    assert (listed["the skater"], listed["the skater is first and"]) == ("a", "b")


@pytest.mark.parametrize("measure", ["words", "bigrams"])
def test_the_product_of_blocks_is_that_of_single_pairs(measure):
    turns = measure_turns(ab.read(ab.simulate("nothing", 6, words=5, seed=1)), measure=measure)
    similarity = Similarity(named(measure), turns.features, turns.voice)
    left, right = np.random.default_rng(0).integers(len(turns.turn), size=(2, 4, 7))
    expected = similarity(left[:, :, None], right[:, None, :])
    np.testing.assert_allclose(similarity.crossed(left, right), expected)


def test_content_words_leave_out_function_words():
    texts = ["the cat and the dog", "the cat or a bird"]
    assert scores(texts, "words") == pytest.approx(3 / 35**0.5)
    assert scores(texts, "words", content_words=True) == pytest.approx(0.5)


def test_reciprocal_lsm_asks_only_for_what_the_turn_answered_had():
    lexicon = {"article": ["the"], "no": ["not"], "we": ["we"]}
    texts = ["the cat not here", "we saw the old dog run off fast"]
    assert scores(texts, "rlsm", lexicon=lexicon) == pytest.approx((2 / 3 + 0) / 2, abs=1e-4)


@needs_model
def test_lemmas_and_syntax_with_and_without_repeats():
    assert scores(["The children were eating.", "A child ate."], "lemmas") == pytest.approx(
        2 / 12**0.5
    )
    same = ["The cat chased a mouse.", "The cat chased a mouse.", "This dog ate every biscuit!"]
    for measure in ("pos", "syntax"):
        assert scores(same, measure) == pytest.approx([0, 1])
        assert scores(same, measure, keep_repeats=True) == pytest.approx([1, 1])


def test_formatting_by_hand():
    text = (
        "# Plan\n- **Go** NOW!!\n2. Don’t wait? 👩‍👩‍👧 🇳🇱\nAnn's x != y, `A_B?`\n"
        "```\n# code!\n```\nhttps://example.org/?q"
    )
    assert Formatting()([text, "plain © 5 - 3"]).tolist() == [[2, 1, 1, 2, 1, 1, 1, 1], [0] * 8]
    assert scores(["Hi! OK?", "Yes! It's fine."], "formatting") == pytest.approx(5 / 8)


@pytest.fixture(scope="module")
def meaning():
    try:
        assert Meaning().version
    except ab.AccomError as reason:
        pytest.skip(str(reason))
    return Meaning()


def test_meaning_sees_a_paraphrase_and_the_end_of_a_long_turn(meaning):
    texts = ["My kid is ill.", "Our child has a fever.", "Bond yields rose today."]
    near, far = scores(texts, "meaning")
    assert near > far + 0.3
    long = "We walked along the river all day. " * 100
    endings = [long + text * 100 for text in texts[1:]]
    ill, bonds = (scores([texts[0], text], "meaning") for text in endings)
    assert ill > bonds + 0.01  # cut short, the two would be the same text


def test_an_embedding_does_not_depend_on_its_neighbours(meaning):
    together = meaning([*GAME, "", "[SEP]"])
    np.testing.assert_allclose(together[3], meaning([GAME[3]])[0], atol=1e-5)
    assert not together[-2].any() and together[-1].any()
