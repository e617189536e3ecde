"""Is the collapsed engine's posterior the right one, and are its widths right on real chats?

    python benchmarks/sbc.py ranks [--fits 300] [--levels nested|crossed]
    python benchmarks/sbc.py widths data/wildchat.jsonl.gz [--lexicon FILE]
    python benchmarks/sbc.py clusters

`ranks` is simulation-based calibration: draw parameters from the prior and data from them, with
none of the package's code, and see whether the truth's rank among posterior draws is uniform.
`widths` sets posterior sds beside least-squares errors clustered by conversation.
`clusters` counts how often the bootstrap's 95% interval misses the mean of 10 clusters.
"""

import argparse
import sys
from itertools import product

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from scipy import stats

import accom_bayes as ab
from accom_bayes.bayes.posterior import Posterior
from accom_bayes.errors import ConvergenceError
from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.regression import Regression
from accom_bayes.pairs.gaps import centre_turns, gaps
from accom_bayes.plan import Effort

CONVERSATIONS, TURNS, RANKS, BINS = 25, 6, 100, 10
SIDES = np.array(["user", "model"])
PRIORS = {
    "direction": {"dist": "Normal", "mu": 0, "sigma": 0.1},
    "direction:turn_c": {"dist": "Normal", "mu": 0, "sigma": 0.02},
    "sigma_direction": {"dist": "Normal", "mu": -2, "sigma": 0.4},
    "direction|conversation": {"dist": "HalfNormal", "sigma": 0.1},
    "direction:turn_c|conversation": {"dist": "HalfNormal", "sigma": 0.02},
}
BOTH = "0 + direction + direction:turn_c"
FORMULA = f"gap ~ {BOTH} + ({BOTH} | conversation)"
MORE, GROUPS = {"direction|team": {"dist": "HalfNormal", "sigma": 0.1}}, 8


def simulate(rng, levels):
    """True values by name, and a long table with a fifth of its pairs missing.

    With `levels`, each `team` has effects too: of whole conversations, or of any pairs.
    """
    truth = {}
    for name, prior in (PRIORS | (MORE if levels else {})).items():
        value = rng.normal(prior.get("mu", 0), prior["sigma"], 2)
        truth |= {f"{name}_sigma": abs(value)} if "|" in name else {name: value}
    beta1, beta3, log_sigma, *sds = truth.values()
    scatter = stats.wishart(5, np.eye(4)).rvs(random_state=rng)  # its correlations are LKJ(1)
    correlation = scatter / np.sqrt(np.outer(np.diag(scatter), np.diag(scatter)))
    u = rng.multivariate_normal(np.zeros(4), correlation, CONVERSATIONS) * np.concatenate(sds[:2])

    grid = np.indices((CONVERSATIONS, 2, TURNS)).reshape(3, -1)
    chat, side, turn = grid[:, rng.random(grid.shape[1]) < 0.8]
    centred = np.zeros(len(turn))
    for voice in np.unique(2 * chat + side):  # within a conversation
        rows = np.flatnonzero(2 * chat + side == voice)[:-1]
        rows = rows[turn[rows] > 0]  # as in beta3, without its last pair and turn 0
        centred[rows] = turn[rows] - turn[rows].sum() / max(len(rows), 1)
    mean = beta1[side] + u[chat, side] + (beta3[side] + u[chat, 2 + side]) * centred
    pairs = pd.DataFrame({"conversation": chat, "direction": SIDES[side], "turn": turn})
    pairs = pairs.assign(pair=pairs.index, measure="cosine")
    r = truth["residual_correlation"] = rng.uniform(-1, 1, 1)
    noise = rng.multivariate_normal([0, 0], [[1, *r], [*r, 1]], (CONVERSATIONS, TURNS))
    gap = mean + np.exp(log_sigma[side]) * noise[chat, turn, side]
    truth |= {"correlation": correlation[np.tril_indices(4, -1)], "own effect": u[chat[0]]}
    if levels:
        team = chat % GROUPS if levels == "nested" else rng.integers(GROUPS, size=len(chat))
        r = rng.uniform(-1, 1)
        v = rng.multivariate_normal([0, 0], [[1, r], [r, 1]], GROUPS) * sds[2]
        pairs, gap = pairs.assign(team=team), gap + v[team, side]
        truth |= {"correlation": np.r_[truth["correlation"], r], "team's effect": v[team[0]]}
    own = pairs.assign(is_within=1, similarity=gap)
    return truth, pd.concat([own, pairs.assign(is_within=0, similarity=0.0)], ignore_index=True)


def ranks(args):
    by_fit = []
    for seed in range(args.fits):
        rng = np.random.default_rng(seed)
        truth, table = simulate(rng, args.levels)
        more = {"formula": f"{FORMULA} + (0 + direction | team)", "priors": PRIORS | MORE}
        model = ab.Model(table, **(more if args.levels else {"priors": PRIORS}))
        try:
            posterior = Posterior.sampled(model, seed, Effort(draws=500)).thinned(RANKS - 1)
        except ConvergenceError:  # a user is given no posterior either
            continue
        draws = {
            name: variable.values.reshape(RANKS - 1, -1) for name, variable in posterior.items()
        }
        effects = {f: u[:, 0] for f, u in model.backend.effects(posterior, "mu", rng).items()}
        draws |= {"own effect": effects["conversation"], "team's effect": effects.get("team")}
        by_fit.append(
            {
                f"{name}[{i}]": rank
                for name, value in truth.items()
                for i, rank in enumerate((draws[name] < value).sum(axis=0))
            }
        )
    true_ranks = pd.DataFrame(by_fit)
    counts = true_ranks.apply(lambda rank: np.bincount(rank * BINS // RANKS, minlength=BINS)).T
    counts["p"] = stats.chisquare(counts, axis=1).pvalue
    print(counts.round(3).to_string())
    least, inside = counts["p"].min(), true_ranks.stack().between(5, RANKS - 6).mean()
    print(f"{len(by_fit)} of {args.fits} fits converged.")
    print(f"Least of {len(counts)} p-values for uniform ranks: {least:.3f}.")
    print(f"90% intervals held the truth {inside:.1%} of the time.")
    return least * len(counts) > 0.01


def widths(args):
    table = ab.similarities(ab.read(args.corpus), lexicon=args.lexicon)
    pairs = centre_turns(gaps(table))
    ols = smf.ols("gap ~ 0 + direction + direction:turn_c", pairs)
    ols = ols.fit(cov_type="cluster", cov_kwds={"groups": pairs["cluster"]})
    first, second = pairs["direction"].cat.categories
    sides = {first: [1, 0], second: [0, 1], f"{second} - {first}": [-1, 1]}
    errors = ols.t_test(np.kron(np.eye(2), [*sides.values()])).sd
    rows = pd.MultiIndex.from_product([["beta1", "beta3"], sides])
    ratios = pd.DataFrame({"clustered error": errors}, rows)
    models = {"paired": {}, "uncorrelated": {"correlated": False}, "joint": {"spec": "joint"}}
    for name, options in models.items():
        fit = ab.Model(table, **options).fit(seed=1, uptake=False)
        draws = [fit.draws(first), fit.draws(second), fit.contrast(second, first).draws]
        ratios[name] = [d[term].std() for term in ("beta1", "beta3") for d in draws] / errors
    print(f"Posterior sd as a multiple of that error, {pairs['cluster'].nunique()} conversations:")
    print(ratios.round(dict.fromkeys(models, 2)).to_string())
    return (abs(ratios[["paired", "joint"]] - 1) <= 0.15).all(axis=None)


def clusters(args):
    rng, bootstrap = np.random.default_rng(1), Bootstrap(1)
    mean = Regression("mean", "y", varying="intercepts")
    effects = {
        "normal": lambda: rng.normal(size=10),
        "t, 3 degrees of freedom": lambda: rng.standard_t(3, 10),
        "exponential": lambda: rng.exponential(size=10) - 1,
    }
    sizes = {"equal": np.full(10, 20), "5 to 80 rows": np.geomspace(5, 80, 10).astype(int)}
    for (shape, effect), (balance, size) in product(effects.items(), sizes.items()):
        cluster, misses = np.repeat(np.arange(10), size), 0
        for _ in range(args.studies):
            y = effect()[cluster] + rng.normal(size=len(cluster))
            draws = mean.draws(pd.DataFrame({"cluster": cluster, "y": y}), bootstrap)
            misses += np.quantile(draws, [0.025, 0.975]).prod() > 0
        print(f"{shape}; {balance}: {misses / args.studies:.1%} miss")
    return True


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("ranks")
    command.add_argument("--fits", type=int, default=300)
    command.add_argument("--levels", choices=("nested", "crossed"))
    command.set_defaults(run=ranks)
    command = commands.add_parser("widths")
    command.add_argument("corpus")
    command.add_argument("--lexicon")
    command.set_defaults(run=widths)
    command = commands.add_parser("clusters")
    command.add_argument("--studies", type=int, default=2000)
    command.set_defaults(run=clusters)
    args = parser.parse_args()
    sys.exit(None if args.run(args) else "The target is missed.")
