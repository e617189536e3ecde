"""Predictive checks that keep summaries of each replicate, and never the replicates."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from accom_bayes import style
from accom_bayes.bayes.definition import Definition
from accom_bayes.errors import InputError
from accom_bayes.pairs.gaps import binned_turns
from accom_bayes.results import Result, heading

ROWS = "__obs__"  # in a trace, the dimension of the modelled rows
_BINS = 40
_STATISTICS = ("mean", "sd", "share exactly 0")


@dataclass(frozen=True, repr=False)
class PredictiveCheck(Result):
    """`statistics` and `by_turn` set what was observed beside 95% of replicates."""

    distribution: pd.DataFrame | None = None

    def plot(self) -> style.Figure:
        assert self.distribution is not None
        colours = style.colours(self.by_turn["direction"])
        figure, axes = style.panels(2, len(colours), (max(4.2 * len(colours), 6), 6), sharey="row")
        what = {"gap": "Own partner less baseline", "similarity": "Similarity"}
        response = self.facts["response"]
        label = what.get(response, heading(response))
        for (direction, colour), column in zip(colours.items(), axes.T, strict=True):
            for ax, table, x in zip(
                column, (self.distribution, self.by_turn), ("value", "turn"), strict=True
            ):
                rows = table[table["direction"] == direction]
                step = "mid" if x == "value" else None
                band = {"color": colour, "alpha": 0.35, "step": step, "linewidth": 0}
                ax.fill_between(
                    rows[x], rows["lower"], rows["upper"], label="95% of replicates", **band
                )
                ax.plot(rows[x], rows["predicted"], color=colour, linewidth=1)
                line = {"drawstyle": "steps-mid"} if step else {"marker": "o", "markersize": 4}
                ax.plot(
                    rows[x], rows["observed"], color="black", linewidth=1, label="Observed", **line
                )
            column[0].set(title=style.replies(direction), xlabel=label)
            column[1].set(xlabel="Turn")
            column[1].locator_params(axis="x", integer=True)
        axes[0, 0].set_ylabel("Share of rows")
        axes[1, 0].set_ylabel("Mean gap" if response in what else f"Mean {label.lower()}")
        style.legend(figure)
        figure.suptitle(self.title)
        return figure


def replicates(model: Definition, posterior: xr.Dataset, seed: int) -> tuple[xr.Dataset, ...]:
    """The groups `observed_data` and `posterior_predictive`, with a replicate for each draw."""
    response, rng = model.spec.response, np.random.default_rng(seed)
    again = model.backend.predict(posterior, rng, new_groups=False)
    values = np.stack([y.astype(np.float32) for y in again])[None]
    coords = {"chain": [0], "draw": range(values.shape[1])}
    return (
        xr.Dataset({response: (ROWS, model.matrices.y)}),
        xr.Dataset({response: (("chain", "draw", ROWS), values)}, coords),
    )


def predictive_check(
    model: Definition, posterior: xr.Dataset | None, draws: int, seed: int, *, new_groups: bool
) -> PredictiveCheck:
    """From `posterior`, or from the prior if there is none."""
    if draws < 2:
        raise InputError(f"Ask for at least 2 draws, not {draws}.")
    rng, frame, y = np.random.default_rng(seed), model.rows.frame, model.matrices.y
    if posterior is None:
        title, again = "Prior predictive check", model.backend.predict_prior(draws, rng)
    else:
        title = "Posterior predictive check" + (", new conversations" if new_groups else "")
        again = model.backend.predict(posterior, rng, new_groups=new_groups)

    directions = model.estimands.directions
    side = frame["direction"].cat.codes.to_numpy().astype(int)
    size = np.bincount(side)
    turns = frame.groupby(["direction", binned_turns(frame["turn"])], observed=True)
    cell, cells = turns.ngroup().to_numpy(), turns.size()
    # With two rows a pair, twice the signed mean is the mean gap.
    signs = 4.0 * frame["is_within"].to_numpy() - 2 if model.spec.response == "similarity" else 1
    width = np.ptp(y) / _BINS
    margin = _BINS // (4 if posterior is not None else 1)
    centres = y.min() + width * np.arange(-margin, _BINS + margin + 1)

    def summarise(values: np.ndarray) -> tuple[np.ndarray, ...]:
        mean, square, zeros = (
            np.bincount(side, v) / size for v in (values, values**2, values == 0)
        )
        place = np.rint((values - centres[0]) / width)
        shown = (place >= 0) & (place < len(centres))
        bins = side[shown] * len(centres) + place[shown].astype(int)
        return (
            np.column_stack([mean, np.sqrt(square - mean**2), zeros]).ravel(),
            np.bincount(cell, signs * values) / cells.to_numpy(),
            np.bincount(bins, minlength=len(size) * len(centres)) / np.repeat(size, len(centres)),
        )

    labels = (
        pd.MultiIndex.from_product([directions, _STATISTICS], names=["direction", "statistic"]),
        cells.index,
        pd.MultiIndex.from_product([directions, centres], names=["direction", "value"]),
    )
    replicated = zip(*map(summarise, again), strict=True)
    statistics, by_turn, distribution = (
        _beside(*parts) for parts in zip(labels, summarise(y), replicated, strict=True)
    )
    tables = {"statistics": statistics, "by_turn": by_turn}
    facts = {"response": model.spec.response}
    return PredictiveCheck(
        title, tables, _verdict(statistics, by_turn), facts=facts, distribution=distribution
    )


def _beside(
    labels: pd.Index, observed: np.ndarray, replicated: tuple[np.ndarray, ...]
) -> pd.DataFrame:
    lower, upper = np.quantile(replicated, [0.025, 0.975], axis=0)
    columns = {
        "observed": observed,
        "predicted": np.mean(replicated, axis=0),
        "lower": lower,
        "upper": upper,
    }
    return pd.DataFrame(columns, labels).reset_index()


def _verdict(statistics: pd.DataFrame, by_turn: pd.DataFrame) -> list[str]:
    inside = by_turn["observed"].between(by_turn["lower"], by_turn["upper"])
    said = [f"{inside.sum()} of {len(inside)} means by turn lie within 95% of the replicates."]
    means = statistics[statistics["statistic"] == _STATISTICS[0]]
    if not means["observed"].between(means["lower"], means["upper"]).all():
        said.append("The replicates miss a direction's overall mean, so the model may not suit it.")
    zeros = statistics[statistics["statistic"] == _STATISTICS[-1]]
    if (missed := (zeros["observed"] - zeros["upper"]).max()) > 0.01:
        said.append(
            f"The model misses a spike at exactly zero (up to {missed:.0%} of a direction's rows), "
            "as when turns have none of the features. The `bounded` spec models it."
        )
    return said
