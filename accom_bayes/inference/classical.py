"""The two papers' own tests, which are reported as published. Nothing else uses these."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from accom_bayes.inference.estimate import CI_PROB, COLUMNS
from accom_bayes.inference.verdict import verdict


def t_interval(estimate: float, sd: float, freedom: float) -> dict[str, float]:
    half = stdtrit(freedom, (1 + CI_PROB) / 2) * sd
    return dict(zip(COLUMNS, (estimate, sd, estimate - half, estimate + half), strict=True))


def cluster_robust(y: np.ndarray, x: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, ...]:
    """Coefficients and their sandwich errors, corrected for the number of groups (CRV1)."""
    from statsmodels.regression.linear_model import OLS

    if not group.max():
        return OLS(y, x).fit().params, np.full(np.size(x[0]), np.nan)
    fit = OLS(y, x).fit(cov_type="cluster", cov_kwds={"groups": group, "use_correction": False})
    return fit.params, fit.bse * np.sqrt((group.max() + 1) / group.max())


def judged(table: pd.DataFrame, family: int = 1) -> pd.DataFrame:
    """Rows with an `estimate`, its interval and perhaps a `placebo`, with their verdicts last."""
    rows = table.reindex(columns=["estimate", "lower", "upper", "placebo"]).fillna({"placebo": 0})
    verdicts = [
        verdict(estimate, lower, upper, placebo=placebo, family=family)
        for estimate, lower, upper, placebo in rows.to_numpy(float)
    ]
    return table.drop(columns="verdict", errors="ignore").assign(verdict=verdicts)
