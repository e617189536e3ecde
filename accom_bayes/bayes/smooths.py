"""`hsgp(x, m=10, c=1.5)`: a Gaussian process, by its Hilbert-space approximation.

On [-L, L], with frequencies w_j = j pi / 2L for j = 1..m (Riutort-Mayol et al., 2023),

    f(x) = sum_j beta_j sin(w_j (x + L)) / sqrt(L)        beta_j ~ Normal(0, S(w_j))

where the variance S is the spectral density of the kernel, whose sd is `sigma` and whose length
scale is `ell`. With several inputs, each basis function is a product of such sines. So f is
columns of the design matrix like any others, and only the prior of its coefficients is special.

The arguments and the variables' names are Bambi's, whose own `hsgp` does not run on PyMC 6.5.
"""

from typing import Any

import numpy as np
import pandas as pd

from accom_bayes.errors import SpecError

KERNELS = ("ExpQuad", "Matern32", "Matern52")
_MOST_COLUMNS = 300


class Smooth:
    """A stateful transform of formulae: the first call, on the data, fixes the basis.

    Attributes
    ----------
    frequencies : (basis function, input)
    levels : those of `by`, each with a curve of its own; None if there is one curve.
    extent : the diagonal of the box that holds the data.
    """

    __stateful_transform__ = True

    def __call__(
        self,
        *x: pd.Series,
        m: Any,
        L: Any = None,
        c: Any = None,
        by: pd.Series | None = None,
        cov: str = "ExpQuad",
        share_cov: bool = True,
    ) -> np.ndarray:
        """(row, curve x basis function) values."""
        inputs = np.column_stack(x).astype(float)
        if not hasattr(self, "frequencies"):
            if cov not in KERNELS:
                raise ValueError(f"hsgp's cov is one of {', '.join(KERNELS)}")
            self.kernel, self.share_cov = cov, share_cov
            self.levels = None if by is None else pd.Categorical(by).categories
            self._fix_basis(inputs, m, L, c)
        from_edge = inputs - self._centre + self._half_width
        if ((from_edge < 0) | (from_edge > 2 * self._half_width)).any():
            raise SpecError("A value lies beyond hsgp's boundary: give it a larger c or L.")
        sines = np.sin(from_edge[:, None] * self.frequencies) / np.sqrt(self._half_width)
        basis = sines.prod(axis=-1)
        if self.levels is None:
            return basis
        curve = np.asarray(by)[:, None] == np.asarray(self.levels)
        if not curve.any(axis=1).all():
            raise ValueError(f"hsgp has curves only for {', '.join(map(str, self.levels))}")
        return (curve[:, :, None] * basis[:, None]).reshape(len(basis), -1)

    def _fix_basis(self, inputs: np.ndarray, m: Any, L: Any, c: Any) -> None:
        if (L is None) == (c is None):
            raise ValueError("give hsgp one of c and L")
        ranges, sizes = np.ptp(inputs, axis=0), np.broadcast_to(m, inputs.shape[1])
        if not ranges.all():
            raise ValueError("an input of hsgp does not vary")
        if sizes.min() < 1 or np.prod(sizes, dtype=float) * self.curves > _MOST_COLUMNS:
            raise ValueError(f"hsgp takes from 1 to {_MOST_COLUMNS} basis functions in all")
        self.extent = float(np.linalg.norm(ranges))
        self._centre = inputs.min(axis=0) + ranges / 2
        self._half_width = np.asarray(c) * ranges / 2 if L is None else np.asarray(L, dtype=float)
        orders = 1 + np.indices(sizes.tolist()).reshape(len(sizes), -1).T
        self.frequencies = np.pi * orders / (2 * self._half_width)

    @property
    def curves(self) -> int:
        return 1 if self.levels is None else len(self.levels)

    @property
    def labels(self) -> list[str]:
        """Of its columns."""
        numbers = [str(number) for number in range(len(self.frequencies))]
        if self.levels is None:
            return numbers
        return [f"{level}, {number}" for level in self.levels for number in numbers]
