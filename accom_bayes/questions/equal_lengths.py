"""Comparing a side's following in several arms at equal lengths.

Real replies keep closest to the prompt at their start. So a model that only stops sooner has more
uptake and mirroring for each word. Where one arm's replies are longer, they are therefore cut to
the shortest arm's lengths, quantile for quantile.
"""

from itertools import permutations

import numpy as np
import pandas as pd

from accom_bayes.analysis import Analysis, start
from accom_bayes.corpus import Corpus
from accom_bayes.corpus.shortening import shortened
from accom_bayes.findings import PAIR
from accom_bayes.questions.arms import Arms

_WORTH_CUTTING = 0.15  # the mean fall in log length, below which the arms count as equal
_WHY = "turns' ends, cut off to compare uptake and mirroring at equal lengths"


def at_equal_lengths(
    analyses: list[Analysis], arms: Arms, direction: str, prompts_too: bool
) -> list[Analysis] | None:
    """The analyses again, with that side's turns cut; or None if none need be, or can be.

    With `prompts_too`, the other sides' turns are cut in B where they are longer than in A. Longer
    prompts show a shared topic better, which would pass for a rise.
    """
    corpora = [each.corpus for each in analyses if each.has_text]
    if len(corpora) < len(analyses):
        return None
    sizes = [corpus.sizes.copy() for corpus in corpora]  # of one corpus, or of each arm's
    source = range(len(corpora)) if len(corpora) > 1 else [0] * len(arms.tables)  # by arm
    for own in (True, False) if prompts_too else (True,):
        rows = [
            _turns_of(corpora[n], table, direction, own)
            for n, table in zip(source, arms.tables, strict=True)
        ]
        lengths = [corpora[n].sizes[turns] for n, turns in zip(source, rows, strict=True)]
        for arm in range(0 if own else 1, len(rows)):
            cut = np.min([_cut_to(lengths[arm], other) for other in lengths], axis=0)
            sizes[source[arm]][rows[arm]] = cut
    if all((new == corpus.sizes).all() for new, corpus in zip(sizes, corpora, strict=True)):
        return None
    return [
        start(shortened(corpus, new, _WHY), analysis.plan)
        for corpus, new, analysis in zip(corpora, sizes, analyses, strict=True)
    ]


def were_cut(whole: Arms, compared: Arms, direction: str | None) -> tuple[bool, ...]:
    """For each arm, whether that side's replies have fewer words as they are compared."""

    def words(table: pd.DataFrame) -> int:
        return table.loc[table["direction"].isin(_sides(whole, direction)), "focal_tokens"].sum()

    return tuple(
        after is not before and bool(words(after) < words(before))
        for before, after in zip(whole.tables, compared.tables, strict=True)
    )


def lengths_differ(arms: Arms, direction: str) -> bool:
    """From the tables, which is all that there is where an arm is a saved one."""
    if any("focal_tokens" not in table for table in arms.tables):
        return False
    for side in _sides(arms, direction):
        lengths = [t["focal_tokens"][t["direction"] == side].to_numpy() + 1 for t in arms.tables]
        if any((_cut_to(own, other) < own).any() for own, other in permutations(lengths, 2)):
            return True
    return False


def _sides(arms: Arms, direction: str | None) -> list[str]:
    return arms.sides if direction in (PAIR, None) else [str(direction)]


def _turns_of(corpus: Corpus, table: pd.DataFrame, direction: str, own: bool) -> np.ndarray:
    """Rows of that side's `own` turns, or else of the others', in the table's conversations."""
    inside = corpus.conversations["conversation"].isin(table["conversation"].unique()).to_numpy()
    turns = corpus.turns
    chosen = inside[turns["conversation"]] & ((turns["direction"] == direction) == own)
    return np.flatnonzero(chosen & ~turns["empty"])


def _cut_to(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Each length, or the other arm's at the same quantile if that is less."""
    if not (len(own) and len(other)):
        return own
    quantile = (pd.Series(own).rank().to_numpy() - 0.5) / len(own)
    cut = np.minimum(own, np.sort(other)[(quantile * len(other)).astype(int)])
    return cut if np.log(own / cut).mean() > _WORTH_CUTTING else own
