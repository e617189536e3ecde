"""The observed association: least squares of an outcome on alignment as it was measured.

    outcome / sd = fixed effect + controls @ c + association * alignment + error

`alignment` is net of the controls and scaled to sd 1, so the association is a semi-partial
correlation. Noise in the measure pulls it toward 0, but cannot make one where there is none.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.inference.fixed_effects import cleared
from accom_bayes.inference.regression import Regression
from accom_bayes.questions.cell_means import cell_means
from accom_bayes.questions.outcome.sample import rows_needed
from accom_bayes.questions.outcome.slopes import orthonormal

_MANY = 2000  # rows, beyond which the error of the controls' own slopes does not matter


@dataclass(frozen=True)
class Observations:
    """Conversations, or one side's replies, that have an outcome and a measure of alignment.

    Attributes
    ----------
    rows : each one's `cluster` and any `PEOPLE`; its `outcome` and `alignment`, scaled as above;
        and its `level`, a number that those with the same fixed effect share.
    controls : (row, control) values.
    outcome_sd : in the outcome's own units.
    """

    rows: pd.DataFrame
    controls: np.ndarray
    outcome_sd: float

    @classmethod
    def of(cls, rows: pd.DataFrame, controls: np.ndarray) -> "Observations | None":
        """From unscaled rows, less those with a blank; or None, if the rest are too few."""
        known = rows[["outcome", "alignment"]].notna().all(axis=1) & ~np.isnan(controls).any(axis=1)
        if not known.any():
            return None
        rows, controls = rows[known], controls[known]
        alignment = _net(rows, "alignment", controls)
        if rows["outcome"].nunique() < 2 or alignment.std() <= 1e-9 * rows["alignment"].abs().max():
            return None
        sd = rows["outcome"].std(ddof=0)
        rows = rows.assign(outcome=rows["outcome"] / sd, alignment=alignment / alignment.std())
        return cls(rows, controls, sd)

    def __getitem__(self, chosen: np.ndarray) -> "Observations":
        """Some of the rows, on the same scales."""
        return replace(self, rows=self.rows[chosen], controls=self.controls[chosen])

    def within(self, group: pd.Series) -> "Observations":
        """With a fixed effect for each group, in each of the levels that there are."""
        level = self.rows.groupby(["level", group.reindex(self.rows.index)], dropna=False).ngroup()
        return replace(self, rows=self.rows.assign(level=level))

    def draws(
        self, bootstrap: Bootstrap, predictors: Sequence[pd.Series] = ()
    ) -> np.ndarray | None:
        """(draw,) slopes on the first predictor, by default the alignment; None if too few rows."""
        rows, level = self.rows, self.rows["level"].to_numpy()
        nothing, equal = np.zeros((len(rows), 0)), np.ones(len(rows))
        controls = orthonormal(cleared(self.controls, level, nothing, equal))
        varies = rows.groupby("level")["outcome"].transform("nunique") > 1
        spare = len(rows) - rows["level"].nunique() + 1
        if spare < rows_needed(controls) or rows["cluster"][varies].nunique() < MIN_CLUSTERS:
            return None
        x = {f"x{n}": each for n, each in enumerate(predictors or [rows["alignment"]])}
        held = {f"control{n}": each for n, each in enumerate(controls.T)}
        # As predictors, the controls are fitted again in each draw, which few rows call for.
        refitted, partialled = ([*held], []) if len(rows) < _MANY else ([], [*held])
        regression = Regression(
            "association",
            "outcome",
            [*x, *refitted],
            controls=partialled,
            fixed_effects=["level"],
            rare=True,
        )
        return regression.draws(rows.assign(**x, **held), bootstrap)

    def fifths(self, bootstrap: Bootstrap) -> pd.DataFrame:
        """The outcome's mean, net of the controls, in each fifth of the rows by their alignment."""
        net = _net(self.rows, "outcome", self.controls) + self.rows["outcome"].mean()
        rank = self.rows["alignment"].to_numpy().argsort().argsort()
        rows = self.rows.assign(outcome=net * self.outcome_sd, fifth=1 + rank * 5 // len(rank))
        return cell_means(rows, "outcome", "fifth", bootstrap).reset_index(names="fifth")


def _net(rows: pd.DataFrame, column: str, controls: np.ndarray) -> np.ndarray:
    """(row,) residuals of a column on the fixed effects and the controls."""
    level, equal = rows["level"].to_numpy(), np.ones(len(rows))
    return cleared(rows[[column]].to_numpy(float), level, orthonormal(controls), equal)[:, 0]
