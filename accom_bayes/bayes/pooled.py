"""Many roles, partially pooled. Pooling alone would lend a role the effect of the others."""

import numpy as np
import pandas as pd

from accom_bayes.bayes.definition import Definition
from accom_bayes.intervals import t_interval
from accom_bayes.pairs.uptake import SCORES
from accom_bayes.sentences import listed, named, side
from accom_bayes.verdict import CLEAR, NEGATIVE, POSITIVE, UNCLEAR, verdict

_NAMED = 6


def guarded(estimates: pd.DataFrame, model: Definition) -> pd.DataFrame:
    """A role's verdict stands only if its own replies give it too, by least squares."""
    own = pd.Series(_own_verdicts(model))
    keys = pd.MultiIndex.from_frame(estimates[["direction", "term"]].astype(str))
    theirs = own.reindex(keys).to_numpy()
    stands = pd.isna(theirs) | (estimates["verdict"] == theirs)
    return estimates.assign(verdict=estimates["verdict"].where(stands, UNCLEAR))


def _own_verdicts(model: Definition) -> dict[tuple[str, str], str]:
    design, response, found = model.design, model.spec.response, {}
    unit = design.groups[design.nested[-1]]
    rows = design.frame.assign(y=model.residuals.apart(design.y), unit=unit).query("is_within == 1")
    for direction, own in rows.groupby("direction", observed=True):
        level = pd.Series(1.0, own.index)
        terms = (
            {response: level} if response in SCORES else {"beta1": level, "beta3": own["turn_c"]}
        )
        for term, x in terms.items():
            found[str(direction), term] = UNCLEAR
            if (groups := own["unit"][x != 0].nunique()) > 1:
                estimate = x @ own["y"] / (x @ x)
                errors = (x * (own["y"] - estimate * x)).groupby(own["unit"]).sum() / (x @ x)
                sd = np.sqrt(errors @ errors * groups / (groups - 1))
                found[str(direction), term] = verdict(t_interval(estimate, sd, groups - 1))
    return found


def clear(estimates: pd.DataFrame) -> list[str]:
    """Which single roles stand out."""
    said, roles = [], estimates["direction"].nunique()
    rows = estimates[estimates["verdict"].isin(CLEAR) & (estimates["term"] != "reversed_uptake")]
    for (term, found), names in rows.groupby(["term", "verdict"], sort=False)["direction"]:
        where = {POSITIVE: "above", NEGATIVE: "below"}[str(found)]
        who = listed(map(side, names)) if len(names) <= _NAMED else f"{len(names)} of them"
        said.append(f"Of the {roles} roles, {named(str(term))} is clearly {where} zero for {who}.")
    return said or [f"No single one of the {roles} roles has a clear effect on its own replies."]
