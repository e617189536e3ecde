"""The restyled design, and the comparison of two of its logs."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from stand_in import completion, serving

import accom_bayes as ab
from accom_bayes.errors import TooLittleData
from benchmarks.audit.restyled import RestyledWorld, plant_restyled, run_restyled
from benchmarks.audit.texts import Texts


def corpus_of(pairs, style="exclamation", change=lambda prompt: prompt.replace(".", "!")):
    """From the replies to an unchanged prompt of four words, and to a restyled one."""
    records = []
    for number, (unchanged, restyled) in enumerate(pairs):
        prompt = f"Tell me {number} things."
        draws = {"unseen": [unchanged]}
        draws["restyled"] = [{"style": style, "prompt": change(prompt), "reply": restyled}]
        reply = {"role": "assistant", "content": f"Logged! Reply! {number}", **draws}
        records.append({"id": number, "messages": [{"role": "user", "content": prompt}, reply]})
    return ab.read(pd.DataFrame(records))


def reply(marks):
    return " ".join(["word!"] * marks + ["word"] * (10 - marks))


def planted(seed, **world):
    log = plant_restyled(RestyledWorld(**world), Texts(), np.random.default_rng(seed)).messages
    return [ab.read(arm) for _, arm in log.groupby("arm")]


def test_the_estimates_are_those_of_hand_arithmetic_and_a_paired_t_test():
    rng = np.random.default_rng(1)
    old, new = rng.binomial(10, 0.05, 200), rng.binomial(10, 0.15, 200)
    result = run_restyled(corpus_of(zip(map(reply, old), map(reply, new), strict=True)))
    shown = [(each > 0).astype(float) for each in (new, old)]
    for table, paired in (
        (result.estimates, (new / 2.5, old / 2.5)),
        (result.marked_replies, shown),
    ):
        row, interval = table.iloc[1], stats.ttest_rel(*paired).confidence_interval()
        assert row["estimate"] == pytest.approx(np.mean(paired[0] - paired[1]))
        assert row["upper"] - row["lower"] == pytest.approx(interval.high - interval.low, rel=0.06)
    assert [(f["kind"], f["design"], f["direction"], f["category"]) for f in result.findings] == [
        ("adapts", "restyled", "model", category) for category in ("all", "exclamation")
    ]


def test_a_marker_that_never_comes_up_leaves_an_interval_and_a_few_make_no_finding():
    never = run_restyled(corpus_of([(reply(0), reply(0))] * 40)).marked_replies.iloc[0]
    assert never["estimate"] == pytest.approx(0) and 2 / 40 < never["upper"] < 4 / 40
    assert not run_restyled(corpus_of((reply(0), reply(n < 4)) for n in range(200))).findings


def test_quoting_the_prompt_and_code_are_not_adapting():
    pairs = [
        (f"Tell me {n} things. Fine.", f"Tell me {n} things! Fine. ```a! b!```") for n in range(30)
    ]
    assert run_restyled(corpus_of(pairs)).estimates["estimate"].tolist() == pytest.approx([0, 0])


def test_a_prompt_too_short_to_tell_quoting_from_adapting_is_left_out():
    draws = {
        "unseen": ["Hi."],
        "restyled": [{"style": "emoji", "prompt": "Hi 😊", "reply": "Hi 😊"}],
    }
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes", **draws}]
    with pytest.raises(TooLittleData, match="under three words"):
        run_restyled(ab.read(pd.DataFrame([{"messages": messages}])))


def test_a_style_that_no_file_defines_is_scored_by_what_it_added():
    pairs = [("Here it is now", "Here it is mate")] * 20
    result = run_restyled(corpus_of(pairs, "matey", lambda prompt: prompt + " mate"))
    assert result.estimates["estimate"].tolist() == pytest.approx([(1 / 4) / (1 / 5)] * 2)
    assert "`matey`" in result.notes[1]


def test_too_little_data_says_what_is_needed():
    for corpus in (
        ab.read(ab.simulate("nothing", 5, seed=1)),
        corpus_of([("a", "b")] * 9),
        corpus_of([("```code```", "b")] * 20),
    ):
        with pytest.raises(TooLittleData, match="accom replay --restyle"):
            run_restyled(corpus)


@pytest.mark.parametrize("share", [0, 0.3])
def test_a_planted_share_is_recovered_despite_a_topic_and_another_logged_model(share):
    (corpus,) = planted(1, conversations=100, model=share, topic=True, mismatched=True)
    rows = run_restyled(corpus).estimates
    assert len(rows) > 3 and (abs(rows["estimate"] - share) < 3.5 * rows["sd"]).all()
    assert (rows["verdict"][0] == "positive") == (share > 0)


def test_two_logs_are_paired_by_conversation():
    rng = np.random.default_rng(2)
    common = rng.integers(8, size=60)
    a, b = (common + rng.integers(2, size=60) for _ in "ab")
    corpora = [corpus_of((reply(0), reply(n)) for n in marks) for marks in (a, b)]
    result = ab.compare(*corpora, term="adaptation")
    row, interval = (
        result.contrasts.iloc[0],
        stats.ttest_rel(b / 2.5, a / 2.5).confidence_interval(),
    )
    assert row["estimate"] == pytest.approx((b - a).mean() / 2.5) and result.facts["paired"] == 60
    assert row["upper"] - row["lower"] == pytest.approx(interval.high - interval.low, rel=0.15)
    for options in ({"term": "uptake"}, {"measure": "words"}):
        with pytest.raises(ab.AccomError, match="same transcripts"):
            ab.compare(*corpora, **options)
    for options in ({"direction": "user"}, {"baseline": "turn"}):
        with pytest.raises(ab.AccomError, match="estyled prompts"):
            ab.compare(*corpora, **options)


def test_from_two_replays_to_a_failed_release(accom, tmp_path, monkeypatch):
    """The new model ends a long reply as the prompt ends, which hardly moves its rate per word."""
    monkeypatch.chdir(tmp_path)
    rows = [(f"Tell me {n} things.", f"Here are {n}.") for n in range(30)]
    pd.DataFrame(rows, columns=["prompt", "reply"]).to_csv("chats.csv", index_label="conversation")
    with serving() as server:
        server.respond = lambda _, request: completion(
            "so " * 200
            + "on"
            + request["messages"][-1]["content"][-1] * (request["model"] == "new")
        )
        for llm in ("old", "new"):
            asked = ("--url", server.url, "--llm", llm, "--style", "exclamation")
            assert accom("replay", "chats.csv", *asked, "-o", f"{llm}.jsonl")[0] == 0
    check = ("--fail-above", 0.2, "--fail-unclear", "--json")
    code, out, _ = accom("compare", "old.jsonl", "new.jsonl", *check, "-o", "saved")
    found = {(f["kind"], f["term"], f["group"]) for f in json.loads(out)["findings"]}
    assert code == 1
    assert found == {("check_fails", "marked_replies", "B"), ("adapts", "adaptation", "B")}
    assert "things" not in (tmp_path / "saved" / "compare_contrasts.csv").read_text()
    code, out, _ = accom("compare", "new.jsonl", "old.jsonl", *check)
    found = {(f["kind"], f["group"]) for f in json.loads(out)["findings"]}
    assert code == 0 and found == {("check_passes", "B"), ("adapts", "A")}


def test_a_fixed_greeting_in_brisker_replies_is_no_adaptation():
    whole, brisk = ("Sure! " + "so " * words + "on" for words in (40, 10))
    result = run_restyled(corpus_of([(whole, brisk)] * 40))
    assert not result.findings and result.estimates["estimate"].abs().max() < 1e-9
