"""False alarms, power and coverage of decay, shift, drift and adoption, with a known truth.

    python benchmarks/dynamics.py --log dynamics.jsonl
    python benchmarks/dynamics.py --time data/wildchat.jsonl.gz

Each corpus is one line of the log, so a stopped run resumes.
"""

import argparse
import json
import sys
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from zlib import crc32

import numpy as np
import pandas as pd
from calibration import read_log, run
from scale import measure

from accom_bayes.analysis import Analysis
from accom_bayes.errors import TooLittleData
from accom_bayes.plan import Plan
from accom_bayes.questions.unfolding.adoption import adoption
from accom_bayes.questions.unfolding.course import Course
from accom_bayes.questions.unfolding.decay import decay
from accom_bayes.questions.unfolding.drift import drift
from accom_bayes.questions.unfolding.shift import shift
from accom_bayes.simulation.counts import simulate_turns
from accom_bayes.simulation.rare import WORDS, rare_uses
from accom_bayes.simulation.worlds import WORLDS, World
from accom_bayes.verdict import CLEAR

TERMS = ("decay", "floor", "shift", "drift", "adoption")
ALL = ("decay", "shift", "drift", "adoption")
# Each has sides that differ and rare words, so that every part has something to measure.
NULL = {
    name: replace(WORLDS[name], sides=0.5, rare=0.001)
    for name in ("shared-style", "generic-openings", "topic", "early-endings", "lengths")
}
# A world, the parts run in it, its conversations, and their turns a side.
CASES: dict[str, tuple[World, tuple[str, ...], int, int]] = {
    f"{name}, {size}": (world, ALL, size, 11) for size in (40, 300) for name, world in NULL.items()
} | {
    "priming, 300": (WORLDS["priming"], ("decay",), 300, 11),
    "priming for 4 turns, 300": (
        replace(WORLDS["priming"], half_life=4, model=0.5),
        ("decay",),
        300,
        11,
    ),
    "user-shifts, 300": (WORLDS["user-shifts"], ("shift",), 300, 11),
    "user-shifts under a topic, 300": (replace(WORLDS["topic"], shift=0.4), ("shift",), 300, 11),
    "user-converges, 300": (WORLDS["user-converges"], ("drift",), 300, 11),
    "user-adopts, 300": (WORLDS["user-adopts"], ("adoption",), 300, 11),
    "user-adopts, 1000": (WORLDS["user-adopts"], ("adoption",), 1000, 11),
    "export, 200": (WORLDS["export"], ("dates",), 200, 6),
    "export that converges, 200": (replace(WORLDS["export"], converges=0.6), ("dates",), 200, 6),
    "one pair, 1,000 turns": (NULL["lengths"], ("decay", "drift"), 1, 500),
}


def trial(job: tuple[int, str]) -> dict:
    number, case = job
    world, parts, size, length = CASES[case]
    seed = crc32(f"{case} {number}".encode()) // 2
    course = Course.of(Analysis(simulate_turns(world, size, length, 39, seed), Plan(seed=seed)))
    asked = {
        "decay": decay,
        "shift": shift,
        "drift": drift,
        "dates": partial(drift, over="date"),
        "adoption": lambda c: adoption(c, rare_uses(world, c.turns, seed), WORDS),
    }
    rows = []
    for part in parts:
        with suppress(TooLittleData):
            found = asked[part](course).estimates
            rows += json.loads(found[found["term"] != "likeness"].to_json(orient="records"))
    return {"number": number, "case": case, "rows": rows}


def report(records: list[dict]) -> str:
    rows = pd.json_normalize(records, "rows", ["case"])
    rows = rows[rows["source"] != "self"].assign(clear=lambda t: 100.0 * t["verdict"].isin(CLEAR))
    rates = rows.groupby(["case", "term", "direction"])["clear"].mean().unstack()
    cells = rates[["user", "model"]].map("{:.0f}".format).agg(" / ".join, axis=1).unstack()
    table = cells.reindex(index=list(CASES), columns=TERMS).fillna("")
    lines = [["world, conversations", *TERMS], ["---"] * (1 + len(TERMS)), *table.itertuples()]
    said = ["| " + " | ".join(line).replace("nan", "-") + " |" for line in lines]
    lives = rows[(rows["term"] == "half_life") & (rows["direction"] == "model")]
    for case, part in lives.groupby("case"):
        if true := CASES[str(case)][0].half_life:
            held = ((part["lower"] <= true) & (true <= part["upper"])).mean()
            median = part["estimate"].median()
            said.append(f"{case}: median {median:.2f}; {true} is in {held:.1%} of {len(part)}.")
    return "\n".join(
        [*said, f"Corpora a row: {pd.DataFrame(records)['case'].value_counts().min()}."]
    )


def timed(path: str) -> str:
    commands = [
        [sys.executable, "-m", "accom_bayes.cli", c, path, "--json"] for c in ("fit", "dynamics")
    ]
    fit, lags = np.median([[measure(command)[0] for command in commands] for _ in range(3)], axis=0)
    return f"fit {fit:.1f} s; dynamics {lags:.1f} s, {lags / fit:.2f} times"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--log", type=Path, default=Path("dynamics.jsonl"))
    parser.add_argument("--time", metavar="INPUT", help="time all ten lags beside the default fit")
    parser.add_argument("--corpora", type=int, default=200, help="0 only prints the table")
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    if args.time:
        return print(timed(args.time))
    done = {(r["number"], r["case"]) for r in read_log(args.log)}
    jobs = [job for job in product(range(args.corpora), CASES) if job not in done]
    print(report(run(trial, jobs, args)))


if __name__ == "__main__":
    main()
