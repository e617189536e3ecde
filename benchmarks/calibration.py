"""How often the default 95% intervals miss zero where the truth is zero.

    python benchmarks/calibration.py --data FOLDER --log calibration.jsonl

Each corpus is one line of the log, so a stopped run resumes and several can share the work.
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from zlib import crc32

import numpy as np
import pandas as pd
from scipy.stats import binom

import accom_bayes as ab
from accom_bayes.controls.splice import splice
from accom_bayes.controls.worlds import WORLDS, simulate_turns
from accom_bayes.pairs import Turns, long_table, measure_turns
from accom_bayes.pairs.gaps import clustered, gaps

NULL = ("nothing", "drift", "lengths", "heavy-users")
# Partners are alike in these, so only uptake has a true zero: on every side but the one named.
ALIKE = {"shared-style": None, "model-adapts": "model", "user-adapts": "user"}
REAL = {
    "wildchat": ("wildchat.jsonl.gz", {}),
    "switchboard": ("switchboard.tar.gz", {}),
    "persuasion": ("persuasion.csv.gz", {"conversation": "B2", "role": "B4", "text": "Unit"}),
}


@cache
def real(name: str, data: Path) -> Turns:
    file, columns = REAL[name]
    return measure_turns(ab.read(data / file, columns=columns))


def corpus(world: str, size: int, seed: int, data: Path) -> Turns:
    if world in WORLDS:
        return simulate_turns(WORLDS[world], size, seed=seed)
    rng = np.random.default_rng(seed)
    turns = splice(real(world, data), rng)
    replies = turns.replies((1, 10))
    paired = replies[turns.usable[replies] & turns.usable[turns.partner[replies]]]
    chosen = rng.choice(np.unique(turns.conversation[paired]), size, replace=False)
    return replace(turns, usable=turns.usable & np.isin(turns.conversation, chosen))


def trial(job: tuple[int, str, int, Path]) -> dict:
    number, world, size, data = job
    seed = crc32(f"{world} {size} {number}".encode()) // 2
    turns = corpus(world, size, seed, data)
    record = {"world": world, "size": size, "number": number}
    try:
        model = ab.Model(long_table(turns), "uptake" if world in ALIKE else "paired")
        fit = model.fit(seed)
    except ab.AccomError as error:
        return record | {"rows": [], "declined": str(error)}
    record |= {"declined": fit.why_no_uptake} if fit.why_no_uptake else {}
    found = [fit.summary().assign(baseline="matched")]
    if world not in ALIKE:
        table = long_table(turns, baseline="paper", seed=seed, extras=False)
        found.append(clustered(gaps(table)).assign(baseline="paper"))
    kept = ["baseline", "direction", "term", "estimate", "sd", "lower", "upper"]
    return record | {"rows": pd.concat(found)[kept].to_dict("records")}


def read_log(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def report(records: list[dict]) -> str:
    rows = pd.json_normalize(records, "rows", ["world", "size", "number"])
    rows["missed"] = (rows["lower"] > 0) | (rows["upper"] < 0)
    adapts = rows["direction"] == rows["world"].map(ALIKE)
    null, ours = rows[~adapts], rows[~adapts & (rows["baseline"] == "matched")]
    columns = [("matched", t) for t in ("beta1", "beta3", "uptake")]
    columns += [("paper", "beta1"), ("paper", "beta3")]
    cells = null.groupby(["world", "size", "baseline", "term", "direction"], sort=False)["missed"]
    rates = (
        cells.mean()
        .groupby(level=[0, 1, 2, 3])
        .agg(lambda sides: " / ".join(f"{100 * rate:.1f}" for rate in sides))
    )
    corpora = rows.groupby(["world", "size"])["number"].nunique()
    lines = [
        ["world", "conversations", "corpora", "beta1", "beta3", "uptake"]
        + ["`paper` beta1", "`paper` beta3"],
        ["---"] * 8,
    ]
    for world, size in product([*NULL, *ALIKE, *REAL], sorted(set(rows["size"]))):
        if (world, size) in corpora:
            found = [rates.get((world, size, *column), "") for column in columns]
            lines.append([world, size, corpora[world, size], *found])
    for size, part in null.groupby("size"):
        pooled = part.groupby(["baseline", "term"])["missed"].mean()
        lines.append(
            ["**all**", size, "", *(f"{100 * pooled.get(c, np.nan):.1f}" for c in columns)]
        )
    said = ["| " + " | ".join(map(str, line)) + " |" for line in lines] + [""]

    for size, part in ours.groupby("size"):
        said.append(f"Pooled at {size}: {part['missed'].mean():.1%} of {len(part):,} intervals.")
    counts = ours.groupby(["world", "size", "term", "direction"])["missed"].agg(["sum", "size"])
    chance = pd.Series(binom.sf(counts["sum"] - 1, counts["size"], 0.05), counts.index)
    worst = chance.idxmin()
    said.append(
        f"Highest of {len(counts)} cells: {' '.join(map(str, worst))}, {counts['sum'][worst]} of "
        f"{counts['size'][worst]}. At a true 5%, some cell is that high with probability "
        f"{1 - (1 - chance.min()) ** len(counts):.2f}."
    )
    for (world, size), part in rows[adapts].groupby(["world", "size"]):
        named = (part["lower"] > 0).sum()
        said.append(f"{world} at {size}: uptake names that side in {named} of {len(part)}.")
    said.append(f"Declined or not converged: {sum('declined' in r for r in records)}.")
    return "\n".join(said)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--data", type=Path, help="the folder with the three real corpora")
    parser.add_argument("--worlds", nargs="+", choices=[*NULL, *ALIKE, *REAL])
    parser.add_argument("--sizes", nargs="+", type=int, default=[40, 500])
    parser.add_argument("--corpora", type=int, default=200, help="0 only prints the table")
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    worlds = args.worlds or [*NULL, *ALIKE, *(REAL if args.data else ())]
    done = {(r["number"], r["world"], r["size"]) for r in read_log(args.log)}
    jobs = product(range(args.corpora), worlds, args.sizes)
    with ProcessPoolExecutor(args.jobs) as pool, args.log.open("a") as log:
        for record in pool.map(trial, [(*job, args.data) for job in jobs if job not in done]):
            print(json.dumps(record), file=log, flush=True)
    print(report(read_log(args.log)))


if __name__ == "__main__":
    main()
