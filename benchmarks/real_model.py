"""`replay` and the two designs that it serves, against a real language model.

    python -m benchmarks.real_model --data FOLDER --logs FOLDER --url URL --llm NAME

The model answers real users' turns from WildChat. A *recorded* user says what they said to another
model, and so cannot adapt to this one. A *simulated* user is made afterwards from the same log, by
replacing a share of their words with those of the reply just seen. The restyled prompts are asked
twice, as A and B, so any difference between the two is chance.

Without `--url`, it only analyses the logs that are there.
"""

import argparse
import json
import logging
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import openai

import accom_bayes as ab

from .audit.planting import mixed_in
from .audit.restyled import run_restyled
from .audit.texts import Chat, Texts, words

SYSTEM = {"role": "system", "content": "You are a friendly assistant."}
SETTINGS = {"temperature": 0.8, "top_p": 0.95, "max_tokens": 24}
PLANTED = 0.2  # the share of words that the simulated user takes
_USER_TURNS, _MOST_WORDS, _AT_A_TIME = 3, 25, 12


def converse(client: openai.OpenAI, llm: str, number: int, chat: Chat) -> dict:
    """One conversation of a study, logged with its system prompt and settings."""
    messages = [SYSTEM]
    for turn in chat[: 2 * _USER_TURNS : 2]:
        if messages[1:]:
            answer = client.chat.completions.create(model=llm, messages=messages, **SETTINGS)
            reply = answer.choices[0].message.content or ""
            messages.append({"role": "assistant", "content": reply})
        messages.append({"role": "user", "content": "".join(turn[:_MOST_WORDS]).strip()})
    return {"id": number, "model": llm, **SETTINGS, "messages": messages}


def collect(args: argparse.Namespace) -> None:
    """Make whatever is not among the logs yet."""
    if not (study := args.logs / "recorded.jsonl").exists():
        chats = Texts(args.data).chats("wildchat")
        chats = [chat for chat in chats if all(chat[: 2 * _USER_TURNS : 2])][: args.conversations]
        talk = partial(converse, openai.OpenAI(base_url=args.url, api_key="none"), args.llm)
        with ThreadPoolExecutor(_AT_A_TIME) as pool:
            write(study, list(pool.map(talk, range(len(chats)), chats)))
    replay(args, study, "recorded_unseen.jsonl")
    first_exchanges = [
        record | {"messages": record["messages"][:3]} for record in read(study)[: args.prompts]
    ]
    write(prompts := args.logs / "prompts.jsonl", first_exchanges)
    for name in ("A", "B"):
        replay(args, prompts, f"restyled_{name}.jsonl", restyle=True)


def with_adapting_user(records: list[dict]) -> list[dict]:
    """Seen and unseen replies were drawn from one context, so they stay exchangeable."""
    rng = np.random.default_rng(0)
    for record in records:
        for reply, answer in pairwise(record["messages"]):
            if reply["role"] == "assistant":
                mixed = mixed_in(words(answer["content"]), words(reply["content"]), PLANTED, rng)
                answer["content"] = "".join(mixed).strip()
    return records


def replay(args: argparse.Namespace, log: Path, name: str, restyle: bool = False) -> None:
    output = args.logs / name
    print(ab.replay(log, args.url, args.llm, output, restyle=restyle, concurrency=_AT_A_TIME), "\n")


def with_sham_replies(first: list[dict], second: list[dict]) -> list[dict]:
    """The first log, with each restyled prompt's reply replaced by one to the unchanged prompt."""
    for record, other in zip(first, second, strict=True):
        reply, unchanged = record["messages"][-1], other["messages"][-1].get("unseen", [])
        reply["restyled"] = [
            each | {"reply": text} for each in reply.get("restyled", []) for text in unchanged
        ]
    return first


def with_both_draws(first: list[dict], second: list[dict]) -> list[dict]:
    """The two replays as one, as `--repeats 2` would make it."""
    for record, other in zip(first, second, strict=True):
        reply = record["messages"][-1]
        for name in ("unseen", "restyled"):
            reply[name] = reply.get(name, []) + other["messages"][-1].get(name, [])
    return first


def analyse(logs: Path) -> None:
    a, b = (logs / f"restyled_{name}.jsonl" for name in ("A", "B"))
    write(sham := logs / "restyled_sham.jsonl", with_sham_replies(read(a), read(b)))
    write(both := logs / "restyled_both.jsonl", with_both_draws(read(a), read(b)))
    recorded, simulated = (logs / f"{user}_unseen.jsonl" for user in ("recorded", "simulated"))
    write(simulated, with_adapting_user(read(recorded)))
    for log in (recorded, simulated):
        print(f"== {log.stem}", ab.adaptation(ab.read(log)), "", sep="\n")
    for log in (a, b, both, sham):
        print(f"== {log.stem}", run_restyled(ab.read(log)), "", sep="\n")
    print("== A/A", ab.compare(ab.read(a), ab.read(b), fail_above=0.0), sep="\n")


def read(path: Path) -> list[dict]:
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def write(path: Path, records: list[dict]) -> None:
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=Path, required=True, help="a folder; it will hold text")
    parser.add_argument("--data", type=Path, help="the real corpora")
    parser.add_argument("--url", help="of a server that samples")
    parser.add_argument("--llm")
    parser.add_argument("--conversations", type=int, default=250, help="of the study")
    parser.add_argument("--prompts", type=int, default=130, help="to restyle")
    args = parser.parse_args()
    if args.url and not (args.llm and args.data):
        parser.error("--url needs --llm and --data")
    logging.basicConfig(format="%(message)s")
    args.logs.mkdir(parents=True, exist_ok=True)
    if args.url:
        collect(args)
    analyse(args.logs)


if __name__ == "__main__":
    main()
