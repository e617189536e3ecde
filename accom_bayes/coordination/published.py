"""The estimators of Danescu-Niculescu-Mizil, Gamon and Dumais (2011), as published.

Its tests are kept too, and give `p_value`. It has no intervals. Ours come from the bootstrap, with
dyads as clusters and people as a crossed factor, since a person is in many dyads.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from accom_bayes.coordination.exchanges import Exchanges, Messages, dyad_clusters, ratio
from accom_bayes.coordination.tables import TOO_FEW_DYADS, Row, estimates_table
from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.clusters import MIN_CLUSTERS, Sums
from accom_bayes.inference.estimate import BOOTSTRAP, CI_PROB, Estimate, as_family
from accom_bayes.inference.regression import Regression

DYAD_KINDS = ("symmetric", "default", "divergent")
PERMUTATIONS = 199


@dataclass(frozen=True)
class Counts:
    """For each (dyad, direction, category): replies, and those with the category on each side."""

    ends: np.ndarray  # (dyad, 2) people
    replies: np.ndarray
    in_prompt: np.ndarray
    in_reply: np.ndarray
    in_both: np.ndarray
    min_replies: int

    @classmethod
    def of(cls, exchanges: Exchanges, min_replies: int) -> "Counts":
        present = exchanges.messages.present
        x, y = present[exchanges.prompt], present[exchanges.reply]
        replies, in_prompt, in_reply, in_both = (
            exchanges.total(flags).astype(np.int64).reshape(-1, 2, x.shape[1])
            for flags in (np.ones_like(x), x, y, x & y)
        )
        return cls(exchanges.ends, replies, in_prompt, in_reply, in_both, min_replies)

    @property
    def qualifies(self) -> np.ndarray:
        # Equation 8's denominator is never more than equation 7's.
        return self.in_prompt >= self.min_replies

    @property
    def baseline(self) -> np.ndarray:
        """Equation 7."""
        return ratio(self.in_reply, self.replies * self.qualifies, np.nan)

    @property
    def prompted(self) -> np.ndarray:
        """Equation 8."""
        return ratio(self.in_both, self.in_prompt * self.qualifies, np.nan)

    @property
    def accommodation(self) -> np.ndarray:
        """Equation 2, for b answering a and then for a answering b."""
        return self.prompted - self.baseline

    @property
    def influence(self) -> np.ndarray:
        """Equation 4: how much more b accommodates to a than a does to b."""
        both = self.accommodation
        return both[:, 0] - both[:, 1]


def cohesion(messages: Messages, bootstrap: Bootstrap) -> pd.DataFrame:
    """Equations 1, 5 and 6, on every reply whether or not its speakers last.

    The fake turns are every prompt with every reply: the limit of pairing them at random, so that
    nothing depends on a draw. Fisher's test of prompt against reply is exact for that pairing.
    `p_real_vs_fake` is the paper's table, real turns against as many fake ones, and is weaker.
    """
    reply = np.flatnonzero(messages.parent >= 0)
    prompt = messages.parent[reply]
    clusters = dyad_clusters(np.column_stack([messages.person[prompt], messages.person[reply]]))
    rows, estimates = [], []
    for category, present in zip(messages.categories, messages.present.T, strict=True):
        x, y = present[prompt], present[reply]
        table = np.bincount(2 * x + y, minlength=4).reshape(2, 2)
        real, fake = table[1, 1] / len(reply), x.mean() * y.mean()
        hits = np.array([table[1, 1], round(fake * len(reply))])
        row = {
            "category": category,
            "estimate": real - fake,
            "p_value": stats.fisher_exact(table).pvalue,
            "real": real,
            "fake": fake,
            "p_real_vs_fake": stats.fisher_exact([hits, len(reply) - hits]).pvalue,
            "in_prompts": x.mean(),
            "in_replies": y.mean(),
            "method": "Fisher's exact test",
        }
        rows.append(row)
        if clusters["cluster"].max() + 1 < MIN_CLUSTERS:
            row["note"] = TOO_FEW_DYADS
        else:
            draws = _covariance_draws(x, y, clusters, bootstrap)
            estimates.append(Estimate(draws, BOOTSTRAP, {"category": category}))
    details = ["p_value", "real", "fake", "p_real_vs_fake", "in_prompts", "in_replies", "note"]
    return estimates_table(as_family(estimates), ["category"], rows, details)


def _covariance_draws(
    x: np.ndarray, y: np.ndarray, clusters: pd.DataFrame, bootstrap: Bootstrap
) -> np.ndarray:
    """(draw,) values of mean(x y) - mean(x) mean(y), which is real turns less fake ones."""

    def covariance(sums: np.ndarray) -> np.ndarray:
        means = ratio(sums, sums[..., :1, :1])  # [[1, y], [x, x y]]
        return means[..., 1, 1:] - means[..., 1, :1] * means[..., 0, 1:]

    ones = np.ones(len(x))
    sums = Sums.of(clusters, np.column_stack([ones, x]), np.column_stack([ones, y]))
    # A rare category may never chance to be in both messages, and then shows none of its variance.
    if_independent = np.sqrt(x.var() * y.var() / len(x))
    return bootstrap.draws(covariance, sums, lambda parts: parts[..., 0, :1], if_independent)[:, 0]


def one_order(counts: Counts, rng: np.random.Generator) -> np.ndarray:
    """One score a dyad, as the paper's tests take: a random direction if both qualify."""
    both = counts.accommodation
    dyads, side = np.arange(len(both)), rng.integers(2, size=len(both))
    chosen = both[dyads, side]
    return np.where(np.isnan(chosen), both[dyads, 1 - side], chosen)


def accommodation(
    counts: Counts, tested: np.ndarray, categories: tuple[str, ...], bootstrap: Bootstrap
) -> pd.DataFrame:
    """Equation 3 over all ordered pairs that qualify, with the paired t-test on `tested`.

    `tested` is (dyad, category), from `one_order`.
    """
    baseline, prompted, qualifies = counts.baseline, counts.prompted, counts.qualifies
    rows, estimates = [], []
    for column, category in enumerate(categories):
        kept = qualifies[..., column]  # (dyad, direction)
        pairs, dyads = int(kept.sum()), int(kept.any(axis=1).sum())
        row: Row = {"category": category, "pairs": pairs, "pairs_tested": dyads}
        row["pairs_below_threshold"] = int(np.sum(counts.replies[..., column] > 0)) - pairs
        rows.append(row)
        if not pairs:
            row["note"] = f"no pair has {counts.min_replies} replies to prompts that have it"
            continue
        scores = prompted[kept, column] - baseline[kept, column]
        t = _paired_t(_known(tested[:, column]))
        row |= {
            "estimate": scores.mean(),
            "t": t,
            "p_value": 2 * stats.t.sf(abs(t), dyads - 1),
            "baseline": baseline[kept, column].mean(),
            "prompted": prompted[kept, column].mean(),
            "method": "paired t-test",
        }
        by_pair = dyad_clusters(counts.ends[np.nonzero(kept)[0]]).assign(score=scores)
        if (draws := Regression("accommodation", "score").draws(by_pair, bootstrap)) is None:
            row["note"] = TOO_FEW_DYADS
        else:
            estimates.append(Estimate(draws, BOOTSTRAP, {"category": category}))
    details = ["t", "p_value", "baseline", "prompted", "pairs", "pairs_tested"]
    details += ["pairs_below_threshold", "note"]
    return estimates_table(as_family(estimates), ["category"], rows, details)


def comparisons(tested: np.ndarray, categories: tuple[str, ...]) -> pd.DataFrame:
    """Independent t-tests between dimensions, with Holm's correction for their number."""
    samples = {name: _known(column) for name, column in zip(categories, tested.T, strict=True)}
    moments = {
        name: (s.mean(), s.std(ddof=1), len(s))
        for name, s in samples.items()
        if len(s) > 1 and np.ptp(s) > 0
    }
    rows = [
        (a, b, first[0] - second[0], *stats.ttest_ind_from_stats(*first, *second))
        for (a, first), (b, second) in combinations(moments.items(), 2)
    ]
    table = pd.DataFrame(rows, columns=["category", "versus", "difference", "t", "p_value"])
    p = table["p_value"].astype(float).sort_values()
    table["p_holm"] = (p * np.arange(len(p), 0, -1)).cummax().clip(upper=1)
    return table.assign(method="independent t-test")


def imbalance(
    counts: Counts, categories: tuple[str, ...], rng: np.random.Generator
) -> pd.DataFrame:
    """The paper's influence statistic and symmetry shares, each beside what noise alone gives.

    Shuffling a pair's replies among its prompts makes `in_both` hypergeometric.
    """
    rows = []
    for column, category in enumerate(categories):
        mutual = counts.qualifies[..., column].all(axis=1)
        row: Row = {"category": category, "dyads": int(mutual.sum())}
        rows.append(row)
        if not mutual.any():
            continue
        n, prompts, replies, both = (
            count[mutual, :, column]
            for count in (counts.replies, counts.in_prompt, counts.in_reply, counts.in_both)
        )
        shuffled = rng.hypergeometric(replies, n - replies, prompts, (PERMUTATIONS, *n.shape))
        # (version, dyad, direction), where version 0 is real and the others are shuffled.
        scores = np.concatenate([both[None], shuffled]) / prompts - replies / n
        least, most = (pick(scores[..., 0], scores[..., 1]) for pick in (np.minimum, np.maximum))
        values = {"least": least.mean(axis=1), "most": most.mean(axis=1)}
        values["t"] = _paired_t(most - least)
        following = most > 0
        for kind, side in zip(DYAD_KINDS, (1, 0, -1), strict=True):
            hits = np.sum(following & (np.sign(least) == side), axis=1)
            values[kind] = ratio(hits, following.sum(axis=1), np.nan)
        for name, versions in values.items():
            row |= {name: versions[0], f"{name}_shuffled": pd.Series(versions[1:]).mean()}
        row["accommodating"] = int(following[0].sum())
        if np.isfinite(row["t"]):
            low, high = np.nanquantile(values["t"], [(1 - CI_PROB) / 2, (1 + CI_PROB) / 2])
            row |= {"t_shuffled_lower": low, "t_shuffled_upper": high}
            row["p_permutation"] = np.mean(_known(values["t"]) >= row["t"])
    columns = ["category", "dyads", "least", "least_shuffled", "most", "most_shuffled", "t"]
    columns += ["t_shuffled", "t_shuffled_lower", "t_shuffled_upper", "p_permutation"]
    columns += ["accommodating", *(f"{k}{end}" for k in DYAD_KINDS for end in ("", "_shuffled"))]
    return pd.DataFrame(rows, columns=columns).assign(method="paired t-test")


def _known(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]


def _paired_t(differences: np.ndarray) -> Any:
    """Along the last axis; NaN where the differences do not vary."""
    n = differences.shape[-1]
    sd = differences.std(axis=-1) * (np.ptp(differences, axis=-1) > 0)
    return ratio(differences.mean(axis=-1) * np.sqrt(n - 1), sd, np.nan)[()]
