"""What was understood of a corpus, for checking before any analysis."""

from difflib import get_close_matches

import numpy as np

from accom_bayes.corpus import Corpus
from accom_bayes.corpus.covariates import RULE
from accom_bayes.features import extraction
from accom_bayes.features.function_words import FunctionWords
from accom_bayes.features.language import name_of
from accom_bayes.features.reader import Reader
from accom_bayes.features.recurring import recurring
from accom_bayes.features.screen import Screen
from accom_bayes.plan import Plan
from accom_bayes.results import Result
from accom_bayes.sentences import constant_side, counted

_MOST_HINTS = 10


def inspect(corpus: Corpus, plan: Plan) -> Result:
    """The totals are as read, and `directions` is what would be analysed.

    Text that `extract` would refuse is described too, with the reason.
    """
    counter = FunctionWords(plan.lexicon)
    reader = Reader(corpus, plan.cache, plan.scheduler)
    counts, screen = reader.counts(counter), Screen.of(reader, counter, plan.any_language)
    kept, languages = screen.kept, reader.languages
    turns = corpus.turns.assign(
        words=counts["tokens"], bare=counts["matched"] == 0, reply=corpus.turns["partner"] >= 0
    )[kept]
    directions = turns.groupby("direction", observed=True).agg(
        conversations=("conversation", "nunique"),
        turns=("turn", "size"),
        replies=("reply", "sum"),
        mean_words=("words", "mean"),
        median_words=("words", "median"),
        no_lexicon_word=("bare", "mean"),
    )
    notes = [str(screen.problem)] if screen.problem else []
    notes += [*screen.notes, *map(constant_side, corpus.constant), *corpus.notes]
    notes += [*corpus.hints, *likely_typos(corpus), *recurring(corpus)]
    if merged := corpus.covariates.merged:
        each = ", ".join(f"{name} in {count:,} turns" for name, count in merged.items())
        notes.append(f"The messages of a turn disagree on {each}. There {RULE}.")
    varying = list(corpus.covariates.values)
    of_turns = [name for name in varying if name in corpus.covariates.by_turn]
    of_speakers = list(
        dict.fromkeys([*corpus.speakers, *(n for n in varying if n not in of_turns)])
    )
    left_out = corpus.left_out | screen.left_out
    for code in list(languages.counts)[1:4]:
        names = corpus.conversations["conversation"][languages.codes == code]
        notes.append(f"In {name_of(code)}, for example: {', '.join(names[:3])}.")
    lexicon = {"name": counter.lexicon.name, "hash": counter.lexicon.hash}
    coverage = extraction.coverage(counts, kept | (not kept.any()))
    facts = {
        "format": corpus.format,
        "conversations": len(corpus.conversations),
        "turns": len(corpus.turns),
        "pairs": int(turns["reply"].sum()),
        "people": int(corpus.turns["person"].max()) + 1,
        "encodings": corpus.encodings,
        "silence": corpus.silence,
        "languages": languages.counts,
        "lexicon": lexicon | {"coverage": coverage},
        "metadata": list(corpus.conversations.columns[2:]),
        "speaker_attributes": of_speakers,
        "turn_attributes": of_turns,
    }
    spoken = (f"{name_of(code)} {count:,}" for code, count in languages.counts.items())
    said = [
        f"People: {facts['people'] or 'not identified'}.",
        f"Conversations by language: {', '.join(spoken)}.",
        f"Metadata: {', '.join(corpus.conversations.columns[2:]) or 'none'}.",
        f"Attributes of speakers: {', '.join(of_speakers) or 'none'}.",
        f"Attributes of turns: {', '.join(of_turns) or 'none'}.",
        f"The lexicon {lexicon['name']} covers {coverage:.1%} of the words.",
    ]
    size = counted(len(corpus.conversations), "conversation")
    title = (
        f"Format {corpus.format}: {size}, {len(corpus.turns):,} turns, {facts['pairs']:,} replies"
    )
    tables = {"directions": directions.reset_index()}
    return Result(title, tables, said, notes, left_out, facts)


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
