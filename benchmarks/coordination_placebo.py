"""A real corpus in which no one can have accommodated: does `accom coordination` stay quiet?

    python benchmarks/coordination_placebo.py CORPUS [--shuffles 5]

Each person's messages swap their words with that person's other messages of nearly the same length
(within about 8%). Lengths, habits and who answers whom all stay.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

import accom_bayes as ab
from accom_bayes.analysis import Analysis
from accom_bayes.coordination.analysis import LEXICON, marked
from accom_bayes.coordination.exchanges import Exchanges, Messages
from accom_bayes.coordination.headline import fit
from accom_bayes.coordination.model import EFFORT
from accom_bayes.coordination.posterior import ALL
from accom_bayes.coordination.published import Counts
from accom_bayes.plan import Plan


def shuffled(messages: Messages, seed: int) -> Messages:
    alike = np.round(12 * np.log1p(messages.tokens)), messages.person
    luck = np.random.default_rng(seed).random(len(messages.person))
    present = messages.present.copy()
    present[np.lexsort((luck, *alike))] = messages.present[np.lexsort(alike)]
    return replace(messages, present=present)


def measure(messages: Messages) -> dict[str, float]:
    exchanges = Exchanges.of(messages)
    headline = fit(exchanges, None, rope=0.01, seed=0, effort=EFFORT, only=ALL)
    by_category = np.nanmean(Counts.of(exchanges, 10).accommodation, axis=(0, 1))
    return {
        "published": np.nanmean(by_category),
        **headline.table("adjusted").loc[0, ["estimate", "lower", "upper"]],
        "influence p": min(headline.influence_p.values()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--shuffles", type=int, default=5)
    args = parser.parse_args()
    messages, _ = marked(Analysis(ab.read(args.corpus), Plan(lexicon=LEXICON, uptake=False)), None)
    rows = {"real": measure(messages)}
    rows |= {f"shuffle {seed}": measure(shuffled(messages, seed)) for seed in range(args.shuffles)}
    print(pd.DataFrame(rows).T.round(4).to_string())


if __name__ == "__main__":
    main()
