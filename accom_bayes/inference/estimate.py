"""`Estimate`: the draws of one quantity, and all that its verdict depends on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from accom_bayes.inference.verdict import CLEAR, UNCLEAR, verdict

NUTS, BOOTSTRAP = "nuts", "bootstrap"  # the two methods
CI_PROB = 0.95
COLUMNS = ["estimate", "sd", "lower", "upper"]


@dataclass(frozen=True, eq=False)
class Estimate:
    """One quantity's draws, from which its interval and its verdict follow.

    Attributes
    ----------
    draws : (draw,) values.
    method : how they were made: `nuts` or `bootstrap`, and then any step that changed them.
    labels : what it is an estimate of, as the first columns of its row: `direction`, `term`, ...
    negligible : the size that counts as none. In a table it is `rope`.
    family : how many comparisons a reader picks this one from.
    placebo : its value where no one can have followed anyone, if that is not 0.
    signs : the clear verdicts that it can have. A one-sided question has only one.
    confirmed_by : estimates that must be clear with the same sign, for this one to be. That is an
        intersection-union test, which needs no correction for their number (Berger, 1982).
    details : further columns of its row, such as the number of replies.
    skewed : its draws have a long tail, so their median is the estimate, in place of their mean.

    Examples
    --------
    >>> draws = np.random.default_rng(0).normal(0.05, 0.01, 4000)
    >>> Estimate(draws, NUTS, {"term": "beta1"}).verdict
    'positive'
    """

    draws: np.ndarray = field(repr=False)
    method: str
    labels: dict[str, Any] = field(default_factory=dict)
    negligible: float | None = None
    family: int = 1
    placebo: float | None = None
    signs: tuple[str, ...] = CLEAR
    confirmed_by: tuple["Estimate", ...] = ()
    details: dict[str, Any] = field(default_factory=dict)
    skewed: bool = False

    def __getitem__(self, label: str) -> Any:
        return self.labels[label]

    def labelled(self, **labels: Any) -> "Estimate":
        """With these labels too. New ones come first."""
        new = {name: value for name, value in labels.items() if name not in self.labels}
        return replace(self, labels=new | self.labels | labels)

    @cached_property
    def summary(self) -> dict[str, float]:
        return summarise(self.draws, skewed=self.skewed)

    @property
    def mean(self) -> float:
        return self.summary["estimate"]

    @cached_property
    def verdict(self) -> str:
        return self.verdict_at(CI_PROB)

    def verdict_at(self, ci_prob: float) -> str:
        """Each end is moved out by twice its Monte Carlo error, so no verdict is the seed's."""
        summary = self._summary_at(ci_prob)
        own = verdict(
            summary["estimate"],
            summary["lower"] - 2 * summary["mcse"],
            summary["upper"] + 2 * summary["mcse"],
            placebo=self.placebo or 0,
            negligible=self.negligible or 0,
            family=self.family,
        )
        if own not in CLEAR:
            return own
        confirmed = all(other.verdict_at(ci_prob) == own for other in self.confirmed_by)
        return own if own in self.signs and confirmed else UNCLEAR

    def row(self, ci_prob: float = CI_PROB) -> dict[str, Any]:
        """As a row of a table. `placebo` and `rope` appear only where it has them."""
        sizes = {"placebo": self.placebo, "rope": self.negligible}
        return {
            **self.labels,
            **self._summary_at(ci_prob),
            **{name: float(size) for name, size in sizes.items() if size is not None},
            **self.details,
            "method": self.method,
            "verdict": self.verdict_at(ci_prob),
        }

    def _summary_at(self, ci_prob: float) -> dict[str, float]:
        return self.summary if ci_prob == CI_PROB else summarise(self.draws, ci_prob, self.skewed)


def as_table(estimates: Iterable[Estimate], ci_prob: float = CI_PROB) -> pd.DataFrame:
    """A row for each: labels first, then numbers, and last the method and the verdict."""
    estimates = list(estimates)
    labels = dict.fromkeys(name for each in estimates for name in each.labels)
    rows = pd.DataFrame([each.row(ci_prob) for each in estimates])
    first, last = [*(labels or ("direction", "term")), *COLUMNS], ["method", "verdict"]
    return rows.reindex(columns=[*first, *rows.columns.drop([*first, *last], "ignore"), *last])


def select(estimates: Iterable[Estimate], **labels: Any) -> list[Estimate]:
    """Those that have these labels."""
    return [
        each
        for each in estimates
        if all(each.labels.get(name) == value for name, value in labels.items())
    ]


def as_family(estimates: Iterable[Estimate], by: Sequence[str] | None = None) -> list[Estimate]:
    """The estimates as one family of comparisons, in which each of them counts.

    With `by`, each combination of those labels counts instead. Two sides are two questions, and no
    search, so `direction` counts only where there are more than two.
    """
    estimates = list(estimates)
    size = len(estimates)
    if by is not None:
        if "direction" in by and len({each["direction"] for each in estimates}) <= 2:
            by = [name for name in by if name != "direction"]
        size = len({tuple(each[name] for name in by) for each in estimates})
    return [replace(each, family=size) for each in estimates]


def on_one_axis(draws: Iterable[np.ndarray]) -> np.ndarray:
    """(draw, quantity) values, as many as the shortest has."""
    draws = list(draws)
    size = min(map(len, draws))
    return np.column_stack([each[:size] for each in draws])


def summarise(
    draws: np.ndarray, ci_prob: float = CI_PROB, skewed: bool = False
) -> dict[str, float]:
    """Mean, sd, equal-tailed interval and probability of direction of one quantity.

    `mcse` is the Monte Carlo standard error of an end of that interval. For `skewed` draws, the
    median stands in for the mean.
    """
    flat, tail = np.ravel(draws), (1 - ci_prob) / 2
    lower, upper = np.quantile(flat, [tail, 1 - tail])
    return {
        "estimate": float(np.median(flat) if skewed else flat.mean()),
        "sd": float(flat.std(ddof=1)),
        "lower": float(lower),
        "upper": float(upper),
        "p_direction": float(max((flat > 0).mean(), (flat < 0).mean())),
        "mcse": _quantile_error(flat, tail),
    }


def _quantile_error(draws: np.ndarray, tail: float) -> float:
    """sd * sqrt(p (1 - p) / ESS) / phi(z_p), as for a normal posterior.

    The ESS is that of a first-order autoregression in the draws' distance from their mean.
    """
    distance = np.abs(draws - draws.mean())
    distance -= distance.mean()
    autocorrelation = max(distance[1:] @ distance[:-1] / max(distance @ distance, 1e-300), 0)
    effective_size = len(draws) * (1 - autocorrelation) / (1 + autocorrelation)
    density = np.exp(-(ndtri(tail) ** 2) / 2) / np.sqrt(2 * np.pi)
    return float(draws.std() * np.sqrt(tail * (1 - tail) / effective_size) / density)
