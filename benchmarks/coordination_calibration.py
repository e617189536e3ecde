"""How often `accom coordination` finds something in simulated forums whose truth is known.

    python benchmarks/coordination_calibration.py [--corpora N] [--log FILE] [SCENARIO ...]

The sampler takes nearly all the time, so each corpus gets one posterior: the headline, which pools
the 14 dimensions, or in `one-dimension` each dimension in turn. The influence test covers them all.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from accom_bayes.coordination import Forum, published
from accom_bayes.coordination.exchanges import Exchanges
from accom_bayes.coordination.headline import fit
from accom_bayes.coordination.model import EFFORT
from accom_bayes.coordination.posterior import ALL, EVERYONE
from accom_bayes.coordination.wording import SEARCH_LEVEL, findings
from accom_bayes.errors import ConvergenceError
from accom_bayes.verdict import CLEAR, POSITIVE

CONFOUNDED = Forum(homophily=0.6, length_coupling=0.6)
SCENARIOS = {
    "noise": (Forum(), 100),
    "homophily": (Forum(homophily=0.6), 100),
    "lengths": (Forum(length_coupling=0.6), 100),
    "one-dimension": (CONFOUNDED, 100),
    "equal": (CONFOUNDED.but(member_accommodation=0.3, moderator_accommodation=0.3), 50),
    "planted": (CONFOUNDED.but(member_accommodation=0.3), 50),
}


def trial(scenario: str, number: int) -> dict[str, float]:
    forum, seed = SCENARIOS[scenario][0], 100_000 * (1 + list(SCENARIOS).index(scenario)) + number
    turn = forum.categories[number % len(forum.categories)]
    main = ALL
    if scenario == "one-dimension":
        forum, main = forum.but(categories=(turn,)), turn
    exchanges = Exchanges.of(forum.messages(seed))
    groups = pd.Series(np.where(np.arange(forum.people) < forum.moderators, "moderator", "member"))
    try:
        headline = fit(exchanges, groups, rope=0.01, seed=seed, effort=EFFORT, only=main)
    except ConvergenceError:
        return {"converged": False}
    adjusted = headline.table("adjusted").loc[lambda table: table["category"] == main]
    contrast = findings(headline.table("contrasts"))
    found = {
        "converged": True,
        "accommodation": findings(adjusted[adjusted["direction"] == EVERYONE]).isin(CLEAR).any(),
        "influence": min(headline.influence_p.values()) <= SEARCH_LEVEL,
    }
    found["either"] = found["accommodation"] or found["influence"]
    found |= {
        "groups differ": contrast.isin(CLEAR).any(),
        "members follow more": (contrast == POSITIVE).any(),
    }

    # The interval of each direction against the planted log odds, in the same units.
    rows = adjusted.set_index("direction")
    for name, direction, truth in (
        ("members", "member answering moderator", forum.member_accommodation),
        ("moderators", "moderator answering member", forum.moderator_accommodation),
    ):
        row = rows.loc[direction, ["estimate", "lower", "upper"]] / rows["scale"][EVERYONE]
        found[f"{name}: log odds"] = row["estimate"]
        found[f"{name}: covered"] = row["lower"] <= truth <= row["upper"]
    return found | as_published(exchanges, turn, np.random.default_rng(seed))


def as_published(exchanges: Exchanges, category: str, rng: np.random.Generator) -> dict[str, bool]:
    """Whether the paper's two t-tests reject at 5%, in one dimension."""
    names, counts = exchanges.messages.categories, published.Counts.of(exchanges, 10)
    at = names.index(category)
    scores = published.accommodation(counts, published.one_order(counts, rng), names).iloc[at]
    imbalance = published.imbalance(counts, names, rng).iloc[at]
    return {
        "published accommodation": scores["p_value"] < 0.05,
        "published influence": 2 * stats.t.sf(imbalance["t"], imbalance["dyads"] - 1) < 0.05,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", choices=list(SCENARIOS))
    parser.add_argument("--corpora", type=int, help="in each scenario (100 nulls, 50 others)")
    parser.add_argument("--log", type=Path, help="keep each trial here, and resume from it")
    args = parser.parse_args()
    lines = args.log.read_text().splitlines() if args.log and args.log.exists() else []
    done = {(scenario, number): row for scenario, number, row in map(json.loads, lines)}
    columns = {}
    for name in args.scenarios or SCENARIOS:
        keys = [(name, number) for number in range(args.corpora or SCENARIOS[name][1])]
        for key in (key for key in keys if key not in done):
            done[key] = {what: float(value) for what, value in trial(*key).items()}
            if args.log:
                with args.log.open("a") as log:
                    print(json.dumps([*key, done[key]]), file=log)
        columns[name] = {"corpora": len(keys), **pd.DataFrame([done[key] for key in keys]).mean()}
    print(pd.DataFrame(columns).round(3).to_string())


if __name__ == "__main__":
    main()
