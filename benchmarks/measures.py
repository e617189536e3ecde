"""False alarms of every measure, category and form choice, between spliced strangers.

    python benchmarks/measures.py --data FOLDER --log measures.jsonl

Each corpus is one line of the log, so a stopped run resumes.
"""

import argparse
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from zlib import crc32

import numpy as np
import pandas as pd
from calibration import EFFORT, REAL, TERMS, read_log, real, run

import accom_bayes as ab
from accom_bayes.analysis import Analysis
from accom_bayes.bayes.spec import load_spec, score_spec
from accom_bayes.features.forms import form_choices
from accom_bayes.features.reader import Reader
from accom_bayes.measures import MEASURES
from accom_bayes.pairs import Turns
from accom_bayes.pairs.saved import by_measure
from accom_bayes.plan import Plan
from accom_bayes.questions.forms import TERM, form_choice
from accom_bayes.simulation.splice import splice
from accom_bayes.verdict import CLEAR

POOL, LONGEST, SIZE = 150, 30, 40  # conversations measured, turns of each, and those in a corpus
WHOLE = [name for name in MEASURES if name not in ("cosine", "jaccard")]
CASES = {name: {"measure": name} for name in (*WHOLE, "categories", "formatting:each")}
CASES["words, content"] = {"measure": "words", "content_words": True}
APART = "meaning, true partners apart"
CASES[APART] = CASES["meaning"]
SAME_UPTAKE = ("lsm", "rlsm")  # as cosine's


@cache
def pool(name: str, data: Path) -> Analysis:
    """A part of the corpus, since parsing and embedding are slow."""
    corpus, turns = real(name, data)
    english = np.unique(turns.conversation[turns.usable])
    chosen = np.random.default_rng(0).choice(english, POOL, replace=False)
    rows = np.isin(turns.conversation, chosen) & (turns.position < LONGEST)
    sides = np.where(turns.direction.codes == 0, "user", "assistant")
    columns = {"conversation": turns.conversation[rows], "role": sides[rows]}
    texts = corpus.texts(rows).to_list()
    return Analysis(ab.read(pd.DataFrame(columns | {"text": texts})), Plan())


@cache
def measured(name: str, data: Path, case: str) -> Turns:
    slow = "cache_vectors" in MEASURES.get(CASES[case]["measure"], MEASURES["cosine"]).options
    return pool(name, data).vary(**CASES[case], cache_vectors=slow).turns


@cache
def choosing(name: str, data: Path) -> Turns:
    """Turns whose features are their choices of form, so that splicing moves those."""
    corpus, turns = real(name, data)
    choices = form_choices(Reader(corpus))[0].reshape(len(turns.turn), -1)
    return replace(turns, measured=replace(turns.features, values=choices))


def strangers(turns: Turns, size: int, seed: int) -> Turns:
    turns = splice(turns, rng := np.random.default_rng(seed))
    chosen = rng.choice(np.unique(turns.conversation[turns.usable]), size, replace=False)
    return replace(turns, usable=turns.usable & np.isin(turns.conversation, chosen))


def apart(turns: Turns, size: int, seed: int) -> Turns:
    """Without any conversation that holds another's true partner, who would be no stranger."""
    numbered = replace(turns.features, values=turns.conversation)
    both = (turns, replace(turns, measured=numbered))
    turns, whose = (splice(each, np.random.default_rng(seed)) for each in both)
    rows = np.random.default_rng([seed, 1]).permutation(np.flatnonzero(turns.position == 1))
    chosen: dict[int, int] = {}
    for host, guest in zip(turns.conversation[rows], whose.features.values[rows], strict=True):
        if len(chosen) < size and not {host, guest} & {*chosen, *chosen.values()}:
            chosen[host] = guest
    return replace(turns, usable=turns.usable & np.isin(turns.conversation, list(chosen)))


def fits(name: str, data: Path, case: str, seed: int) -> list[pd.DataFrame]:
    turns = (apart if case == APART else strangers)(measured(name, data, case), SIZE, seed)
    specs = [load_spec("paired"), score_spec("uptake"), score_spec("net_uptake")]
    found = []
    for measure, table in by_measure(
        ab.similarities(turns, measure=CASES[case]["measure"])
    ).items():
        for offset, spec in enumerate(specs[: 1 if case in (*SAME_UPTAKE, APART) else 3]):
            try:
                fit = ab.Model(table, spec).fit(seed + offset, uptake=False, **EFFORT)
            except ab.AccomError:
                continue
            found.append(fit.summary().assign(case=case, measure=measure))
    return found


def forms(name: str, data: Path, seed: int) -> list[pd.DataFrame]:
    found = []
    for size in (SIZE, 500):
        turns = strangers(choosing(name, data), size, seed)
        choices = turns.features.values.reshape(len(turns.turn), 2, -1)
        analysis = Analysis(turns, Plan(seed=seed, effort=EFFORT))
        try:
            result = form_choice(analysis, turns, choices, [*map(str, range(choices.shape[-1]))])
        except ab.AccomError:
            continue
        found.append(result.estimates.assign(case=f"form choice, {size}", measure=TERM))
        any_set = result.forms.reindex(columns=["verdict"])["verdict"].isin(CLEAR).any()
        row = {"term": "any set", "verdict": CLEAR[0] if any_set else "", "direction": "either"}
        found.append(pd.DataFrame([row]).assign(case=f"form choice, {size}", measure=TERM))
    return found


def trial(job: tuple[int, str, str, Path]) -> dict:
    number, name, case, data = job
    seed = crc32(f"{name} {case} {number}".encode()) // 2
    found = forms(name, data, seed) if case == TERM else fits(name, data, case, seed)
    kept = ["case", "measure", "direction", "term", "estimate", "sd", "verdict"]
    rows = pd.concat([pd.DataFrame(columns=kept), *found])[kept].to_dict("records")
    return {"number": number, "corpus": name, "job": case, "rows": rows}


def report(records: list[dict]) -> str:
    rows = pd.json_normalize(records, "rows", ["corpus"])
    rows["missed"] = 100.0 * rows["verdict"].isin(CLEAR)
    table = rows.pivot_table("missed", "case", "term", sort=False)
    table = table.reindex(columns=[*TERMS, TERM, "any set"]).round(1).astype(object).fillna("")
    table["verdicts"] = rows.groupby("case").size()
    lines = [["measure", *table], ["---"] * (1 + table.shape[1]), *table.itertuples()]
    said = ["| " + " | ".join(map(str, line)) + " |" for line in lines]
    parts = rows[rows["case"].isin(["categories", "formatting:each"])].groupby("measure")["missed"]
    said.append(f"\nOne by one: {parts.mean().round(1).to_dict()}.")
    said.append(f"By corpus: {rows.groupby('corpus')['missed'].mean().round(1).to_dict()}.")
    return "\n".join([*said, f"In all: {rows['missed'].mean():.1f}% of {len(rows):,}."])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--data", type=Path, help="the folder with the three real corpora")
    parser.add_argument("--cases", nargs="+", choices=[*CASES, TERM], default=[*CASES, TERM])
    parser.add_argument("--corpora", type=int, default=40, help="of each; 0 only prints the table")
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    done = {(r["number"], r["corpus"], r["job"]) for r in read_log(args.log)}
    jobs = [job for job in product(range(args.corpora), REAL, args.cases) if job not in done]
    print(report(run(trial, [(*job, args.data) for job in jobs], args)))


if __name__ == "__main__":
    main()
