from pathlib import Path

from accom_bayes.features.function_words import FunctionWords


def test_emoticons_in_a_liwc_dictionary_are_not_letters_or_numbers():
    counter = FunctionWords(Path(__file__).parents[1] / "corpus/cases/other/liwc.dic")
    plain, smileys = counter(["vitamin D and 8 cats", "oh D: 8)"])
    assert not plain.any()
    assert {name for name, count in zip(counter.names, smileys, strict=True) if count} == {
        "posemo",
        "negemo",
    }
