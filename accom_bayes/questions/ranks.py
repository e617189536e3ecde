"""Groups in order of each term, with each one's probability of being the highest."""

from dataclasses import replace

import numpy as np
import pandas as pd

from accom_bayes.bayes.contrasts import CONTRASTED
from accom_bayes.inference.estimate import Estimate, on_one_axis
from accom_bayes.inference.pooling import pooled


def ranks(estimates: list[Estimate], rng: np.random.Generator) -> pd.DataFrame:
    """Noise alone would favour small groups, so the estimates are first partially pooled."""
    by_cell: dict[tuple[str, str], list[Estimate]] = {}
    for each in (each for each in estimates if each["term"] in CONTRASTED):
        beyond_placebo = replace(each, draws=each.draws - (each.placebo or 0), placebo=None)
        by_cell.setdefault((each["direction"], each["term"]), []).append(beyond_placebo)
    tables = []
    for (direction, term), groups in by_cell.items():
        if len(groups) < 2:
            continue
        scale = 2 * max(np.hypot(each.mean, each.summary["sd"]) for each in groups)
        shrunk = pooled(groups, scale, rng)
        draws = on_one_axis(each.draws for each in shrunk)
        columns = {
            "direction": direction,
            "term": term,
            "group": [each["group"] for each in groups],
            "estimate": [each.mean for each in groups],
            "pooled": draws.mean(axis=0),
            "p_highest": np.bincount(draws.argmax(axis=1), minlength=len(groups)) / len(draws),
        }
        table = pd.DataFrame(columns).sort_values("pooled", ascending=False, kind="stable")
        tables.append(table.assign(rank=np.arange(1, len(groups) + 1), method=shrunk[0].method))
    return pd.concat([pd.DataFrame(), *tables], ignore_index=True)
