"""Several measures at once, uptake of many features, rare events and form choice."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import analysis, clustered, long_table, needs_model

import accom_bayes as ab
from accom_bayes.errors import InputError
from accom_bayes.features import function_words
from accom_bayes.features.bags import Structures
from accom_bayes.features.forms import form_choices, read_forms
from accom_bayes.features.languages import FOLDER
from accom_bayes.features.parsing import Parser
from accom_bayes.pairs.gaps import centre_turns, gaps
from accom_bayes.questions.forms import FORM_CHOICE, first_choices


def chats(say, conversations=150, turns=12, seed=0):
    """`say(rng, side, earlier turns)` gives each turn's words."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(conversations):
        said = []
        for place in range(turns):
            said.append([*say(rng, place % 2, said)])
            rows.append((number, ("user", "assistant")[place % 2], " ".join(said[-1])))
    return ab.read(pd.DataFrame(rows, columns=["conversation", "role", "text"]))


def mean(table, column):
    found = clustered(centre_turns(gaps(table)), column)
    return found[found["term"] != "beta3"].set_index("direction")


def test_uptake_of_words_is_the_share_that_is_taken_from_the_last_turn():
    def say(rng, side, said):
        own = [f"w{n}" for n in rng.zipf(1.3, rng.integers(10, 40)) % 3000]
        return [rng.choice(said[-1]) if side and rng.random() < 0.1 else word for word in own]

    table = long_table(chats(say), "words", any_language=True)
    found = mean(table, "uptake")
    assert (np.abs(found["estimate"] - [0, 0.1]) < 3.5 * found["sd"]).all()
    assert found["sd"].max() < 0.02 and mean(table, "net_uptake")["lower"]["model"] > 0.05


class LastDigit(Parser):
    """Tags each word by its last digit."""

    about = property(lambda _: {})

    def covers(self, usual):
        return None

    def tokens(self, texts):
        word = np.array(" ".join(texts).split(), np.uint64)
        sizes = np.array([len(text.split()) for text in texts])
        return {"sizes": sizes, "word": word, "tag": word % 10, "spoken": word >= 0}


@pytest.mark.parametrize("reworded", [False, True])
def test_a_structure_counts_as_taken_up_only_in_other_words(reworded):
    def say(rng, side, said):
        own = [*rng.integers(1000, size=15)]
        if side:  # four words, too few for a copied run
            own += [int(word) + 10 * reworded for word in said[-1][:4]]
        return map(str, own)

    corpus = chats(say)
    kept, net = (
        mean(long_table(corpus, "pos", extractor=Structures(LastDigit(), 2, keep)), "uptake")
        for keep in (True, False)
    )
    assert kept["lower"]["model"] > 0.1
    expected = kept["estimate"]["model"] * reworded
    assert abs(net["estimate"]["model"] - expected) < 3 * net["sd"]["model"]


def test_a_word_too_rare_to_coincide_is_no_sign_of_divergence():
    def say(rng, side, said):
        return ["the", "plan", "is", f"n{rng.integers(99)}"] + ["maybe"] * (rng.random() < 0.02)

    unclear = 0
    for seed in range(4):
        table = long_table(chats(say, 60, seed=seed), "hedge", any_language=True)
        found = ab.Model(table).fit(seed, chains=2).summary()
        unclear += found["verdict"].isin(["unclear", "negligible"]).all()
    assert unclear >= 3


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ACCOM_CACHE", "cache")
    messages = ab.simulate("model-adapts", 40, turns=5, seed=1)
    messages.assign(text=messages["text"] + " Quillon knows.").to_csv("chats.csv", index=False)


def test_levels_read_the_words_once_and_skip_what_is_not_installed(accom, saved, monkeypatch):
    calls, tokenise = [], function_words.tokenise
    monkeypatch.setattr(
        function_words, "tokenise", lambda t, *a, **k: calls.append(len(t)) or tokenise(t, *a, **k)
    )
    asked = ["--measure", "cosine,words,bigrams,pos,expressions", "--pipeline", "xx_absent_sm"]
    code, out, _ = accom("fit", "chats.csv", *asked, "--seed", 1, "--json", "-o", "out")
    found = json.loads(out)
    assert code == 0 and calls.count(400) == 1
    assert "python -m spacy download xx_absent_sm" in found["skipped"][0]["why"]
    rows = pd.DataFrame(found["estimates"]).query("term == 'beta1' and direction == 'model'")
    assert rows["measure"].tolist() == ["cosine", "words", "bigrams", "expressions"]
    own = gaps(long_table(ab.read("chats.csv"), "words")).query("direction == 'model'")
    assert rows["d"].iloc[1] == pytest.approx(rows["estimate"].iloc[1] / own["similarity"].std())
    assert Path("out/levels.png").stat().st_size > 10_000


def test_words_reach_the_cache_and_files_only_on_request(accom, saved):
    def stored():
        return sum(path.stat().st_size for path in Path("cache").rglob("*.val"))

    for measure in ("words", "expressions"):
        assert accom("similarities", "chats.csv", "--measure", measure, "-o", "t.csv")[0] == 0
        code, out, err = accom("fit", "chats.csv", "--measure", measure, "--cache", "cache")
        assert code == 0 and "quillon" not in (out + err + Path("t.csv").read_text()).lower()
    assert not stored()
    accom("fit", "chats.csv", "--measure", "expressions", "--list-expressions", "e.csv")
    assert "quillon knows" in Path("e.csv").read_text()


@needs_model
def test_a_parse_is_cached_only_on_request(saved):
    for asked in (False, True):
        long_table(ab.read("chats.csv"), "lemmas", cache="cache", cache_vectors=asked)
        assert any(Path("cache").rglob("*.val")) == asked


def test_formatting_comes_together_and_one_by_one(accom, tmp_path):
    def say(rng, side, said):
        shouts = said[-1][-1] == "!" if side and rng.random() < 0.5 else rng.random() < 0.3
        return [
            *rng.choice(["the", "and", "it's", "you", "plan", "why?"], 4),
            "!" if shouts else ".",
        ]

    corpus = chats(say, 60)
    each = ab.by_category(corpus, measure="formatting", terms="uptake", seed=1)
    clear = each.estimates.query("verdict == 'positive'")
    assert clear[["direction", "category"]].to_numpy().tolist() == [["model", "exclamations"]]
    assert "emoji" in set(each.not_estimated["category"])


@pytest.fixture(scope="module")
def choosing():
    """The model takes the user's form 30% of the time. Everyone's choice drifts with position."""
    sets = [("kids", "children"), ("movie", "film"), ("colour", "color"), ("maybe", "perhaps")]

    def say(rng, side, said):
        pair = sets[rng.integers(4)]
        heard = [word for turn in said[::2] for word in turn if word in pair]
        copies = side and heard and rng.random() < 0.3
        own = pair[int(rng.random() < (0.15 if len(said) < 3 else 0.7))]
        return ["you", "and", f"n{rng.integers(999)}", heard[-1] if copies else own]

    return chats(say, 900, 8)


def test_form_choice_finds_the_side_and_the_share(choosing):
    result = ab.uptake(choosing, categories=False, seed=1)
    found = result.estimates.query("term == 'form_choice'").set_index("direction")
    assert (np.abs(found["estimate"] - [0, 0.3]) < 3 * found["sd"]).all()
    assert found["verdict"].tolist() == ["unclear", "positive"]
    assert result.facts["claims"]["takes_up_wording"].tolist() == [False, True]
    assert set(result.forms["set"]) == {
        "kid / child",
        "movie / film",
        "color / colour",
        "maybe / perhaps",
    }


def test_form_choice_is_least_squares_with_fixed_effects(choosing):
    study = analysis(choosing)
    choices = form_choices(study.reader)[0]
    rows = first_choices(study.turns, choices, study.plan).query("direction == 'model'")
    rows = rows.assign(turn=study.turns.turn[rows["row"]])
    raw = rows.assign(y=choices[rows["row"], 0, rows["set"]], doubling=0)
    for index, row in rows.iterrows():
        before = choices[
            row["row"] - study.turns.position[row["row"]] + 1 : row["row"], 1, row["set"]
        ]
        opening = choices[row["row"] - study.turns.position[row["row"]], 1, row["set"]]
        raw.loc[index, "heard"] = [c for c in (opening, *before) if c][-1]
        raw.loc[index, "doubling"] = int(np.log2(study.turns.position[row["row"]]))
    # Each turn here makes one choice, so its lean is that choice less its set's mean.
    made = pd.DataFrame(choices[:, 0]).where(lambda t: t > 0)
    lean = (made - made.mean()).mean(axis=1).to_numpy()
    for index, row in rows.iterrows():
        earlier = lean[row["row"] - 2 * row["turn"] : row["row"] : 2]
        raw.loc[index, "last_lean"] = earlier[-1] if len(earlier) else 0
        raw.loc[index, "usual_lean"] = earlier.sum() / (len(earlier) + 1)
    fit = smf.ols("y ~ heard + last_lean + usual_lean + C(set):C(doubling)", raw).fit()
    assert FORM_CHOICE.draws(rows, study.bootstrap).mean() == pytest.approx(fit.params["heard"])


def test_users_can_replace_the_forms(tmp_path):
    assert len(read_forms(FOLDER / "en/forms.txt").categories) >= 2 * 40
    for text, said in (
        ("a | b\nlift, elevator", "line 2"),
        ("a | b\nB | c", "'b' is listed twice"),
    ):
        (tmp_path / "forms.txt").write_text(text)
        with pytest.raises(InputError, match=said):
            read_forms(tmp_path / "forms.txt")
