import random
import re
from fnmatch import fnmatchcase

import numpy as np
import polars as pl
import pytest

from accom_bayes.errors import InputError
from accom_bayes.features import FunctionWords, extract, topics
from accom_bayes.features.extraction import measured
from accom_bayes.features.reader import Reader


def count(text, lexicon=None, tokeniser="default"):
    """The categories that occur, and the number of words."""
    counter = FunctionWords(lexicon, tokeniser)
    found = counter.count(pl.Series([text]))
    pairs = zip(counter.names, found["values"][0], strict=True)
    return {name: n for name, n in pairs if n}, found["tokens"][0]


def test_every_category_by_hand():
    text = "However, I think we might not give you the key to it, and I told a friend."
    singles = [
        "connective",
        "we",
        "hedge",
        "negation",
        "you",
        "preposition",
        "third",
        "conjunction",
    ]
    assert count(text) == (dict.fromkeys(singles, 1) | {"i": 2, "article": 2}, 17)


@pytest.mark.parametrize("mark", "'’‘ʼ`´")
def test_contractions_count_with_any_apostrophe(mark):
    text = "We'll go, I'd say; they're well, not ill. Don't!".replace("'", mark)
    assert count(text) == ({"we": 1, "i": 1, "third": 1, "negation": 2}, 9)


@pytest.mark.parametrize(
    "text, articles, words",
    [
        ("the\n```python\nthe = a\n```\nend", 1, 2),
        ("the\n~~~\nthe = a\n~~~\nend", 1, 2),
        ("the reply was cut ```\nthe = a", 1, 4),
        ("see https://example.org/the/a and www.example.org/an", 0, 2),
        ("“The”—a…(an) 'the' **the** 👍the❤️", 6, 6),
        ("over-the-top the_name a.m. THÉ", 0, 4),
        ("```\nthe\n```", 0, 0),
    ],
)
def test_what_is_a_word(text, articles, words):
    assert count(text, {"x": ["a", "an", "the"]}) == ({"x": articles} if articles else {}, words)


def test_the_paper_tokeniser_deletes_punctuation_and_keeps_code():
    lexicon = {"we": ["we'll"], "article": ["the"]}
    text = "Well, we’ll see — and/or ```the```"
    assert count(text, lexicon, "paper") == ({"we": 2, "article": 1}, 5)
    assert count(text, lexicon) == ({"we": 1}, 5)


def test_a_phrase_beats_a_word_which_beats_a_wildcard():
    lexicon = {"phrase": ["kind of", "sort* out"], "word": ["kind", "of"], "stem": ["kin*"]}
    text = "kind of kind, of kindly kin sorted out akin"
    assert count(text, lexicon) == ({"phrase": 2, "word": 2, "stem": 2}, 9)


def test_a_phrase_does_not_run_into_the_next_turn():
    assert FunctionWords({"x": ["kind of"]})(["so kind", "of you"]).tolist() == [[0], [0]]


def test_accents_match_however_they_are_encoded():
    assert count("Él e\u0301l ОН el", {"x": ["él", "он"]}) == ({"x": 3}, 4)


@pytest.mark.parametrize("seed", range(5))
def test_counts_equal_those_of_a_plain_loop(seed):
    rng = random.Random(seed)
    words = ["".join(rng.choices("abé字", k=rng.choice([1, 2, 7, 8, 9, 17]))) for _ in range(200)]
    lexicon = {name: set(rng.sample(words, 40)) for name in "xyz"}
    gaps = [" ", ", ", "\n", " - ", "—", "! ", "😀", "\xa0", "。"]
    texts = [
        "".join(word + rng.choice(gaps) for word in rng.choices(words, k=rng.randrange(30)))
        for _ in range(100)
    ]
    expected = [
        [sum(word in terms for word in re.findall(r"\w+", text)) for terms in lexicon.values()]
        for text in texts
    ]
    assert FunctionWords(lexicon)([text.upper() for text in texts]).tolist() == expected


def test_copied_runs_can_be_left_out(corpus_of):
    corpus = corpus_of(["fix the cat on the mat", "the cat on the mat is a pet", "the end"])
    features = extract(corpus, FunctionWords({"x": ["the", "a"]}, drop_copied=True))
    assert features.values.tolist() == [[2], [1], [1]]
    assert features.tokens.tolist() == [6, 3, 2]


def test_shards_do_not_change_the_result(chatter, small_shards):
    assert np.array_equal(extract(chatter).values, FunctionWords()(chatter.texts()))


def test_a_function_is_an_extractor_and_sees_only_needed_turns(corpus_of):
    corpus, seen = corpus_of(["you?", "", "the end!!", "and?"]), []

    def marks(texts):
        seen.extend(texts)
        return [[text.count("?"), text.count("!")] for text in texts]

    features = measured(Reader(corpus), marks, needed=np.array([True, True, True, False]))
    assert seen == ["you?", "the end!!"]
    assert features.values.tolist() == [[1, 0], [0, 0], [0, 2], [0, 0]]
    assert features.usable.tolist() == [True, False, True, False]


@pytest.mark.parametrize(
    "result, cause", [([[1]], "shape"), ([[1], [np.nan]], "missing"), ([{"a"}, {"b"}], "kind")]
)
def test_a_faulty_extractor_is_told_why(result, cause, corpus_of):
    with pytest.raises(InputError, match=cause):
        extract(corpus_of(["you", "me"]), lambda texts: result)


def test_topics_go_by_the_first_user_turn_in_the_papers_order(corpus_of):
    openings = {
        "Write a Python story": "coding",
        "Explain, then write a poem": "creative writing",
        "What  is the capital?": "factual QA",
        "Should I go?": "advice",
        "Good morning": "other",
    }
    corpus = corpus_of(*([text, "code", "code"] for text in openings))
    assert topics(corpus).tolist() == list(openings.values())


def test_entries_that_are_not_words_match_as_written():
    counter = FunctionWords(
        {"mood": ["😀", "❤", ":)", ":-)", ":p", "8)"], "list": ["•"], "code": ["c++", "#py*"]}
    )
    texts = ["😀😀 ok:) :-) ❤️", "• a • b", "note:please p :P 8 8)", "C++ or c, #python", "```😀```"]
    assert counter(texts).tolist() == [[5, 0, 0], [0, 2, 0], [2, 0, 0], [0, 0, 2], [0, 0, 0]]


def test_wildcards_in_any_place_agree_with_fnmatch():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice([*"abc"], rng.integers(1, 7))) for _ in range(400)]
    patterns = {w[: (at := rng.integers(len(w) + 1))] + "*" + w[at:] for w in words[:40]} | {"*cc*"}
    found = FunctionWords({pattern: [pattern] for pattern in sorted(patterns)})(words)
    for word, row in zip(words, found, strict=True):
        fitting = [len(p.replace("*", "")) for p in patterns if fnmatchcase(word, p)]
        chosen = [len(p.replace("*", "")) for p in np.array(sorted(patterns))[row > 0]]
        assert chosen == sorted(fitting)[-1:]
