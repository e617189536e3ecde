"""Whether an observed association depends on another column.

    a number m, scaled to sd 1:
        outcome = m + m^2 + controls @ (c + d * m) + (association + change * m) * alignment
    groups g:
        outcome = level[g] + controls @ c[g] + association[g] * alignment

The controls' slopes depend on the moderator too. Otherwise a length that matters more in one group
would pass for alignment that does. Both scales are those of the whole sample, so that groups'
slopes can be compared.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from accom_bayes.errors import InputError
from accom_bayes.findings.columns import MODERATION
from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.inference.estimate import BOOTSTRAP, Estimate
from accom_bayes.questions.outcome import columns, scales
from accom_bayes.questions.outcome.observed import Observations
from accom_bayes.questions.outcome.sample import rows_needed
from accom_bayes.questions.outcome.slopes import orthonormal

REST = "all others"
_MOST_GROUPS = 5  # besides the rest


def by_reply(pairs: pd.DataFrame, name: str) -> pd.Series:
    """The moderator as floats, or as a Categorical of its groups. Two numbers alone are groups."""
    column = columns.column_of(pairs, name)
    if column.nunique() < 2:
        raise InputError(f"The moderator {name!r} does not vary.")
    if column.nunique() > 2 and columns.is_number(column):
        return columns.numbers(column).rename(name)
    return column.astype("category").cat.rename_categories(scales.as_label).rename(name)


def by_conversation(pairs: pd.DataFrame, moderator: pd.Series, side: str) -> pd.Series:
    """For a side's outcome, that side's value. Numbers that vary are averaged."""
    own = moderator[pairs["direction"] == side] if side else moderator
    grouped = own.groupby(pairs["conversation"])
    if moderator.dtype != "category":
        return grouped.mean()
    if (grouped.nunique() > 1).any():
        raise InputError(
            f"The moderator {moderator.name!r} has several labels in one conversation, and the "
            "outcome only one value. Choose a column that describes the same thing as the outcome."
        )
    return grouped.first()


def estimates(
    seen: Observations, moderator: pd.Series, bootstrap: Bootstrap
) -> tuple[list[Estimate], int]:
    """The change, or each group's slope and their differences; and how many rows are left out."""
    values = moderator.reindex(seen.rows.index)
    if values.dtype == "category":
        values = _groups(values, seen.rows["cluster"], rows_needed(orthonormal(seen.controls)))
    known = values.notna().to_numpy()
    estimate = _by_group if values.dtype == "category" else _by_number
    found = [*estimate(seen[known], values[known], bootstrap)] if values.nunique() > 1 else []
    if not any(each["term"] == MODERATION for each in found):
        return [], len(values)
    return found, int((~known).sum())


def _groups(labels: pd.Series, cluster: pd.Series, needed: int) -> pd.Series:
    """The commonest labels that have enough clusters and rows; then the rest as one, if it has."""
    by_label = cluster.groupby(labels, observed=True)
    sizes = by_label.nunique()
    common = sizes[(sizes >= MIN_CLUSTERS) & (by_label.size() >= needed)]
    common = common.nlargest(_MOST_GROUPS).index
    groups = labels.cat.set_categories([label for label in sizes.index if label in common])
    rest = labels.notna() & groups.isna()
    if cluster[rest].nunique() < MIN_CLUSTERS or rest.sum() < needed:
        return groups
    return groups.cat.set_categories(groups.cat.categories.union([REST], False)).mask(rest, REST)


def _by_number(seen: Observations, values: pd.Series, bootstrap: Bootstrap) -> Iterator[Estimate]:
    x, m = seen.rows["alignment"], (values - values.mean()) / values.std(ddof=0)
    controls = orthonormal(seen.controls)
    seen = replace(seen, controls=np.column_stack([controls, controls * m.to_numpy()[:, None]]))
    if (draws := seen.draws(bootstrap, [x * m, x, m, m**2])) is not None:
        yield Estimate(draws, BOOTSTRAP, {"term": MODERATION, "group": "", "versus": ""})


def _by_group(seen: Observations, groups: pd.Series, bootstrap: Bootstrap) -> Iterator[Estimate]:
    """Differences are the later group less the earlier. The slopes' draws are joint."""
    slopes = {}
    for group in groups.cat.categories:
        if (draws := seen[(groups == group).to_numpy()].draws(bootstrap)) is not None:
            slopes[group] = draws
            labels = {"term": "in_group", "group": group, "versus": ""}
            size = {"size": int((groups == group).sum())}
            yield Estimate(draws, BOOTSTRAP, labels, details=size)
    for earlier, later in combinations(slopes, 2):
        labels = {"term": MODERATION, "group": later, "versus": earlier}
        yield Estimate(slopes[later] - slopes[earlier], BOOTSTRAP, labels)
