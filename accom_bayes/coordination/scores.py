"""Length-adjusted evidence of accommodation in each ordered pair.

A logistic model predicts whether a message has the category from its length, the other message's
length and the pair's own habit. A pair's score sums the products of what that leaves unexplained
in prompt and reply. Score over information is a one-step log odds ratio, which, unlike a
difference of probabilities, does not shrink because someone is wordy or terse.
"""

from dataclasses import dataclass, fields

import numpy as np
from scipy.special import expit

from accom_bayes.coordination.exchanges import Exchanges, ratio

_HABIT_PRECISION = 1.0  # of a pair's intercept, in log odds
_CURVE_PRECISION = 0.05  # only keeps the length curves finite under separation
_MAX_CORRELATION = 0.5
_STRETCH = 24  # exchanges; a dyad has at least two stretches


@dataclass(frozen=True)
class Scores:
    """The evidence of one category, or of several added together."""

    score: np.ndarray  # (dyad, direction)
    information: np.ndarray
    echo: np.ndarray  # covariance of a dyad's two scores
    terms: np.ndarray  # each exchange's part of a score, free of the shrinkage that fitting caused
    stretches: np.ndarray  # score and information again, as (2, stretch of a dyad, direction)
    scales: float
    categories: int = 1

    def __add__(self, other: "Scores") -> "Scores":
        """Adding within an exchange carries the categories' correlation into `dispersion`."""
        return Scores(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    @property
    def dispersion(self) -> float:
        """How much more a score varies than its information says; never less."""
        return max(1.0, float(self.terms @ self.terms / self.information.sum()))

    @property
    def scale(self) -> float:
        """Turns log odds into the paper's units, by one factor for everyone in the corpus."""
        return self.scales / self.categories

    def likelihood(self) -> tuple[np.ndarray, np.ndarray]:
        """Each dyad's Gaussian likelihood `exp(s't - t'Ht / 2)`, as `s` and `(H11, H22, H12)`.

        This form stays finite for a direction that has no information.
        """
        score, information = self.score, self.information
        root = np.sqrt(information)
        both = root.prod(axis=1)
        rho = np.minimum(ratio(self.echo, both), _MAX_CORRELATION)
        other = ratio(score, root)[:, ::-1]
        divisor = ((1 - rho**2) * self.dispersion)[:, None]
        shift = (score - rho[:, None] * root * other) / divisor
        return shift, np.c_[information, -rho * both] / divisor


class Adjuster:
    """Holds what all categories share: the length curves' basis and the links between replies."""

    def __init__(self, exchanges: Exchanges) -> None:
        self.exchanges, pair = exchanges, exchanges.pair
        tokens = exchanges.messages.tokens
        self.basis = _length_basis(tokens[exchanges.prompt], tokens[exchanges.reply])
        place = np.full(len(tokens), -1)
        place[exchanges.reply] = np.arange(len(pair))
        # The exchange whose reply is this one's prompt, if it is the same two people's.
        before = place[exchanges.prompt]
        self.chained = (before >= 0) & (pair[before] == pair ^ 1)
        # The replier's own earlier reply, which this one's prompt answered.
        self.earlier = np.where(self.chained & self.chained[before], before[before], -1)

        sizes = exchanges.replies.reshape(-1, 2).sum(axis=1)
        parts = np.maximum(2, sizes // _STRETCH)
        dyad = pair // 2
        nth = np.argsort(np.argsort(dyad, kind="stable")) - (np.cumsum(sizes) - sizes)[dyad]
        stretch = (np.cumsum(parts) - parts)[dyad] + nth * parts[dyad] // sizes[dyad]
        self.stretch_dyad = np.repeat(np.arange(len(sizes)), parts)
        self.stretch_pair = 2 * stretch + pair % 2

    def scores(self, category: int) -> Scores:
        exchanges, pair = self.exchanges, self.exchanges.pair
        present = exchanges.messages.present[:, category]
        x, y = present[exchanges.prompt].astype(float), present[exchanges.reply].astype(float)
        x_mean, y_mean = self._expected(x), self._expected(y)
        variance = y_mean * (1 - y_mean)
        both = x_mean * (1 - x_mean) * variance
        mass = exchanges.total(variance)

        contrast = self._contrast(x - x_mean, variance, pair)
        terms = contrast * (y - y_mean)
        leverage = variance / (mass[pair] + _HABIT_PRECISION)
        # In a dialogue each message is both a reply and a prompt, so the directions share noise.
        shared = ratio(exchanges.total(self.chained * both), mass)
        shared *= 1 - 1 / np.maximum(exchanges.replies, 1)
        # Centred within each stretch, so that stretches share no noise.
        local = self._contrast(x - x_mean, variance, self.stretch_pair)
        stretches = [
            np.bincount(self.stretch_pair, values, 2 * len(self.stretch_dyad)).reshape(-1, 2)
            for values in (local * (y - y_mean), local**2 * variance)
        ]
        return Scores(
            score=exchanges.total(terms).reshape(-1, 2),
            information=exchanges.total(contrast**2 * variance).reshape(-1, 2),
            echo=shared.reshape(-1, 2).prod(axis=1),
            terms=terms / np.sqrt(1 - leverage),
            stretches=np.array(stretches),
            scales=float(both.sum() / max(x.sum(), 1)),
        )

    def _contrast(self, surprise: np.ndarray, weight: np.ndarray, group: np.ndarray) -> np.ndarray:
        """Each prompt's surprise, less that of the other prompts in its group.

        Prompts that answer this very reply are not among them: they may echo it, which would
        make whoever is followed seem to diverge.
        """
        linked = (self.earlier >= 0) & (group[self.earlier] == group)

        def others(values: np.ndarray) -> np.ndarray:
            echoes = np.bincount(self.earlier[linked], values[linked], len(group))
            return np.bincount(group, values)[group] - echoes

        usual = others(weight * surprise) / np.maximum(others(weight), weight)
        return np.where(others(np.ones(len(group))) > 1, surprise - usual, 0.0)

    def _expected(self, outcome: np.ndarray) -> np.ndarray:
        """Penalised logistic regression, by Newton's method with the intercepts eliminated."""
        basis, pair, total = self.basis, self.exchanges.pair, self.exchanges.total
        curve, habit = np.zeros(basis.shape[1]), np.zeros(len(self.exchanges.replies))
        ridge = _CURVE_PRECISION * np.eye(len(curve))

        def loss(curve: np.ndarray, habit: np.ndarray) -> tuple[float, np.ndarray]:
            eta = basis @ curve + habit[pair]
            penalty = _CURVE_PRECISION * curve @ curve + _HABIT_PRECISION * habit @ habit
            return float(np.sum(np.logaddexp(0, eta) - outcome * eta) + penalty / 2), eta

        least, eta = loss(curve, habit)
        gain = np.inf
        while gain > 1e-4:
            mean = expit(eta)
            variance, error = mean * (1 - mean), outcome - mean
            weighted = basis * variance[:, None]
            cross, own = total(weighted), total(variance) + _HABIT_PRECISION
            pull = (total(error) - _HABIT_PRECISION * habit) / own
            curve_step = np.linalg.solve(
                basis.T @ weighted + ridge - cross.T @ (cross / own[:, None]),
                error @ basis - _CURVE_PRECISION * curve - pull @ cross,
            )
            habit_step = pull - cross @ curve_step / own
            for size in 0.5 ** np.arange(30):
                value, eta = loss(curve + size * curve_step, habit + size * habit_step)
                if value <= least + 1e-8:
                    break
            curve, habit = curve + size * curve_step, habit + size * habit_step
            gain, least = least - value, value
        return np.clip(expit(eta), 1e-9, 1 - 1e-9)


def _length_basis(prompt_tokens: np.ndarray, reply_tokens: np.ndarray) -> np.ndarray:
    """Broken lines in each log length, with more knots in larger corpora, and their product."""
    knots = int(np.clip(len(prompt_tokens) ** (1 / 4), 3, 8))
    logs = np.log1p([prompt_tokens, reply_tokens], dtype=float)
    columns = [np.prod(logs - logs.mean(axis=1, keepdims=True), axis=0)]
    for length in logs:
        at = np.unique(np.quantile(length, np.linspace(0, 1, knots)))
        columns += [np.interp(length, at, unit) for unit in np.eye(len(at))]
    return np.column_stack(columns)
