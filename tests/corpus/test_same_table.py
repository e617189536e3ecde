"""One corpus gives one table, however it is written."""

import json
import random

import pandas as pd
import pytest

import accom_bayes as ab

WORDS = "i you we the a and but not in on with very river garden ticket ladder kettle"
SITES, DYADS = ("north", "south", "west"), 4


def study(seed):
    """Chats numbered afresh at each site. Half of them open with the same greeting."""
    rng = random.Random(seed)
    chats = []
    for site in SITES:
        for dyad in range(DYADS):
            texts = ["hi there", "hello and how can i help you"] * (rng.random() < 0.5)
            own = 2 * rng.randint(3, 6)
            texts += [
                " ".join(rng.choices(WORDS.split(), k=rng.randint(6, 12))) for _ in range(own)
            ]
            roles = ["user", "assistant"] * len(texts)
            said = [{"role": r, "content": t} for r, t in zip(roles, texts, strict=False)]
            chats.append({"site": site, "conversation_id": dyad, "messages": said})
    return chats


def resent(chats, rng, window=99):
    """A record a call, in any order, with the last `window` messages."""
    log = [
        chat | {"messages": chat["messages"][max(0, end - window) : end], "latency": rng.random()}
        for chat in chats
        for end in range(2, len(chat["messages"]) + 1, 2)
    ]
    return rng.sample(log, len(log))


def without(records, *names):
    return [{key: value for key, value in each.items() if key not in names} for each in records]


def rows(records):
    return pd.DataFrame(
        {**without([record], "messages")[0], "turn": turn, **message}
        for record in records
        for turn, message in enumerate(record["messages"])
    )


def exchanges(records):
    table = rows(records).drop(columns=["turn", "role"])
    prompts = table[::2].rename(columns={"content": "prompt"})
    return prompts.assign(reply=table["content"][1::2].to_numpy())


def in_cells(records, write):
    return pd.DataFrame(record | {"messages": write(record["messages"])} for record in records)


def transcript(messages):
    return "\n".join(f"{each['role'].title()}: {each['content']}" for each in messages)


def vtt(messages):
    cues = (
        f"00:{n:02}.000 --> 00:{n:02}.900\n<v {each['role']}>{each['content']}\n"
        for n, each in enumerate(messages)
    )
    return "WEBVTT\n\n" + "\n".join(cues)


def srt(messages):
    return "\n".join(
        f"{n + 1}\n00:00:{n:02},000 --> 00:00:{n:02},900\n{transcript([each])}\n"
        for n, each in enumerate(messages)
    )


def whisper(messages):
    segments = (
        {"start": n, "text": each["content"], "speaker": each["role"]}
        for n, each in enumerate(messages)
    )
    return json.dumps({"segments": list(segments)})


def sharegpt(record):
    names = {"user": "human", "assistant": "gpt"}
    said = [{"from": names[m["role"]], "value": m["content"]} for m in record["messages"]]
    return without([record], "messages")[0] | {"conversations": said}


def chatgpt(record):
    nodes = {
        str(n): {
            "parent": str(n - 1),
            "message": {"author": {"role": m["role"]}, "content": {"parts": [m["content"]]}},
        }
        for n, m in enumerate(record["messages"])
    }
    return {"mapping": nodes}


def claude(record):
    said = [{"sender": m["role"], "text": m["content"]} for m in record["messages"]]
    return {"chat_messages": said}


def written(chats, rng, save):
    """By name, each way to write the corpus."""

    def table(name, frame):
        write = {"xlsx": frame.to_excel, "parquet": frame.to_parquet}.get(name.split(".")[1])
        (write or frame.to_csv)(path := save(name, ""), index=False)
        return path

    def folder(name, **forms):
        for n, chat in enumerate(chats):
            for suffix, write in forms.items():
                path = save(f"{name}/{n}.{suffix}", write(chat["messages"]))
        return path.parent

    calls, windows = resent(chats, rng), resent(chats, rng, rng.choice([4, 5, 6]))
    messages = rows(chats)
    no_ids = ("site", "conversation_id")
    yield "frame", messages
    yield "csv", table("a.csv", messages.drop(columns="turn"))
    yield "csv without sites", table("b.csv", messages.drop(columns="site"))
    yield (
        "tsv",
        save("a.tsv", messages.sample(frac=1, random_state=1).to_csv(sep="\t", index=False)),
    )
    yield "excel", table("a.xlsx", messages)
    yield "parquet", table("a.parquet", messages)
    yield "rows of json", save("a.jsonl", messages.to_dict("records"))
    yield "exchanges", table("c.csv", exchanges(chats))
    yield "rows of calls", table("d.csv", rows(calls).drop(columns="latency"))
    yield "records", save("a.json", chats)
    yield "calls", save("b.jsonl", calls)
    yield "calls without ids", save("c.jsonl", without(calls, *no_ids))
    yield "windows", save("d.jsonl", windows)
    yield "windows without ids", save("e.jsonl", without(windows, *no_ids))
    yield "calls in parquet", table("b.parquet", pd.DataFrame(calls))
    yield "calls in cells", table("e.csv", in_cells(windows, json.dumps))
    yield "transcripts in cells", table("f.csv", in_cells(calls, transcript))
    yield "sharegpt", save("b.json", list(map(sharegpt, calls)))
    yield "chatgpt", save("c.json", list(map(chatgpt, chats)))
    yield "claude", save("d.json", list(map(claude, chats)))
    yield "transcripts", folder("txt", txt=transcript)
    yield "srt", folder("srt", srt=srt)
    yield "recordings", folder("all", vtt=vtt, srt=srt, json=whisper, txt=transcript)


def replies(corpus):
    """Every turn, with what it answers and the last words of its conversation."""
    turns = corpus.turns.assign(text=corpus.texts().to_list())
    turns["answers"] = turns["text"].reindex(turns["partner"]).fillna("").to_numpy()
    turns["ending"] = turns.groupby("conversation")["text"].transform("last")
    return sorted(turns[["ending", "turn", "direction", "text", "answers"]].to_numpy().tolist())


@pytest.mark.parametrize("seed", range(3))
def test_every_way_to_write_a_corpus(seed, save):
    chats = study(seed)
    truth = sorted(
        [said[-1], n // 2, ("user", "model")[n % 2], text, said[n - 1] if n else ""]
        for said in ([each["content"] for each in chat["messages"]] for chat in chats)
        for n, text in enumerate(said)
    )
    corpora = {name: ab.read(given) for name, given in written(chats, random.Random(seed), save)}
    assert [name for name, corpus in corpora.items() if replies(corpus) != truth] == []
    if not seed:
        whole, joined = (ab.similarities(corpora[name], seed=1) for name in ("frame", "windows"))
        assert sorted(joined["similarity"]) == pytest.approx(sorted(whole["similarity"]))
