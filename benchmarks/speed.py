"""Whole processes, each timed beside its yardstick in the same run.

    python benchmarks/speed.py --data FOLDER [--rscript RSCRIPT] [PART ...]

Compiled code is cached by a first run, which is not counted. `release` and `coordination` run
release 0.1.0 from this repository's history, and `lme4` needs R with that package.
"""

import argparse
import io
import os
import subprocess
import sys
import tarfile
import tempfile
from functools import cache
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from scale import measure

import accom_bayes as ab
from accom_bayes.pairs.gaps import centre_turns, gaps
from accom_bayes.pairs.storage import save_table
from accom_bayes.simulation.text import save_messages

RELEASE = "af1de1c"
BOTH = "0 + direction + direction:turn_c"
LME4 = f"lme4::lmer(gap ~ {BOTH} + ({BOTH} | conversation), read.csv('{{}}'))"
ALONE = "import accom_bayes as ab, pandas; ab.Model(pandas.read_parquet('{}')).fit(1, uptake=False)"


@cache
def timed(*command, repeats=3, within=None):
    """Median seconds and peak GB."""
    env = os.environ | ({"PYTHONPATH": str(within)} if within else {})
    runs = [
        measure([*map(str, command)], env=env, cwd=within, stderr=subprocess.DEVNULL)
        for _ in range(repeats + 1)
    ]
    return median(run[0] for run in runs[1:] or runs), max(run[2] for run in runs)


def accom(*arguments, **how):
    return timed(sys.executable, "-m", "accom_bayes.cli", *arguments, "--seed", 1, **how)


def show(what, ours, yardstick, theirs):
    print(
        f"{what}: {ours[0]:.1f} s in {ours[1]:.2f} GB, {ours[0] / theirs[0]:.2f} times "
        f"{yardstick} ({theirs[0]:.1f} s)",
        flush=True,
    )


def released(args):
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=Path(__file__).parents[1])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(args.scratch / RELEASE, filter="data")
    return args.scratch / RELEASE


def lme4(args):
    table, saved = ab.similarities(ab.read(args.wildchat)), args.scratch / "table.parquet"
    save_table(table, saved)
    rows = centre_turns(gaps(table))[["gap", "direction", "turn_c", "conversation"]]
    rows.to_csv(args.scratch / "rows.csv", index=False)
    theirs = timed(args.rscript, "-e", LME4.format(args.scratch / "rows.csv"))
    show("a saved table to beta1", timed(sys.executable, "-c", ALONE.format(saved)), "lme4", theirs)
    show("`accom fit` of it, with the uptakes", accom("fit", saved), "lme4", theirs)


def release(args):
    theirs = accom("fit", args.wildchat, within=released(args))
    show("turns 1-10 from text", accom("fit", args.wildchat, "--turns", "1-10"), "0.1.0", theirs)
    imports = timed(sys.executable, "-c", "import polars, xarray, formulae, numba, nutpie")
    show("importing our libraries alone", imports, "0.1.0", theirs)


def roles(args):
    def meeting(count):
        chats = ab.simulate("both-adapt", 12, turns=51, seed=1)
        place = chats.groupby("conversation").cumcount()
        path = args.scratch / f"{count}.csv"
        role = [f"role{n % count}" for n in place]
        save_messages(chats.assign(role=role, speaker=chats["conversation"] + role), path)
        return accom("fit", path, "--column", "role=role")

    for count in (20, 50):
        show(f"{count} roles, 1,200 pairs", meeting(count), "two roles", meeting(2))


def crossed(args):
    table = ab.similarities(ab.read(args.wildchat, sample=165))
    rng, chats = np.random.default_rng(0), table["pair"].max() + 1
    for count in (12, 300):
        path = args.scratch / f"items{count}.parquet"
        item = pd.Series(rng.integers(count, size=chats)[table["pair"]], table.index).astype(str)
        table.assign(item=item).to_parquet(path)
        formula = f"gap ~ {BOTH} + ({BOTH} | conversation) + (0 + direction | item)"
        what = f"{len(table) // 2:,} pairs crossed with {count} items"
        show(what, accom("fit", path, "--formula", formula), "the default", accom("fit", path))


def bounded(args):
    ours = accom("fit", args.wildchat, "--model", "bounded", repeats=0)
    show("`bounded`, one run", ours, "the default", accom("fit", args.wildchat))


def coordination(args):
    command = ("coordination", args.data / "supreme_court.tar.gz", "--by", "type")
    theirs = accom(*command, repeats=1, within=released(args))
    show("the Supreme Court", accom(*command, repeats=1), "0.1.0", theirs)


def report(args):
    for path in (args.wildchat, args.data / "maptask.csv.gz"):
        ours = accom("report", path, "-o", args.scratch / "report", repeats=1)
        show(f"the report on {path.name}", ours, "the fit", accom("fit", path))


def words(args):
    ours = accom("fit", args.wildchat, "--measure", "words")
    show("`--measure words`", ours, "the default", accom("fit", args.wildchat))


def questions(args):
    fit = accom("fit", args.wildchat)
    show("`dynamics`", accom("dynamics", args.wildchat, repeats=1), "the fit", fit)
    check = accom("compare", args.wildchat, args.wildchat, "--fail-above", 0.02, repeats=1)
    show("a release check of two such logs", check, "the fit of one", fit)


if __name__ == "__main__":
    every = (lme4, release, roles, crossed, bounded, coordination, report, words, questions)
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=list(parts))
    parser.add_argument("--data", type=lambda text: Path(text).resolve(), required=True)
    parser.add_argument("--rscript", default="Rscript")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        args.scratch, args.wildchat = Path(scratch), args.data / "wildchat.jsonl.gz"
        for name in args.parts or parts:
            parts[name](args)
