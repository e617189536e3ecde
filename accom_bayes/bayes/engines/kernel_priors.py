"""The priors that the collapsed engine knows, in the form that its kernel takes."""

from typing import Any, NamedTuple

import numpy as np

from accom_bayes.bayes.engines.kernel import GAMMA, NORMAL, STUDENT
from accom_bayes.bayes.matrices import Term
from accom_bayes.bayes.priors import Prior

CONSTANT_SIGMA = Term("sigma", ["0"], None, slice(0, 1))  # the residual sd, if it has no formula


class _Form(NamedTuple):
    """One of PyMC's distributions. Each argument is the name that PyMC has for it, or a number."""

    family: int
    positive: bool
    location: str | float
    scale: str  # or for a gamma, its rate
    shape: str | float = 0


_FORMS = {
    "Normal": _Form(NORMAL, False, "mu", "sigma"),
    "StudentT": _Form(STUDENT, False, "mu", "sigma", "nu"),
    "Cauchy": _Form(STUDENT, False, "alpha", "beta", 1),
    "HalfNormal": _Form(NORMAL, True, 0, "sigma"),
    "HalfStudentT": _Form(STUDENT, True, 0, "sigma", "nu"),
    "HalfCauchy": _Form(STUDENT, True, 0, "beta", 1),
    "Exponential": _Form(GAMMA, True, 0, "lam", 1),
    "Gamma": _Form(GAMMA, True, 0, "beta", "alpha"),
}


class KernelPriors(NamedTuple):
    """Each field has a value for each parameter."""

    family: np.ndarray
    positive: np.ndarray
    location: np.ndarray
    scale: np.ndarray
    shape: np.ndarray  # Student's degrees of freedom, or the gamma's shape

    @classmethod
    def joined(cls, several: list["KernelPriors"]) -> "KernelPriors":
        return cls(*map(np.concatenate, zip(*several, strict=True)))

    def draw(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """(size, parameter) independent draws."""
        columns = []
        for family, positive, location, scale, shape in zip(*self, strict=True):
            if family == GAMMA:
                standard = rng.standard_gamma(shape, size)
            elif family == STUDENT:
                standard = rng.standard_t(shape, size)
            else:
                standard = rng.normal(size=size)
            columns.append(location + scale * (abs(standard) if positive else standard))
        return np.column_stack(columns)


def kernel_priors(term: Term, prior: Prior) -> KernelPriors | None:
    """The prior of each column of a term, or of its sds. None if the kernel lacks this prior."""
    if term.factor:
        if (prior["dist"], prior.get("mu", 0)) != ("Normal", 0):
            return None
        prior = prior["sigma"]
    form = _FORMS.get(prior["dist"])
    if form is None or form.positive != (term.factor is not None or term is CONSTANT_SIGMA):
        return None
    arguments, given = (form.location, form.scale, form.shape), {"mu": 0} | prior
    values: list[Any] = [given.get(each) if isinstance(each, str) else each for each in arguments]
    if set(prior) - {"dist", *arguments} or any(v is None or isinstance(v, dict) for v in values):
        return None
    location, scale, shape = (np.asarray(value, float) for value in values)
    if form.family == GAMMA:
        scale = 1 / scale
    fields = (form.family, form.positive, location, scale, shape)
    return KernelPriors(*(np.broadcast_to(field, len(term.labels)) for field in fields))
