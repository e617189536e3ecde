"""How often `accom coordination` finds something in simulated forums whose truth is known.

python benchmarks/coordination_calibration.py [--corpora 100] [SCENARIO ...]
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

from accom_bayes.coordination import Forum, published
from accom_bayes.coordination.exchanges import Exchanges
from accom_bayes.coordination.headline import EVERYONE, fit
from accom_bayes.coordination.model import EFFORT
from accom_bayes.coordination.wording import findings, influenced

# A corpus has one of these in turn, since the sampler takes nearly all the time.
CATEGORIES = ("article", "negation", "we")
SCENARIOS = {
    "noise": Forum(),
    "homophily": Forum(homophily=0.6),
    "lengths": Forum(length_coupling=0.6),
    "both-3-categories": Forum(homophily=0.6, length_coupling=0.6, categories=CATEGORIES),
    "equal": Forum(member_accommodation=0.6, moderator_accommodation=0.6, length_coupling=0.6),
    "people-differ": Forum(personal_sd=0.5),
    "planted": Forum(member_accommodation=1.0, length_coupling=0.6),
}


def trial(forum: Forum, seed: int) -> dict[str, float]:
    messages = forum.messages(seed)
    exchanges = Exchanges.of(messages)
    groups = pd.Series(np.where(np.arange(forum.people) < forum.moderators, "moderator", "member"))
    headline = fit(exchanges, groups, rope=0.01, seed=seed, effort=EFFORT)
    adjusted = headline.table("adjusted")
    contrast = findings(headline.table("contrasts"))
    found = {
        "accommodation": findings(adjusted[adjusted["direction"] == EVERYONE]).any(),
        "influence": bool(influenced(headline.table("influence"))),
        "groups differ": contrast.any(),
    }
    found["any"] = any(found.values())
    found["members follow more"] = (contrast > 0).any()

    # The interval of each direction against the planted log odds, in the same units.
    first = adjusted[adjusted["category"] == adjusted["category"][0]].set_index("direction")
    for name, direction, truth in (
        ("members", "member answering moderator", forum.member_accommodation),
        ("moderators", "moderator answering member", forum.moderator_accommodation),
    ):
        row = first.loc[direction, ["estimate", "lower", "upper"]] / first["scale"][EVERYONE]
        found[f"{name}: log odds"] = row["estimate"]
        found[f"{name}: covered"] = row["lower"] <= truth <= row["upper"]

    rng, counts = np.random.default_rng(seed), published.Counts.of(exchanges, 10)
    scores = published.accommodation(counts, published.one_order(counts, rng), forum.categories)
    imbalance = published.imbalance(counts, forum.categories, rng).iloc[0]
    found["published accommodation"] = scores["p_value"][0] < 0.05
    found["published influence"] = 2 * stats.t.sf(imbalance["t"], imbalance["dyads"] - 1) < 0.05
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", choices=list(SCENARIOS))
    parser.add_argument("--corpora", type=int, default=100)
    args = parser.parse_args()
    for name in args.scenarios or SCENARIOS:
        forum, rows = SCENARIOS[name], []
        first_seed = 100_000 * (1 + list(SCENARIOS).index(name))
        for i in range(args.corpora):
            chosen = CATEGORIES if forum.categories == CATEGORIES else (CATEGORIES[i % 3],)
            rows.append(trial(replace(forum, categories=chosen), first_seed + i))
        means = pd.DataFrame(rows).astype(float).mean().round(2)
        print(f"{name}, {args.corpora} corpora\n{means.to_string()}\n", flush=True)


if __name__ == "__main__":
    main()
