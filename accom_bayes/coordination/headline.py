"""The length-adjusted analysis: one model a category, one for all together, and their tables."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from accom_bayes.coordination import symmetry
from accom_bayes.coordination.exchanges import Exchanges
from accom_bayes.coordination.influence import imbalance, influence_p_values
from accom_bayes.coordination.model import SPREADS, PairModel
from accom_bayes.coordination.posterior import ALL, EVERYONE, Headline
from accom_bayes.coordination.published import KINDS
from accom_bayes.coordination.scores import Adjuster, Scores
from accom_bayes.errors import ConvergenceError
from accom_bayes.intervals import CI_PROB, describe
from accom_bayes.plan import Effort
from accom_bayes.progress import progress

POSTERIOR_KINDS = (*KINDS, "neither")
MIN_INFORMATION = 5  # a standard error of 0.45 in log odds
_SATURATED, _SATURATED_INFORMATION = 0.95, 100
_FOLLOWS = ["b_follows_a", "a_follows_b"]
_PAIR_DRAWS, _DYADS_AT_ONCE = 500, 500


def fit(
    exchanges: Exchanges,
    groups: pd.Series | None,
    *,
    rope: float,
    seed: int,
    effort: Effort,
    only: str | None = None,
) -> Headline:
    """`groups` labels each person code. `only` samples one model; all are tested for influence."""
    adjuster = Adjuster(exchanges)
    fitter = _Fitter(exchanges, groups, rope, effort)
    out, imbalances = Headline(directions=fitter.directions), {}
    later = []
    # What comes before and after each run of the sampler is done beside the others.
    with ThreadPoolExecutor(1) as before, ThreadPoolExecutor(1) as after:
        each = before.map(adjuster.scores, range(len(exchanges.messages.categories)))
        for name, scores, why_not in progress(_evidence(adjuster, each), "Posteriors"):
            if not why_not:
                imbalances[name] = imbalance(scores.stretches)
                if only not in (None, name):
                    continue
                try:
                    # Seeded by name, so that choosing other categories leaves this one as it was.
                    rng = np.random.default_rng([seed, *name.encode()])
                    later.append(after.submit(fitter.add(out, name, scores, rng)))
                    continue
                except ConvergenceError as error:
                    if name == ALL or len(exchanges.messages.categories) == 1:
                        raise ConvergenceError(
                            f"The sampler did not converge for {name}. Ask for more --draws.",
                            error.trace,
                        ) from error
                    why_not = "the sampler did not converge; ask for more draws"
            out.rows["adjusted"].append({"category": name, "direction": EVERYONE, "note": why_not})
    for task in later:
        task.result()
    if imbalances:
        rng, stacked = np.random.default_rng(seed), np.array(list(imbalances.values()))
        found = influence_p_values(stacked, adjuster.stretch_dyad, exchanges.ends, rng)
        out.influence_p = dict(zip(imbalances, found, strict=True))
        for row in out.rows["influence"]:
            row["p_value"] = out.influence_p[row["category"]]
    return out


def _evidence(adjuster: Adjuster, each: Iterator[Scores]) -> Iterator[tuple[str, Scores, str]]:
    """Each category's scores and then their sum, with the reason if they can teach nothing."""
    exchanges, together = adjuster.exchanges, None
    messages = exchanges.messages
    for category, (name, scores) in enumerate(zip(messages.categories, each, strict=True)):
        information = scores.information.sum()
        shares = {
            side: messages.present[rows, category].mean()
            for side, rows in (("prompts", exchanges.prompt), ("replies", exchanges.reply))
        }
        most, least = max(shares, key=shares.__getitem__), min(shares, key=shares.__getitem__)
        why_not = ""
        if shares[most] >= _SATURATED and information < _SATURATED_INFORMATION:
            why_not = f"nearly always present ({shares[most]:.1%} of {most})"
        elif shares[least] == 0:
            why_not = f"never present in {least}"
        else:
            together = scores if together is None else together + scores
            if information < MIN_INFORMATION:
                rare = shares[least] < 1 - _SATURATED
                why_not = f"too rare ({shares[least]:.1%} of {least})" if rare else _TOO_FEW
        yield name, scores, why_not
    if together is not None and together.categories > 1:
        yield ALL, together, "" if together.information.sum() >= MIN_INFORMATION else _TOO_FEW


_TOO_FEW = "too few replies in which it could have gone either way"


class _Fitter:
    def __init__(
        self, exchanges: Exchanges, groups: pd.Series | None, rope: float, effort: Effort
    ) -> None:
        self.ends, self.rope, self.effort = exchanges.ends, rope, effort
        self.directions: list[str] = []
        self.answered = exchanges.replies.reshape(-1, 2) > 0
        self.cells = np.zeros_like(self.ends)
        self.opposites: list[tuple[int, int]] = []
        if groups is not None:
            codes, labels = pd.factorize(groups.loc[self.ends.ravel()], sort=True)
            target = codes.reshape(-1, 2)
            keys, self.cells = np.unique(
                target[:, ::-1] * len(labels) + target, return_inverse=True
            )
            sides = [divmod(key, len(labels)) for key in keys]
            self.directions = [f"{labels[b]} answering {labels[a]}" for b, a in sides]
            self.opposites = [
                (i, j) for i, j in combinations(range(len(keys)), 2) if sides[i] == sides[j][::-1]
            ]

    def add(
        self, out: Headline, name: str, scores: Scores, rng: np.random.Generator
    ) -> Callable[[], None]:
        """Sample, and add the overall rows. What it returns adds those of the dyads."""
        model = PairModel(scores, self.ends, self.cells)
        run = model.sample(int(rng.integers(2**31)), self.effort)
        sampled = run.posterior["x"].values
        means = scores.scale * sampled[..., 4 : 4 + model.means]
        pairs = np.bincount(self.cells[scores.information > 0], minlength=model.means)
        overall = means @ (pairs / pairs.sum())
        out.diagnostics[name] = run.diagnostics
        out.draws[name] = {
            "adjusted_accommodation": overall,
            **({"group_accommodation": means} if self.directions else {}),
            **{f"{spread}_sd": scores.scale * sampled[..., i] for i, spread in enumerate(SPREADS)},
        }

        def row(table: str, draws: np.ndarray | None, **keys: Any) -> None:
            summary = {} if draws is None else describe(draws)
            out.rows[table].append({"category": name, **keys, **summary})

        row("adjusted", overall, direction=EVERYONE, pairs=pairs.sum(), scale=scores.scale)
        names = self.directions
        enough = np.bincount(self.cells.ravel(), scores.information.ravel()) >= MIN_INFORMATION
        for cell, direction in enumerate(names):
            if enough[cell]:
                row("adjusted", means[..., cell], direction=direction, pairs=pairs[cell])
            elif self.answered[self.cells == cell].any():
                row("adjusted", None, direction=direction, pairs=pairs[cell], note=_TOO_FEW)
        for i, j in self.opposites:
            if enough[i] and enough[j]:
                row("contrasts", means[..., i] - means[..., j], direction=names[i], versus=names[j])

        draws = sampled.reshape(-1, model.size)
        draws = np.ascontiguousarray(draws[:: max(1, len(draws) // _PAIR_DRAWS)])
        return partial(self._add_dyads, out, name, model, draws, scores.scale, rng)

    def _add_dyads(
        self,
        out: Headline,
        name: str,
        model: PairModel,
        draws: np.ndarray,
        scale: float,
        rng: np.random.Generator,
    ) -> None:
        table, size = self._dyads(model, draws, scale, rng)
        theta = table[_FOLLOWS].fillna(0).to_numpy() / scale
        given = (model.shift, model.precision, theta, self.ends, self.cells)
        kinds = symmetry.classify(symmetry.signs(*given, self.rope / scale, rng))
        mutual = self.answered.all(axis=1)
        for kind, draws in zip(POSTERIOR_KINDS, kinds, strict=True):
            table.insert(
                table.shape[1] - 2, f"p_{kind}", np.where(mutual, draws.mean(axis=1), np.nan)
            )
            if mutual.any():
                out.rows["symmetry"].append(
                    {"category": name, "kind": kind, **describe(draws[mutual].mean(axis=0))}
                )
        if mutual.any():
            out.rows["influence"].append(
                {"category": name, "dyads": mutual.sum(), **describe(size / mutual.sum())}
            )
        out.dyads[name] = table

    def _dyads(
        self, model: PairModel, draws: np.ndarray, scale: float, rng: np.random.Generator
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """Each dyad's summary, and by draw the total size of influence."""
        frames, size = [], np.zeros(len(draws))
        for start in range(0, len(self.ends), _DYADS_AT_ONCE):
            part = slice(start, start + _DYADS_AT_ONCE)
            theta, answered = model.pair_draws(draws, part, rng), self.answered[part]
            influence, mutual = np.sort(scale * (theta[:, 0] - theta[:, 1])), answered.all(axis=1)
            size += scale * np.abs(theta[mutual, 0] - theta[mutual, 1]).sum(axis=0)
            tail = round((len(draws) - 1) * (1 - CI_PROB) / 2)
            frame = pd.DataFrame(
                {"influence": influence.mean(axis=1), "sd": influence.std(axis=1, ddof=1)}
                | {"lower": influence[:, tail], "upper": influence[:, -1 - tail]}
                | {"p_a_leads": (influence > 0).mean(axis=1)}
            )
            # Someone who never answered has not been seen to follow, or not to.
            frame.loc[~mutual] = np.nan
            frame[_FOLLOWS] = np.where(answered, scale * theta.mean(axis=2), np.nan)
            frames.append(frame)
        return pd.concat(frames, ignore_index=True), size
