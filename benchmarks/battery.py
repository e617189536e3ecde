"""The first paper's whole function-word battery at its size, against statsmodels in the same run.

    python benchmarks/battery.py [--conversations 1319]

It times `accom check --battery -o FOLDER` as a process, from reading text to saving figures.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import accom_bayes as ab
from accom_bayes.replication.equation import equation_one

TOPICS = {"coding": 465, "creative writing": 152, "factual QA": 54, "advice": 22, "other": 626}
REFITS = ("estimates", "categories", "categories_from_turn_0", "robustness", "seeds", "groups")


def messages(conversations: int) -> pd.DataFrame:
    """Simulated chats with the paper's shares of topics, of 20 to 54 turns (37 on average)."""
    rng = np.random.default_rng(1)
    made = ab.simulate("both-adapt", conversations, turns=27, words=100, seed=1)
    code = pd.factorize(made["conversation"])[0]
    topic = rng.choice(list(TOPICS), conversations, p=np.array([*TOPICS.values()]) / 1319)
    length = 2 * rng.integers(10, 28, conversations)
    return made.assign(topic=topic[code])[made.groupby(code).cumcount() < length[code]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=1319)
    chats = messages(parser.parse_args().conversations)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "chats.parquet")
        chats.to_parquet(path)
        command = [sys.executable, "-m", "accom_bayes.cli", "check", str(path), "--battery"]
        start = time.perf_counter()
        done = subprocess.run(
            [*command, "--json", "--no-cache", "-o", f"{folder}/out"],
            capture_output=True,
            text=True,
            check=True,
        )
        seconds = time.perf_counter() - start
    cpu = os.times().children_user + os.times().children_system
    result = json.loads(done.stdout)
    # Only REML fits have a d.
    fits = sum(
        row["term"] == "beta1" and row["d"] is not None for name in REFITS for row in result[name]
    )
    print(f"{result['conversations']:,} conversations, {len(chats):,} turns")
    print(
        f"battery: {seconds:.0f} s ({cpu:.0f} s of CPU) for {fits} REML fits and "
        f"the posteriors; {len(result['not_run'])} analyses not run"
    )

    table = ab.similarities(ab.read(chats), baseline="paper").query("direction == 'user'")
    equation_one(table.head(2000))  # imports statsmodels
    times, found = [], []
    for mixedlm in (True, False):
        start = time.process_time()
        found.append(equation_one(table, mixedlm=mixedlm).estimates)
        times.append(time.process_time() - start)
    apart = ((found[0]["estimate"] - found[1]["estimate"]) / found[0]["sd"]).abs().max()
    print(
        f"CPU for one fit: mixedlm {times[0]:.2f} s, ours {times[1]:.3f} s "
        f"({times[0] / times[1]:.0f}x), {apart:.0e} standard errors apart"
    )
    peer = fits * times[0]
    print(f"at that rate mixedlm alone would take {peer:.0f} s ({peer / cpu:.1f}x the battery)")


if __name__ == "__main__":
    main()
