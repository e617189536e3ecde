"""Effects on one scale, whatever the measure."""

from dataclasses import replace

import numpy as np
import pandas as pd

from accom_bayes.inference.estimate import Estimate, select
from accom_bayes.inference.joint_pooling import pooled_jointly
from accom_bayes.pairs.gaps import directions, pooled_sd
from accom_bayes.plan import Window


def unit_sizes(table: pd.DataFrame, turns: Window | None = None) -> dict[tuple[str, str], float]:
    """By direction and term, the beta1 and the beta3 whose standardised size `d` is 1.

    For beta3 that is over its `turns`, or else over all the table's.
    """
    sizes = {}
    for direction, rows in directions(table):
        sd = sizes[direction, "beta1"] = max(pooled_sd(rows), 1e-12)
        sizes[direction, "beta3"] = sd / max(np.ptp(turns or rows["turn"]), 1)
    return sizes


def pooled_by_term(
    unpooled: list[Estimate], over: str, tables: dict[str, pd.DataFrame], rng: np.random.Generator
) -> list[Estimate]:
    """Each direction and term, pooled `over` a label whose values have these long `tables`.

    Beta1 and beta3 are pooled as standardised sizes. The uptakes have one scale already.
    """
    sizes = {name: unit_sizes(table) for name, table in tables.items()}
    clusters = min(
        table.get("cluster", table["conversation"]).nunique() for table in tables.values()
    )
    estimates: list[Estimate] = []
    for direction, term in dict.fromkeys((each["direction"], each["term"]) for each in unpooled):
        own = select(unpooled, direction=direction, term=term)
        scale = [sizes[each[over]].get((direction, term), 1.0) for each in own]
        bare = [replace(each, confirmed_by=(), details={}) for each in own]
        estimates += map(_with_own_interval, pooled_jointly(bare, scale, clusters, rng), own)
    return estimates


def _with_own_interval(pooled: Estimate, own: Estimate) -> Estimate:
    details = {f"unpooled_{end}": own.summary[end] for end in ("lower", "upper")}
    details |= {} if own.placebo is None else {"unpooled_placebo": own.placebo}
    return replace(pooled, details=pooled.details | details)
