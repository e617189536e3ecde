"""The outcome's regression on measured alignment and the controls: linear, or an ordered probit."""

from dataclasses import dataclass

import numpy as np

from accom_bayes.errors import TooLittleData

_PROBIT_PRIOR_SD = 2.5  # of each standardised slope, so that a perfect predictor has an estimate

# (p,) coefficients, their (p, p) covariance under the model, and the (row, p) scores.
type _Fit = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Slopes:
    """In sds of the outcome, or for a probit, of the normal variable behind it.

    Attributes
    ----------
    estimate : (predictor,) values.
    covariance : (predictor, predictor), if the model is right and the rows are independent.
    influence : (row, predictor) moves of the estimate that each row makes: its score times the
        inverse information, over one less its leverage, as in HC3.
    """

    estimate: np.ndarray
    covariance: np.ndarray
    influence: np.ndarray


def regress(y: np.ndarray, x: np.ndarray, controls: np.ndarray, ordered: bool) -> Slopes:
    """The slopes on (row, predictor) `x`. An `ordered` outcome has codes from 0."""
    sd = np.maximum(x.std(axis=0), 1e-100)
    design = np.column_stack([(x - x.mean(axis=0)) / sd, orthonormal(controls)])
    if ordered:
        coefficients, covariance, scores = _ordered_probit(y.astype(int), design)
        outcome_sd = np.sqrt(1 + (design @ coefficients[: design.shape[1]]).var())
    else:
        coefficients, covariance, scores = _least_squares((y - y.mean()) / y.std(), design)
        outcome_sd = 1
    leverage = (design * np.linalg.pinv(design).T).sum(axis=1) + 1 / len(y)
    influence = scores @ covariance / (1 - leverage[:, None]).clip(0.1)
    own, scale = slice(x.shape[1]), sd * outcome_sd
    return Slopes(
        coefficients[own] / scale,
        covariance[own, own] / np.outer(scale, scale),
        influence[:, own] / scale,
    )


def orthonormal(controls: np.ndarray) -> np.ndarray:
    """Uncorrelated columns of sd 1 with the same span, less whatever is constant or repeated."""
    if not len(controls):
        return controls
    sd = controls.std(axis=0)
    standard = (controls - controls.mean(axis=0))[:, sd > 1e-9] / sd[sd > 1e-9]
    basis, sizes, _ = np.linalg.svd(standard, full_matrices=False)
    return basis[:, sizes > 1e-6] * np.sqrt(len(controls))


def _least_squares(y: np.ndarray, x: np.ndarray) -> _Fit:
    # A constant column gets a vast variance, where a pseudo-inverse would give it none.
    inverse = np.linalg.inv(x.T @ x + 1e-9 * np.eye(x.shape[1]))
    coefficients = inverse @ (x.T @ y)
    residual = y - x @ coefficients
    variance = max(residual.var(), 1e-12)
    return coefficients, variance * inverse, x * residual[:, None] / variance


def _ordered_probit(y: np.ndarray, x: np.ndarray) -> _Fit:
    """The slopes come first, and then the thresholds. Two levels make it the usual probit."""
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    class Penalised(OrderedModel):
        def loglike(self, params: np.ndarray) -> float:
            slopes = params[: x.shape[1]] / _PROBIT_PRIOR_SD
            return super().loglike(params) - slopes @ slopes / 2

    model = Penalised(y, x)
    fit = model.fit(method="bfgs", maxiter=1000, disp=False, warn_convergence=False)
    if not fit.mle_retvals["converged"] or fit.normalized_cov_params is None:
        raise TooLittleData("The outcome's model did not settle. Merge its rarest values.")
    return fit.params, fit.cov_params(), model.score_obs(fit.params)
