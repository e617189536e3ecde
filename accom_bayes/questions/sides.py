"""Sides that are mere labels, such as who happened to speak first, are pooled in comparisons."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from accom_bayes.bayes.terms import Terms
from accom_bayes.findings import PAIR
from accom_bayes.inference.estimate import on_one_axis, select
from accom_bayes.statement import unmarked

_LABELS = ({"opener", "responder"}, {"a", "b"}, {"speaker a", "speaker b"})


def are_mere_labels(directions: Iterable[str]) -> bool:
    return {unmarked(name).casefold().replace("_", " ") for name in directions} in _LABELS


def with_sides_pooled(terms: Terms) -> Terms:
    """With the direction `both` too: draw by draw, the mean of the sides that have a term."""
    pooled, resampled = [], dict(terms.resampled.draws)
    for term in dict.fromkeys(each["term"] for each in terms.estimates):
        own = select(terms.estimates, term=term)
        placebos = [each.placebo for each in own if each.placebo is not None]
        pooled.append(
            replace(
                own[0].labelled(direction=PAIR),
                draws=on_one_axis(each.draws for each in own).mean(axis=1),
                placebo=float(np.mean(placebos)) if placebos else None,
                family=1,
                confirmed_by=(),
                details={},
            )
        )
        cells = [(each["direction"], term) for each in own]
        if all(cell in resampled for cell in cells):
            resampled[PAIR, term] = np.mean([resampled[cell] for cell in cells], axis=0)
    return replace(
        terms,
        estimates=[*pooled, *terms.estimates],
        resampled=replace(terms.resampled, draws=resampled),
    )
