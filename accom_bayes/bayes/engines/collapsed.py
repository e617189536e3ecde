"""The collapsed engine: sample with group effects integrated out, and draw those on demand."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import psutil
import xarray as xr
from scipy import sparse

from accom_bayes.bayes.design import MEAN, Design, Term, stacked
from accom_bayes.bayes.engines import conditional, exchanges
from accom_bayes.bayes.engines.density import CONSTANT_SIGMA, Density, prior_rows
from accom_bayes.bayes.engines.exchanges import RESIDUAL_CORRELATION
from accom_bayes.bayes.engines.kernel import PLAIN, SQUARED
from accom_bayes.bayes.engines.sampling import Run, sample_density
from accom_bayes.bayes.engines.statistics import MAX_CLASSES, Statistics, residual_classes
from accom_bayes.bayes.spec import Spec
from accom_bayes.plan import Effort

CORRELATION = "correlation"
# Operations a gradient above which chains gain more from threads than they lose to the GIL.
_THREADED_COST = 50_000


def obstacle(spec: Spec, design: Design) -> str | None:
    """Why this engine cannot sample the model, if it cannot."""
    if why := likelihood_obstacle(spec, design):
        return why
    for term in _terms(design):
        if prior_rows(term, spec.priors[term.name]) is None:
            return f"the prior for {term.name!r} needs PyMC"
    return None


def likelihood_obstacle(spec: Spec, design: Design) -> str | None:
    if spec.family != "gaussian":
        return f"the family is {spec.family}"
    if design.nested is None or len(design.nested) > 2:
        kind = "crossed" if design.nested is None else "more than two"
        return f"there are {kind} grouping factors ({', '.join(design.groups)})"
    if any(p.group for name, p in design.predictors.items() if name != MEAN):
        return "sigma has group effects"
    if len(residual_classes(design)[0]) > MAX_CLASSES:
        return f"sigma takes more than {MAX_CLASSES} values"
    return None


def _terms(design: Design) -> list[Term]:
    sigma = design.predictors["sigma"].common if "sigma" in design.predictors else [CONSTANT_SIGMA]
    return [*design.mean.common, *sigma, *design.mean.group]


class Collapsed:
    def __init__(self, spec: Spec, design: Design) -> None:
        self.spec, self.design = spec, design

    @cached_property
    def exchanges(self) -> np.ndarray:
        """The pairs of rows whose residuals are correlated."""
        wanted = self.spec.correlated and self.spec.response == "gap" and self.design.mean.group
        return exchanges.find(self.design) if wanted else exchanges.NONE

    @cached_property
    def data(self) -> Statistics:
        return Statistics(self.design, self.exchanges)

    @cached_property
    def density(self) -> Density:
        rows = [prior_rows(term, self.spec.priors[term.name]) for term in _terms(self.design)]
        lkj = self.spec.lkj if self.spec.correlated else None
        return Density(self.data, [row for row in rows if row is not None], lkj)

    def sample(self, seed: int, effort: Effort) -> Run:
        density = self.density
        cores = min(psutil.cpu_count() or 1, effort.chains) if density.cost > _THREADED_COST else 1
        return sample_density(
            density,
            density.start,
            lambda x: self.labelled(density.constrain(x)),
            seed,
            effort,
            cores,
        )

    def labelled(self, draws: np.ndarray) -> xr.Dataset:
        """(chain, draw, parameter) values under Bambi's names."""
        terms = _terms(self.design)
        effects = [name for term in self.design.mean.group for name in term.column_names]
        if self.density.lkj:
            pairs = [
                f"{effects[a]} ~ {effects[b]}" for a, b in np.transpose(self.design.mean.correlated)
            ]
            terms.append(Term(CORRELATION, pairs, f"{CORRELATION}_dim", slice(0, 0)))
        if self.exchanges.size:
            terms.append(Term(RESIDUAL_CORRELATION, ["0"], None, slice(0, 0)))
        variables, at = {}, 0
        coords: dict[str, object] = {"chain": range(draws.shape[0]), "draw": range(draws.shape[1])}
        for term in terms:
            values = draws[..., at : at + len(term.labels)]
            at += len(term.labels)
            if term.dim:
                variables[term.variable] = (["chain", "draw", term.dim], values)
                coords[term.dim] = term.labels
            else:
                variables[term.variable] = (["chain", "draw"], values[..., 0])
        return xr.Dataset(variables, coords)

    def group_effects(
        self, posterior: xr.Dataset, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some of the smallest groups at a time, with exact (draw, group, effect) draws."""
        for part in self._parts(posterior):
            by_level = np.stack(part.draw(rng), axis=2)
            yield part.groups, by_level[:, :, self.data.level, self.data.column]

    def log_likelihood(self, posterior: xr.Dataset) -> np.ndarray:
        """(draw, group) log density of each largest group, its effects integrated out."""
        c, sigma, _ = self._parameters(posterior)
        outer = np.einsum("dk,di,dj->dkij", self._precision(posterior), c, c).reshape(len(c), -1)
        # An exchange has two squared rows, which share its determinant.
        each_row = np.log(sigma * np.sqrt(2 * np.pi)) * (self.data.role == PLAIN)
        each_row += np.outer(
            np.log1p(-(_correlation(posterior) ** 2)) / 4, self.data.role == SQUARED
        )
        each = sparse.eye_array(len(self.data.pattern), format="csr")
        found = []
        for part in self._parts(posterior):
            rows, squares = self.data.squares_by(each[part.groups])
            plain = each_row @ rows.T + 0.5 * outer @ squares.reshape(len(rows), -1).T
            found.append(part.log_gain() - part.summed(plain))
        return np.hstack(found)

    def predict(
        self, posterior: xr.Dataset, rng: np.random.Generator, *, new_groups: bool
    ) -> Iterator[np.ndarray]:
        """One replicate of the response for each draw of a one-chain posterior."""
        design, data = self.design, self.data
        for draw in range(posterior.sizes["draw"]):
            one = posterior.isel(draw=[draw])
            c, sigma, root = (values[0] for values in self._parameters(one))
            effects = rng.normal(size=(len(data.pattern), len(root))) @ root.T
            if data.outer is not None:
                effects[:, data.level == 1] = effects[data.outer][:, data.level == 1]
            for groups, drawn in () if new_groups else self.group_effects(one, rng):
                effects[groups] = drawn[0]
            noise, (first, second) = rng.normal(size=len(design.y)), self.exchanges
            (r,) = _correlation(one)
            noise[second] = r * noise[first] + np.sqrt(1 - r**2) * noise[second]
            y = (design.mean.x @ (data.offset - c[:-1]))[design.row]
            y += noise * sigma[data.kind][design.row]
            for z, u in zip(design.mean.z.T, effects.T, strict=True):
                y += z[design.row] * u[data.group]
            yield y

    def predict_prior(self, draws: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        prior = self.labelled(self.density.draw_prior(draws, rng)[None])
        return self.predict(prior, rng, new_groups=True)

    def _parameters(self, posterior: xr.Dataset) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By draw: c such that [X y] c is the residual, sigma by class, and a root of Sigma."""
        beta = stacked(posterior, self.design.mean.common)
        c = np.column_stack([self.data.offset - beta, np.ones(len(beta))])
        sigma = residual_sd(self.design, posterior, self.data.sigma_design)
        return c, sigma, covariance_root(self.design, posterior)

    def _precision(self, posterior: xr.Dataset) -> np.ndarray:
        """(draw, class) weight of each class of rows."""
        sigma = residual_sd(self.design, posterior, self.data.sigma_design)
        return sigma**-2 * exchanges.factors(_correlation(posterior))[:, self.data.role]

    def _parts(self, posterior: xr.Dataset) -> Iterator[conditional.Part]:
        c, _, root = self._parameters(posterior)
        return conditional.parts(self.data, c, self._precision(posterior), root)


def _correlation(posterior: xr.Dataset) -> np.ndarray:
    if RESIDUAL_CORRELATION in posterior:
        return posterior[RESIDUAL_CORRELATION].values.ravel()
    return np.zeros(posterior.sizes["chain"] * posterior.sizes["draw"])


def residual_sd(design: Design, posterior: xr.Dataset, x: np.ndarray | None) -> np.ndarray:
    """(draw, row of `x`) sigma, where `x` is in the columns of sigma's formula if it has one."""
    if "sigma" not in design.predictors:
        return stacked(posterior, [CONSTANT_SIGMA]).repeat(1 if x is None else len(x), axis=1)
    assert x is not None
    return np.exp(stacked(posterior, design.predictors["sigma"].common) @ x.T)


def covariance_root(design: Design, posterior: xr.Dataset) -> np.ndarray:
    """(draw, effect, effect) square root of the covariance of the mean's group effects."""
    sd = stacked(posterior, design.mean.group)
    correlation = np.tile(np.eye(sd.shape[1]), (len(sd), 1, 1))
    if CORRELATION in posterior:
        rows, columns = design.mean.correlated
        correlation[:, rows, columns] = posterior[CORRELATION].values.reshape(len(sd), -1)
    # Not Cholesky, which fails when rounding takes a correlation to exactly one.
    values, vectors = np.linalg.eigh(correlation, UPLO="L")
    return sd[:, :, None] * vectors * np.sqrt(np.maximum(values, 0))[:, None, :]
