"""A number that the input gives for each turn, as features. They owe nothing to any text."""

import numpy as np
import pandas as pd

from accom_bayes.corpus import Corpus
from accom_bayes.corpus.columns import match
from accom_bayes.corpus.covariates import MEAN, MIXED
from accom_bayes.errors import InputError
from accom_bayes.features.protocol import SCORED, Features

_AVERAGE = "To average a turn's messages, read with columns={{'score': {!r}}}."


def scored(corpus: Corpus, column: str) -> Features:
    """`values` has z-scores within each role, and `own` has z-scores over all the turns.

    The first make a similarity that is blind to the roles' own levels and spreads. The second keep
    the two sides in the same units, so that uptake is a slope of the score on the score.
    Every turn has the same length, so that lengths neither match nor weigh anything.
    """
    name, score = score_column(corpus, column)
    spoken = ~corpus.turns["empty"]
    score = score.where(spoken)
    if score.nunique() < 2:
        raise InputError(f"The score {column!r} does not vary.")
    notes = []
    if merged := corpus.covariates.merged.get(name):
        if corpus.covariates.rules[name] != MEAN:
            raise InputError(f"The score {column!r} was read as labels. {_AVERAGE.format(column)}")
        notes.append(f"In {merged:,} turns the messages differ in {column}, and are averaged.")
    return Features(
        values=_z_scores(score, corpus.turns["direction"].to_numpy()),
        own=_z_scores(score, np.zeros(len(score))),
        tokens=np.ones(len(score), int),
        names=(SCORED,),
        kind=SCORED,
        usable=score.notna().to_numpy(),
        left_out={f"turns with no {column}": n} if (n := int(score[spoken].isna().sum())) else {},
        about={"extractor": SCORED, "score": column},
        notes=notes,
    )


def score_column(corpus: Corpus, column: str) -> tuple[str, pd.Series]:
    """The corpus's name for the column, and its (turn,) values."""
    values = corpus.covariates.values
    if not (names := match(list(values), column)):
        if match(list(corpus.conversations.columns[2:]), column):
            raise InputError(f"The score {column!r} does not vary within any conversation.")
        raise InputError(
            f"No column {column!r} has a value for each turn. These do: "
            f"{', '.join(values) or 'none'}."
        )
    given = values[names[0]].astype(object)
    numbers = pd.to_numeric(given, errors="coerce").astype(float)
    if len(labels := given[given.notna() & numbers.isna()]):
        first, advice = str(labels.iloc[0]), "Correct that, or leave it blank."
        if first == MIXED:
            advice = _AVERAGE.format(column)
        raise InputError(
            f"The score {column!r} must hold numbers, and has {first[:40]!r}. {advice}"
        )
    return names[0], numbers


def _z_scores(score: pd.Series, group: np.ndarray) -> np.ndarray:
    """(turn, 1), with 0 where a value is missing or its group does not vary.

    They are rounded, so that other units give the very same numbers, and so the same strangers.
    """
    groups = score.groupby(group)
    z = (score - groups.transform("mean")) / groups.transform("std", ddof=0)
    z = z.where(groups.transform("nunique") > 1).fillna(0)
    return z.round(9).to_numpy()[:, None] + 0.0  # which turns -0.0 into 0.0
