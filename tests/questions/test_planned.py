"""Experiments: several arms, a primary question, pooled sides, and a study's size from a pilot."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.power import TTestIndPower, TTestPower

import accom_bayes as ab
from accom_bayes.inference.overall import level

UPTAKE = {"primary": "model:uptake", "term": "uptake"}


@cache
def arm(share, seed):
    made = ab.simulate("nothing", 40, model=share, turns=8, seed=seed).drop(columns="user_id")
    return made.assign(conversation=made["conversation"] + f"-{seed}")


def study(*shares):
    return pd.concat(arm(share, n).assign(arm="abcd"[n]) for n, share in enumerate(shares))


@pytest.fixture(scope="module")
def table():
    return ab.similarities(ab.read(study(0, 0, 0.4)), within="arm", keep="arm")


def test_the_primary_question_has_no_penalty_and_the_rest_is_marked(table, rough):
    alone = ab.compare(table, by="arm", direction="model", **UPTAKE)
    found = ab.compare(table, by="arm", primary="model:uptake")
    assert found.primary["differs"] and found.primary["p"] == alone.primary["p"]
    planned = found.contrasts.query("not exploratory")
    assert planned["contrast"].tolist() == ["b - a", "c - a", "c - b"]
    assert planned["verdict"].tolist() == ["unclear", "positive", "positive"]
    assert (abs(planned["estimate"] - [0, 0.4, 0.4]) < 3.5 * planned["sd"]).all()
    assert found.contrasts["exploratory"].sum() == 21
    assert found.findings[0]["kind"] == "arms_differ"
    for finding in found.findings:
        rest = (finding["direction"], finding["term"]) != ("model", "uptake")
        assert finding.get("exploratory", False) == rest
        assert finding["sentence"].startswith("Exploratory") == rest
    assert any("exploratory" in finding for finding in found.findings)


def test_an_unclear_primary_question_says_once_what_it_excludes(table):
    found = ab.compare(table, by="arm", primary="user:uptake", term="uptake")
    assert (found.primary["differs"], found.primary["verdict"]) == (False, "unclear")
    (said,) = (text for text in found.sentences if "exclude" in text)
    farthest = found.contrasts.query("not exploratory")[["lower", "upper"]].abs().max(axis=None)
    assert farthest <= float(said.split("±")[1].split()[0]) < 1.1 * farthest


def test_three_inputs_pair_their_people_and_only_the_longer_arms_are_cut(accom, tmp_path):
    for n, (name, share) in enumerate({"x": 0, "y": 0, "z": 0.4}.items()):
        made = arm(share, n).assign(user_id=lambda t: pd.factorize(t["conversation"])[0])
        if name == "y":
            terse = made["text"].map(lambda text: text[: len(text) // 2])
            made["text"] = terse.where(made["role"] != "user", made["text"])
        made.to_csv(tmp_path / f"{name}.csv", index=False)
    files = sorted(tmp_path.glob("*.csv"))
    asked = ["--primary", "model:uptake", "--term", "uptake", "--randomised", "--json"]
    code, out, _ = accom("compare", *files, *asked, "-o", tmp_path / "out")
    found = json.loads(out)
    assert (code, found["paired"], found["primary"]["arms"]) == (0, 40, ["A", "B", "C"])
    assert found["primary"]["differs"] is True and "equal lengths" in found["primary"]["sentence"]
    adapts = {(f["group"], f["versus"]) for f in found["findings"] if f["kind"] == "adapts"}
    assert adapts and adapts <= {("C", "A"), ("C", "B")}
    assert "exploratory" in pd.read_csv(tmp_path / "out" / "compare_contrasts.csv")


@pytest.mark.parametrize("names", [("opener", "responder"), ("A", "B")])
def test_sides_that_are_labels_are_pooled_and_stay_apart_in_the_tables(names):
    messages = study(0, 0.4)
    messages["role"] = np.where(messages["role"] == "user", *names)
    corpus = ab.read(messages)
    found = ab.compare(corpus, by="arm", primary="uptake", term="uptake")
    rows = found.contrasts.set_index("direction")["estimate"]
    assert rows.index.tolist() == ["both", *names]
    assert rows["both"] == pytest.approx(rows[list(names)].mean())
    assert {finding["direction"] for finding in found.findings} == {"both"}
    one = ab.compare(corpus, by="arm", term="uptake", direction=names[1]).contrasts
    assert one["estimate"].item() == pytest.approx(rows[names[1]])
    assert ab.compare(corpus, by="arm", term="uptake", fail_above=0.02).failed


def test_pooled_sides_are_each_cut_apart_so_that_a_reply_keeps_all_that_it_heard():
    messages = study(0.4, 0.4)
    terse = (messages["arm"] == "b") & (messages["role"] != "user")
    messages["text"] = messages["text"].mask(terse, messages["text"].str[:60])
    corpus = ab.read(messages)
    pooled, apart = (
        ab.compare(corpus, by="arm", term="uptake", direction=each) for each in ("both", None)
    )
    assert "equal lengths" in pooled.sentences[0]
    np.testing.assert_allclose(pooled.contrasts["estimate"][1:], apart.contrasts["estimate"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"primary": "model:net_uptake"}, "SIDE:TERM"),
        ({"primary": "uptake"}, "one of: user, model, both"),
        ({"primary": "tutor:uptake"}, "do not all have the direction 'tutor'"),
        ({"primary": "model:uptake", "term": "beta1"}, "leave out the primary"),
        ({"primary": "model:uptake", "fail_above": 0.1}, "not both"),
        ({"fail_above": 0.1}, "two arms"),
        ({"groups": ["a", "a", "b"]}, "different values"),
    ],
)
def test_a_question_that_cannot_be_asked_is_refused(table, options, message):
    with pytest.raises(ab.AccomError, match=message):
        ab.compare(table, by="arm", **options)


def test_a_fit_says_once_what_its_unclear_answer_excludes(table):
    found = ab.uptake(table[table["arm"] == "a"], categories=False)
    assert sum("exclude" in text for text in found.sentences) == 1
    rows = found.unclear.merge(found.estimates)
    assert len(rows) and (rows["excludes"] == rows[["lower", "upper"]].abs().max(axis=1)).all()


def gaps(people, each, icc, seed=0):
    """A table whose conversations' mean gaps have an sd of 0.1, and that intraclass correlation."""
    rng, size = np.random.default_rng(seed), people * each
    person = np.repeat(np.arange(people), each)
    shared = stats.zscore(rng.normal(size=people))[person]
    means = 0.1 * (np.sqrt(icc) * shared + np.sqrt(1 - icc) * stats.zscore(rng.normal(size=size)))
    rows = pd.DataFrame({"conversation": np.arange(size), "person": person, "gap": means})
    rows = rows.merge(pd.DataFrame({"turn": [1, 2, 3], "noise": [-0.1, 0, 0.1]}), how="cross")
    return rows.assign(direction="model", gap=rows["gap"] + rows.pop("noise"))


@pytest.mark.parametrize(("arms", "reference"), [(1, TTestPower()), (2, TTestIndPower())])
def test_a_pilot_gives_the_size_that_statsmodels_does(arms, reference):
    pilot = gaps(200, 1, 0)
    found = ab.power(0.03, pilot=pilot, arms=arms, target=0.9)
    expected = arms * reference.solve_power(0.3, alpha=level(), power=0.9)
    (size,) = found.power["conversations"]
    assert size == pytest.approx(expected, rel=0.03)
    assert found.sentences[-1].startswith(f"We will collect {size} conversations")
    smallest = ab.power(None, size, pilot=pilot, arms=arms, target=0.9).power["effect"].item()
    assert smallest == pytest.approx(0.03, rel=0.01)


def test_three_arms_have_the_power_of_tukeys_test():
    (power,) = ab.power(0.05, 180, pilot=gaps(200, 1, 0), arms=3).power["power"]
    values = np.random.default_rng(1).normal([[0], [0.025], [0.05]], 0.1, (4000, 3, 60))
    ranges = np.ptp(values.mean(axis=2), axis=1) / np.sqrt(values.var(2, ddof=1).mean(1) / 60)
    clear = ranges > stats.studentized_range.isf(level(), 3, 59)
    assert power == pytest.approx(clear.mean(), abs=0.025)


def test_repeated_people_cost_between_arms_and_gain_within():
    pilot = gaps(200, 4, 0.4)

    def size(**design):
        return ab.power(0.02, pilot=pilot, arms=2, **design).power["conversations"].item()

    icc = ab.power(pilot=pilot).facts["pilot"]["icc"]
    assert icc == pytest.approx(0.4, abs=0.06)
    assert size(per_person=4) / size() == pytest.approx(1 + 3 * icc, rel=0.03)
    assert size(design="within") / size() == pytest.approx(1 - icc, rel=0.03)


def test_a_pilots_own_arms_are_no_part_of_its_noise():
    pilot = gaps(200, 1, 0).assign(arm=lambda t: t["person"] % 3)
    found = ab.power(0.03, pilot=pilot.assign(gap=pilot["gap"] + pilot["arm"]), by="arm")
    assert found.facts["arms"] == 3
    assert found.facts["pilot"]["sd"] == pytest.approx(0.1, rel=0.03)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"design": "within"}, "needs arms"),
        ({"per_person": 3}, "10 people have several"),
        ({"conversations": 15, "arms": 2}, "under 20 conversations"),
        ({"primary": "user:beta1"}, "no direction 'user'"),
        ({"corpora": 5}, "`corpora` cannot apply"),
        ({"pilot": None, "arms": 2}, "`arms` cannot apply"),
    ],
)
def test_a_study_that_cannot_be_planned_is_refused(options, message):
    with pytest.raises(ab.AccomError, match=message):
        ab.power(0.03, **{"pilot": gaps(30, 1, 0)} | options)
