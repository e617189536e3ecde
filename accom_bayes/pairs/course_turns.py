"""Which turns show the course of a pair's likeness: beta3's, without set openings and farewells.

Greetings, a script's first questions and farewells are much the same in every conversation. They
leave little room for a gap, whoever follows whom, and so would pass for a rise and a fall.
"""

import numpy as np
import pandas as pd

from accom_bayes.pairs.gaps import sloped
from accom_bayes.pairs.matching import END_EXCHANGES

LENGTHS = ["focal_tokens", "partner_tokens"]
_BALANCED = 0.1  # a standardised mean difference, under which groups are usually taken as alike
_CHANCE = 3  # standard errors
_LONGEST_OPENING = 4  # exchanges


def course_turns(pairs: pd.DataFrame) -> pd.DataFrame:
    """Without each side's last two turns, any set opening, and turn 0, which beta3 lacks too."""
    turn, side = pairs["turn"], pairs["direction"]
    opens = turn.groupby(side, observed=True).transform("min") > 0  # so answers a turn later
    last = turn.groupby([pairs["conversation"], side], observed=True).transform("max")
    exchange, inner = turn - opens, turn <= last - END_EXCHANGES
    opening = set_exchanges(pairs[inner].assign(exchange=exchange[inner]))
    return pairs[sloped(pairs) & inner & (exchange >= opening)]


def set_exchanges(pairs: pd.DataFrame) -> int:
    """How many exchanges open the conversations in a set way: none, or from two to four.

    They end with the last one that is another kind of talk than the two after it, and are at most
    half of the usual conversation. A table of gaps alone cannot show that there are none.
    """
    if (pairs["similarity"] == pairs["gap"]).all():
        return END_EXCHANGES
    exchange = pairs["exchange"]
    usual = exchange.groupby(pairs["conversation"], observed=True).max().median() + 1
    for each in reversed(range(int(np.clip(usual // 2, END_EXCHANGES, _LONGEST_OPENING)))):
        if _unbalanced(pairs[exchange == each], pairs[exchange.between(each + 1, each + 2)]):
            return max(each + 1, END_EXCHANGES)
    return 0


def _unbalanced(first: pd.DataFrame, second: pd.DataFrame) -> bool:
    """Whether, on some side, two sets of pairs differ in what owes nothing to their likeness.

    That is the two turns' log lengths, and the similarity of strangers.
    """
    a, b = (
        rows.filter(LENGTHS)
        .astype(float)
        .apply(np.log1p)
        .assign(between=rows["similarity"] - rows["gap"])
        .groupby(rows["direction"], observed=True)
        for rows in (first, second)
    )
    # Strangers' similarity is an average, so its scale is that of single pairs'.
    sd = b.std().assign(between=second.groupby("direction", observed=True)["similarity"].std())
    allowed = np.maximum(_BALANCED, _CHANCE * np.sqrt(1 / a.size() + 1 / b.size()))
    return bool(((a.mean() - b.mean()) / sd).abs().gt(allowed, axis="index").any(axis=None))
