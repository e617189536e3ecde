import numpy as np
import pytest

import accom_bayes as ab
from accom_bayes.features.languages import FOLDER
from accom_bayes.replay.prose import Quotable, without_code
from accom_bayes.replay.styles import read_styles

STYLES = read_styles()
CODE = [
    "```\nI do not Color. Yes\n```",
    "`Do not color.`",
    "https://Example.org/Color.Yes",
    "\nColor = Do_not(yes).\n",
    "My_Color.py",
    "Yes@Color.org",
    "\n    Print color. Do not\n",
]


@pytest.mark.parametrize(
    ("style", "before", "after"),
    [
        ("exclamation", "Ask Dr. Lee. It is 3.5 m... Why?", "Ask Dr. Lee! It is 3.5 m... Why?"),
        ("exclamation", "go on\n", "go on!\n"),
        ("exclamation", "Why?", None),
        ("emoji", "Go on.", "Go on. 😊"),
        ("emoji", "Go on 🎉", None),
        ("emoji", "Fix ```a```", None),
        ("lower_case", "I met Émile.", "i met émile."),
        ("lower_case", "all quiet", None),
        ("contractions", "I am sure it is. Do not go.", "I'm sure it is. Don't go."),
        ("contractions", "i’m in. Don't you? It's been so.", "i am in. Don't you? It's been so."),
        ("spelling", "Color the GRAY centre", "Colour the GREY centre"),
        ("spelling", "My favourite", "My favorite"),
        ("spelling", "text-center", None),
        ("politeness", "Go on.", "Go on.\n\nThank you."),
        ("politeness", "Please go on.", None),
        ("forms", "Hello, a large kid", "Hi, a big kid"),
        ("forms", "A child's toy", None),
    ],
)
def test_a_style_changes_one_thing_or_is_skipped(style, before, after):
    assert STYLES[style].applied(before) == after


def test_code_is_left_alone_and_every_change_moves_the_marker():
    rng, applied = np.random.default_rng(1), set()
    words = ["Yes.", "I do not", "color", "can't", "The", "big", "plan", "éa.", "?", "\n"]
    for _ in range(150):
        code = str(rng.choice(CODE))
        text = " ".join([*rng.choice(words, 4), code, *rng.choice(words, rng.integers(4))])
        for name, style in STYLES.items():
            if changed := style.applied(text):
                applied.add(name)
                assert code in changed
                before, after = (style.markers.net(without_code(each)) for each in (text, changed))
                assert before != after
    assert applied == set(STYLES)


def test_the_swapped_forms_are_the_packages_equivalent_ones():
    lines = (FOLDER / "en" / "forms.txt").read_text("utf-8").splitlines()
    sets = [line.replace(" |", ",").split(", ") for line in lines if "|" in line]
    for pair in STYLES["forms"].swap:
        assert any(set(pair) <= set(forms) for forms in sets), pair


def test_quoted_runs_are_removed_whatever_their_case_and_punctuation():
    quotable = Quotable(["one two three four five six.", "so it goes"])
    reply = "Well! Two three, four five six! So it goes! One two three!"
    assert quotable.removed_from(reply).split() == ["Well!", "One", "two", "three!"]


def test_users_styles_join_ours(tmp_path):
    (path := tmp_path / "own.toml").write_text('[dialect]\nswap = [["you", "thou"]]\n')
    styles = read_styles(path)
    assert list(styles) == [*STYLES, "dialect"]
    assert styles["dialect"].applied("You there") == "Thou there"
    assert styles["dialect"].markers.net("thou, Thou and you") == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[a", "not a file of styles"),
        ("a = 1", "the style `a`"),
        ('[a]\nappend = "x"', "give the marker"),
        ('[a]\nappend = "x"\nlower = true\nmarker = "x"', "just one of"),
        ('[a]\nappend = "x"\nmarker = "("', "`marker`"),
        ('[a]\nappend = "x"\nmarkr = "x"', "`markr`"),
        ("[a]\nreplace = [['x', '\\3']]\nmarker = 'x'", "the replacement"),
        ('[all]\nswap = [["a", "b"]]', "another name"),
    ],
)
def test_a_bad_file_of_styles_says_what_is_wrong(tmp_path, text, words):
    (path := tmp_path / "own.toml").write_text(text)
    with pytest.raises(ab.AccomError, match=words):
        read_styles(path)
