"""Each ordered pair's slope of the reply's rates on the prompt's, at fixed lengths.

A rate is a category's share of a message's words. Unlike the chance that a category is present, its
expectation does not depend on the message's length. For one category and one ordered pair, let x_i
and y_i be the rates of prompt and reply in exchange i, cleared of curves in both lengths, and let
w_i be that exchange's weight. Every two exchanges are compared, which removes the pair's habits:

    products = sum over i < j of  w_i w_j (x_i - x_j) (y_i - y_j) / sum(w)
    squares  = sum over i < j of  w_i w_j (x_i - x_j) ** 2        / sum(w)
    weight   = sum over i < j of  w_i w_j * 2                     / sum(w)

    slope = products / squares      covariance = products / weight      variance = squares / weight

That is weighted least squares with an intercept for each pair, with one exception. Where prompt j
answers reply i, the two are not compared: x_j may echo y_i, which would make whoever is followed
seem to diverge.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from accom_bayes.coordination.exchanges import Exchanges, ratio, summing
from accom_bayes.inference.fixed_effects import cleared

MIN_INFORMATION = 25  # that a slope needs; its standard error is then 0.2
_HALF_WEIGHT = 20  # words at which a message counts half as much as a very long one
_STEADY_LENGTH = 100  # words at which a rate varies as much by subject as by the luck of words
_ROUNDING = 1e-10  # a smaller residual of a rate is zero


@dataclass(frozen=True)
class Scores:
    """The sums of one category, or of several pooled. Every array is (dyad, direction).

    `dispersion` is the sampling variance of `products` for each unit of `squares`, so that a pair's
    slope has the variance `dispersion / squares`.
    """

    products: np.ndarray
    squares: np.ndarray
    weight: np.ndarray
    dispersion: np.ndarray

    @property
    def score(self) -> np.ndarray:
        """A slope t has the Gaussian likelihood `exp(score * t - information * t**2 / 2)`."""
        return ratio(self.products, self.dispersion)

    @property
    def information(self) -> np.ndarray:
        return ratio(self.squares, self.dispersion)

    def prompt_variances(self, cells: np.ndarray) -> np.ndarray:
        """The variance of the prompts' rates in each cell, with pairs weighted as in its slope."""
        squares, weight = (
            np.bincount(cells.ravel(), ratio(sums, self.dispersion).ravel())
            for sums in (self.squares, self.weight)
        )
        return ratio(squares, weight)


class Adjuster:
    """Clears rates of lengths and habits, and sums them by pair.

    `cells` is (dyad, direction), and numbers each ordered pair by its two groups. Each cell has
    length curves and a dispersion of its own.
    """

    def __init__(self, exchanges: Exchanges, cells: np.ndarray) -> None:
        self.exchanges, self.cells = exchanges, cells.ravel()
        messages, pair = exchanges.messages, exchanges.pair
        self.cell = self.cells[pair]
        self.by_cell = summing(self.cell, int(self.cells.max()) + 1)
        rows = np.stack([exchanges.prompt, exchanges.reply])
        tokens = messages.tokens[rows]

        # Symmetric in prompt and reply, so that a topic weighs the same in both directions.
        self.weight = np.prod(tokens / (tokens + _HALF_WEIGHT), axis=0)
        self.leverage = ratio(self.weight, exchanges.total(self.weight)[pair])
        # How the variance of a rate goes with length, up to a factor.
        self.prompt_noise, self.reply_noise = ratio(1.0, tokens) + 1 / _STEADY_LENGTH

        earlier, later = exchanges.echoes
        links = sparse.coo_array(
            (self.weight[earlier] * self.leverage[later], (earlier, later)), (len(pair), len(pair))
        )
        # (exchange, exchange): w_i w_j / sum(w) for the comparisons that are left out.
        self.echoes = (links + links.T).tocsr()

        # Both are (exchange, category).
        self.x, self.y = np.hsplit(self._cleared(np.hstack(messages.rates[rows]), tokens), 2)

    def scores(self, columns: Sequence[int]) -> Scores:
        """Each pair's sums, in the categories of these columns together."""
        products, squares, weight = self.exchanges.total(self.by_exchange(columns)).T
        _, y, contrast = self._standardised(columns)
        sums = (products, squares, weight, self._dispersion(contrast, y, squares))
        # Where no two exchanges could be compared, only rounding is left.
        compared = (weight > _ROUNDING) & (squares > _ROUNDING)
        return Scores(*(np.where(compared, values, 0).reshape(-1, 2) for values in sums))

    def by_exchange(self, columns: Sequence[int]) -> np.ndarray:
        """(exchange, 3): what each adds to its pair's products, squares and weight."""
        x, y, contrast = self._standardised(columns)
        weight = len(columns) * (self.weight * (1 - self.leverage) - self.echoes.sum(axis=1))
        return np.column_stack([np.sum(contrast * y, axis=1), np.sum(contrast * x, axis=1), weight])

    def _standardised(self, columns: Sequence[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(exchange, category) x and y, with each category scaled to unit variance, and then

        contrast_i = sum of w_i w_j (x_i - x_j) / sum(w), over the j that i is compared with
        """
        x, y = self.x[:, columns], self.y[:, columns]
        scale = np.sqrt(ratio(self.weight @ (x**2 + y**2), 2 * self.weight.sum()))
        x, y = ratio(x, scale), ratio(y, scale)
        # Over all j that is w_i x_i, since x is centred in its pair. The echoes are taken off.
        contrast = (self.weight - self.echoes.sum(axis=1))[:, None] * x + self.echoes @ x
        return x, y, contrast

    def _dispersion(self, contrast: np.ndarray, y: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """By pair: what its lengths imply, times a factor that is estimated in its cell.

        The factor gives the cell's slope its sandwich variance, from the exchanges' own products,
        which carry the correlation between categories. Rare words may never chance to coincide, so
        it is at least what independent prompts and replies would give.
        """
        weight, total, by_cell = self.weight, self.exchanges.total, self.by_cell
        by_length = ratio(
            total(weight**2 * self.prompt_noise * self.reply_noise),
            total(weight * self.prompt_noise),
        )
        contrast = ratio(contrast, by_length[self.exchanges.pair, None])
        free = 1 - self.leverage  # centring shrinks residuals by this much, in variance
        observed = by_cell @ ratio(np.sum(contrast * y, axis=1) ** 2, free)

        # (cell, category) variances of a reply's rate, for each unit of `reply_noise`.
        precision = ratio(weight, self.reply_noise)
        unit = ratio(by_cell @ (precision[:, None] * y**2), (by_cell @ (weight * free))[:, None])
        independent = np.sum(unit * (by_cell @ (self.reply_noise[:, None] * contrast**2)), axis=1)

        stated = np.bincount(self.cells, ratio(squares, by_length))
        return by_length * ratio(np.maximum(observed, independent), stated)[self.cells]

    def _cleared(self, rates: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        """Residuals of (exchange, column) rates on the pairs' intercepts and the length curves."""
        residuals = np.zeros(rates.shape)
        for cell in np.unique(self.cell):
            rows = np.flatnonzero(self.cell == cell)
            pair, curves = self.exchanges.pair[rows], _length_basis(tokens[:, rows])
            residuals[rows] = cleared(rates[rows], pair, curves, self.weight[rows])
        return np.where(np.abs(residuals) > _ROUNDING, residuals, 0)


def _length_basis(tokens: np.ndarray) -> np.ndarray:
    """Broken lines in each log length, with more knots for more exchanges, and their product.

    `tokens` is (prompt and reply, exchange), and the result (exchange, column).
    """
    knots = int(np.clip(tokens.shape[1] ** (1 / 4), 2, 8))
    logs = np.log1p(tokens, dtype=float)
    columns = [np.prod(logs - logs.mean(axis=1, keepdims=True), axis=0)]
    for length in logs:
        at = np.unique(np.quantile(length, np.linspace(0, 1, knots)))
        columns += [np.interp(length, at, unit) for unit in np.eye(len(at))]
    return np.column_stack(columns)
