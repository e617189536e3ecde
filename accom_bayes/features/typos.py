"""Speakers' names that may be mistyped."""

from difflib import get_close_matches

import numpy as np

from accom_bayes.corpus import Corpus

_MOST_HINTS = 10


def likely_typos(corpus: Corpus) -> list[str]:
    """Rare speakers whose name is nearly that of a far commoner one in the same conversation."""
    turns = corpus.turns
    counts = turns["speaker"].value_counts()
    rare = turns[turns["speaker"].isin(counts.index[counts <= max(3, len(turns) // 1000)])]
    present = turns[np.isin(turns["conversation"], rare["conversation"])]
    speakers = present[["conversation", "speaker"]].drop_duplicates().astype({"speaker": str})
    count = counts.to_dict()
    hints: dict[str, str] = {}
    for conversation, names in speakers.groupby("conversation")["speaker"]:
        for name in names if 2 < len(names) < 100 else ():
            # Long ids are not typed, and short ones that differ in a digit are different people.
            if len(_digits(name)) > 3:
                continue
            common = {
                other.casefold(): other
                for other in names
                if count[other] >= 5 * count[name] and _digits(other) == _digits(name)
            }
            if close := get_close_matches(
                name.casefold(), common, 1, 0.66 if len(name) < 6 else 0.85
            ):
                meant = common[close[0]]
                where = corpus.conversations["conversation"].iloc[conversation]
                hints.setdefault(
                    name,
                    f"The speaker {name!r} ({count[name]} of the turns, first in {where}) may be "
                    f"a typo for {meant!r} ({count[meant]:,}). It was kept as another speaker.",
                )
        if len(hints) >= _MOST_HINTS:
            break
    return list(hints.values())


def _digits(name: str) -> str:
    return "".join(filter(str.isdigit, name))
