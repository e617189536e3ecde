"""Unseen replies: a planted share, hand arithmetic, and every way for the design to fail."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import accom_bayes as ab
from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.simulation.text import save_messages
from accom_bayes.simulation.worlds import World


@pytest.fixture
def log(tmp_path):
    """Simulated chats with a topic and a model that follows, as the records of a log."""

    def simulated(user=0.0, model=0.3, conversations=120, unseen=2, seed=0, **world):
        world = World(user=user, model=model, topic=0.35, **world)
        path = tmp_path / "simulated.jsonl"
        save_messages(ab.simulate(world, conversations, unseen=unseen, seed=seed), path, True)
        chats = [json.loads(line) for line in path.read_text().splitlines()]
        for reply in replies(chats):
            del reply["restyled"]
        return chats

    return simulated


def replies(chats):
    return [message for chat in chats for message in chat["messages"][1::2]]


def adaptation(chats, **options):
    return ab.adaptation(ab.read(pd.DataFrame(chats)), **options)


def share(result, category="all"):
    return result.estimates.query("term == 'adaptation' and category == @category").iloc[0]


@pytest.mark.parametrize("planted", [0, 0.3])
def test_the_users_own_share_is_found_whatever_the_model_does(log, planted):
    result = adaptation(log(user=planted))
    row = share(result)
    assert abs(row["estimate"] - planted) < 3 * row["sd"] < 0.1
    assert {(f["kind"], f["direction"], f["design"]) for f in result.findings} == (
        {("adapts", "user", "unseen")} if planted else set()
    )


def test_a_share_that_grows_is_seen_by_turn(log):
    result = adaptation(log(user=0.6, growing=True))
    assert result.by_turn["estimate"][:3].is_monotonic_increasing
    growth = result.by_turn.iloc[3]
    assert abs(growth["estimate"] - 0.6 * 2 / 21) < 3 * growth["sd"]
    assert "adapts_increasingly" in {finding["kind"] for finding in result.findings}


def exchange(number, seen, unseen, answer):
    messages = [("user", f"tell me story {number} please"), ("assistant", seen), ("user", answer)]
    messages = [{"role": role, "content": text} for role, text in messages]
    messages[1]["unseen"] = [unseen]
    return {"id": number, "messages": messages}


def test_a_user_who_copies_the_form_half_of_the_time_has_a_share_of_a_half():
    said, chats = "The {} sang and then it was late", []
    for number in range(160):
        seen, unseen = ("kids", "children")[:: (-1) ** number]
        own = seen if number % 4 < 2 else ("kids", "children")[number // 4 % 2]
        answer = f"I am glad for all of those {own}"
        chats.append(
            exchange(
                number,
                said.format(seen),
                said.format(unseen) + " for a walk" * (number // 8 % 2),
                answer,
            )
        )
        chats[-1]["messages"][1]["content"] += " for a walk" * (1 - number // 8 % 2)
    assert share(adaptation(chats), "form_choice")["estimate"] == approx(0.5, abs=0.01)


def test_pasting_the_seen_reply_is_not_adapting(log):
    chats = log()
    for chat in chats:
        for reply, answer in zip(chat["messages"][1::4], chat["messages"][2::4], strict=False):
            answer["content"] += " " + reply["content"]
    row = share(adaptation(chats))
    assert abs(row["estimate"]) < 3 * row["sd"] < 0.1


def _from_another_model(reply, prompt):
    reply["unseen"] = [f"{text} {' '.join(prompt.split()[::3])}" for text in reply["unseen"]]


def _cut_off(reply, prompt):
    reply["unseen"] = [" ".join(text.split()[:25]) for text in reply["unseen"]]


def _with_the_seen_one_among_them(reply, prompt):
    reply["unseen"][0] = reply["content"]


def _greedy(reply, prompt):
    reply["unseen"] = reply["unseen"][:1] * 2


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (_from_another_model, "likeness to the user's previous turn"),
        (_cut_off, "length"),
        (_with_the_seen_one_among_them, "how far they lie"),
        (_greedy, "how far they lie"),
    ],
)
def test_draws_that_are_not_exchangeable_give_no_finding_and_say_why(log, spoil, why):
    chats = log(user=0.3)
    for chat in chats:
        for prompt, reply in zip(chat["messages"][::2], chat["messages"][1::2], strict=True):
            spoil(reply, prompt["content"])
    result = adaptation(chats)
    assert not result.findings and "adaptation" not in set(result.estimates["term"])
    assert "balance check fails" in result.sentences[0] and why in result.sentences[0]


def test_draws_that_are_all_the_same_give_no_finding_and_say_why(log):
    chats = log(user=0.3, conversations=20)
    for reply in replies(chats):
        reply["unseen"] = [reply["content"]] * 2
    result = adaptation(chats)
    assert not result.findings and "draws are the same" in result.sentences[0]


def test_both_sides_shares_come_from_one_log():
    chats = ab.simulate(World(user=0.2, model=0.4, topic=0.35), 80, unseen=1)
    shares = ab.adaptation(ab.read(chats)).shares.set_index("direction")
    assert shares["design"].to_dict() == {"user": "unseen", "model": "restyled"}
    assert ((shares["estimate"] - [0.2, 0.4]).abs() < 3 * shares["sd"]).all()
    flagged = ab.adaptation(ab.read(chats.assign(not_unseen=True)))
    assert list(flagged.shares["design"]) == ["restyled"] and 880 in flagged.left_out.values()


def test_the_models_share_by_turn_rises_as_planted():
    chats = ab.simulate(World(model=0.6, growing=True), 80, unseen=1)
    rows = ab.adaptation(ab.read(chats)).by_turn.query("design == 'restyled'")
    planted = 0.6 * (rows["first_turn"] + rows["last_turn"] + 1) / 21
    assert len(rows) == 3 and ((rows["estimate"] - planted).abs() < 3 * rows["sd"]).all()


def test_a_regenerated_reply_is_left_out_and_counted(log):
    chats = log(conversations=20)
    for reply in replies(chats)[::4]:
        reply["regenerated"] = True
    left_out = adaptation(chats).left_out
    assert left_out["unseen draws of replies that the user regenerated"] == 2 * 55


def test_the_order_of_conversations_and_of_draws_changes_nothing(log):
    chats = log(user=0.2, conversations=30)
    before = share(adaptation(chats))
    for reply in replies(chats):
        reply["unseen"].reverse()
    after = share(adaptation(chats[::-1]))
    assert after["estimate"] == approx(before["estimate"], abs=0.05 * before["sd"])
    assert after["sd"] == approx(before["sd"], rel=0.05)


def test_with_no_design_it_says_what_each_needs():
    with pytest.raises(TooLittleData, match="(?s)several others.*`unseen`.*--restyle"):
        ab.adaptation(ab.read(ab.simulate(conversations=12)))


def test_a_measure_without_rates_is_refused(log):
    with pytest.raises(InputError, match="`length` has none"):
        adaptation(log(conversations=12), measure="length")


def test_the_command_saves_tables_and_a_figure_with_no_text(log, accom, tmp_path):
    path, chats = tmp_path / "log.jsonl", log(user=0.3, conversations=40)
    path.write_text("\n".join(map(json.dumps, chats)))
    accom("adaptation", path, "--measure", "cosine,words", "-o", tmp_path / "out")
    saved = pd.read_csv(tmp_path / "out" / "adaptation_estimates.csv")
    assert {"cosine", "words"} <= set(saved["measure"]) and np.isfinite(saved["estimate"]).all()
    assert (tmp_path / "out" / "adaptation.png").is_file()
    assert not any("river" in file.read_text() for file in (tmp_path / "out").glob("*.csv"))
