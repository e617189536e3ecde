import json
import zipfile

import pandas as pd
import polars as pl
import pytest

from accom_bayes.corpus import read
from accom_bayes.errors import InputError


def chat(*texts, **fields):
    roles = ["user", "assistant"] * len(texts)
    return {
        "messages": [{"role": r, "content": t} for r, t in zip(roles, texts, strict=False)]
    } | fields


def test_runs_parts_tools_and_an_ai_that_speaks_first(save, said):
    parts = [{"type": "text", "text": "look"}, {"type": "image_url", "image_url": {"url": "x"}}]
    messages = [
        {"role": "system", "content": "be brief"},
        {"role": "assistant", "content": "welcome"},
        {"role": "user", "content": parts},
        {"role": "user", "content": "at this"},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
        {"role": "tool", "content": "a cat"},
        {"role": "assistant", "content": "it is a cat"},
    ]
    corpus = read(save("log.jsonl", [{"messages": messages}]))
    assert said(corpus) == [
        ("model", "welcome"),
        ("user", "look\nat this"),
        ("model", "it is a cat"),
    ]
    assert corpus.turns["turn"].tolist() == [0, 0, 1]
    assert corpus.left_out == {"system and tool messages": 3}


def test_an_empty_message_keeps_its_position_and_forms_no_pair(save):
    corpus = read(save("log.jsonl", [chat("a", "b", " ", "d", "e")]))
    assert corpus.turns["turn"].tolist() == [0, 0, 1, 1, 2]
    assert corpus.turns["partner"].tolist() == [-1, 0, -1, -1, 3]
    assert corpus.left_out["replies that are blank or answer a blank turn"] == 2


@pytest.mark.parametrize("shape", ["list", "wrapped", "by id", "bare lists", "frame"])
def test_usual_shapes_of_json(shape, save, monkeypatch):
    monkeypatch.setattr("accom_bayes.corpus.formats.records._CHUNK", 16)
    chats = [chat("a", "b"), chat("c", "d")]
    content = {
        "wrapped": {"data": chats},
        "by id": dict(zip("xy", chats, strict=True)),
        "bare lists": [each["messages"] for each in chats],
    }.get(shape, chats)
    source = pd.DataFrame(chats) if shape == "frame" else save("log.json", content)
    corpus = read(source)
    assert corpus.texts().to_list() == list("abcd")
    assert corpus.turns["conversation"].tolist() == [0, 0, 1, 1]


def test_duplicates_count_once_and_shared_ids_stay_apart(save):
    chats = [chat("a", "b", id="x"), chat("a", "b", id="y"), chat("c", "d", id="x")]
    corpus = read(save("log.jsonl", chats))
    assert sorted(corpus.conversations["conversation"]) == ["x#1", "x#2"]
    assert corpus.left_out == {"conversations that exactly duplicate another": 1}


def chatgpt_export():
    def node(parent, role, content, recipient="all"):
        if not isinstance(content, dict):
            content = {"content_type": "text", "parts": content}
        message = {"author": {"role": role}, "content": content, "recipient": recipient}
        return {"parent": parent, "message": message | {"metadata": {"model_slug": "gpt-4o"}}}

    mapping = {
        "root": {"parent": None, "message": None},
        "custom": node("root", "user", {"content_type": "user_editable_context"}),
        "ask": node("custom", "user", [{"content_type": "image_asset_pointer"}, "what is it?"]),
        "call": node("ask", "assistant", ["search(it)"], recipient="browser"),
        "kept": node("call", "assistant", ["a fern\ue200cite\ue202turn0\ue201."]),
        "regenerated": node("ask", "assistant", ["a moss"]),
    }
    return {"id": "g1", "title": "My plant", "mapping": mapping, "current_node": "kept"}


def claude_export():
    blocks = [
        {"type": "thinking", "thinking": "hmm"},
        {"type": "text", "text": "<antThinking>hmm</antThinking>a fern."},
    ]
    messages = [
        {"sender": "human", "text": "what is it?", "content": []},
        {"sender": "assistant", "text": "", "content": blocks},
    ]
    return {"uuid": "c1", "name": "My plant", "chat_messages": messages}


@pytest.mark.parametrize("name, export", [("chatgpt", chatgpt_export), ("claude", claude_export)])
def test_exports_as_a_file_and_as_the_downloaded_zip(name, export, tmp_path, save, said):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("conversations.json", json.dumps([export()]))
        archive.writestr("user.json", '{"email": "a@example.org"}')
        archive.writestr("upload.csv", "speaker,text\nA,not\nB,this\n")
    for source in (save("one.json", export()), tmp_path / "export.zip"):
        corpus = read(source)
        assert corpus.format == name
        assert said(corpus) == [("user", "what is it?"), ("model", "a fern.")]
        assert "My plant" not in corpus.conversations.to_csv()
    assert corpus.left_out["files that are not conversations"] == 2


def test_chatgpt_counts_what_it_leaves_out(save):
    corpus = read(save("conversations.json", [chatgpt_export()]))
    assert corpus.left_out == {"messages on abandoned branches": 1, "system and tool messages": 2}
    assert corpus.conversations["model"].tolist() == ["gpt-4o"]


def test_sharegpt_pieces_are_joined_without_the_repeated_message(save):
    def piece(name, first, texts):
        who = ["human", "gpt"] * 3
        pairs = zip(who[first:], texts, strict=False)
        return {"id": name, "conversations": [{"from": w, "value": t} for w, t in pairs]}

    pieces = [piece("ab_2", 1, "bcd"), piece("other_0", 0, "xy"), piece("ab_0", 0, "ab")]
    corpus = read(save("dump.json", pieces))
    assert corpus.format == "sharegpt"
    assert corpus.texts().to_list() == list("abcdxy")
    assert corpus.left_out == {"messages repeated where a conversation was cut": 1}


@pytest.fixture
def shards(tmp_path):
    """Two shards in WildChat's schema. Only `keep0` and `keep1` pass the paper's filters."""

    def row(name, model="gpt-4o", language="English", exchanges=2):
        messages = chat(*(f"{name} {at}" for at in range(2 * exchanges)))["messages"]
        return {
            "conversation_hash": name,
            "model": model,
            "timestamp": pd.Timestamp("2024-05-01").to_pydatetime(),
            "conversation": [m | {"language": language, "turn_identifier": 1} for m in messages],
            "turn": exchanges,
            "language": language,
            "openai_moderation": [{"flagged": False}],
            "hashed_ip": "one address",
            "header": {"user-agent": "a browser"},
        }

    folder = tmp_path / "data"
    folder.mkdir()
    first = [row("keep0"), row("mini", model="gpt-4o-mini"), row("short", exchanges=1)]
    pl.DataFrame(first).write_parquet(folder / "train-0.parquet")
    pl.DataFrame([row("ru", language="Russian"), row("keep1")]).write_parquet(
        folder / "train-1.parquet"
    )
    return folder


FILTERS = {"language": "english", "models": "gpt-4o", "min_exchanges": 2}


def test_wildchat_filters_are_exact_and_counted(shards):
    corpus = read(shards, **FILTERS)
    assert corpus.format == "wildchat"
    assert corpus.conversations["conversation"].tolist() == ["keep0", "keep1"]
    assert corpus.left_out == {
        "conversations not marked as english": 1,
        "conversations with other models": 1,
        "conversations with fewer than 2 exchanges": 1,
    }
    assert corpus.turns["person"].tolist() == [0, -1] * 4
    assert "one address" not in corpus.conversations.to_csv()


def test_a_filter_that_nothing_passes_says_what_would(shards):
    with pytest.raises(InputError, match="--ai-model can be: gpt-4o, gpt-4o-mini"):
        read(shards, models="gpt-4")


def test_a_hub_path_goes_to_the_same_reader(shards, monkeypatch):
    hub, scan = "hf://datasets/someone/chats", pl.scan_parquet
    monkeypatch.setattr(
        pl, "scan_parquet", lambda path, **kw: scan(path.replace(hub, str(shards.parent)), **kw)
    )
    corpus = read(f"{hub}/data/*.parquet", **FILTERS)
    assert corpus.conversations["conversation"].tolist() == ["keep0", "keep1"]


def test_lmsys_parquet(tmp_path, said):
    row = {"conversation_id": "l1", "model": "vicuna", "conversation": chat("a", "b")["messages"]}
    pl.DataFrame([row]).write_parquet(tmp_path / "lmsys.parquet")
    corpus = read(tmp_path / "lmsys.parquet")
    assert said(corpus) == [("user", "a"), ("model", "b")]
    assert corpus.conversations["model"].tolist() == ["vicuna"]


def test_a_sample_depends_on_its_seed_and_not_on_the_order_of_the_file(save):
    chats = [chat(f"ask {n}", "answer", id=n) for n in range(40)]

    def drawn(records, seed):
        corpus = read(save("log.jsonl", records), sample=10, seed=seed)
        assert corpus.left_out == {"conversations outside the sample": 30}
        return set(corpus.conversations["conversation"])

    assert len(drawn(chats, 1)) == 10
    assert drawn(chats, 1) == drawn(chats[::-1], 1) != drawn(chats, 2)
