"""Decay, shift, drift and adoption, in worlds with a known truth."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import analysis, long_table
from scipy.optimize import curve_fit

import accom_bayes as ab
from accom_bayes.bayes import curves
from accom_bayes.errors import InputError
from accom_bayes.pairs.clustered import Joint
from accom_bayes.pairs.gaps import gaps
from accom_bayes.questions.unfolding.adoption import _at_risk, _Ratios, adoption
from accom_bayes.questions.unfolding.course import Course
from accom_bayes.questions.unfolding.decay import decay
from accom_bayes.questions.unfolding.drift import drift
from accom_bayes.questions.unfolding.shift import shift
from accom_bayes.simulation.counts import simulate_turns
from accom_bayes.simulation.rare import WORDS, rare_uses
from accom_bayes.simulation.worlds import WORLDS


def course(name, conversations=600, turns=11, **changes):
    made = simulate_turns(replace(WORLDS[name], **changes), conversations, turns, 39, seed=5)
    return Course.of(analysis(made, seed=1))


def rows(result, term, source="partner"):
    found = result.estimates
    found = found[found["source"].fillna(source) == source] if "source" in found else found
    return found[found["term"] == term].set_index("direction")


def test_joint_errors_are_the_cluster_jackknifes():
    rng = np.random.default_rng(0)
    x, cluster, weight = rng.normal(size=(90, 2)), rng.integers(12, size=90), rng.random(90)
    y = x @ [1, 2] + rng.normal(size=90)
    whole, *without = (
        sm.WLS(y[cluster != c], x[cluster != c], weight[cluster != c]).fit().params
        for c in range(-1, 12)
    )
    found = Joint.of(y, x, cluster, weight)
    np.testing.assert_allclose(found.mean, whole)
    np.testing.assert_allclose(found.covariance, (without - whole).T @ (without - whole) * 11 / 12)


def test_the_curve_agrees_with_least_squares_where_data_are_plenty():
    def curve(lag, half_life, floor, height):
        return floor + height * 2 ** (-(lag - 1) / half_life)

    lags, rng = np.arange(1.0, 10, 2), np.random.default_rng(0)
    y = curve(lags, 2, 0.05, 0.1) + 0.001 * rng.normal(size=5)
    best, spread = curve_fit(curve, lags, y, [2, 0, 0.1], np.full(5, 0.001), absolute_sigma=True)
    draws = np.array([*curves.decay(lags, Joint(y, 1e-6 * np.eye(5), 1000), rng).values()])
    assert (np.abs(draws.mean(axis=1) - best) < 0.25 * draws.std(axis=1)).all()
    np.testing.assert_allclose(draws.std(axis=1), np.sqrt(spread.diagonal()), rtol=0.1)


def test_a_trends_interval_is_wider_when_neighbours_are_alike():
    rng, time = np.random.default_rng(0), np.linspace(0, 1, 36)
    wandering = np.sin(12 * time) + 0.1 * rng.normal(size=36)
    widths = [
        curves.trend(time, y, np.full(36, 0.01), rng)[0].std()
        for y in (wandering, rng.permutation(wandering))
    ]
    assert widths[0] > 1.5 * widths[1]


def test_lag_one_is_beta1_without_two_exchanges_at_each_end():
    made = course("priming", 60)
    middle = replace(made.turns, usable=(made.turns.turn >= 2) & (made.turns.turn <= 8))
    expected = gaps(long_table(middle)).groupby("direction")["gap"].mean()
    np.testing.assert_allclose(rows(decay(made, 1), "likeness")["estimate"], expected)


def test_a_planted_half_life_is_found_on_its_side_and_what_is_shared_is_the_floor():
    found = decay(course("priming", 1500, turns=15))  # which leaves 11 between the ends
    life = rows(found, "half_life").loc["model"]
    assert 1 < life["lower"] < 2 < life["upper"]
    assert rows(found, "floor")["verdict"]["model"] == "positive"
    assert rows(found, "decay")["estimate"]["model"] > 4 * rows(found, "decay")["estimate"]["user"]


@pytest.mark.parametrize("world", ["shared-style", "generic-openings", "early-endings"])
def test_what_only_looks_like_priming_or_a_shift_is_neither(world):
    made = course(world)
    found = decay(made)
    assert rows(found, "half_life").empty and "no half-life" in found.sentences[0]
    moved = shift(made)
    assert set(moved.estimates["verdict"]) == {"unclear"}
    assert "does not show that there is none" in moved.sentences[0]


def test_a_gradual_move_to_the_partner_is_a_shift_by_that_side_alone():
    assert rows(shift(course("user-shifts")), "shift")["verdict"].tolist() == [
        "positive",
        "unclear",
    ]


def test_drift_is_the_share_of_the_way_and_needs_sides_that_differ():
    found = rows(drift(course("user-converges", 1500, style=0.2)), "drift")
    # From turn 1 to 10 the user goes 0.3 * 18 / 21 of a way that is 0.86 as long on average.
    assert (np.abs(found["estimate"] - [0.3, 0]) < 3 * found["sd"] + 0.02).all()
    assert found["lower"]["user"] > 0 and found["verdict"].isna().all()
    with pytest.raises(ab.AccomError, match="not clearly differ"):
        drift(course("nothing"))


def test_turns_that_only_lengthen_are_no_drift():
    """Long turns have more articles. The model's are long, and the user's become so."""
    rng, found = np.random.default_rng(0), []
    for number, place in np.ndindex(80, 16):
        size = int((60 if place % 2 else 6 + 2 * place) * np.exp(0.5 * rng.normal())) + 2
        words = np.where(rng.random(size) < 0.08 * np.log(size), "the", "and")
        text = " ".join(f"{word} n{rng.integers(999)}" for word in words)
        found.append((number, ("user", "assistant")[place % 2], text))
    corpus = ab.read(pd.DataFrame(found, columns=["conversation", "role", "text"]))
    user = rows(drift(Course.of(analysis(corpus, any_language=True))), "drift").loc["user"]
    assert abs(user["estimate"]) < 3 * user["sd"] < 0.6


def test_one_persons_export_gets_a_curve_by_month(accom, tmp_path):
    messages = ab.simulate(replace(WORLDS["export"], converges=0.8), 150, turns=4, seed=1)
    export = [
        {
            "uuid": name,
            "created_at": f"{part['date'].iloc[0]}T09:00:00Z",
            "chat_messages": [{"sender": r.role, "text": r.text} for r in part.itertuples()],
        }
        for name, part in messages.groupby("conversation")
    ]
    (tmp_path / "conversations.json").write_text(json.dumps(export))
    code, out, _ = accom("dynamics", tmp_path / "conversations.json", "--over", "date", "--json")
    found = json.loads(out)
    curve, said = (
        pd.DataFrame(found["curve"]).query("direction == 'user'"),
        " ".join(found["sentences"]),
    )
    assert code == 0 and curve["period"].tolist()[:2] == ["2023-01", "2023-02"] and len(curve) == 24
    assert "The user's drift from 2023" in said and "no verdict" in said and "one person" in said
    assert not [each for each in found["findings"] if each["term"] == "drift"]


def test_drift_is_compared_between_groups_in_a_stable_order():
    arms = [
        ab.simulate(replace(WORLDS["user-converges"], converges=c), n, seed=1).assign(arm=arm)
        for arm, c, n in (("b", 0.6, 120), ("a", 0, 90))
    ]
    arms[1]["conversation"] += "a"
    found = ab.dynamics(ab.read(pd.concat(arms).drop(columns="user_id")), by="arm", lags=1)
    user = found.contrasts.set_index("direction").loc["user"]
    assert user["contrast"] == "b - a" and user["lower"] > 0


def test_who_is_at_risk_by_hand():
    made, used = course("nothing", 12, turns=4), np.zeros(96, bool)
    used[[1, 2, 4, 5, 9]] = True
    found = _at_risk(made, used).loc[:15, ["first", "since", "until"]].clip(upper=99)
    assert found.loc[:8].to_numpy().tolist() == [[0, 99, 1], [1, 99, 1], [1, 1, 3], [0, 99, 1]]
    assert found.loc[9:, "since"].tolist() == [99, 1, 3, 5]


def test_the_ratio_is_mantel_and_haenszels():
    made = course("user-adopts", 2000)
    used = rare_uses(WORLDS["user-adopts"], made.turns, 1)[:, 0]
    risks = _at_risk(made, used).query("direction == 'user'").assign(word=0)
    ratio = _Ratios.of(risks, np.random.default_rng(0))
    heard = ratio.rows["since"] < 99
    sums = ratio.rows.groupby(["cell", heard])[["first", "tokens"]].sum().unstack(fill_value=0)
    share = sums["tokens", True] / sums["tokens"].sum(axis=1)
    expected = (sums["first", True] * (1 - share)).sum() / (sums["first", False] * share).sum()
    draws = ratio(heard, ~heard)
    assert abs(draws.mean() - np.log(expected)) < 0.2 * draws.std()


@pytest.mark.parametrize("adopts", [1, 4])
def test_a_word_that_suits_the_conversation_is_not_adopted(adopts):
    world, made = replace(WORLDS["user-adopts"], adopts=adopts), course("user-adopts")
    found = rows(adoption(made, rare_uses(world, made.turns, 1), WORDS), "adoption")
    assert (found["lower"] > 0).all()
    assert found["verdict"].tolist() == ["positive" if adopts > 1 else "unclear", "unclear"]


def test_words_from_a_file_or_a_list_and_what_is_saved(accom, tmp_path):
    ab.simulate("user-adopts", 200, seed=1).to_csv(chats := tmp_path / "chats.csv")
    (tmp_path / "words.txt").write_text("\ufeffDelv*\r\ntapestry, realm\r\n\r\n")
    runs = [
        accom("dynamics", chats, "--words", words, "--seed", 1, "-o", tmp_path / "out")
        for words in ("delv*,tapestry,realm", tmp_path / "words.txt")
    ]
    assert runs[0] == runs[1] and "the user first uses it" in runs[0][1].replace("\n  ", " ")
    assert (tmp_path / "out/dynamics.png").stat().st_size > 20_000
    assert accom("dynamics", chats, "--words", tmp_path / "none.txt")[0] == 2


def test_what_cannot_apply_is_refused():
    corpus = ab.read(ab.simulate("nothing", 12, turns=3).assign(site="x"))
    for options, said in (
        ({"measure": "expressions"}, "bigrams"),
        ({"baseline": "paper"}, "matched"),
        ({"over": "site"}, "numbers or dates"),
        ({"lags": 0}, "from 1"),
    ):
        with pytest.raises(InputError, match=said):
            ab.dynamics(corpus, **options)
