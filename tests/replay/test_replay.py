"""`replay` against a stand-in server, with its faults."""

import json
import signal
import socket
import sys
import threading
import time
import traceback

import pandas as pd
import polars as pl
import pytest
from stand_in import completion, error, serving

import accom_bayes as ab
from accom_bayes.replay import asking

KEY = "sk-made-up-for-this-test"


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr("openai._base_client.INITIAL_RETRY_DELAY", 0.001)
    with serving() as server:
        yield server


def said(role, text, **fields):
    return {"role": role, "content": text, **fields}


def chat(number, replies=1, **fields):
    """The user answers each reply."""
    messages = [said("user", f"Tell me about the number {number}.")]
    for n in range(replies):
        messages += [said("assistant", f"Fact {n} of {number}."), said("user", f"Go on, {n}.")]
    return {"id": f"c{number}", "messages": messages} | fields


def saved(records, name="chats.jsonl"):
    with open(name, "w") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    return name


def replayed(server, records, **options):
    return ab.replay(saved(records), server.url, "m", "out.jsonl", **{"concurrency": 1} | options)


def log():
    with open("out.jsonl", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def unseen():
    return [text for each in log() for m in each["messages"] for text in m.get("unseen", [])]


def test_the_context_is_as_logged_with_its_system_prompt_and_settings(server):
    messages = [
        said("system", "Be SECRETIVE."),
        said("user", " Well [laughs] &amp; so on "),
        said("assistant", "<think>hm</think>One.", temperature=0.3, settings={"top_k": 5}),
        said("user", "Try again"),
        said("user", "And then?"),
        said("assistant", "Two.", temperature=0.9, settings={"top_k": 6}),
        said("user", "I see."),
        said("assistant", "No one answers this.", temperature=1, settings={"top_k": 7}),
    ]
    record = {"id": "a", "top_p": 0.5, "params": {"max_tokens": 9, "seed": 7}, "messages": messages}
    corpus = ab.read(saved([record]), drop_text="Try again", verbatim=True)
    result = ab.replay(corpus, server.url, "m", "out.jsonl")
    plain = [said(each["role"], each["content"]) for each in messages]
    usual = {"model": "m", "top_p": 0.5, "max_tokens": 9}
    first = usual | {"messages": plain[:2], "temperature": 0.3, "top_k": 5}
    second = usual | {"messages": plain[:5], "temperature": 0.9, "top_k": 6}
    last = usual | {"messages": plain[:7], "temperature": 1, "top_k": 7}
    sent = sorted(server.requests, key=lambda request: request["top_k"])
    assert sent == [first, first, second, second, last, last]
    assert [said(m["role"], m["content"]) for m in log()[0]["messages"]] == plain
    assert [n for n, m in enumerate(log()[0]["messages"]) if "unseen" in m] == [2, 5, 7]
    assert not result.left_out
    again = ab.read("out.jsonl")
    assert again.logged is None and "SECRETIVE" not in f"{again.texts().to_list()} {result}"


def test_a_system_prompt_in_a_field_and_settings_given_by_hand(server):
    replayed(server, [chat(1, system_prompt="Be brief.", system="A", temperature=1)])
    assert server.requests[0]["messages"][0] == said("system", "Be brief.")
    given = {"system_prompt": "Be long.", "temperature": 0.5, "stop": ["x"], "top_p": None}
    result = replayed(server, [chat(1, temperature=1, top_p=0.9)], settings=given)
    last = server.requests[-1]
    assert last.pop("messages")[0] == said("system", "Be long.")
    assert last == {"model": "m", "temperature": 0.5, "stop": ["x"]}
    assert "changes the logged temperature, top_p" in result.notes[0]


def test_the_output_reads_as_the_input_did(server):
    chats = ab.simulate("nothing", 6, turns=3, seed=1)
    number = pd.factorize(chats["conversation"])[0]
    chats = chats.assign(pid=[f"p{n // 2}" for n in number], arm=number % 2, rating=chats.index % 5)
    chats = chats.assign(user_id=number * 10, position=number + 1, said=chats["text"], text="x")
    columns = {"person": "pid", "text": "said", "time": None}
    before = ab.read(chats, columns=columns, verbatim=True)
    ab.replay(before, server.url, "m", "out.jsonl", repeats=2)
    after = ab.read("out.jsonl")
    described = after.conversations.drop(columns="replay_model")
    pd.testing.assert_frame_equal(described, before.conversations, check_like=True)
    pd.testing.assert_frame_equal(after.turns, before.turns)
    pd.testing.assert_frame_equal(after.covariates.values, before.covariates.values)
    assert after.texts().equals(before.texts()) and (after.people == before.people).all()
    assert after.draws["text"].n_unique() == len(after.draws) == 6 * 3 * 2


def test_files_names_do_not_become_ordinary_fields(server):
    files = [saved([chat(n)], f"{name}.jsonl") for n, name in enumerate(("alice", "bob"))]
    ab.replay(files, server.url, "m", "out.jsonl")
    assert [each["source"] for each in log()] == ["file 1", "file 2"]


def test_replies_that_are_not_exchangeable_are_passed_over_and_counted(server):
    hello, reply, answer = chat(0)["messages"]
    unfit = [
        [hello, reply, said("assistant", "Or this."), answer],
        [hello, reply | {"regenerated": True}, said("user", "So.")],
        [hello, said("tool", "42"), reply, said("user", "Fine.")],
        [said("assistant", "Welcome."), hello],
    ]
    records = [{"messages": each, "model": "m"} for each in unfit]
    records += [chat(1, model="m", temperature=0), chat(2, model="other"), chat(3, model="m")]
    result = replayed(server, records)
    assert sorted(result.left_out.values()) == [1, 1, 1, 1, 1, 2] and len(unseen()) == 1
    assert {r["messages"][0]["content"] for r in server.requests} == {"Tell me about the number 3."}
    with pytest.raises(ab.AccomError, match="has several: a, b"):
        replayed(server, [chat(1, model="a"), chat(2, model="b")])


def test_in_a_tree_the_context_is_the_branch_and_chosen_replies_are_not_unseen(server):
    parents = [None, 0, 0, 2, 3, 4]
    roles = ["user", "assistant", "assistant", "user", "assistant", "user"]
    messages = [
        said(role, f"text {n}", id=f"m{n}", reply_to=None if parent is None else f"m{parent}")
        for n, (role, parent) in enumerate(zip(roles, parents, strict=True))
    ]
    result = replayed(server, [{"messages": messages}])
    assert [m["content"][-1] for m in server.requests[0]["messages"]] == ["0", "2", "3"]
    assert result.left_out["replies that the user regenerated or chose"] == 2
    assert ab.read("out.jsonl").turns["partner"].tolist() == [-1, 0, 0, 2, 3, 4]


@pytest.mark.parametrize("restyle", [False, True])
def test_a_reply_to_an_image_has_no_unseen_draws(server, restyle):
    record = chat(1, replies=2)
    shown = [
        {"type": "text", "text": "What is in This one."},
        {"type": "image_url", "image_url": {}},
    ]
    record["messages"][2]["content"] = shown
    replayed(server, [record], restyle=restyle)
    first, second = log()[0]["messages"][1::2]
    assert "unseen" in first and "not_unseen" not in first
    assert second.get("not_unseen") if restyle else "unseen" not in second


def test_restyling_changes_only_the_users_last_turn_and_replaces_earlier_draws(server):
    record = chat(1, replies=2)
    record["messages"][1]["unseen"] = ["another model's"]
    result = replayed(server, [record], restyle=["lower_case", "spelling"])
    first, reply, second, _, _ = (each["content"] for each in record["messages"])
    assert sorted([m["content"] for m in r["messages"]] for r in server.requests) == sorted(
        [[first], [first.lower()], [first, reply, second], [first, reply, second.lower()]]
    )
    draws = ab.read("out.jsonl").draws
    for row in draws.filter(pl.col("style") == "lower_case").iter_rows(named=True):
        assert server.requests[int(row["text"][5:])]["messages"][-1]["content"] == row["prompt"]
    assert len(draws) == 4 and "another model's" not in unseen()
    assert result.left_out == {
        "prompts to which `spelling` cannot apply": 2,
        "draws that the input already had": 1,
    }


def test_faults_are_retried_and_odd_replies_are_counted_but_never_redrawn(server):
    faults = {
        0: error(429),
        1: error(500),
        12: completion("Half a", "length"),
        13: completion(None, refusal="I cannot."),
        14: completion(""),
        15: completion(None, "content_filter"),
        16: error(400, "too long", "context_length_exceeded"),
        17: (200, {"choices": []}, {}),
    }
    server.respond = lambda number, _: faults.get(number)
    result = replayed(server, records := [chat(n) for n in range(12)])
    assert len(server.requests) == 12 + 5 + 2
    counts = result.calls.set_index("prompt").loc["unchanged"].to_dict()
    assert counts == {"calls": 12, "whole": 6, "cut_off": 1, "refused": 2, "empty": 1, "failed": 2}
    assert {"Half a", "I cannot."} < set(unseen()) and len(unseen()) == 8
    assert list(result.facts["setbacks"].values()) == [1, 1, 0]
    replayed(server, records)
    assert len(server.requests) == 19 + 2 and len(unseen()) == 10


def test_retry_after_is_obeyed_and_a_time_out_is_tried_again(server):
    times, given_up = [], threading.Event()

    def respond(number, _):
        times.append(time.monotonic())
        if number == 0:
            return 429, {}, {"Retry-After": "0.3"}
        given_up.wait(30) if number == 1 else given_up.set()

    server.respond = respond
    result = replayed(server, [chat(1)], timeout=0.5)
    assert times[1] - times[0] >= 0.3 and len(unseen()) == 1
    assert "raise --timeout" in " ".join(result.sentences)


def test_an_interrupted_run_resumes_and_pays_for_nothing_twice(server, accom, monkeypatch):
    interrupted = threading.Event()
    monkeypatch.setattr(asking.log, "warning", lambda *_: interrupted.set())

    def interrupt(number, _):
        if number == 12:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        if number >= 12:  # these are under way, and answered only after the interruption
            interrupted.wait(30)

    server.respond = interrupt
    source = saved([chat(n, 2) for n in range(20)])
    command = ("replay", source, "--url", server.url, "--llm", "m", "-o", "out.jsonl")
    assert accom(*command, "--concurrency", 2)[0] == 130
    assert (paid := len(server.requests)) in (13, 14)
    with open("out.jsonl.calls", "a") as journal:
        journal.write('\n["cut short by a cra')
    code, out, err = accom(*command)
    assert code == 0 and f"{45 - paid} calls" in err and "hold message text" in out
    assert len(server.requests) == 45 and len(set(unseen())) == 40
    assert accom(*command)[0] == 0 and len(server.requests) == 45
    accom(*command, "--llm", "another")
    assert len(server.requests) == 90


def test_the_cap_covers_conversations_first_and_a_higher_one_goes_on(server):
    records = [chat(n, 3) for n in range(10)]
    dry = replayed(server, records, max_calls=15, dry_run=True)
    assert dry.facts["planned"]["calls"] == 15 and not server.requests
    result = replayed(server, records, max_calls=15)
    assert len(server.requests) == 15 and result.left_out == dry.left_out
    assert result.left_out["replies beyond the cap, --max-calls"] == 20
    assert [sum("unseen" in m for m in each["messages"]) for each in log()] == [1] * 10
    with pytest.raises(ab.AccomError, match="also an input"):
        ab.replay("out.jsonl", server.url, "m", "out.jsonl")
    replayed(server, records, max_calls=25)
    assert len(server.requests) == 25 and len(unseen()) == 20


def test_concurrency_is_reached_and_never_passed(server):
    three, under_way, most = threading.Barrier(3, timeout=30), set(), []

    def respond(number, _):
        under_way.add(number)
        three.wait()
        most.append(len(under_way))
        three.wait()
        under_way.remove(number)

    server.respond = respond
    replayed(server, [chat(n) for n in range(6)], restyle="emoji", concurrency=3)
    assert most == [3] * 12


def test_a_server_that_does_not_sample_is_found_out_early(server):
    server.respond = lambda _, request: completion(request["messages"][0]["content"])
    with pytest.raises(ab.AccomError, match="does not sample"):
        replayed(server, records := [chat(n) for n in range(30)])
    assert len(server.requests) == 10
    server.respond = lambda *_: None
    replayed(server, records)
    assert len(unseen()) == 30 and all(text.startswith("draw") for text in unseen())


@pytest.mark.parametrize(
    ("answer", "calls", "words"),
    [
        (error(401, f"Bad key {KEY[:9]}***"), 1, "refused the key"),
        (error(404), 1, "no such model"),
        (error(429, code="insufficient_quota"), 6, "quota"),
        (error(400, f"Bearer {KEY} may not set top_k"), 15, r"\[key\] may not set top_k"),
    ],
)
def test_a_hopeless_run_stops_and_never_shows_the_key(server, tmp_path, answer, calls, words):
    server.respond = lambda *_: answer
    with pytest.raises(ab.AccomError, match=words) as raised:
        replayed(server, [chat(n) for n in range(40)])
    assert len(server.requests) <= calls + 5 and set(server.keys) == {f"Bearer {KEY}"}
    written = "".join(path.read_text() for path in tmp_path.iterdir())
    assert KEY[:9] not in "".join(traceback.format_exception(raised.value)) + written
    assert not (tmp_path / "out.jsonl").exists()


def test_calls_that_always_fail_do_not_block_the_rest(server):
    def respond(_, request):
        return None if request["messages"][0]["content"].endswith("9.") else error(400)

    server.respond = respond
    for _ in range(5):
        try:
            result = replayed(server, [chat(n) for n in range(40)])
        except ab.AccomError:
            continue
    assert len(unseen()) == 4 and result.calls["failed"][0] == 36


def test_text_goes_only_to_the_address_given(server, accom, monkeypatch):
    with serving() as other:
        for name in ("OPENAI_BASE_URL", "HTTP_PROXY", "http_proxy"):
            monkeypatch.setenv(name, other.url)
        assert accom("replay", saved([chat(1)]), "--llm", "m", "-o", "out.jsonl")[0] == 2
        for url in (None, "", "localhost"):
            with pytest.raises(ab.AccomError, match="--url"):
                ab.replay("chats.jsonl", url, "m", "out.jsonl")
        server.respond = lambda *_: error(307, location=other.url + "/chat/completions")
        with pytest.raises(ab.AccomError, match="redirects"):
            replayed(server, [chat(1)])
        assert len(server.requests) == 1 and not other.requests


def test_bad_input_is_named_before_any_call(server, tmp_path, monkeypatch):
    people = {"messages": [said("doctor", "Hello."), said("patient", "Good day.")]}
    for records, options, words in [
        ([people], {}, "no reply by a model"),
        ([chat(1, temperature="warm")], {}, "must be a number"),
        ([chat(1)], {"settings": {"seed": 1}}, "every draw would be the same"),
        ([chat(1)], {"restyle": "shouting"}, "no style 'shouting'"),
        ([chat(1)], {"concurrency": 0}, "1 or more"),
        ([chat(1)], {"restyle": True, "max_calls": 2}, "raise --max-calls"),
    ]:
        with pytest.raises(ab.AccomError, match=words):
            replayed(server, records, **options)
    (tmp_path / "mine.jsonl").write_text("mine")
    (tmp_path / "x.jsonl.calls").write_text("mine")
    for source, url, output, words in [
        (ab.read("chats.jsonl"), server.url, "out.jsonl", "verbatim=True"),
        ("chats.jsonl", server.url.replace("//", "//me:word@"), "out.jsonl", "no password"),
        ("chats.jsonl", server.url, "chats.jsonl", "also an input"),
        ("chats.jsonl", server.url, "mine.jsonl", "--overwrite"),
        ("chats.jsonl", server.url, "x.jsonl", "in the way"),
    ]:
        with pytest.raises(ab.AccomError, match=words):
            ab.replay(source, url, "m", output)
    with socket.socket() as closed, pytest.raises(ab.AccomError, match="cannot be reached"):
        closed.bind(("127.0.0.1", 0))
        ab.replay("chats.jsonl", f"http://127.0.0.1:{closed.getsockname()[1]}", "m", "out.jsonl")
    monkeypatch.setitem(sys.modules, "openai", None)
    with pytest.raises(ab.AccomError, match=r"\[replay\]"):
        replayed(server, [chat(1)])
    assert not server.requests


def test_real_conversations_survive_the_round_trip(server, real_data):
    before = ab.read(real_data / "wildchat.jsonl.gz", sample=40, verbatim=True)
    ab.replay(before, server.url, "m", "out.jsonl", restyle=True, max_calls=30)
    after = ab.read("out.jsonl")
    assert after.texts().equals(before.texts()) and after.turns.equals(before.turns)
    assert after.conversations["key"].equals(before.conversations["key"])
    assert len(after.draws) == len(server.requests) > 20


def test_the_commands_options_reach_the_server(server, accom, tmp_path):
    (tmp_path / "own.toml").write_text('[matey]\nappend = " mate"\nmarker = "mate"\n')
    command = ("replay", saved([chat(1)]), "--url", server.url, "--llm", "m", "-o", "out.jsonl")
    for idle in (("--lexicon", "own.toml"), ("--seed", 1), ("--styles", "own.toml")):
        assert accom(*command, *idle)[0] == 2
    options = ("--styles", "own.toml", "--style", "matey", "--repeats", 2, "--json")
    options += ("--set", "temperature=0.5", "--set", "system_prompt=Be brief.")
    code, out, _ = accom(*command, *options)
    assert code == 0 and json.loads(out)["draws"] == 4
    assert sorted(r["messages"][1]["content"][-4:] for r in server.requests)[2:] == ["r 1."] * 2
    assert {(r["temperature"], r["messages"][0]["content"]) for r in server.requests} == {
        (0.5, "Be brief.")
    }


def test_a_branch_is_sent_its_own_context_and_is_a_branch_again_when_read(server):
    shared = [
        said(role, f"Message {n}, which is long enough to be no greeting.")
        for n, role in enumerate(["user", "assistant"] * 2)
    ]
    ends = {"trunk": chat(1, 2)["messages"], "fork": chat(2)["messages"]}
    records = [{"id": name, "messages": shared + end} for name, end in ends.items()] + [chat(3)]
    replayed(server, records)
    assert shared + ends["fork"][:1] in [request["messages"] for request in server.requests]
    before, after = ab.read("chats.jsonl"), ab.read("out.jsonl")
    assert len(before.conversations) == 2 and after.turns.equals(before.turns)
    assert after.conversations["conversation"].tolist() == ["trunk", "c3"]
    assert len(after.draws) == len(unseen()) == 6
