"""Priors as plain data, ``{"dist": "Normal", "mu": 0, "sigma": 1}``, under Bambi's term names."""

import re
from difflib import get_close_matches
from typing import Any

import numpy as np

from accom_bayes.bayes.matrices import CORRELATION, MEAN, ModelMatrices, Predictor, Term
from accom_bayes.bayes.names import storable_name
from accom_bayes.bayes.spec import ORDINAL, SHIFTED, THRESHOLD, Spec
from accom_bayes.errors import SpecError

type Prior = dict[str, Any]

ON_DATA_SCALE = ("gaussian", "t")
_WIDTH = 2.5
_POSITIVE = ("sigma", "nu", "lam", "alpha", "beta", "b", "eta")
_SIGNED = ("Normal", "StudentT", "Cauchy", "Laplace", "Logistic", "Flat")


def resolve_priors(spec: Spec, matrices: ModelMatrices, constants: list[str]) -> dict[str, Prior]:
    """A prior for every term: the spec's where it has one, otherwise weakly informative.

    `constants` are the family's parameters that have no formula.
    """
    centre = float(matrices.y.mean()) if spec.response == "similarity" else 0.0
    spread = float(np.sqrt(np.mean((matrices.y - centre) ** 2)))
    units = {"sigma": 1} if spec.family in ON_DATA_SCALE else SHIFTED.get(spec.family, {})
    scales = {name: (power * np.log(spread), 1.0, 1.0) for name, power in units.items()}
    if units:
        scales[MEAN] = (centre, _WIDTH * spread, spread)
    priors: dict[str, Prior] = {}
    for name, predictor in matrices.predictors.items():
        priors |= _defaults(predictor, matrices.weight, *scales.get(name, (0.0, _WIDTH, 1.0)))
    for name in constants:
        if spec.family in ON_DATA_SCALE and name == "sigma":
            priors[name] = {"dist": "HalfStudentT", "nu": 4, "sigma": _rounded(spread)}
        elif name in units:
            priors[name] = {"dist": "LogNormal", "mu": _rounded(scales[name][0]), "sigma": 1}

    terms = {term.name: term for term in matrices.terms if not term.smooth}
    if spec.family == ORDINAL:  # with Bambi's prior
        terms[THRESHOLD] = thresholds = threshold_term(matrices)
        steps = np.linspace(-2, 2, len(thresholds.labels)).round(2)
        priors[THRESHOLD] = {"dist": "Normal", "mu": _rounded(steps), "sigma": 1}
    known = list(dict.fromkeys([*priors, *constants]))
    for given, prior in _by_term(spec.priors, matrices).items():
        name = _known_name(given, known)
        priors[name] = _checked(name, as_data(prior), terms.get(name))
    return priors


def threshold_term(matrices: ModelMatrices) -> Term:
    """An ordinal model's thresholds, under Bambi's names."""
    count = len(np.unique(matrices.y)) - 1
    return Term(THRESHOLD, [*map(str, range(count))], f"{THRESHOLD}_dim", slice(count))


def with_correlation_prior(spec: Spec) -> Spec:
    """With any prior on `correlation` moved to `lkj`, which every correlation has."""
    priors = dict(spec.priors)
    prior = as_data(priors.pop(CORRELATION))
    _check_arguments(CORRELATION, prior, 1)
    if prior["dist"] not in ("LKJ", "LKJCorr") or set(prior) != {"dist", "eta"}:
        raise SpecError(f"Write the prior for {CORRELATION!r} as LKJ(eta=2), say.")
    return spec.but(priors=priors, lkj=prior["eta"])


def _known_name(given: str, known: list[str]) -> str:
    """A term's name drops some of how it was written: spaces, backticks and inner brackets."""

    def bare(name: str) -> str:
        return re.sub(r"[\s`()]", "", storable_name(name)).replace('"', "'")

    same = [given] if given in known else [name for name in known if bare(name) == bare(given)]
    if len(same) != 1:
        close = get_close_matches(given, [*known, CORRELATION], n=1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise SpecError(f"Unknown prior {given!r}.{hint} This model has: {', '.join(known)}.")
    return same[0]


def format_prior(prior: Prior) -> str:
    arguments = (
        f"{key}={format_prior(value) if isinstance(value, dict) else value}"
        for key, value in prior.items()
        if key != "dist"
    )
    return f"{prior['dist']}({', '.join(arguments)})"


def _defaults(
    predictor: Predictor,
    weight: np.ndarray,
    centre: float,
    common: float,
    group: float,
) -> dict[str, Prior]:
    """`common` and `group` are the scales of an indicator's coefficient and group sd."""
    priors: dict[str, Prior] = {}
    for term in predictor.common:
        if term.smooth:  # Bambi's, which are for inputs and a response of unit size
            sigma, ell = term.kernel_variables.values()
            priors[sigma] = {"dist": "Exponential", "lam": _rounded(1 / group)}
            length = _rounded(2 * term.smooth.extent)
            priors[ell] = {"dist": "InverseGamma", "alpha": 3, "beta": length}
            continue
        x = predictor.x[:, term.columns]
        is_level = not priors and np.allclose(x.sum(axis=1), 1)
        sigma = _rounded(common / _typical(x, weight))
        priors[term.name] = {"dist": "Normal", "mu": _rounded(centre * is_level), "sigma": sigma}
    for term in predictor.group:
        size = group / _typical(predictor.z[:, term.columns], weight)
        spread = {"dist": "HalfNormal", "sigma": _rounded(size)}
        priors[term.name] = {"dist": "Normal", "mu": 0, "sigma": spread}
    return priors


def _typical(x: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """How far each column varies where it applies: its sd there, and 1 for an indicator."""
    applies = np.maximum(weight @ (x != 0), 1)
    square = weight @ x**2 / applies
    variance = square - (weight @ x / applies) ** 2
    return np.sqrt(np.where(variance > 1e-9 * square, variance, np.where(square > 0, square, 1)))


def _rounded(values: Any) -> Any:
    """Three figures, so that the prior printed is the prior used."""
    short = [float(f"{value:.3g}") + 0.0 for value in np.ravel(values)]
    return short[0] if len(set(short)) == 1 else short


def _by_term(
    given: dict[str, Any], matrices: ModelMatrices, parameter: str = MEAN
) -> dict[str, Any]:
    """Flatten Bambi's nested priors, and its shorthands `common` and `group_specific`."""
    predictor = matrices.predictors[parameter]
    many = {"common": predictor.common, "group_specific": predictor.group}
    flat = {
        term.name: given[kind]
        for kind in many.keys() & given.keys()
        for term in many[kind]
        if term.name != "Intercept" and not term.smooth
    }
    prefix = "" if parameter == MEAN else f"{parameter}_"
    for name, prior in given.items():
        nested = isinstance(prior, dict) and "dist" not in prior
        if nested and name in matrices.predictors:
            flat |= _by_term(prior, matrices, name)
        elif nested and name.startswith("hsgp"):
            flat |= {f"{prefix}{name}_{key}": value for key, value in prior.items()}
        elif name not in many:
            flat[prefix + name] = prior
    return flat


def as_data(prior: Any) -> Any:
    if hasattr(prior, "args"):  # a bambi.Prior
        prior = {"dist": prior.name, **prior.args}
    if isinstance(prior, dict):
        return {key: as_data(value) for key, value in prior.items()}
    return prior.tolist() if hasattr(prior, "tolist") else prior


def _checked(name: str, prior: Any, term: Term | None) -> Prior:
    _check_arguments(name, prior, len(term.labels) if term else 1)
    if not (term and term.factor):
        if term is None and prior["dist"] in _SIGNED:
            raise SpecError(f"{name!r} cannot be negative: give its prior as a HalfNormal, say.")
        if any(isinstance(value, dict) for value in prior.values()):
            raise SpecError(f"Only a group term's prior may hold another, and {name!r} is not one.")
        return prior
    spread = prior
    if isinstance(prior.get("sigma"), dict):
        if (prior["dist"], prior.get("mu", 0)) != ("Normal", 0):
            raise SpecError(f"The effects {name!r} are Normal about 0: give a prior for their sd.")
        spread = prior["sigma"]
    if spread["dist"] in _SIGNED:
        raise SpecError(f"The prior for {name!r} is on its sd: give a HalfNormal, say.")
    return {"dist": "Normal", "mu": 0, "sigma": spread}


def _check_arguments(name: str, prior: Any, width: int) -> None:
    if not isinstance(prior, dict) or not isinstance(prior.get("dist"), str):
        raise SpecError(
            f"The prior for {name!r} must be a bambi.Prior or a table such as "
            '{dist = "Normal", mu = 0, sigma = 0.1}.'
        )
    for key, value in prior.items():
        if isinstance(value, dict):
            _check_arguments(name, value, width)
        elif key != "dist":
            values = np.ravel(value)
            if values.dtype.kind not in "iuf" or len(values) not in (1, width):
                count = "a number" + (f", or a list of {width}" if width > 1 else "")
                raise SpecError(f"In the prior for {name!r}, {key} must be {count}.")
            if not np.isfinite(values).all():
                raise SpecError(f"In the prior for {name!r}, {key} must be finite.")
            location = (prior["dist"], key) == ("Cauchy", "alpha")
            if key in _POSITIVE and not location and not (values > 0).all():
                raise SpecError(f"In the prior for {name!r}, {key} must be above 0.")
