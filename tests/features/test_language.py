import pytest

from accom_bayes.corpus import read
from accom_bayes.errors import InputError
from accom_bayes.features import FunctionWords, extract
from accom_bayes.features.extraction import OTHER_LANGUAGE

EN = "I think that you can take the train to the coast and then walk along it."
ES = "Creo que puedes tomar el tren a la costa y no me parece muy lejos de los pueblos."
RU = "Я думаю, что можно доехать на поезде до побережья, а потом пойти пешком."
ZH = "我觉得你可以坐火车去海边，然后沿着海岸走一走。"
CODE = "import os\nfor el in os.listdir(path):\n    y = de(el)\nos.remove(y)"


@pytest.mark.parametrize(
    "texts, kept",
    [
        ([ES] * 6, False),
        ([RU] * 6, False),
        ([ZH] * 6, False),
        ([EN, EN] + [ZH] * 6, False),
        ([EN, ZH] * 4, False),  # translation
        ([EN] * 6 + [RU] * 4, True),
        ([EN] * 8 + [ZH * 40, EN], True),  # one pasted document
        ([CODE, EN * 3] * 2 + [EN, EN * 3], True),
        ([CODE, EN * 3] * 4, True),
        ([f"```\n{CODE}\n```", EN] * 4, True),
        (["ok", "yep", "lol", "42"], True),
    ],
)
def test_only_conversations_that_are_not_mainly_english_are_left_out(texts, kept, corpus_of):
    features = extract(corpus_of([EN, "Thanks for that."], texts))
    assert features.usable.tolist() == [True] * 2 + [kept] * len(texts)
    assert features.left_out == ({} if kept else {OTHER_LANGUAGE: 1})


def test_a_corpus_in_another_language_needs_its_own_lexicon(corpus_of):
    corpus = corpus_of([ES] * 6, [ES] * 8)
    with pytest.raises(InputError, match="does not look like English.*--lexicon"):
        extract(corpus)
    spanish = FunctionWords({"article": ["el", "la", "los"], "preposition": ["a", "de"]})
    assert extract(corpus, spanish).values.tolist() == [[3, 2]] * 14
    assert extract(corpus, any_language=True).usable.all()


@pytest.mark.parametrize("tokeniser", ["default", "paper"])
def test_wildchat(tokeniser, real_data):
    features = extract(read(real_data / "wildchat.jsonl.gz"), FunctionWords(tokeniser=tokeniser))
    assert features.left_out == {OTHER_LANGUAGE: 60}
