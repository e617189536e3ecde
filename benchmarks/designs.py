"""False alarms and power in each design of study, in worlds with a known truth.

    python benchmarks/designs.py --data FOLDER --log designs.jsonl

Each corpus is one line of the log, so a stopped run resumes.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from zlib import crc32

import numpy as np
import pandas as pd
from calibration import EFFORT, read_log, run

import accom_bayes as ab
from accom_bayes.analysis import Analysis
from accom_bayes.bayes.spec import score_spec
from accom_bayes.pairs import Turns
from accom_bayes.plan import Plan
from accom_bayes.questions.grouping import grouped
from accom_bayes.questions.slopes import slopes
from accom_bayes.simulation.counts import simulate_turns
from accom_bayes.simulation.splice import rotate
from accom_bayes.simulation.worlds import ROLES, WORLDS, World
from accom_bayes.verdict import CLEAR, POSITIVE

TERMS = ["beta1", "beta3", "uptake", "net_uptake"]


def fitted(analysis: Analysis) -> pd.DataFrame:
    """The default fit, but for reversed uptake, on which no claim rests."""
    table, found = analysis.on(analysis.table).vary(uptake=False), []
    for model in (None, score_spec("uptake"), score_spec("net_uptake")):
        found.append(table.vary(model=model).fit.summary())
    return pd.concat(found)


def gaps_alone(analysis: Analysis) -> pd.DataFrame:
    return analysis.vary(uptake=False).fit.summary()


def slope(analysis: Analysis) -> pd.DataFrame:
    return slopes(grouped(analysis, "age"), ["beta1", "uptake", "net_uptake"], analysis.seed)[0]


def coefficient(analysis: Analysis) -> pd.DataFrame:
    """Of a label that is given to conversations at random, in a user's own formula."""
    table = analysis.table.assign(treated=lambda t: t["age"] > 30)
    formula = "gap ~ 0 + direction + direction:treated + (0 + direction | conversation)"
    rows = analysis.on(table).vary(model={"formula": formula}, uptake=False).fit.coefficients()
    rows = rows[rows["term"].str.contains("treated")]
    return rows.assign(direction=["user", "model"], term="beta1")


def echoes(analysis: Analysis) -> pd.DataFrame:
    """Each act's own terms, judged as `--by act` judges them."""
    rows = ab.by_group(analysis, "act").estimates
    planted = (rows["direction"] == "model") & (rows["group"] == "echo")
    return rows.assign(direction=np.where(planted, "model", "user"))


def roles(analysis: Analysis) -> pd.DataFrame:
    """Whether the second role follows the first; and whether any other is said to follow."""
    verdicts = ab.by_role(analysis).estimates.set_index(["direction", "source_role", "term"])
    follows = (verdicts["verdict"].unstack() == POSITIVE).eval("uptake and net_uptake")
    planted = follows.pop((ROLES[1], ROLES[0]))
    verdict = np.where([follows.any(), planted], POSITIVE, "unclear")
    return pd.DataFrame({"direction": ["user", "model"], "term": "net_uptake", "verdict": verdict})


def pooled_roles(analysis: Analysis) -> pd.DataFrame:
    """Each side's turns as ten roles. The `user` row is any one role's; the other, their mean."""
    table = analysis.table
    role = table["direction"].astype(str) + (table["turn"] % 10).astype(str)
    fit = analysis.on(table.assign(direction=role)).vary(uptake=False).fit
    rows = fit.summary()
    rows = rows.loc[rows["verdict"].isin(CLEAR).groupby(rows["term"]).idxmax()]
    return pd.concat([rows.assign(direction="user"), fit.average().assign(direction="model")])


@dataclass(frozen=True)
class Case:
    world: World | str  # or the file of a real corpus
    conversations: int
    turns: int  # a side
    ask: Callable[[Analysis], pd.DataFrame] = fitted
    true: tuple[str, ...] = ()  # the terms that are not zero for the model; the rest are
    unjudged: tuple[str, ...] = ()  # for either side


FOLLOWS = {"true": ("beta1", "uptake", "net_uptake"), "unjudged": ("user beta1", "user net_uptake")}
CASES = {
    **{
        f"one pair, {2 * turns} turns, {name}": Case(WORLDS[name], 1, turns)
        for turns in (100, 250, 1000)
        for name in ("lengths", "own-drift", "common-trend")
    },
    **{
        f"one pair, {2 * turns} turns, follows by 15%": Case(World(model=0.15), 1, turns, **FOLLOWS)
        for turns in (100, 250, 1000)
    },
    "one pair, Eve rotated": Case("formats/eve.cha", 1, 0),
    "six pairs, 60 turns, lengths and drift": Case(replace(WORLDS["lengths"], drift=2), 6, 30),
    "six pairs, 60 turns, follows by 15%": Case(World(model=0.15), 6, 30, **FOLLOWS),
    "one person's 30 chats": Case(World(dyads=1, habit=0.5, wander=0.3), 30, 11),
    "one person's 30 chats, follows by 10%": Case(World(dyads=1, model=0.1), 30, 11, **FOLLOWS),
    "one person's 100 chats and 12 others'": Case(World(heavy=0.9, heavy_users=1), 112, 11),
    "40 uneven chats of up to 400 turns": Case(WORLDS["uneven"], 40, 200),
    "the same, follows by 10%": Case(replace(WORLDS["uneven"], model=0.1), 40, 200, **FOLLOWS),
    "15 people, 8 chats each, a label at random": Case(WORLDS["nested"], 120, 11, coefficient),
    "the same, the label sets following": Case(
        replace(WORLDS["nested"], model=0.2, moderator="age"), 120, 11, coefficient, **FOLLOWS
    ),
    "slope on age, which sets style": Case(WORLDS["aged"], 200, 11, slope),
    "the same, older ones follow": Case(WORLDS["age-moderates"], 200, 11, slope, **FOLLOWS),
    "by act, which sets style and length": Case(WORLDS["acts"], 60, 11, echoes),
    "the same, echoes follow": Case(WORLDS["act-moderates"], 60, 11, echoes, **FOLLOWS),
    "20 pooled roles": Case(WORLDS["lengths"], 12, 50, pooled_roles),
    "meetings with a topic": Case(WORLDS["meeting"], 20, 250, roles),
    "the same, one role follows one": Case(
        WORLDS["meeting-one-follows"], 20, 250, roles, true=("net_uptake",)
    ),
}


@cache
def real(path: Path) -> Turns:
    return Analysis(ab.read(path), Plan()).turns


def trial(job: tuple[int, str, Path]) -> dict:
    number, name, data = job
    case, seed = CASES[name], crc32(f"{name} {number}".encode()) // 2
    if isinstance(case.world, str):
        turns = rotate(real(data / case.world), np.random.default_rng(seed))
    else:
        turns = simulate_turns(case.world, case.conversations, case.turns, seed=seed)
    record = {"case": name, "number": number}
    try:
        rows = case.ask(Analysis(turns, Plan(seed=seed, effort=EFFORT)))
    except ab.AccomError as error:
        return record | {"rows": [], "declined": str(error)}
    kept = rows.filter(["direction", "term", "estimate", "sd", "verdict"])
    return record | {"rows": kept.to_dict("records")}


def report(records: list[dict]) -> str:
    rows = pd.json_normalize(records, "rows", ["case"])
    lines, alarms = [["design and world", *TERMS], ["---"] * (1 + len(TERMS))], []
    for name, case in CASES.items():
        cells = []
        for term in TERMS:
            own = rows[(rows["case"] == name) & (rows["term"] == term)]
            planted = (own["direction"] == "model") & (term in case.true)
            idle = own["verdict"][~planted & (f"user {term}" not in case.unjudged)].isin(CLEAR)
            said = [f"{100 * idle.mean():.1f}"] if len(idle) else []
            if planted.any():
                said.append(f"**{100 * (own['verdict'][planted] == POSITIVE).mean():.0f}**")
            cells.append(" / ".join(said))
            alarms += idle.tolist()
        lines += [[name, *cells]] if any(cells) else []
    runs = pd.DataFrame(records).reindex(columns=["case", "declined"])
    declined = runs.groupby("case")["declined"].count()
    return "\n".join(
        [
            *("| " + " | ".join(line) + " |" for line in lines),
            f"\nFalse alarms: {np.mean(alarms):.1%} of {len(alarms):,}.",
            f"Corpora a row: {sorted(set(runs['case'].value_counts()))}.",
            f"Declined or not converged: {declined[declined > 0].to_dict() or 'none'}.",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--data", type=Path, help="the folder with the real corpora")
    parser.add_argument(
        "--only", nargs="+", default=[""], help="cases whose names have one of these"
    )
    parser.add_argument("--corpora", type=int, default=200, help="0 only prints the table")
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    names = [
        name
        for name, case in CASES.items()
        if any(part in name for part in args.only) and (args.data or isinstance(case.world, World))
    ]
    done = {(r["number"], r["case"]) for r in read_log(args.log)}
    # Power needs less precision than a rate of false alarms does.
    wanted = {name: args.corpora // (2 if CASES[name].true else 1) for name in names}
    every = sorted((number, name) for name in names for number in range(wanted[name]))
    jobs = [(*job, args.data) for job in every if job not in done]
    print(report(run(trial, jobs, args)))


if __name__ == "__main__":
    main()
