"""The analysis of rates: one model a category, one for all together, and their tables."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from accom_bayes.coordination import influence
from accom_bayes.coordination.exchanges import Exchanges
from accom_bayes.coordination.influence import MIN_INFORMATION
from accom_bayes.coordination.model import SPREADS, PairModel
from accom_bayes.coordination.posterior import ALL, EVERYONE, Headline
from accom_bayes.coordination.scores import Adjuster, Scores
from accom_bayes.errors import ConvergenceError
from accom_bayes.intervals import describe
from accom_bayes.plan import Effort
from accom_bayes.progress import progress

# With fewer exchanges in which both messages would have it by chance, a slope is far from normal.
_MIN_COINCIDENCES = 5
_TOO_FEW = "too few replies in which its rate varies"
_PAIR_DRAWS = 500


def fit(exchanges: Exchanges, groups: pd.Series | None, *, seed: int, effort: Effort) -> Headline:
    """`groups` labels each person code."""
    fitter = _Fitter(exchanges, groups, effort)
    out = Headline(directions=fitter.directions)
    alone = len(exchanges.messages.categories) == 1
    for name, evidence in progress(_evidence(exchanges, fitter.cells), "Posteriors"):
        if isinstance(evidence, str):
            out.rows["adjusted"].append({"category": name, "direction": EVERYONE, "note": evidence})
            continue
        main = alone or name == ALL
        try:
            # Seeded by name, so that choosing other categories leaves this one as it was.
            fitter.add(out, name, evidence, np.random.default_rng([seed, *name.encode()]))
        except ConvergenceError as error:
            if main:
                raise ConvergenceError(
                    f"The sampler did not converge for {name}. Ask for more --draws.", error.trace
                ) from error
            why_not = "the sampler did not converge; ask for more draws"
            out.rows["adjusted"].append({"category": name, "direction": EVERYONE, "note": why_not})
        if main:
            people = influence.by_person(evidence, exchanges.ends)
            out.rows["influence"] += [{"category": name} | row for row in people]
    return out


def _evidence(exchanges: Exchanges, cells: np.ndarray) -> Iterator[tuple[str, Scores | str]]:
    """Each category's scores and then the pooled ones, or the reason why they can teach nothing."""
    adjuster, messages = Adjuster(exchanges, cells), exchanges.messages

    def if_enough(categories: list[int]) -> Scores | str:
        scores = adjuster.scores(categories)
        return scores if scores.information.sum() >= MIN_INFORMATION else _TOO_FEW

    common = []
    for category, name in enumerate(messages.categories):
        shares = {
            side: np.mean(messages.rates[rows, category] > 0)
            for side, rows in (("prompts", exchanges.prompt), ("replies", exchanges.reply))
        }
        least = min(shares, key=shares.__getitem__)
        if shares[least] == 0:
            yield name, f"never present in {least}"
        elif len(exchanges.reply) * shares["prompts"] * shares["replies"] < _MIN_COINCIDENCES:
            yield name, f"too rare ({shares[least]:.1%} of {least})"
        else:
            common.append(category)
            yield name, if_enough([category])
    if common and len(messages.categories) > 1:
        yield ALL, if_enough(common)


class _Fitter:
    """`cells` numbers each (dyad, direction) by its two groups, and `directions` names those."""

    def __init__(self, exchanges: Exchanges, groups: pd.Series | None, effort: Effort) -> None:
        self.ends, self.effort = exchanges.ends, effort
        self.directions: list[str] = []
        self.answered = exchanges.replies.reshape(-1, 2) > 0
        self.cells = np.zeros_like(self.ends)
        self.opposites: list[list[int]] = []
        if groups is not None:
            codes, labels = pd.factorize(groups.loc[self.ends.ravel()], sort=True)
            target = codes.reshape(-1, 2)
            keys, self.cells = np.unique(
                target[:, ::-1] * len(labels) + target, return_inverse=True
            )
            sides = [divmod(key, len(labels)) for key in keys]
            self.directions = [f"{labels[b]} answering {labels[a]}" for b, a in sides]
            self.opposites = [
                [i, j] for i, j in combinations(range(len(keys)), 2) if sides[i] == sides[j][::-1]
            ]

    def add(self, out: Headline, name: str, scores: Scores, rng: np.random.Generator) -> None:
        """Sample one model, and add its rows, draws and diagnostics."""
        model = PairModel(scores, self.ends, self.cells)
        run = model.sample(int(rng.integers(2**31)), self.effort)
        sampled = run.posterior["x"].values
        means = sampled[..., 4 : 4 + model.means]  # (chain, draw, cell)
        pairs = np.bincount(self.cells[scores.information > 0], minlength=model.means)
        overall = means @ (pairs / pairs.sum())
        out.diagnostics[name] = run.diagnostics
        out.draws[name] = {
            "adjusted_accommodation": overall,
            **({"group_accommodation": means} if self.directions else {}),
            **{f"{spread}_sd": sampled[..., i] for i, spread in enumerate(SPREADS)},
        }

        def row(table: str, draws: np.ndarray | None, **keys: Any) -> None:
            summary = {} if draws is None else describe(draws)
            out.rows[table].append({"category": name, **keys, **summary})

        row("adjusted", overall, direction=EVERYONE, pairs=pairs.sum())
        names = self.directions
        enough = np.bincount(self.cells.ravel(), scores.information.ravel()) >= MIN_INFORMATION
        for cell, direction in enumerate(names):
            if enough[cell]:
                row("adjusted", means[..., cell], direction=direction, pairs=pairs[cell])
            elif self.answered[self.cells == cell].any():
                row("adjusted", None, direction=direction, pairs=pairs[cell], note=_TOO_FEW)
        variances = scores.prompt_variances(self.cells)
        for both in (both for both in self.opposites if enough[both].all()):
            direction, versus = (names[cell] for cell in both)
            for term, weights in influence.differences(variances[both]).items():
                difference = means[..., both] @ weights
                row("contrasts", difference, direction=direction, versus=versus, term=term)

        draws = sampled.reshape(-1, model.size)
        slopes = model.pair_means(draws[:: max(1, len(draws) // _PAIR_DRAWS)])
        # Someone who never answered has not been seen to track, or not to.
        slopes[~self.answered] = np.nan
        out.dyads[name] = pd.DataFrame(slopes, columns=["b_tracks_a", "a_tracks_b"])
