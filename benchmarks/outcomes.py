"""False alarms and coverage of `outcome`, and how often `compare`'s check fails.

    python benchmarks/outcomes.py --data FOLDER --log outcomes.jsonl
    python benchmarks/outcomes.py --data FOLDER --time

Each corpus is one line of the log, so a stopped run resumes.
"""

import argparse
import json
import sys
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from zlib import crc32

import numpy as np
import pandas as pd
from calibration import EFFORT, read_log, real, run
from scale import measure

import accom_bayes as ab
from accom_bayes.pairs import Turns
from accom_bayes.simulation.counts import simulate_turns
from accom_bayes.simulation.worlds import WORLDS
from accom_bayes.verdict import CLEAR

PLANTED, SIZE = 0.3, 300
CUTS = {"continuous": None, "binary": [0.3], "ordinal": [-1.2, -0.4, 0.4, 1.2]}
# Likeness goes with length here, as partners share a style that only long turns show.
WORDY = replace(WORLDS["shared-style"], talkative=0.8)
NULL = {"verbosity": WORDY, "verbosity, 40 people": replace(WORDY, dyads=40, habit=0.5)}
PLANTS = {
    "planted": replace(WORLDS["varied"], talkative=0),
    "planted, noisier": replace(WORLDS["varied"], talkative=0, model=0.15),
}
OUTCOMES = (*NULL, "verbosity, WildChat's words", *PLANTS)
GATES = ("A/A", "A/A, paired", "scattered echo", "quoted echo")


@cache
def wildchat(data: Path, name: str = "cosine") -> pd.DataFrame:
    return ab.similarities(real("wildchat", data)[0], measure=name)


def outcome(case: str, seed: int, data: Path) -> list[dict]:
    rng = np.random.default_rng(seed)
    if case in NULL | PLANTS:
        table = ab.similarities(simulate_turns((NULL | PLANTS)[case], SIZE, 20, seed=seed))
    else:
        table = wildchat(data, "words")
    each = table.groupby("conversation", observed=True)
    if case in PLANTS:
        true = PLANTED * (each["strength"].first() - 1) * np.sqrt(3)
        y = true + np.sqrt(1 - PLANTED**2) * rng.normal(size=len(true))
    else:
        words, person = np.log(each["focal_tokens"].sum()), each["cluster"].first()
        noise = rng.normal(size=len(words)) + rng.normal(size=person.max() + 1)[person]
        y = 0.7 * (words - words.mean()) / words.std() + 0.5 * noise
    rows = []
    for kind, cuts in CUTS.items():
        values = y if cuts is None else pd.Series(np.digitize(y, cuts), y.index)
        rated = table.assign(y=values[table["conversation"]].to_numpy())
        rows += ab.outcome(rated, "y", seed=seed).estimates.assign(type=kind).to_dict("records")
    return rows


@cache
def messages(data: Path) -> pd.DataFrame:
    corpus, turns = real("wildchat", data)
    role = np.where(turns.direction == "user", "user", "assistant")
    table = {"conversation": turns.conversation, "role": role, "text": corpus.texts().to_list()}
    return pd.DataFrame(table)[np.isin(turns.conversation, turns.conversation[turns.usable])]


def echoed(chats: pd.DataFrame, quoted: bool, rng: np.random.Generator) -> pd.DataFrame:
    """A tenth of each reply's length is added from the user's words, scattered or as they stood."""

    def echo(said: str, heard: str) -> str:
        words, size = heard.split() or [""], len(said.split()) // 10
        return " ".join([*(words[:size] if quoted else rng.choice(words, size)), said])

    texts = map(echo, chats["text"], chats["text"].shift(fill_value=""))
    return chats.assign(text=chats["text"].where(chats["role"] == "user", list(texts)))


def gate(case: str, seed: int, data: Path) -> list[dict]:
    rng, turns = np.random.default_rng(seed), real("wildchat", data)[1]
    in_b = (rng.random(len(turns.conversations)) < 0.5)[turns.conversation]
    arms: list[Turns] | list[ab.Corpus]
    if case == "A/A":
        arms = [replace(turns, usable=turns.usable & (in_b == b)) for b in (False, True)]
    elif case == "A/A, paired":  # the same conversations, each time with other replies left out
        kept = (rng.random(len(in_b)) < 0.93 for _ in "AB")
        arms = [replace(turns, usable=turns.usable & in_b & each) for each in kept]
    else:
        chats = messages(data)
        new = echoed(chats[in_b[chats.index]], case == "quoted echo", rng)
        arms = [ab.read(chats[~in_b[chats.index]]), ab.read(new)]
    term = "beta1" if case == "quoted echo" else "uptake"
    found = ab.compare(*arms, term=term, fail_above=0.02, seed=seed, effort=EFFORT)
    return [found.contrasts.iloc[0].to_dict() | found.facts["gate"]]


def trial(job: tuple[int, str, Path]) -> dict:
    number, case, data = job
    seed = crc32(f"{case} {number}".encode()) // 2
    rows = (gate if case in GATES else outcome)(case, seed, data)
    return {
        "number": number,
        "case": case,
        "rows": json.loads(pd.DataFrame(rows).to_json(orient="records")),
    }


def report(records: list[dict]) -> str:
    said = []
    for case, rows in pd.json_normalize(records, "rows", ["case"]).groupby("case", sort=False):
        rows["clear"] = rows["verdict"].isin(CLEAR)
        if case in GATES:
            said.append(
                f"{case}, {len(rows)} times: fails in {rows['failed'].mean():.1%}; a difference of "
                f"{rows['estimate'].mean():+.3f}, clear in {rows['clear'].mean():.1%}"
            )
            continue
        rows["covers"] = (rows["lower"] <= PLANTED) & (rows["upper"] >= PLANTED)
        shown = ["estimate", "clear", *(["covers"] if case in PLANTS else [])]
        table = rows.groupby(["type", "direction"])[shown].mean().unstack().round(3)
        said.append(f"{case}, {len(rows) // 9} corpora\n{table}")
    return "\n".join(said)


def timed(data: Path) -> str:
    given = [str(data / "persuasion.csv.gz"), "--metadata", str(data / "persuasion_people.csv.gz")]
    given += [f"--column={c}" for c in ("conversation=B2", "role=B4", "text=Unit", "person=B3")]
    asked = (["fit"], ["outcome", "--outcome", "B6", "--outcome-type", "ordinal"])
    commands = [[sys.executable, "-m", "accom_bayes.cli", *a, *given, "--json"] for a in asked]
    fit, ours = np.median([[measure(command)[0] for command in commands] for _ in range(3)], axis=0)
    return f"fit {fit:.1f} s; outcome {ours:.1f} s, {ours / fit:.2f} times"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--log", type=Path, default=Path("outcomes.jsonl"))
    parser.add_argument("--data", type=Path, help="the folder with WildChat and Persuasion")
    parser.add_argument("--cases", nargs="+", choices=OUTCOMES + GATES, default=OUTCOMES + GATES)
    parser.add_argument(
        "--time", action="store_true", help="time an outcome beside the default fit"
    )
    parser.add_argument("--corpora", type=int, default=200, help="0 only prints the table")
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    if args.time:
        return print(timed(args.data))
    done = {(r["number"], r["case"]) for r in read_log(args.log)}
    jobs = [job for job in product(range(args.corpora), args.cases) if job not in done]
    print(report(run(trial, [(*job, args.data) for job in jobs], args)))


if __name__ == "__main__":
    main()
