"""Many roles, partially pooled. Pooling alone would lend a role the effect of the others."""

import numpy as np
import pandas as pd

from accom_bayes.bayes.definition import Definition
from accom_bayes.findings import claim, find
from accom_bayes.inference.verdict import UNCLEAR
from accom_bayes.intervals import t_interval
from accom_bayes.pairs.uptake import EVERY_SCORE
from accom_bayes.sentences import listed, side
from accom_bayes.statement import Statement
from accom_bayes.verdict import verdict

_NAMED = 6


def guarded(estimates: pd.DataFrame, model: Definition) -> pd.DataFrame:
    """A role's verdict stands only if its own replies give it too, by least squares."""
    own = pd.Series(_own_verdicts(model))
    keys = pd.MultiIndex.from_frame(estimates[["direction", "term"]].astype(str))
    theirs = own.reindex(keys).to_numpy()
    stands = pd.isna(theirs) | (estimates["verdict"] == theirs)
    return estimates.assign(verdict=estimates["verdict"].where(stands, UNCLEAR))


def _own_verdicts(model: Definition) -> dict[tuple[str, str], str]:
    matrices, response, found = model.matrices, model.spec.response, {}
    unit = matrices.groups[matrices.nested[-1]]
    rows = matrices.frame.assign(y=model.residuals.apart(matrices.y), unit=unit).query(
        "is_within == 1"
    )
    for direction, own in rows.groupby("direction", observed=True):
        level = pd.Series(1.0, own.index)
        terms = (
            {response: level}
            if response in EVERY_SCORE
            else {"beta1": level, "beta3": own["turn_c"]}
        )
        for term, x in terms.items():
            found[str(direction), term] = UNCLEAR
            if (groups := own["unit"][x != 0].nunique()) > 1:
                estimate = x @ own["y"] / (x @ x)
                errors = (x * (own["y"] - estimate * x)).groupby(own["unit"]).sum() / (x @ x)
                sd = np.sqrt(errors @ errors * groups / (groups - 1))
                found[str(direction), term] = verdict(t_interval(estimate, sd, groups - 1))
    return found


def clear(estimates: pd.DataFrame, baseline: str) -> list[str]:
    """Which single roles stand out."""
    said: list[str] = []
    roles = estimates["direction"].nunique()
    for kind in ("alike", "unlike", "tracks", "tracks_inversely", "follows"):
        if found := find(estimates, [kind]):
            names = [side(finding["direction"]) for finding in found]
            who = listed(names) if len(names) <= _NAMED else f"{len(names)} of them"
            holds = claim(*found, who="it", whose="its", baseline=baseline)
            said.append(Statement(f"Of the {roles} roles, this holds for {who}: {holds}.", holds))
    return said or [f"No single one of the {roles} roles has a clear effect on its own replies."]
