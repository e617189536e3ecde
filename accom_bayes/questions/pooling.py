"""Partial pooling of estimates that were made apart."""

import numpy as np
import pandas as pd

from accom_bayes.bayes.contrasts import COMPARED
from accom_bayes.inference.verdict import UNCLEAR
from accom_bayes.intervals import describe
from accom_bayes.pairs.gaps import directions, pooled_sd
from accom_bayes.verdict import judged

LABELS = ["direction", "category", "term"]
_DRAWS = 20_000
# Priors on standardised effects: their mean is Normal(0, 1) and their sd HalfNormal(0.5).
_MEAN_SD, _SPREAD_SD = 1.0, 0.5
_SPREADS = np.geomspace(1e-6, 5, 2000)


def standardised(
    estimates: pd.DataFrame, table: pd.DataFrame, turns: list[int] | None = None
) -> pd.DataFrame:
    """Add `scale`, the size of an effect whose d is 1. Uptake is a share in every category."""
    scales: dict[tuple[str, str], float] = {}
    for direction, rows in directions(table):
        scales[direction, "beta1"] = max(pooled_sd(rows), 1e-12)
        scales[direction, "beta3"] = scales[direction, "beta1"] / max(
            np.ptp(turns or rows["turn"]), 1
        )
    keys = zip(estimates["direction"], estimates["term"], strict=True)
    return estimates.assign(scale=[scales.get(key, 1.0) for key in keys])


def pooled(unpooled: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Pool each direction and term over the categories, from `estimate`, `sd` and `scale`."""
    parts = []
    for _, rows in unpooled.groupby(["direction", "term"], sort=False):
        estimate, sd, scale = rows[["estimate", "sd", "scale"]].to_numpy().T
        draws, weights = pool(estimate / scale, sd / scale, rng)
        part = pd.DataFrame(map(describe, (scale * draws).T), rows.index)
        if "placebo" in rows:
            # Shrunk as the estimates are, or shrinking alone would move them off their placebo.
            part["placebo"] = scale * (weights @ (rows["placebo"].to_numpy() / scale))
        parts.append(part)
    own = unpooled.filter(["estimate", "lower", "upper", "placebo"]).add_prefix("unpooled_")
    own = own.rename(columns={"unpooled_estimate": "unpooled"})
    return labels_first(pd.concat([unpooled[LABELS], pd.concat(parts), own], axis=1))


def pooled_cells(
    own: pd.DataFrame, scale: float, rng: np.random.Generator, comparisons: int
) -> pd.DataFrame:
    """Estimates of one term, pooled and judged. Pooling alone would lend a cell the effect of the
    others, so its own data must give the same verdict."""
    draws, _ = pool(own["estimate"].to_numpy() / scale, own["sd"].to_numpy() / scale, rng)
    found = pd.DataFrame(map(describe, (scale * draws).T), own.index)
    found = judged(own.assign(**found, unpooled=own["estimate"]), comparisons)
    agreed = found["verdict"] == judged(own)["verdict"]
    return found.assign(verdict=found["verdict"].where(agreed, UNCLEAR))


def pool(
    estimate: np.ndarray, sd: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """(draw, category) posterior of normal effects, and each estimate's weight in their means.

    Given their spread all is normal, so the spread is drawn from a grid and the rest exactly.
    """
    weight = 1 / (sd**2 + _SPREADS[:, None] ** 2)
    precision = weight.sum(axis=1) + _MEAN_SD**-2
    centre = weight @ estimate / precision
    density = np.log(weight).sum(axis=1) - np.log(precision) - weight @ estimate**2
    density += precision * centre**2 - (_SPREADS / _SPREAD_SD) ** 2
    chance = _SPREADS * np.exp((density - density.max()) / 2)  # the grid is even in the log
    chance /= chance.sum()
    kept = _SPREADS[:, None] ** 2 * weight
    at = rng.choice(len(_SPREADS), _DRAWS, p=chance)
    mean = rng.normal(centre[at], precision[at] ** -0.5)[:, None]
    draws = rng.normal(mean + kept[at] * (estimate - mean), sd * np.sqrt(kept[at]))
    return draws, np.diag(chance @ kept) + (1 - kept).T * (chance / precision) @ weight


def labels_first(table: pd.DataFrame) -> pd.DataFrame:
    """Rows by term, then direction, with the categories in the lexicon's order."""
    order = np.lexsort([pd.factorize(table["direction"])[0], table["term"].map(COMPARED.index)])
    return table[[*LABELS, *table.columns.drop(LABELS)]].iloc[order].reset_index(drop=True)
