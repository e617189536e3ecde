"""What was understood of a corpus, for checking before any analysis."""

import pandas as pd

from accom_bayes.corpus import Corpus
from accom_bayes.corpus.covariates import RULES
from accom_bayes.features import extraction
from accom_bayes.features.function_words import FunctionWords
from accom_bayes.features.language import name_of
from accom_bayes.features.reader import Reader
from accom_bayes.features.recurring import recurring
from accom_bayes.features.scores import score_column, scored
from accom_bayes.features.screen import Screen
from accom_bayes.features.typos import likely_typos
from accom_bayes.plan import Plan
from accom_bayes.results import Result
from accom_bayes.sentences import constant_side, counted


def inspect(corpus: Corpus, plan: Plan) -> Result:
    """The totals are as read, and `directions` is what would be analysed.

    Text that `extract` would refuse is described too, with the reason.
    """
    measured = _of_score(corpus, corpus.score) if corpus.score else _of_text(corpus, plan)
    notes = list(measured.notes)
    for name, count in corpus.covariates.merged.items():
        rule = RULES[corpus.covariates.rules[name]]
        notes.append(f"In {count:,} turns the messages disagree on {name}. There {rule}.")
    varying = list(corpus.covariates.values)
    of_turns = [name for name in varying if name in corpus.covariates.by_turn]
    of_speakers = list(
        dict.fromkeys([*corpus.speakers, *(n for n in varying if n not in of_turns)])
    )
    facts = {
        "format": corpus.format,
        "conversations": len(corpus.conversations),
        "turns": len(corpus.turns),
        "pairs": int(measured.directions["replies"].sum()),
        "people": int(corpus.turns["person"].max()) + 1,
        "encodings": corpus.encodings,
        "silence": corpus.silence,
        **measured.facts,
        "metadata": list(corpus.conversations.columns[2:]),
        "speaker_attributes": of_speakers,
        "turn_attributes": of_turns,
    }
    said = [
        f"People: {facts['people'] or 'not identified'}.",
        *measured.sentences[:1],
        f"Metadata: {', '.join(corpus.conversations.columns[2:]) or 'none'}.",
        f"Attributes of speakers: {', '.join(of_speakers) or 'none'}.",
        f"Attributes of turns: {', '.join(of_turns) or 'none'}.",
        *measured.sentences[1:],
    ]
    size = counted(len(corpus.conversations), "conversation")
    title = (
        f"Format {corpus.format}: {size}, {len(corpus.turns):,} turns, {facts['pairs']:,} replies"
    )
    return Result(title, measured.tables, said, notes, corpus.left_out | measured.left_out, facts)


def _of_text(corpus: Corpus, plan: Plan) -> Result:
    counter = FunctionWords(plan.lexicon)
    reader = Reader(corpus, plan.cache, plan.scheduler)
    counts, screen = reader.counts(counter), Screen.of(reader, counter, plan.any_language)
    kept, languages = screen.kept, reader.languages
    tables = _directions(
        corpus.turns.assign(words=counts["tokens"], bare=counts["matched"] == 0)[kept],
        mean_words=("words", "mean"),
        median_words=("words", "median"),
        no_lexicon_word=("bare", "mean"),
    )
    notes = [str(screen.problem)] if screen.problem else []
    notes += [*screen.notes, *map(constant_side, corpus.constant), *corpus.notes]
    notes += [*corpus.hints, *likely_typos(corpus), *recurring(corpus)]
    for code in list(languages.counts)[1:4]:
        names = corpus.conversations["conversation"][languages.codes == code]
        notes.append(f"In {name_of(code)}, for example: {', '.join(names[:3])}.")
    lexicon = {"name": counter.lexicon.name, "hash": counter.lexicon.hash}
    coverage = extraction.coverage(counts, kept | (not kept.any()))
    facts = {"languages": languages.counts, "lexicon": lexicon | {"coverage": coverage}}
    spoken = (f"{name_of(code)} {count:,}" for code, count in languages.counts.items())
    said = [
        f"Conversations by language: {', '.join(spoken)}.",
        f"The lexicon {lexicon['name']} covers {coverage:.1%} of the words.",
    ]
    return Result("Text", tables, said, notes, screen.left_out, facts)


def _of_score(corpus: Corpus, column: str) -> Result:
    features, (_, score) = scored(corpus, column), score_column(corpus, column)
    tables = _directions(
        corpus.turns.assign(score=score)[features.usable],
        mean_score=("score", "mean"),
        sd_score=("score", "std"),
    )
    notes = [*corpus.notes, *corpus.hints]
    said = [f"Score: {column}."]
    return Result("Score", tables, said, notes, features.left_out, {"score": column})


def _directions(turns: pd.DataFrame, **summaries: tuple[str, str]) -> dict[str, pd.DataFrame]:
    by_direction = turns.assign(reply=turns["partner"] >= 0).groupby("direction", observed=True)
    table = by_direction.agg(
        conversations=("conversation", "nunique"),
        turns=("turn", "size"),
        replies=("reply", "sum"),
        **summaries,
    )
    return {"directions": table.reset_index()}
