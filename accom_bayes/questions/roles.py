"""In a group, who follows whom: each role's replies to each other role, partially pooled."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np
import pandas as pd

from accom_bayes import style
from accom_bayes.analysis import Analysis, Source
from accom_bayes.bayes import Fit, scope
from accom_bayes.bayes.spec import score_spec
from accom_bayes.errors import TooLittleData
from accom_bayes.findings import find, stated
from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.pairs.enough import MIN_LOCAL
from accom_bayes.pairs.gaps import about, directions, gaps, one_measure
from accom_bayes.plan import Choices
from accom_bayes.progress import progress
from accom_bayes.questions.pooling import pooled_cells
from accom_bayes.questions.provenance import from_fits
from accom_bayes.results import Result
from accom_bayes.sentences import side
from accom_bayes.statement import Statement

_RESPONSES = {"beta1": "gap", "uptake": "uptake", "net_uptake": "net_uptake"}
_CELL = ["direction", "source_role"]
_MOST_ROLES = 12


@dataclass(frozen=True, repr=False)
class Roles(Result):
    def plot(self) -> "style.Figure":
        return style.matrix(self.estimates)


def by_role(source: Source, **choices: Unpack[Choices]) -> Roles:
    """Beta1, uptake and net uptake for each replier's role (`direction`) and each `source_role`.

    `source` is a corpus with more than two speakers, or its long table. The keywords are those of
    `similarities`, with `effort`.

    Examples
    --------
    >>> meetings = ab.read(ab.simulate("meeting-one-follows", 15, turns=60))
    >>> figure = ab.by_role(meetings, seed=1).plot()
    """
    analysis = Analysis.of(source, choices)
    analysis.plan.refuse(["model"], "each pair of roles gets a mean, varying by conversation")
    table = one_measure(analysis.table)
    sizes = _cells(table)
    found, fits = [], []
    for i, (role, rows) in enumerate(progress(list(directions(table)), "Roles")):
        answers = analysis.on(rows.assign(direction=rows["source_role"]))
        for j, (term, response) in enumerate(_RESPONSES.items()):
            spec = score_spec(response).but(correlated=False)
            with suppress(TooLittleData):  # counted below
                seed = analysis.seed + i * len(_RESPONSES) + j
                fits.append(fit := answers.vary(model=spec, seed=seed, uptake=False).fit)
                found.append(_own(fit, term).assign(direction=role))
    if not found:
        raise TooLittleData("No role answers another often enough for an estimate.")
    own, rng = pd.concat(found, ignore_index=True), np.random.default_rng(analysis.seed)
    scales = {"beta1": gaps(table)["gap"].std()}
    terms = own[[*_CELL, *own.columns.drop(_CELL)]].groupby("term", sort=False)
    parts = [pooled_cells(rows, scales.get(term, 1), rng, len(rows)) for term, rows in terms]
    estimates = pd.concat(parts, ignore_index=True)
    used = estimates.loc[estimates["term"] == "beta1", "pairs"].sum()
    notes = [
        "Pairs of roles are partially pooled, and verdicts allow for their number. One is clear "
        "only if its own data, `unpooled`, are clear too.",
    ]
    record = fits[0].model.rows.about
    left_out = about(table).get("left_out", {})
    if lost := int(sizes.sum() - used):
        left_out = left_out | {"pairs between roles that seldom answer each other": lost}
    title = f"Who follows whom among {table['direction'].nunique()} roles, by {record['measure']}"
    result = Roles(title, {"estimates": estimates}, _sentences(estimates), notes, left_out)
    result = from_fits(result, fits, analysis.seed, caveated=False, scoped=False)
    return replace(result, sentences=result.sentences + scope.of_table(table), left_out=left_out)


def with_roles[T: Result](result: T, analysis: Analysis) -> T:
    """The result with a table `roles` and its sentences, where the conversations are of groups."""
    try:
        roles = by_role(analysis.on(analysis.table).vary(model=None))
    except TooLittleData:
        return result
    return replace(
        result,
        tables=result.tables | {"roles": roles.estimates},
        sentences=list(dict.fromkeys(result.sentences + roles.sentences)),
        notes=result.notes + roles.notes[:1],
    )


def has_matrix(table: pd.DataFrame) -> bool:
    with suppress(TooLittleData):
        return not _cells(table).empty
    return False


def _cells(table: pd.DataFrame) -> pd.Series:
    """The number of replies by each role to each, if that makes a matrix."""
    if "source_role" not in table:
        raise TooLittleData(
            "This table does not say who is answered: start from the conversations."
        )
    cells = table[table["is_within"] == 1].groupby(_CELL, observed=True)
    large = cells["cluster"].nunique() >= MIN_CLUSTERS
    if "stretch" in table:
        large = cells.size() >= MIN_LOCAL
    if not (large.groupby("direction").sum() > 1).any():
        raise TooLittleData(
            "No role often answers more than one role. Where a group's speakers have no roles, "
            "name the speakers as roles, as in --column role=speaker."
        )
    if (roles := table["direction"].nunique()) > _MOST_ROLES:
        raise TooLittleData(f"A matrix has at most {_MOST_ROLES} roles, and there are {roles}.")
    return cells.size()


def _own(fit: Fit, term: str) -> pd.DataFrame:
    rows = fit.summary().rename(columns={"direction": "source_role"})
    pairs = fit.model.rows.frame["direction"].value_counts()
    rows = rows[rows["term"] == term]
    return rows.assign(pairs=pairs[rows["source_role"]].to_numpy())


def _sentences(estimates: pd.DataFrame) -> list[str]:
    alike, tracks, follows = (
        find(estimates, [kind], ["source_role"]) for kind in ("alike", "tracks", "follows")
    )
    counts = (
        f"Of {len(estimates[_CELL].drop_duplicates())} ways in which one role answers another, "
        f"replies are clearly like the turn they answer in {len(alike)}, and track it in "
        f"{len(tracks)}."
    )
    said: list[str] = [Statement(counts, *alike, *tracks)]
    said += [stated(each, "net uptake", partner=side(each["source_role"])) for each in follows]
    if not follows and "net_uptake" in set(estimates["term"]):
        said.append("No one role is shown to follow any one other.")
    return said
