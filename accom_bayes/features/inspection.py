"""What was understood of a corpus, for checking before any analysis."""

import textwrap
from dataclasses import asdict, dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from accom_bayes.corpus import Corpus
from accom_bayes.features import extraction
from accom_bayes.features.function_words import FunctionWords
from accom_bayes.features.matcher import matcher_for
from accom_bayes.output import PathLike

_MOST_HINTS = 10


@dataclass(frozen=True)
class Inspection:
    """`conversations` and `turns` are as read; `directions` describes what would be analysed."""

    format: str
    conversations: int
    turns: int
    pairs: int
    people: int
    directions: list[dict[str, Any]]
    lexicon: dict[str, Any]
    metadata: list[str]
    speaker_attributes: list[str]
    left_out: dict[str, int]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        lexicon = self.lexicon
        facts = {
            "Format": self.format,
            "Conversations": f"{self.conversations:,}",
            "Turns": f"{self.turns:,} ({self.turns / self.conversations:.1f} a conversation)",
            "Replies": f"{self.pairs:,}",
            "People": f"{self.people:,}" if self.people else "not identified",
            "Metadata": ", ".join(self.metadata),
            "Attributes": ", ".join(self.speaker_attributes),
            "Lexicon": f"{lexicon['name']} covers {lexicon['coverage']:.1%} of the words",
        }
        lines = [f"{name:<15}{value}" for name, value in facts.items() if value]
        if self.directions:
            table = pd.DataFrame(self.directions).rename(columns=lambda n: n.replace("_", " "))
            shares = {"no lexicon word": "{:.0%}".format}
            lines += ["", table.to_string(index=False, formatters=shares, float_format="%.1f")]
        lines += ["", "Left out" if self.left_out else "Nothing was left out."]
        lines += [f"{count:>9,}  {reason}" for reason, count in self.left_out.items()]
        if self.notes:
            lines += ["", "Notes"]
        lines += [
            textwrap.fill(note, 100, initial_indent="- ", subsequent_indent="  ")
            for note in self.notes
        ]
        return "\n".join(lines)


def inspect(
    corpus: Corpus,
    counter: FunctionWords | None = None,
    *,
    cache: bool | PathLike | None = True,
    scheduler: str | None = None,
    any_language: bool = False,
) -> Inspection:
    """Describe a corpus. Text that `extract` would refuse is described too, with the reason."""
    counter = counter or FunctionWords()
    counted = extraction.count_words(corpus, counter, cache, scheduler)
    foreign = extraction.other_language(corpus, counter, counted) & (not any_language)
    problem = None if any_language else extraction.coverage_problem(counter, counted, foreign)
    kept = ~foreign[corpus.turns["conversation"].to_numpy()]
    turns = corpus.turns.assign(
        words=counted["tokens"], bare=counted["matched"] == 0, reply=corpus.turns["partner"] >= 0
    )[kept]
    directions = turns.groupby("direction", observed=True).agg(
        conversations=("conversation", "nunique"),
        turns=("turn", "size"),
        replies=("reply", "sum"),
        mean_words=("words", "mean"),
        median_words=("words", "median"),
        no_lexicon_word=("bare", "mean"),
    )
    notes = [*filter(None, [problem]), *corpus.notes, *corpus.hints, *likely_typos(corpus)]
    if skipped := matcher_for(counter.lexicon, counter.tokeniser).unmatchable:
        notes.append(f"{skipped} of the lexicon's terms are punctuation, and never match.")
    left_out = dict(corpus.left_out)
    if foreign.any():
        left_out[extraction.OTHER_LANGUAGE] = int(foreign.sum())
        names = corpus.conversations["conversation"][foreign]
        notes.append(f"In another language, for example: {', '.join(names[:3])}.")
    return Inspection(
        format=corpus.format,
        conversations=len(corpus.conversations),
        turns=len(corpus.turns),
        pairs=int(turns["reply"].sum()),
        people=int(corpus.turns["person"].max()) + 1,
        directions=directions.reset_index().to_dict("records"),
        lexicon={
            "name": counter.lexicon.name,
            "hash": counter.lexicon.hash,
            "coverage": extraction.coverage(counted, kept | (not kept.any())),
        },
        metadata=list(corpus.conversations.columns[2:]),
        speaker_attributes=list(corpus.speakers.columns),
        left_out=left_out,
        notes=notes,
    )


def likely_typos(corpus: Corpus) -> list[str]:
    """Rare speakers whose name is nearly that of a far commoner one in the same conversation."""
    turns = corpus.turns
    counts = turns["speaker"].value_counts()
    rare = turns[turns["speaker"].isin(counts.index[counts <= max(3, len(turns) // 1000)])]
    seats = turns[np.isin(turns["conversation"], rare["conversation"])]
    casts = seats[["conversation", "speaker"]].drop_duplicates().astype({"speaker": str})
    count = counts.to_dict()
    hints: dict[str, str] = {}
    for conversation, cast in casts.groupby("conversation")["speaker"]:
        for name in cast if 2 < len(cast) < 100 else ():
            # Long ids are not typed, and short ones that differ in a digit are different people.
            if len(_digits(name)) > 3:
                continue
            common = {
                other.casefold(): other
                for other in cast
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
