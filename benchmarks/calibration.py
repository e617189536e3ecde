"""How often the default fit makes a claim that is false of a world with a known truth.

    python benchmarks/calibration.py --data FOLDER --log calibration.jsonl

Each corpus is one line of the log, so a stopped run resumes and several can share the work.
"""

import argparse
import json
from collections.abc import Callable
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
from accom_bayes.analysis import Analysis
from accom_bayes.bayes.spec import load_spec, score_spec
from accom_bayes.pairs import Turns
from accom_bayes.pairs.clustered import clustered
from accom_bayes.pairs.gaps import centre_turns, gaps
from accom_bayes.pairs.pairs import Pairs
from accom_bayes.plan import Plan
from accom_bayes.simulation.counts import simulate_turns
from accom_bayes.simulation.splice import splice
from accom_bayes.simulation.text import cut_monologues
from accom_bayes.simulation.worlds import WORLDS
from accom_bayes.verdict import CLEAR, grades

REAL = {
    "wildchat": ("wildchat.jsonl.gz", {}),
    "switchboard": ("switchboard.tar.gz", {}),
    "persuasion": ("persuasion.csv.gz", {"conversation": "B2", "role": "B4", "text": "Unit"}),
}
MONOLOGUE = "wildchat-monologue"
# In these every term is truly zero.
NULL = ("nothing", "drift", "lengths", "heavy-users", "two-tasks", "repeated-dyads", *REAL)
# In these partners are alike, or unlike, so beta1 is not zero. Each names the side that follows.
ALIKE = {
    **dict.fromkeys(["shared-style", "early-endings", "farewells", "quoting", "mirror"]),
    **dict.fromkeys(["topic", "quick-topic", "monologue", MONOLOGUE]),
    **dict.fromkeys(["script", "user-leads-topic", "topic-model-follows"], "model"),
    **{"mirror-model-follows": "model", "model-adapts": "model", "user-adapts": "user"},
}
TERMS = ("beta1", "beta3", "uptake", "net_uptake")
# Half the default draws. A fit that they leave unconverged is sampled again, as any is.
EFFORT = {"chains": 2, "draws": 1000, "tune": 200}
UNEQUAL_WORDS = 39  # which gives turns of 15 and 100 words


def measured(read: ab.Corpus) -> Turns:
    return Analysis(read, Plan()).turns


@cache
def real(name: str, data: Path) -> tuple[ab.Corpus, Turns]:
    file, columns = REAL[name]
    read = ab.read(data / file, columns=columns)
    turns = measured(read)
    english = np.asarray(turns.conversations["language"] == "en")[turns.conversation]
    return read, replace(turns, usable=turns.usable & english)


@cache
def answers(data: Path) -> pd.Series:
    """All that the model wrote in each English conversation, code and all."""
    read, turns = real("wildchat", data)
    rows = turns.usable & (turns.direction == "model")
    texts = pd.Series(read.texts(rows).to_list())
    return texts.groupby(turns.conversation[rows]).agg("\n".join)


def corpus(world: str, size: int, seed: int, data: Path) -> Turns:
    rng = np.random.default_rng(seed)
    if world in WORLDS:
        words = UNEQUAL_WORDS if WORLDS[world].longer > 1 else 30
        if WORLDS[world].quoting:
            return measured(ab.read(ab.simulate(world, size, words=words, seed=seed)))
        return simulate_turns(WORLDS[world], size, words=words, seed=seed)
    if world == MONOLOGUE:
        texts = answers(data).sample(size, random_state=rng)
        return measured(ab.read(cut_monologues(texts, seed=seed)))
    turns = splice(real(world, data)[1], rng)
    paired = Pairs.planned(turns, Plan()).reply
    chosen = rng.choice(np.unique(turns.conversation[paired]), size, replace=False)
    return replace(turns, usable=turns.usable & np.isin(turns.conversation, chosen))


def trial(job: tuple[int, str, int, Path]) -> dict:
    """The default fit's models and seeds, but for those that no claim in this world rests on."""
    number, world, size, data = job
    seed = crc32(f"{world} {size} {number}".encode()) // 2
    turns = corpus(world, size, seed, data)
    table = ab.similarities(turns, within="task" if world == "two-tasks" else None)
    specs = {1: score_spec("uptake"), 3: score_spec("net_uptake")}
    if world in (*NULL, "early-endings"):
        specs[0] = load_spec("paired")
    found, record = [], {"world": world, "size": size, "number": number}
    for offset, spec in specs.items():
        try:
            fit = ab.Model(table, spec).fit(seed + offset, uptake=False, **EFFORT)
            found.append(fit.summary().assign(baseline="matched"))
        except ab.AccomError as error:
            record["declined"] = str(error)
    if not found:
        return record | {"rows": [], "claims": []}
    record["claims"] = grades(pd.concat(found)).reset_index().to_dict("records")
    if 0 in specs:
        pairs = gaps(
            Analysis(turns, Plan(baseline="paper", seed=seed, uptake=False, placebo=False)).table
        )
        found.append(clustered(centre_turns(pairs, pooled=True)).assign(baseline="paper"))
    kept = ["baseline", "direction", "term", "estimate", "sd", "lower", "upper", "verdict"]
    return record | {"rows": pd.concat(found)[kept].to_dict("records")}


def read_log(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def run(trial: Callable[[tuple], dict], jobs: list[tuple], args: argparse.Namespace) -> list[dict]:
    """Add each job's record to the log, and give all that it then holds."""
    with ProcessPoolExecutor(args.jobs) as pool, args.log.open("a") as log:
        for record in pool.map(trial, jobs):
            print(json.dumps(record), file=log, flush=True)
    return read_log(args.log)


def markdown(table: pd.DataFrame) -> str:
    lines = [[table.index.name, *table], ["---"] * (1 + table.shape[1]), *table.itertuples()]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines) + "\n"


def report(records: list[dict]) -> str:
    keys = ["world", "size", "column", "direction"]
    rows = pd.json_normalize(records, "rows", ["world", "size"])
    ours = rows["baseline"] == "matched"
    rows["column"] = rows["term"].where(ours, "`paper` " + rows["term"])
    rows["missed"] = rows["verdict"].isin(CLEAR).where(ours, rows["lower"] * rows["upper"] > 0)
    ending = (rows["world"] == "early-endings") & (rows["term"] == "beta3")
    null = rows[rows["world"].isin(NULL) | ending].astype({"missed": float})
    null = null.sort_values(
        "column", key=lambda c: c.map({t: i for i, t in enumerate(TERMS)}), kind="stable"
    )
    said = []
    for by in ("size", "world"):
        rates = 100 * null.pivot_table("missed", by, "column", sort=False)
        table = rates.round(1).astype(object).fillna("").sort_index()
        said.append(markdown(table.assign(verdicts=null[ours[null.index]].groupby(by).size())))

    claims = pd.json_normalize(records, "claims", ["world", "size"])
    long = claims.melt(["world", "size", "direction"], ["tracks", "follows"], "column")
    shares = long[long["world"].isin(ALIKE)].groupby(keys, sort=False)["value"].mean()
    cells = shares.groupby(level=[0, 1, 2]).agg(lambda r: " / ".join(f"{100 * v:.0f}" for v in r))
    table = cells.unstack(["column", "size"]).reindex(list(ALIKE)).dropna(how="all")
    table = table.sort_index(axis=1, ascending=[False, True])
    said.append(markdown(table.set_axis([f"{c}, {size}" for c, size in table], axis=1)))

    counts = null[ours[null.index]].groupby(keys)["missed"].agg(["sum", "size"])
    chance = pd.Series(binom.sf(counts["sum"] - 1, counts["size"], 0.05), counts.index)
    if len(chance):
        worst = chance.idxmin()
        said.append(
            f"Highest of {len(counts)} cells: {' '.join(map(str, worst))}, "
            f"{counts['sum'][worst]:.0f} of {counts['size'][worst]}. At a true 5%, some cell is "
            f"that high with probability {1 - (1 - chance.min()) ** len(counts):.2f}."
        )
    idle = claims[claims["direction"] != claims["world"].map(ALIKE)]
    rates = idle.groupby(["world", "size", "direction"])["follows"].mean()
    said.append(
        f"An idle side follows in {idle['follows'].mean():.1%} of {len(idle):,}; at most in "
        f"{rates.max():.1%} ({' '.join(map(str, rates.idxmax()))})."
    )
    runs = pd.DataFrame(records).reindex(columns=["world", "size", "declined"])
    declined = runs.groupby(["world", "size"])["declined"].count()
    said.append(f"Corpora a cell: at least {runs.value_counts(['world', 'size']).min()}.")
    said.append(f"Declined or not converged: {declined[declined > 0].to_dict() or 'none'}.")
    return "\n".join(said)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--data", type=Path, help="the folder with the three real corpora")
    parser.add_argument("--worlds", nargs="+", choices=[*NULL, *ALIKE])
    parser.add_argument("--sizes", nargs="+", type=int, default=[10, 40, 500])
    parser.add_argument("--corpora", type=int, default=200, help="0 only prints the table")
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    worlds = args.worlds or [w for w in (*NULL, *ALIKE) if args.data or w in WORLDS]
    done = {(r["number"], r["world"], r["size"]) for r in read_log(args.log)}
    every = product(range(args.corpora), worlds, args.sizes)
    jobs = [(number, world, size) for number, world, size in every if size > 10 or world in NULL]
    print(report(run(trial, [(*job, args.data) for job in jobs if job not in done], args)))


if __name__ == "__main__":
    main()
