"""From text to what a user sees."""

import json
import subprocess
import sys
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pytest import approx
from scipy import stats

import accom_bayes as ab
from accom_bayes.cli import main
from accom_bayes.coordination import analysis, simulate_forum
from accom_bayes.coordination.analysis import LEXICON
from accom_bayes.coordination.model import EFFORT
from accom_bayes.coordination.simulation import MARKERS
from accom_bayes.coordination.slopes import Posterior, Slopes
from accom_bayes.coordination.tables import ALL_CATEGORIES
from accom_bayes.errors import ConvergenceError, InputError, TooLittleData
from accom_bayes.features import FunctionWords
from accom_bayes.inference.estimate import NUTS, Estimate
from accom_bayes.report.coordination_figures import FIGURES
from accom_bayes.results import interval

STAFF = r"<b>$\staff$</b>"
WORDS = {"you": ["you"], "article": ["the"], "rare": ["hello"], "absent": ["whilst"]}


@pytest.fixture(scope="module")
def forum():
    table = simulate_forum(
        1, member_accommodation=0.3, length_coupling=0.5, categories=("you", "article")
    )
    table.loc[::100, "text"] += " hello"
    return table.replace({"role": {"moderator": STAFF}})


@pytest.fixture(scope="module")
def result(forum):
    return ab.coordination(ab.read(forum), WORDS, seed=1)


def test_a_planted_asymmetry_is_recovered(result):
    rows = result.adjusted.query("category == 'all categories'").set_index("direction")
    for direction, truth in ((f"member answering {STAFF}", 0.3), (f"{STAFF} answering member", 0)):
        row = rows.loc[direction]
        assert abs(row["estimate"] - truth) < 3 * row["sd"]
    said = " ".join(result.sentences)
    assert "replies track their prompts" in said and "There is influence" in said
    assert f"is stronger for member answering {STAFF} than for {STAFF} answering member" in said
    assert result.facts["diagnostics"]["converged"]


def test_the_numbers_of_a_finding_are_those_of_its_sentence_and_its_table(result):
    main = {f["kind"]: f for f in result.findings if f["category"] == ALL_CATEGORIES}
    assert interval(result.adjusted.iloc[0]) in main["forum_tracks"]["sentence"]
    # The table has this contrast the other way round, since it sorts the groups by name.
    row, more = result.contrasts.iloc[0], main["group_follows_more"]
    assert (row["versus"], row["term"]) == (more["direction"], more["term"])
    assert (more["lower"], more["upper"]) == (-row["upper"], -row["lower"])
    assert interval(more) in more["sentence"]


def test_people_and_dyads_point_at_the_one_who_is_followed(result, forum):
    staff = set(forum.loc[forum["role"] == STAFF, "speaker"])
    pairs = result.pairs.query("category == 'all categories'")
    pairs = pairs.dropna(subset=["b_tracks_a", "a_tracks_b"])
    leader = pairs["a_name"].isin(staff).astype(int) - pairs["b_name"].isin(staff)
    more = np.sign(pairs["b_tracks_a"] - pairs["a_tracks_b"])
    assert (more == leader)[leader != 0].mean() > 0.95

    names = dict(np.r_[pairs[["a", "a_name"]], pairs[["b", "b_name"]]])
    people = [finding for finding in result.findings if finding["kind"] == "influence"]
    assert people
    for finding in people:
        assert (finding["estimate"] < 0) == (names[finding["person"]] in staff)


def test_categories_that_teach_nothing_are_named_with_the_reason(result):
    rows = result.estimates.set_index(["term", "category", "direction"]).sort_index()
    assert "too rare" in rows.loc[("adjusted_accommodation", "rare", "all"), "note"]
    assert "never present" in rows.loc[("adjusted_accommodation", "absent", "all"), "note"]
    assert "no pair" in rows.loc[("accommodation", "absent", "all"), "note"]
    assert rows["lower"].isna().equals(rows["note"].notna())
    assert "No pair qualifies for a published score in 'rare' and 'absent'" in " ".join(
        result.sentences
    )


def test_saved_files_hold_no_name_and_no_text(result, tmp_path):
    result.save(tmp_path)
    assert {file.stem for file in tmp_path.glob("*.csv")} == {*result.tables, "pairs"}
    for file in tmp_path.iterdir():
        content = file.read_bytes()
        assert b"garden" not in content
        assert not any(f"person{n}".encode() in content for n in range(10))


def test_each_model_has_its_own_axis_of_draws(result, tmp_path):
    result.save(tmp_path)
    trace = xr.load_datatree(tmp_path / "trace.nc")
    groups = {"posterior": ALL_CATEGORIES, "posterior_you": "you", "posterior_article": "article"}
    assert set(trace.children) == set(groups)
    overall = result.adjusted.query("direction == 'all'").set_index("category")["estimate"]
    for group, category in groups.items():
        draws = trace[group]["adjusted_accommodation"]
        assert draws.dims == ("chain", "draw") and float(draws.mean()) == approx(overall[category])


def test_every_estimate_names_its_method(result):
    methods = {name: set(table["method"].dropna()) for name, table in result.tables.items()}
    assert methods["adjusted"] == methods["contrasts"] == {"nuts"}
    for name in ("influence", "cohesion", "accommodation", "status"):
        assert methods[name] == {"bootstrap"}
    assert result.estimates["method"].isna().equals(result.estimates["estimate"].isna())


def test_labels_stay_text_in_html_and_figures(result):
    assert STAFF not in result._repr_html_() and "&lt;b&gt;" in result._repr_html_()
    for draw in FIGURES.values():
        draw(result).savefig(BytesIO(), format="png", dpi=40)


def test_the_order_of_the_file_and_peoples_names_change_nothing(forum):
    other = forum.sort_values("conversation", ascending=False, kind="stable")
    other = other.assign(speaker=other["speaker"].str[::-1] + "x")
    first, second = (ab.coordination(ab.read(t), WORDS, posterior=False) for t in (forum, other))
    pd.testing.assert_frame_equal(first.estimates, second.estimates)
    pd.testing.assert_frame_equal(first.imbalance, second.imbalance)


def test_a_fit_that_did_not_converge_is_never_shown(forum, monkeypatch):
    monkeypatch.setattr(analysis, "EFFORT", EFFORT.but(retries=0))
    with pytest.raises(ConvergenceError, match="--draws") as failure:
        ab.coordination(ab.read(forum), WORDS, categories=["you"], draws=20)
    assert failure.value.trace["posterior"].sizes["draw"] == 20


def test_single_categories_are_one_family_and_the_headline_stands_alone():
    normal = np.random.default_rng(0).permutation(
        stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    )
    # Bonferroni's bound for three comparisons is 2.39, and for one it is 1.96.
    z = {ALL_CATEGORIES: 2.2, "a": 2.2, "b": 2.6, "c": -2.6}
    posteriors = {}
    for category, mean in z.items():
        labels = {"category": category, "direction": "all"}
        slope = Estimate(mean + normal, NUTS, labels)
        posteriors[category] = Posterior([slope], [], [labels], None, {}, None)
    table = Slopes(("a", "b", "c"), posteriors).adjusted()
    assert list(table["verdict"]) == ["positive", "unclear", "positive", "negative"]


def two_people(texts):
    rows = range(len(texts))
    return pd.DataFrame(
        {
            "id": [f"m{n}" for n in rows],
            "reply_to": [f"m{n - 1}" if n else None for n in rows],
            "speaker": [("ann", "bob")[n % 2] for n in rows],
            "text": texts,
        }
    )


def run(capsys, *arguments):
    assert main(["coordination", *map(str, arguments)]) == 0
    return capsys.readouterr().out


def test_the_command_on_two_people_who_say_little(tmp_path, capsys):
    # Bob says "the" exactly when Ann did, in 10 of 20 replies. Ann then always does the opposite.
    table = two_people(["the cat", "the dog", "my cat", "my dog"] * 10)
    table.loc[40] = ["m40", "m39", "bob", "and the mouse"]
    table.to_csv(tmp_path / "chat.csv", index=False)
    options = ["-o", tmp_path / "out", "--named-pairs", tmp_path / "named.csv"]
    printed = json.loads(run(capsys, tmp_path / "chat.csv", "--json", *options))
    rows = {(row["term"], row["category"]): row for row in printed["estimates"]}
    assert rows["accommodation", "article"]["estimate"] == approx((0.5 - 9 / 19) / 2)
    assert rows["accommodation", "article"]["note"] == "an interval takes 10 dyads"
    assert rows["accommodation", "we"]["estimate"] is None
    assert printed["left_out"] == {"replies to oneself": 1}
    assert {"symmetry.png", "trace.nc", "pairs.csv"} <= {f.name for f in tmp_path.glob("out/*")}
    named = pd.read_csv(tmp_path / "named.csv").query("category == 'article'").iloc[0]
    assert (named["a_name"], named["b_name"], named["published_b_follows_a"]) == ("ann", "bob", 0.5)
    assert "Published accommodation" in run(capsys, tmp_path / "chat.csv", "--published-only")


def test_an_output_never_replaces_an_input(tmp_path, capsys):
    table = tmp_path / "pairs.csv"
    two_people(["the cat"] * 6).to_csv(table, index=False)
    before = table.read_bytes()
    for options in (["-o", tmp_path], ["--named-pairs", table]):
        assert main(["coordination", *map(str, [table, *options])]) == 2
        assert "also an input" in capsys.readouterr().err
    assert table.read_bytes() == before


def test_corpora_without_lasting_pairs_are_refused_with_the_reason():
    chats = pd.DataFrame({"conversation": 1, "role": ["user", "assistant"] * 3, "text": "the cat"})
    with pytest.raises(TooLittleData, match="lasting person"):
        ab.coordination(ab.read(chats))
    with pytest.raises(TooLittleData, match="twice"):
        ab.coordination(ab.read(two_people(["the cat", "the dog", "a cat"])))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"by": "rank"}, "--by can be"),
        ({"categories": ["noun"]}, "has no 'noun'"),
        ({"min_replies": 0}, "min_replies"),
        ({"draws": 1}, "draws"),
    ],
)
def test_bad_options_name_their_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        ab.coordination(ab.read(two_people(["the cat"] * 6)), **options)


def test_the_simulators_words_are_each_in_one_of_the_14_dimensions():
    words = FunctionWords(LEXICON)
    assert words.names == tuple(MARKERS)
    assert np.array_equal(words([word for word, _ in MARKERS.values()]), np.eye(14))


def test_it_stays_callable_after_a_submodule_is_imported():
    code = (
        "import accom_bayes.coordination.scores, accom_bayes as a; assert callable(a.coordination)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_supreme_court(real_data):
    corpus = ab.read(real_data / "supreme_court.tar.gz")
    found = ab.coordination(corpus, real_data / "check_lexicon.dic", posterior=False)
    rows = found.accommodation.set_index("category")
    # From an independent prototype, which kept the placeholder speaker.
    expected = {"i": 0.031, "we": 0.031, "you": 0.035, "article": 0.014, "negation": 0.029}
    assert dict(rows["estimate"][list(expected)]) == approx(expected, abs=0.003)
    assert rows.loc["connective", "pairs"] == 0
