"""A design and its priors as the unconstrained density that the collapsed engine samples."""

from typing import Any

import numpy as np

from accom_bayes.bayes.engines import kernel
from accom_bayes.bayes.engines.crossed import Crossed
from accom_bayes.bayes.engines.items import items
from accom_bayes.bayes.engines.native import Packed
from accom_bayes.bayes.engines.statistics import Statistics
from accom_bayes.bayes.matrices import Term
from accom_bayes.bayes.priors import Prior

# PyMC's distributions as the kernel's three: family, the argument (or fixed value) that fills
# each of its slots, and whether the support is positive.
KNOWN: dict[str, tuple[int, tuple[str | float, ...], bool]] = {
    "Normal": (kernel.NORMAL, ("mu", "sigma", 0), False),
    "StudentT": (kernel.STUDENT, ("mu", "sigma", "nu"), False),
    "Cauchy": (kernel.STUDENT, ("alpha", "beta", 1), False),
    "HalfNormal": (kernel.NORMAL, (0, "sigma", 0), True),
    "HalfStudentT": (kernel.STUDENT, (0, "sigma", "nu"), True),
    "HalfCauchy": (kernel.STUDENT, (0, "beta", 1), True),
    "Exponential": (kernel.GAMMA, (1, "lam", 0), True),
    "Gamma": (kernel.GAMMA, ("alpha", "beta", 0), True),
}
CONSTANT_SIGMA = Term("sigma", ["0"], None, slice(0, 1))


def prior_rows(term: Term, prior: Prior) -> np.ndarray | None:
    """(column, [family, three arguments]) for the kernel, or None if it lacks this prior."""
    if term.factor:
        if (prior["dist"], prior.get("mu", 0)) != ("Normal", 0):
            return None
        prior = prior["sigma"]
    if prior["dist"] not in KNOWN:
        return None
    family, slots, positive = KNOWN[prior["dist"]]
    given = {"mu": 0} | prior
    values: list[Any] = [given.get(slot) if isinstance(slot, str) else slot for slot in slots]
    if (
        positive != (term.factor is not None or term is CONSTANT_SIGMA)
        or set(prior) - {"dist", *slots}
        or any(value is None or isinstance(value, dict) for value in values)
    ):
        return None
    return np.column_stack([np.broadcast_to(v, len(term.labels)) for v in (family, *values)])


class Density:
    """Calling it gives the log posterior and its gradient.

    Parameters come in the order of `terms`, then the correlations below the diagonal, those of the
    residuals, and last any sampled effects. All but those are the first `few` coordinates.
    """

    entry = staticmethod(kernel.entry)

    def __init__(self, data: Statistics, priors: list[np.ndarray], lkj: float | None) -> None:
        p, s, q = len(data.offset), data.sigma_design.shape[1], len(data.level)
        self._sds = slice(p + s, p + s + q)
        self._correlated = data.matrices.mean.correlated
        self.lkj = lkj if len(self._correlated[0]) else None
        self._exchanges = np.array([rows.shape[1] for rows in data.residuals.exchanges], float)
        self._eta, plain = float(lkj or 1), data.role == kernel.PLAIN
        squares, rows, sigma_design = (
            data.squares[plain],
            data.rows[plain],
            data.sigma_design[plain],
        )
        sigma = np.sqrt(np.maximum(squares[:, -1, -1] / rows, 1e-6 * data.y.var()))
        self.crossed = Crossed(data, sigma.mean())
        sizes = [data.matrices.groups[factor].max() + 1 for factor in data.matrices.mean.factors]
        groups = np.where(data.level < 2, data.size.sum(), sizes)
        zz = np.bincount(data.row) @ data.effects**2 / groups + 1e-12

        # Each coordinate is centred on a quick estimate and scaled by about its standard error.
        table = np.zeros((p + s + q, 3))
        information = np.einsum("kii,k->i", squares[:, :p, :p], sigma**-2)
        table[:p, kernel.OFFSET] = data.offset
        self.priors = np.concatenate(priors)
        table[:p, kernel.SCALE] = (information + self.priors[:p, 2] ** -2) ** -0.5
        table[p : p + s, kernel.OFFSET] = np.linalg.lstsq(sigma_design, np.log(sigma))[0]
        table[p : p + s, kernel.SCALE] = (2 * rows @ sigma_design**2 + 1) ** -0.5
        if "sigma" not in data.matrices.predictors:
            table[p, kernel.TRANSFORM] = kernel.EXP
        # Softplus bends at the smallest sd that the data could detect: on a log scale, the wall
        # that a variance near zero meets above it is steep enough to cause divergences.
        table[self._sds, kernel.TRANSFORM] = kernel.SOFTPLUS
        detectable = sigma.mean() / np.sqrt(zz) * (2 / groups) ** 0.25
        family, first, second, _ = self.priors[self._sds].T
        expected = np.where(family == kernel.GAMMA, first / second, second)
        table[self._sds, kernel.SCALE] = np.minimum(detectable, expected * 1e3) / 2

        # Partial correlations are nearly independent if the best-determined effects come first.
        # LKJ is the same prior in any order.
        signal = (data.zxy[..., -1][:, plain].sum(axis=1) ** 2).mean(axis=0)
        signal = np.r_[signal, 0][data.column] / zz * (data.level < 2)
        self._order = order = np.lexsort([-signal, data.level])
        self._back = np.r_[: p + s, p + s + np.argsort(order)]
        self._table = np.hstack([table, self.priors])[np.argsort(self._back)]
        level = data.level[order]
        rank, width = np.arange(q) - np.searchsorted(level, level), np.bincount(level)[level]
        self._places = np.column_stack([level, data.column[order], rank, width])
        few = items(data)
        self.data = Packed(
            *(self._table, self._eta, self._exchanges, self._places, data.role, data.angle),
            *(data.sigma_design, data.rows * plain, data.squares, data.zz.transpose(1, 2, 3, 0)),
            *(data.size, few.values.transpose(1, 3, 2, 0), few.pattern, few.links, few.outer_size),
            *(few.owner, few.outer_pattern, *self.crossed.arrays(few.place, data.z.shape[1])),
        )
        self._end = p + s + q + (rank.sum() if self.lkj else 0)
        self.few = self._end + len(self._exchanges)
        self.start = np.zeros(self.few + self.crossed.starts[-1])
        self.start[self._sds] = 2

    def __call__(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        return kernel.log_posterior(x, self.data.header)

    def constrain(self, x: np.ndarray) -> np.ndarray:
        shape, x = x.shape, x.reshape(-1, x.shape[-1])
        transform, offset, scale = self._table[:, :3].T
        plain = x[:, : len(scale)]
        values = offset + scale * plain
        bent = plain - np.logaddexp(0, -plain) ** 2
        values[:, self._sds] = (scale * np.logaddexp(0, bent))[:, self._sds]
        values[:, transform == kernel.EXP] = np.exp(values[:, transform == kernel.EXP])
        unit = self._cholesky(np.tanh(x[:, len(scale) : self._end]))
        residual = np.tanh(x[:, self._end : self.few] / np.sqrt(self._exchanges + 1))
        u = x[:, self.few :]
        if last := len(self.crossed.effects):
            u = self.crossed.values(u, values[:, -last:], unit[:, -last:, -last:])
            values[:, : len(self.crossed.shear)] -= u @ self.crossed.shear.T
        parts = [values[:, self._back], self._correlations(unit), residual, u]
        return np.hstack(parts).reshape(shape)

    def draw_prior(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """(size, parameter) draws, laid out as `constrain` does, but for sampled effects."""
        columns = []
        for (family, first, second, nu), transform in zip(
            self.priors, self._table[:, kernel.TRANSFORM], strict=True
        ):
            if family == kernel.GAMMA:
                columns.append(rng.gamma(first, 1 / second, size))
                continue
            noise = rng.normal(size=size) if family == kernel.NORMAL else rng.standard_t(nu, size)
            columns.append(first + second * (noise if transform == kernel.LINEAR else abs(noise)))
        if self.lkj:
            _, _, rank, width = self._places.T
            row, column = np.nonzero(np.arange(len(rank)) < rank[:, None])
            shape = self.lkj + (width[row] - 2 - column) / 2
            partial = 2 * rng.beta(shape, shape, (size, len(shape))) - 1
            columns += list(self._correlations(self._cholesky(partial)).T)
        columns += [2 * rng.beta(self._eta, self._eta, size) - 1 for _ in self._exchanges]
        return np.column_stack(columns)

    def _cholesky(self, partial: np.ndarray) -> np.ndarray:
        level = self._places[:, 0]
        z = np.tile(np.eye(len(level)), (len(partial), 1, 1))
        if self.lkj:
            z[:, *np.nonzero(np.tril(level[:, None] == level, -1))] = partial
            z[..., 1:] *= np.cumprod(np.sqrt(1 - z[..., :-1] ** 2), axis=-1)
        return z

    def _correlations(self, unit: np.ndarray) -> np.ndarray:
        rows, columns = (
            np.argsort(self._order)[i if self.lkj else i[:0]] for i in self._correlated
        )
        return (unit @ unit.mT)[:, rows, columns]
