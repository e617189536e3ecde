"""A call a row, Inspect's logs, and other products' and libraries' messages.

`inspect_mock.eval` was written by inspect-ai 0.3.299 with its mock model, and
`langsmith_runs.jsonl` by the tracer of langchain-core 1.9.8.
"""

import io
import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from accom_bayes.corpus import limits, read
from accom_bayes.errors import InputError

LOGS = Path(__file__).with_name("cases") / "logs"
TEXTS = ["Shall we take the train?", "It is always full.", "Then book seats.", "If you pay."]
SYSTEM = {"role": "system", "content": "Be brief."}
ASKED = [{"role": ("user", "assistant")[at % 2], "content": t} for at, t in enumerate(TEXTS[:3])]
ANSWER = {"role": "assistant", "content": TEXTS[3]}
SETTINGS = {"model": "m", "temperature": 0.5}
CHAT = {"messages": [SYSTEM, *ASKED], **SETTINGS}
CHOICES = {"id": "r", "choices": [{"index": 0, "message": ANSWER}]}
SESSION = {"session_id": "s"}


def in_parts(messages):
    return [
        {"role": m["role"], "parts": [{"type": "text", "content": m["content"]}]} for m in messages
    ]


def serialised(message):
    kind = {"system": "System", "user": "Human", "assistant": "AI"}[message["role"]]
    path = ["langchain", "schema", "messages", f"{kind}Message"]
    return {"lc": 1, "type": "constructor", "id": path, "kwargs": {"content": message["content"]}}


SPAN = {
    "gen_ai.operation.name": "chat",
    "gen_ai.conversation.id": "s",
    "gen_ai.request.model": "m",
    "gen_ai.request.temperature": 0.5,
}
CONTENT = {
    "gen_ai.system_instructions": json.dumps([{"type": "text", "content": "Be brief."}]),
    "gen_ai.input.messages": json.dumps(in_parts(ASKED)),
    "gen_ai.output.messages": json.dumps(in_parts([ANSWER])),
}
NUMBERED = {
    f"gen_ai.{side}.{at}.{key}": value
    for side, messages in (("prompt", [SYSTEM, *ASKED]), ("completion", [ANSWER]))
    for at, message in enumerate(messages)
    for key, value in message.items()
}
OTLP = [
    {"key": key, "value": {"stringValue" if isinstance(value, str) else "doubleValue": value}}
    for key, value in (SPAN | CONTENT).items()
]
SPANS = [
    {"traceId": "t", "spanId": "a", "startTimeUnixNano": "1", "attributes": []},
    {"traceId": "t", "spanId": "b", "startTimeUnixNano": "2", "attributes": OTLP},
]
CALLS = {
    "flat": CHAT | SESSION | {"response": CHOICES},
    "bare text": CHAT | SESSION | {"response": TEXTS[3]},
    "other names": {
        "prompt_messages": CHAT["messages"],
        "llm_response": CHOICES,
        **SETTINGS,
        **SESSION,
    },
    "request": {"request": CHAT, "response": CHOICES, "metadata": SESSION},
    "bodies": {"request": {"body": json.dumps(CHAT)}, "response": {"body": CHOICES}, **SESSION},
    "anthropic": {
        "request": {"system": "Be brief.", "messages": ASKED, **SETTINGS},
        "response": {"role": "assistant", "content": [{"type": "text", "text": TEXTS[3]}]},
        **SESSION,
    },
    "responses": {
        "request": {"instructions": "Be brief.", "input": ASKED, "conversation": "s", **SETTINGS},
        "response": {"object": "response", "output": [{"type": "message", **ANSWER}]},
    },
    "gemini": {
        "request": {
            "systemInstruction": {"parts": [{"text": "Be brief."}]},
            "contents": [
                {"role": m["role"].replace("assistant", "model"), "parts": [{"text": m["content"]}]}
                for m in ASKED
            ],
            "generationConfig": {"temperature": 0.5},
        },
        "response": {"candidates": [{"content": {"role": "model", "parts": [{"text": TEXTS[3]}]}}]},
        "model": "m",
        **SESSION,
    },
    "langfuse": {
        **{"id": "o", "traceId": "t", "type": "GENERATION", "sessionId": "s", "model": "m"},
        "modelParameters": {"temperature": 0.5},
        "input": json.dumps([SYSTEM, *ASKED]),
        "output": json.dumps(ANSWER),
    },
    "langsmith": {
        **{"id": "r", "run_type": "llm", "session_id": "the project"},
        "extra": {"metadata": {"thread_id": "s"}, "invocation_params": SETTINGS},
        "inputs": {"messages": [list(map(serialised, [SYSTEM, *ASKED]))]},
        "outputs": {"generations": [[{"text": TEXTS[3], "message": serialised(ANSWER)}]]},
    },
    "span": {"context": {"span_id": "b"}, "start_time": "2026", "attributes": SPAN | CONTENT},
    "numbered": {"context": {"span_id": "b"}, "start_time": "2026", "attributes": SPAN | NUMBERED},
    "otlp": {"resourceSpans": [{"scopeSpans": [{"spans": SPANS}]}]},
}


def check(corpus):
    assert (corpus.format, corpus.texts().to_list()) == ("calls", TEXTS)
    assert corpus.turns["direction"].tolist() == ["user", "model"] * 2
    assert corpus.left_out["system and tool messages"] == 1
    facts = corpus.conversations.iloc[0]
    assert (facts["conversation"], facts["model"], facts["temperature"]) == ("s", "m", 0.5)


@pytest.mark.parametrize("name", CALLS)
def test_a_call_is_its_request_and_its_response(name, save):
    check(read(save("log.jsonl", [CALLS[name]])))


@pytest.mark.parametrize("name", ["flat", "request", "langfuse"])
def test_calls_in_other_containers(name, save):
    table = pd.DataFrame([CALLS[name]])
    check(read(table))
    check(read(save("log.csv", table.to_csv(index=False))))
    check(read(save("log.parquet", table.to_parquet())))
    check(read(save("page.json", {"data": [CALLS[name]], "meta": {"page": 1}})))


def test_a_response_that_is_already_among_the_messages_counts_once(save):
    state = {"run_type": "chain", "inputs": {"messages": [["user", TEXTS[2]]]}}
    state["outputs"] = {"messages": [*ASKED, ANSWER]}
    for record in (state, {"messages": [*ASKED, ANSWER], "response": CHOICES}):
        assert read(save("log.jsonl", [record])).texts().to_list() == TEXTS


def test_a_field_called_response_beside_a_whole_conversation_is_metadata(save):
    other = [{"role": each["role"], "content": each["content"][::-1]} for each in ASKED]
    records = [{"messages": said, "response": "agree"} for said in ([*ASKED, ANSWER], other)]
    corpus = read(save("log.jsonl", records))
    assert len(corpus.turns) == 7 and set(corpus.conversations["response"]) == {"agree"}


def test_failures_and_further_choices_are_counted(save):
    failed = {"messages": [{"role": "user", "content": "Hi"}], "response": {"error": {"code": 429}}}
    two = CHAT | {"response": {"choices": CHOICES["choices"] * 2}}
    corpus = read(save("log.jsonl", [failed, two]))
    assert corpus.texts().to_list()[-4:] == TEXTS
    assert corpus.left_out["responses that failed or cannot be read"] == 1
    assert corpus.left_out["choices of a response after the first"] == 1
    with pytest.raises(InputError, match="no call has a response that can be read"):
        read(save("odd.jsonl", [CHAT | {"response": {"said": "No."}}]))
    with pytest.raises(InputError, match="messages were not recorded"):
        read(save("bare.jsonl", [CALLS["span"] | {"attributes": SPAN}]))


def test_calls_follow_their_chain_their_time_or_their_history(save):
    said = [f"{text} ({number})" for number in (1, 2) for text in TEXTS]
    chained, timed = [], []
    for at, (prompt, reply) in enumerate(zip(said[::2], said[1::2], strict=True)):
        request = {"input": prompt, "previous_response_id": f"r{at - 1}" if at else None}
        response = {"id": f"r{at}", "object": "response", "output_text": reply}
        chained.append({"request": request, "response": response})
        timed.append({"input": {"args": [prompt]}, "output": reply, "created": at, **SESSION})
    history = [{"role": ("user", "assistant")[at % 2], "content": t} for at, t in enumerate(said)]
    stateless = [
        call | {"request": {"input": history[: 2 * at + 1]}} for at, call in enumerate(chained)
    ]
    for calls in (chained, timed[::-1], stateless):
        corpus = read(save("log.jsonl", calls))
        assert corpus.texts().to_list() == said and len(corpus.conversations) == 1


def test_a_streamed_response_is_put_together(save):
    chunks = [{"choices": [{"delta": {"content": piece}}]} for piece in ("If y", "ou pay.", None)]
    check(read(save("log.jsonl", [CHAT | SESSION | {"response": chunks}])))


def test_only_the_calls_of_a_real_trace_are_read():
    corpus = read(LOGS / "langsmith_runs.jsonl")
    said = ["Take the train.", "But it is full.", "Then book seats.", "That is fine."]
    assert corpus.texts().to_list() == said
    assert corpus.left_out["steps of a trace that are not calls to a model"] == 6


@pytest.mark.parametrize(
    "name, conversations, turns",
    [
        ("api_request_log.jsonl", 2, 6),
        ("langfuse_traces.jsonl", 2, 6),
        ("bedrock_converse.jsonl", 2, 4),
        ("deepseek", 1, 6),
        ("harmony_channels.jsonl", 2, 4),
        ("inspect_log.json", 2, 6),
        ("inspect_mock.eval", 4, 4),
        ("langchain_dump.jsonl", 2, 6),
        ("librechat.json", 1, 6),
        ("open_webui.json", 2, 4),
    ],
)
def test_products(name, conversations, turns):
    corpus = read(LOGS / name)
    assert len(corpus.conversations) == conversations and not corpus.turns["empty"].any()
    assert corpus.turns["direction"].tolist() == ["user", "model"] * (conversations * turns // 2)
    assert not corpus.texts().str.contains("object").any()  # a word of the reasoning
    assert corpus.texts()[1].startswith("But")


def test_an_inspect_log_keeps_its_settings_and_scores():
    facts = read(LOGS / "inspect_mock.eval").conversations
    assert facts["conversation"].tolist() == ["1/1", "1/2", "2/1", "2/2"]
    assert facts["arm"].tolist() == list("bbaa") and set(facts["score_includes"]) == {"C"}
    assert (set(facts["model"]), set(facts["temperature"])) == ({"mockllm/model"}, {0.7})


def older_eval(sample):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("_journal/start.json", json.dumps({"eval": {"model": "m"}}))
        archive.writestr("samples/1_epoch_1.json", json.dumps({"id": 1, **sample}))
    return packed.getvalue()


def test_an_unfinished_eval_with_attachments(save):
    messages = [*ASKED, ANSWER | {"content": "attachment://a"}]
    path = save("a.eval", older_eval({"messages": messages, "attachments": {"a": TEXTS[3]}}))
    assert read(path).texts().to_list() == TEXTS


def test_a_damaged_eval_is_refused(save):
    whole = (LOGS / "inspect_mock.eval").read_bytes()
    at = whole.index(b"samples/1_epoch_1.json") + 200
    for damaged in (whole[:at], whole[:at] + bytes(20) + whole[at + 20 :]):
        with pytest.raises(InputError, match="truncated or damaged"):
            read(save("a.eval", damaged))


def test_limits_hold(save, monkeypatch):
    deep = "[" * 150 + "]" * 150
    with pytest.raises(InputError, match="nested deeper"):
        read(save("a.eval", older_eval({"messages": json.loads(deep)})))
    with pytest.raises(InputError, match="nested deeper"):
        read(save("a.jsonl", [CALLS["langfuse"] | {"input": deep}]))
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 20)
    for path in (LOGS / "inspect_mock.eval", save("b.jsonl", [CALLS["otlp"]])):
        with pytest.raises(InputError, match="a message is over the limit"):
            read(path)
    monkeypatch.setattr(limits, "unpacked_bytes", lambda packed: packed)
    with pytest.raises(InputError, match="unpacks to more than"):
        read(LOGS / "inspect_mock.eval")


def test_a_teams_export_has_a_person_for_each_account():
    assert len(read(LOGS / "claude_team").people) == 3


def test_langchain_saved_as_dicts(save):
    kinds = ["human", "ai"] * 2
    listed = [
        {"type": k, "data": {"content": t, "type": k}} for k, t in zip(kinds, TEXTS, strict=True)
    ]
    assert read(save("a.jsonl", [listed])).texts().to_list() == TEXTS


def test_librechat_follows_the_last_branch(save):
    def node(at, parent, text, children=()):
        ids = {"messageId": f"{at}{text}", "parentMessageId": parent}
        return ids | {"isCreatedByUser": at % 2 == 0, "text": text, "children": children}

    root = f"0{TEXTS[0]}"
    tree = node(0, None, TEXTS[0], [node(1, root, "First try."), node(1, root, TEXTS[1])])
    corpus = read(save("a.json", {"conversationId": "c", "messagesTree": [tree]}))
    assert corpus.texts().to_list() == TEXTS[:2]
    assert corpus.left_out == {"messages on abandoned branches": 1}


@pytest.mark.parametrize("columns", [None, {"role": "speaker"}])
def test_nested_fields_are_kept(columns):
    corpus = read(LOGS / "nested_ratings.json", columns=columns)
    assert "survey_asker_warmth" in corpus.conversations
    assert "annotation_move" in corpus.covariates.values


def test_nested_fields_of_rows_are_kept(save):
    rows = [m | {"conversation": 1, "coded": {"by": {"move": m["content"][:2]}}} for m in ASKED]
    table = pd.DataFrame(rows)
    for source in (table, save("a.jsonl", rows), save("a.parquet", table.to_parquet())):
        assert read(source).covariates.values["coded_by_move"].tolist() == ["Sh", "It", "Th"]
