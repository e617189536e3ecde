"""Whether the shares of symmetric, default and divergent dyads hold the truth.

python benchmarks/symmetry.py [--corpora N]
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
import pandas as pd

from accom_bayes.coordination import Forum
from accom_bayes.coordination.exchanges import Exchanges
from accom_bayes.coordination.headline import fit
from accom_bayes.coordination.model import EFFORT
from accom_bayes.coordination.posterior import ALL
from accom_bayes.coordination.symmetry import classify

ROPE = 0.01
MEMBERS = Forum(homophily=0.6, length_coupling=0.6, member_accommodation=0.4)
EVERYONE = MEMBERS.but(moderator_accommodation=0.4)
WORLDS = {
    "everyone follows": EVERYONE,
    "everyone, by different amounts": EVERYONE.but(personal_sd=0.2),
    "only members": MEMBERS,
    "only members, roles unknown": MEMBERS,
    "half of the people": EVERYONE.but(idle_people=0.5),
    "half of the dyads": EVERYONE.but(idle_dyads=0.5),
    "a fifth of people diverge": EVERYONE.but(contrary_people=0.2),
}


def trial(job: tuple[str, int]) -> pd.DataFrame:
    world, number = job
    forum, seed = WORLDS[world], 1000 * list(WORLDS).index(world) + number
    messages, lift = forum.with_truth(seed)
    exchanges = Exchanges.of(messages)
    groups = pd.Series(np.where(np.arange(forum.people) < forum.moderators, "moderator", "member"))
    known = None if world.endswith("unknown") else groups
    found = fit(exchanges, known, rope=ROPE, seed=seed, effort=EFFORT, only=ALL)
    theta = np.full(len(exchanges.replies), np.nan)
    theta[exchanges.pair] = lift[exchanges.reply] * found.table("adjusted")["scale"][0]
    theta = pd.DataFrame(theta.reshape(-1, 2)).dropna().to_numpy()
    truth = [kind.mean() for kind in classify(np.sign(theta) * (abs(theta) > ROPE))]
    rows = found.table("symmetry").assign(world=world, truth=truth)
    return rows.assign(covered=rows["truth"].between(rows["lower"] - 1e-9, rows["upper"] + 1e-9))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=int, default=50)
    with ProcessPoolExecutor(2) as pool:
        rows = pd.concat(pool.map(trial, product(WORLDS, range(parser.parse_args().corpora))))
    shares = rows.pivot_table(["truth", "estimate", "covered"], "world", "kind", sort=False)
    print((100 * shares).round().to_string())
    print(f"95% intervals held the truth {rows['covered'].mean():.1%} of the time.")
