"""Equation 1: similarity ~ is_within * centred turn, with effects by conversation."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from accom_bayes.errors import TooLittleData
from accom_bayes.pairs.gaps import centre_turns, directions, gaps, least_squares, pooled_sd
from accom_bayes.replication.reml import Solution, reml

log = logging.getLogger(__name__)

TERMS = ("beta0", "beta1", "beta2", "beta3")
Z = float(stats.norm.ppf(0.975))
_SLOPES = {"is_within": 1, "turn": 2}
_SLOW = 3000  # conversations at which mixedlm takes long enough to mention


@dataclass(frozen=True)
class Equation:
    """`estimates` has a row for each direction and term, `variances` one for each direction."""

    estimates: pd.DataFrame
    variances: pd.DataFrame


def equation_one(
    table: pd.DataFrame, *, slopes: Sequence[str] = (), mixedlm: bool = True
) -> Equation:
    """Fit each direction of a one-measure table by REML, with `mixedlm` and Powell's method.

    `slopes` adds random slopes, for `is_within`, `turn` or both. Without `mixedlm`, `reml` finds
    the same maximum far sooner.
    """
    estimates, variances = [], []
    for direction, rows in directions(table):
        y, x = rows["similarity"].to_numpy(float), design(rows)
        if np.ptp(y) < 1e-12:
            raise TooLittleData(f"Every similarity is the same for {direction}: nothing to model.")
        varying = {name: _SLOPES[name] for name in slopes if _SLOPES[name] < x.shape[1]}
        group = pd.factorize(rows["conversation"])[0]
        fit = (_mixedlm if mixedlm else reml)(y, x, x[:, [0, *varying.values()]], group)
        spread, span = pooled_sd(rows), np.ptp(rows["turn"])
        d = fit.beta * np.array([np.nan, 1, np.nan, span])[: len(fit.beta)] / spread
        estimates.append(wald(direction, fit.beta, fit.sd).assign(d=d, method="REML"))
        intercept, *others = np.diag(fit.covariance)
        variances.append(
            {
                "direction": direction,
                "observations": len(y),
                "conversations": group.max() + 1,
                "mean_turn": rows["turn"].mean(),
                "conversation_variance": intercept,
                **{f"{name}_variance": v for name, v in zip(varying, others, strict=True)},
                "residual_variance": fit.residual,
                "icc": intercept / (intercept + fit.residual),
                "converged": fit.converged,
                "boundary": fit.singular,
            }
        )
    return Equation(with_placebo(pd.concat(estimates), table), pd.DataFrame(variances))


def design(rows: pd.DataFrame) -> np.ndarray:
    """The columns of beta0 to beta3, or of the first two where there is only one turn."""
    within, turn = rows["is_within"].to_numpy(float), rows["turn"].to_numpy(float)
    turn = turn - turn.mean()
    x = np.column_stack([np.ones(len(rows)), within, turn, within * turn])
    return x if turn.any() else x[:, :2]


def wald(direction: str, beta: np.ndarray, sd: np.ndarray) -> pd.DataFrame:
    """Normal intervals and two-sided p-values, as `mixedlm` reports them."""
    with np.errstate(divide="ignore", invalid="ignore"):
        p = 2 * stats.norm.sf(np.abs(beta / sd))
    columns = {"estimate": beta, "sd": sd, "lower": beta - Z * sd, "upper": beta + Z * sd, "p": p}
    return pd.DataFrame({"direction": direction, "term": TERMS[: len(beta)], **columns})


def with_placebo(estimates: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Add what the `paper` baseline gives between strangers, if the table has that."""
    estimates = estimates.reset_index(drop=True)
    if "placebo" not in table:
        return estimates
    placebo = least_squares(centre_turns(gaps(table), pooled=True), "placebo").to_dict()
    keys = zip(estimates["direction"], estimates["term"], strict=True)
    return estimates.assign(placebo=[placebo.get(key, np.nan) for key in keys])


def _mixedlm(y: np.ndarray, x: np.ndarray, z: np.ndarray, group: np.ndarray) -> Solution:
    from statsmodels.regression.mixed_linear_model import MixedLM

    if group.max() >= _SLOW:
        log.info("Fitting mixedlm to %s conversations.", f"{group.max() + 1:,}")
    try:
        with warnings.catch_warnings():
            # It warns of a boundary at any variance below 0.01; `singular` says so to scale.
            warnings.simplefilter("ignore")
            fit = MixedLM(y, x, group, exog_re=z).fit(reml=True, method="powell")
            return Solution(fit.fe_params, fit.bse_fe, fit.cov_re, fit.scale, fit.converged)
    except np.linalg.LinAlgError as error:
        raise TooLittleData(f"statsmodels cannot fit equation 1 to these rows: {error}.") from error
