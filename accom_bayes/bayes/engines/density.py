"""A design and its priors as the unconstrained density that the collapsed engine samples."""

from typing import Any

import numpy as np

from accom_bayes.bayes.design import Term
from accom_bayes.bayes.engines import kernel
from accom_bayes.bayes.engines.statistics import Statistics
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

    Parameters come in the order of `terms`, then the correlations below the diagonal, and then
    that of the residuals if the data has exchanges.
    """

    def __init__(self, data: Statistics, priors: list[np.ndarray], lkj: float | None) -> None:
        p, s, q = len(data.offset), data.sigma_design.shape[1], data.zz.shape[-1]
        self._sds = slice(p + s, p + s + q)
        self.lkj = lkj if q > 1 else None
        self._exchanges, self._eta = data.exchanges.shape[1], float(lkj or 1)
        plain = data.role == kernel.PLAIN
        squares, rows, sigma_design = (
            data.squares[plain],
            data.rows[plain],
            data.sigma_design[plain],
        )
        sigma = np.sqrt(np.maximum(squares[:, -1, -1] / rows, 1e-6 * data.y.var()))
        zz = np.einsum("g,gkii->i", data.size, data.zz[:, plain]) / data.size.sum() + 1e-12

        # Each coordinate is centred on a quick estimate and scaled by about its standard error.
        table = np.zeros((p + s + q, 3))
        information = np.einsum("kii,k->i", squares[:, :p, :p], sigma**-2)
        table[:p, kernel.OFFSET] = data.offset
        self.priors = np.concatenate(priors)
        table[:p, kernel.SCALE] = (information + self.priors[:p, 2] ** -2) ** -0.5
        table[p : p + s, kernel.OFFSET] = np.linalg.lstsq(sigma_design, np.log(sigma))[0]
        table[p : p + s, kernel.SCALE] = (2 * rows @ sigma_design**2 + 1) ** -0.5
        if "sigma" not in data.design.predictors:
            table[p, kernel.TRANSFORM] = kernel.EXP
        # Softplus bends at the smallest sd that the data could detect: on a log scale, the wall
        # that a variance near zero meets above it is steep enough to cause divergences.
        table[self._sds, kernel.TRANSFORM] = kernel.SOFTPLUS
        detectable = sigma.mean() / np.sqrt(zz) * (2 / data.size.sum()) ** 0.25
        table[self._sds, kernel.SCALE] = np.minimum(detectable, self.priors[self._sds, 2] * 1e3) / 2

        # Partial correlations are nearly independent if the best-determined effects come first.
        # LKJ is the same prior in any order.
        signal = (data.zxy[..., -1][:, plain].sum(axis=1) ** 2).mean(axis=0) / zz
        self._order = order = np.argsort(-signal, kind="stable")
        self._back = np.r_[: p + s, p + s + np.argsort(order)]
        self._table = np.hstack([table, self.priors])[np.argsort(self._back)]
        items, pattern = data.items()
        arrays = (
            data.role,
            data.sigma_design,
            data.rows * plain,
            data.squares,
            data.zz[:, :, order][..., order].transpose(1, 2, 3, 0),
            data.size,
            items[:, :, order].transpose(1, 3, 2, 0),
            pattern,
        )
        contiguous = (np.array(a, order="C") for a in arrays)
        self._arguments: list[Any] = [self._table, self._eta, self._exchanges, *contiguous]
        self.cost = items.size + 10 * len(data.size) * q**3
        self._end = p + s + q + (q * (q - 1) // 2 if self.lkj else 0)
        self.start = np.zeros(self._end + bool(self._exchanges))
        self.start[self._sds] = 2

    def __call__(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        return kernel.log_posterior(x, *self._arguments)

    def constrain(self, x: np.ndarray) -> np.ndarray:
        transform, offset, scale = self._table[:, :3].T
        plain = x[..., : len(scale)]
        values = offset + scale * plain
        values[..., self._sds] = (scale * np.logaddexp(0, plain))[..., self._sds]
        values[..., transform == kernel.EXP] = np.exp(values[..., transform == kernel.EXP])
        back = np.argsort(self._order)
        below = self._correlations(np.tanh(x[..., len(scale) : self._end]), back)
        residual = np.tanh(x[..., self._end :] / np.sqrt(self._exchanges + 1))
        return np.concatenate([values[..., self._back], below, residual], axis=-1)

    def draw_prior(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """(size, parameter) draws, laid out as `constrain` does."""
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
            q = len(self._order)
            shape = self.lkj + (q - 2 - np.tril_indices(q, -1)[1]) / 2
            partial = 2 * rng.beta(shape, shape, (size, len(shape))) - 1
            columns += list(self._correlations(partial, np.arange(q)).T)
        if self._exchanges:
            columns.append(2 * rng.beta(self._eta, self._eta, size) - 1)
        return np.column_stack(columns)

    @staticmethod
    def _correlations(partial: np.ndarray, order: np.ndarray) -> np.ndarray:
        if not partial.shape[-1]:
            return partial
        rows, columns = np.tril_indices(len(order), -1)
        z = np.zeros((*partial.shape[:-1], len(order), len(order))) + np.eye(len(order))
        z[..., rows, columns] = partial
        z[..., 1:] *= np.cumprod(np.sqrt(1 - z[..., :-1] ** 2), axis=-1)
        return (z @ z.swapaxes(-1, -2))[..., order[rows], order[columns]]
