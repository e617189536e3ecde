"""The cosine of single function words: its arithmetic, its languages, and its uptake."""

import helpers
import numpy as np
import pytest

import accom_bayes as ab
from accom_bayes.errors import TooLittleData
from accom_bayes.features import FunctionWords, extract
from accom_bayes.features.bags import Bag
from accom_bayes.features.reader import Reader
from accom_bayes.measures import MEASURES
from accom_bayes.measures.measure import Similarity
from accom_bayes.pairs.gaps import gaps

SAID = helpers.SAID | {
    "de": "Ich glaube, dass Sie mit dem Zug zur Küste fahren und dann am Meer wandern können.",
}
POLISH = "Myślę, że możesz pojechać pociągiem na wybrzeże, a potem iść wzdłuż morza."


def test_it_is_the_cosine_of_the_counts_of_listed_words_alone(corpus_of):
    corpus = corpus_of(["the cat and the dog", "the fish and a bird", "green fish swim"])
    features = extract(corpus, Bag(function_words=True))
    similarity = Similarity(MEASURES["function_words"], features, np.arange(3))
    # (the 2, and 1) . (the 1, and 1, a 1); and a turn with no function word.
    assert similarity(np.array([1, 2]), np.array([0, 1])) == pytest.approx([3 / np.sqrt(15), 0])


def test_in_every_language_it_counts_the_words_that_the_categories_do(corpus_of):
    corpus = corpus_of(*([text] * 4 for text in SAID.values()))
    single = extract(corpus, Bag(function_words=True)).values.sum(axis=1)
    assert single.tolist() == Reader(corpus).counts(FunctionWords())["matched"].tolist()
    assert single.min() > 0


@pytest.mark.parametrize("any_language", [False, True])
def test_a_language_without_a_list_is_refused(corpus_of, any_language):
    with pytest.raises(TooLittleData, match="Polish, which has no list of function words"):
        extract(corpus_of([POLISH] * 4), Bag(function_words=True), any_language=any_language)


def test_only_the_side_that_adapts_has_uptake():
    corpus = ab.read(ab.simulate("model-adapts", 200, seed=1))
    scores = gaps(ab.similarities(corpus, measure="function_words")).groupby("direction")["uptake"]
    z = scores.mean() / scores.sem()
    assert abs(z["user"]) < 3 and z["model"] > 4
