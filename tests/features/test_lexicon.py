import pytest

from accom_bayes.errors import InputError
from accom_bayes.features import load_lexicon

TERMS = {"self": ("i", "my own"), "hedge": ("my own", "seem*")}
DIC = "%\n1\tself\n2\thedge\n%\ni\t1\nmy own\t1\t2\nseem*\t2\n"
DICX = "DicTerm,self,hedge\ni,X,\nmy own,X,X\nseem*,,X\n"


def load(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    return load_lexicon(tmp_path / name)


@pytest.mark.parametrize(
    "name, text",
    [
        ("a.dic", DIC),
        ("a.dic", "\ufeff" + DIC.replace("\n", "\r")),
        ("a.dic", DIC.replace("\t", " ")),
        ("a.dic", DIC.replace("\t", "\t \t").replace("1", "01").replace("\n", "\t\r\n\r\n")),
        ("a.dic", DIC.replace("self", "self (First person)").replace("seem*", "Seem*")),
        ("a.dic", DIC.replace("seem*\t2", "seem*\t(1 2)1/2")),
        ("a.dicx", DICX),
        ("a.dicx", "\ufeff" + DICX.replace(",", ";").replace("X", "x").replace("\n", "\r\n")),
    ],
)
def test_every_spelling_of_a_file_is_the_same_lexicon(name, text, tmp_path):
    lexicon = load(tmp_path, name, text)
    assert lexicon.terms == TERMS
    assert lexicon.hash == load_lexicon(TERMS).hash


def test_the_hash_follows_the_terms():
    assert load_lexicon(TERMS).hash != load_lexicon(TERMS | {"self": ["i"]}).hash


@pytest.mark.parametrize(
    "name, text, cause",
    [
        ("a.dic", "i\nme\n", "not a LIWC .dic"),
        ("a.dic", DIC + "you\t3\n", "line 8: category 3 is not in the header"),
        ("a.dic", DIC + "you\n", "line 8: expected a term"),
        ("a.dic", "%\n1\tself\n%\n", "no terms"),
        ("a.dicx", "word,self\ni,X\n", "DicTerm"),
        ("a.dicx", DICX + ",X,\n", "line 5: the term is blank"),
        ("a.dicx", DICX + "you,0.5,\n", "Weights are not read"),
    ],
)
def test_a_bad_file_names_the_cause(name, text, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, name, text)


def test_published_dictionaries(real_data):
    folder = real_data / "formats" / "dictionaries"
    assert load_lexicon(folder / "toy.dic") == load_lexicon(folder / "toy.dicx")
    assert len(load_lexicon(folder / "mfd2.0.dic").categories) == 10
    assert len(load_lexicon(folder / "moral_foundations_dictionary.dic").categories) == 11
    with pytest.raises(InputError, match="line 2"):
        load_lexicon(folder / "toybad.dicx")
