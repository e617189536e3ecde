"""Partners' habits, on a score whose truth is known, and against two-stage least squares."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx

import accom_bayes as ab
from accom_bayes.errors import TooLittleData
from accom_bayes.inference.fixed_effects import absorbed

TURNS = 6


def meetings(seed, client=0.0, tutor=0.0, people=60, each=8, alike=False, sds=(0, 0)):
    """Clients meet tutors. Both have habits and a topic, and take a share of the last turn."""
    rng = np.random.default_rng(seed)
    habits = np.sort(rng.normal(size=(2, people)), axis=1)
    first = np.repeat(np.arange(people), each)
    second = rng.integers(people, size=len(first))
    if alike:
        second = np.clip(first + rng.integers(-people // 5, people // 5, len(first)), 0, people - 1)
    shares = client + sds[0] * rng.normal(size=people)[first], tutor
    shares = shares[0] + sds[1] * rng.normal(size=people)[second], tutor
    topic, heard, rows = 0.5 * rng.normal(size=len(first)), 0, []
    for place in range(2 * TURNS):
        side, who = place % 2, (first, second)[place % 2]
        own = habits[side, who] + topic + 0.5 * rng.normal(size=len(first))
        heard = (1 - np.mean(shares[side])) * own + shares[side] * heard
        role = ("client", "tutor")[side]
        turn = {"conversation": np.arange(len(first)), "role": role, "pitch": heard}
        rows.append(pd.DataFrame(turn | {"person": [f"{role}-{n}" for n in who]}))
    return pd.concat(rows).sort_values("conversation", kind="stable").reset_index(drop=True)


def adaptation(table, **options):
    corpus = ab.read(table, columns={"score": "pitch", "person": "person"})
    return ab.adaptation(corpus, **options)


def shares(result):
    return result.estimates.set_index("direction")


def test_each_side_gets_its_own_share_though_both_follow_and_like_seeks_like():
    found = shares(adaptation(meetings(0, client=0.3, tutor=0.1, people=200, alike=True)))
    for side, planted in (("client", 0.3), ("tutor", 0.1)):
        assert abs(found["estimate"][side] - planted) < 3 * found["sd"][side] < 0.5


def test_an_idle_side_is_seldom_said_to_adapt_and_its_error_is_right():
    found = pd.DataFrame(
        shares(adaptation(meetings(seed, tutor=0.3, people=30, each=5))).loc["client"]
        for seed in range(30)
    )
    assert (found["verdict"] == "positive").sum() <= 3
    assert found["estimate"].std() == approx(found["sd"].median(), rel=0.4)


def test_the_share_is_that_of_two_stage_least_squares():
    table = meetings(1, client=0.2, tutor=0.2)
    replies = table[table.groupby("conversation").cumcount() > 0]
    wide = pd.DataFrame(
        {
            "said": replies.query("role == 'client'").groupby("conversation")["pitch"].mean(),
            "heard": table.query("role == 'tutor'").groupby("conversation")["pitch"].mean(),
        }
    ).join(table.pivot_table("person", "conversation", "role", aggfunc="first"))
    weight, deviation = TURNS / (TURNS + 5), wide["heard"] - wide["heard"].mean()
    others = [(wide["tutor"] == r.tutor) & (wide["client"] != r.client) for r in wide.itertuples()]
    wide["habit"] = [weight * deviation[each].sum() / (weight * each.sum() + 1) for each in others]
    wide = wide[[each.any() for each in others]]
    reduced, first = (
        smf.ols(f"{name} ~ habit + C(client)", wide).fit().params["habit"]
        for name in ("said", "heard")
    )
    assert shares(adaptation(table))["estimate"]["client"] == approx(reduced / first, abs=0.002)


def test_a_habit_never_comes_from_conversations_with_the_same_speaker():
    table = meetings(2, client=0.3)
    pair = (table["conversation"] // 8).astype(str)
    with pytest.raises(TooLittleData, match="(?s)each talk with several others.*accom replay"):
        adaptation(table.assign(person=table["role"] + pair))


def test_a_chatbot_is_one_speaker_however_many_chats_it_has():
    chats = ab.simulate("repeated-dyads", 100, turns=3)
    with pytest.raises(TooLittleData, match="several others"):
        ab.adaptation(ab.read(chats))


def test_it_says_adapts_only_if_partners_were_assigned_at_random():
    table = meetings(3, client=0.3)
    observed, assigned = adaptation(table), adaptation(table, randomised=True)
    assert {(f["kind"], f["direction"]) for f in observed.findings} == {
        ("moves_with_habits", "client")
    }
    assert "unless partners were chosen" in observed.sentences[0]
    assert {(f["kind"], f["direction"]) for f in assigned.findings} == {("adapts", "client")}


def test_speakers_with_one_partner_count_only_if_assigned_at_random():
    table = meetings(4, client=0.3)
    table.loc[table["role"] == "client", "person"] = "once-" + table["conversation"].astype(str)
    observed = adaptation(table)
    assert observed.estimates.empty and "--randomised" in observed.sentences[0]
    assert sum(n for why, n in observed.left_out.items() if "no second partner" in why) > 2000
    row = shares(adaptation(table, randomised=True)).loc["client"]
    assert abs(row["estimate"] - 0.3) < 3 * row["sd"] < 0.2


@pytest.mark.parametrize("sds", [(0.25, 0), (0, 0.25)])
def test_how_much_people_differ_is_recovered(sds):
    people = adaptation(meetings(5, client=0.3, people=400, each=10, sds=sds)).people
    found = people.query("direction == 'client'")["estimate"]
    assert list(found) == approx(sds, abs=0.08)


def test_crossed_fixed_effects_are_those_of_least_squares():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"a": np.arange(200) % 30, "b": rng.integers(9, size=200)})
    rows["y"], weight = rng.normal(size=200), rng.uniform(0.1, 1, 200)
    expected = smf.wls("y ~ C(a) + C(b)", rows, weights=weight).fit().resid
    residuals = absorbed(
        rows[["y"]].to_numpy(), [rows["a"].to_numpy(), rows["b"].to_numpy()], weight
    )
    assert residuals[:, 0] == approx(expected.to_numpy(), abs=1e-5)
