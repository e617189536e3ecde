"""The first stage: from a corpus to its measured turns."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from accom_bayes.analysis.stages import Analysis, FromTurns, with_relabelled_columns
from accom_bayes.bayes.sample import SampleProvenance
from accom_bayes.corpus import Corpus
from accom_bayes.corpus.labels import Key, relabelled
from accom_bayes.errors import InputError
from accom_bayes.features import Features, FunctionWords, Syntax, topics
from accom_bayes.features.extraction import measured, reads_words
from accom_bayes.features.languages import ENGLISH
from accom_bayes.features.own_words import OwnWords, own_words
from accom_bayes.features.reader import Reader
from accom_bayes.features.scores import scored
from accom_bayes.features.screen import Screen
from accom_bayes.measures.measure import Measure
from accom_bayes.pairs import Turns
from accom_bayes.pairs.table import compared_turns
from accom_bayes.plan import EXTRACTORS_OWN, FUNCTION, MEASURING, SCORE
from accom_bayes.sentences import constant_side, is_score


class FromCorpus(FromTurns):
    input_is, has_corpus = "the input is a corpus", True

    @property
    def has_text(self) -> bool:
        return not all(is_score(measure.name) for measure in self.measures)

    @property
    def corpus(self) -> Corpus:
        return self.source

    @property
    def reader(self) -> Reader:
        cache, scheduler, vectors = self.plan.cache, self.plan.scheduler, self.plan.cache_vectors
        key = ("reader", cache, scheduler)
        reader = self._once(key, lambda: Reader(self.corpus, cache, scheduler, vectors))
        reader.cache_vectors = vectors
        return reader

    @property
    def layout(self) -> Turns:
        return self._once("layout", self._layout) if self.has_text else self._layout_without_text

    @property
    def extractor(self) -> Any:
        """That of the first measure."""
        return self._extractor(self.measures[0])

    @property
    def turns(self) -> Turns:
        return self._with_own_words(self.measures[0])

    def read_words(self) -> None:
        """If any measure needs every word, read them first: the rest then need not tokenise."""
        for extractor in filter(reads_words, map(self._extractor, self.measures)):
            self.reader.words(extractor.tokeniser)

    def labels(self) -> tuple[Key | None, pd.DataFrame]:
        return self.corpus.private, self.corpus.turns

    @property
    def _layout_without_text(self) -> Turns:
        corpus = self.corpus
        return self._once(
            "layout without text",
            lambda: replace(
                Turns.of(corpus.turns, corpus.conversations, corpus.teams),
                covariates=corpus.covariates,
                left_out=dict(corpus.left_out),
                notes=tuple(corpus.notes),
                private=corpus.private,
            ),
        )

    def _layout(self) -> Turns:
        corpus, described = self.corpus, self.corpus.conversations
        if corpus.constant:
            raise InputError(constant_side(corpus.constant[0]))
        codes = self.reader.languages.codes
        if "topic" not in described and "topic" not in corpus.covariates.values:
            described = described.assign(topic=topics(corpus).where(codes == ENGLISH))
        if "language" not in described and "language" not in corpus.covariates.values:
            described = described.assign(language=codes)
        return replace(self._layout_without_text, conversations=described, language=codes.codes)

    def _scored(self, measure: Measure) -> Turns:
        features = scored(self.corpus, measure.name.removeprefix(SCORE))
        turns = self._layout_without_text.with_features(features)
        return replace(turns, own_words=OwnWords.of(features))

    def _extractor(self, measure: Measure) -> Any:
        if self.plan.extractor is not None:
            return self.plan.extractor
        plan = Analysis.full_plan(self, measure)  # the size of the corpus has no say in this
        # Siblings hold the same lexicon object, and so does what they share, so its id serves.
        options = (getattr(plan, name) for name in EXTRACTORS_OWN if name != "lexicon")
        key = (measure.extractor, id(plan.lexicon), plan.tokeniser, *options)
        return self._once(key, lambda: (measure.extractor(plan), plan.lexicon))[0]

    def _to_pair(self, measure: Measure) -> Turns:
        """Parsing is slow, so it skips the turns that the table does not compare."""
        extractor = self._extractor(measure)
        if not isinstance(extractor, Syntax) or self._key(extractor) in self._shared:
            return self._with_own_words(measure)
        counts, usable = self.reader.counts(FunctionWords()), self._measurable(measure).usable
        values = counts["values"] * usable[:, None]
        counted = self.layout.with_features(
            Features(values, counts["tokens"], (), "counts", usable, {}, {})
        )
        needed = compared_turns(counted, self.full_plan(measure))
        return replace(counted, measured=self._features(extractor, needed))

    def _measurable(self, measure: Measure) -> Turns:
        if is_score(measure.name):
            return self._with_own_words(measure)
        screen = Screen.of(self.reader, self._extractor(measure), self.plan.any_language)
        return replace(self.layout, usable=self.layout.usable & screen.kept)

    def _with_own_words(self, measure: Measure) -> Turns:
        """Every turn's features; and where uptake is wanted, those without copied runs too."""
        if is_score(measure.name):
            return self._once(measure.name, lambda: self._scored(measure))
        extractor, uptake = self._extractor(measure), self.plan.uptake and measure.uptake
        if uptake and type(extractor) is FunctionWords:
            self.reader.count_both(extractor)
        key = self._key(extractor)
        turns = self._once(key, lambda: self.layout.with_features(self._features(extractor)))
        if not uptake or turns.features.kind == "set":
            return turns
        own = self._once(("own", key), lambda: own_words(self.reader, extractor, turns.features))
        return replace(turns, own_words=own)

    def _features(self, extractor: Any, needed: np.ndarray | None = None) -> Features:
        return measured(self.reader, extractor, needed, self.plan.any_language)

    def _key(self, extractor: Any) -> Hashable:
        return id(extractor), self.plan.any_language

    def _once[T](self, key: Any, make: Callable[[], T]) -> T:
        if key not in self._shared:
            self._shared[key] = make()
        return self._shared[key]

    @property
    def _generated_ids(self) -> bool:
        return self.corpus.generated_ids

    @property
    def _own_features(self) -> Any:
        return self.plan.extractor

    def _refuse_options(self) -> None:
        """Those that none of its measures reads."""
        if any(measure.name.startswith((SCORE, FUNCTION)) for measure in self.measures):
            self.plan.refuse(["extractor"], "your score or function takes its place")
        if not self.has_text:
            self.plan.refuse(MEASURING, "a score uses no text")
        if self.plan.extractor is not None:
            self.plan.refuse((*EXTRACTORS_OWN, "tokeniser"), "your extractor has its own settings")
        read = {option for measure in self.measures for option in measure.options}
        names = " and ".join(measure.name for measure in self.measures)
        self.plan.refuse([o for o in EXTRACTORS_OWN if o not in read], f"{names} does not use it")

    def _choices_behind(self, made: SampleProvenance) -> dict[str, Any]:
        choices = super()._choices_behind(made) | {"any_language": made.plan.get("any_language")}
        if self.plan.extractor is None:
            choices |= {name: made.features.get(name) for name in ("tokeniser", "drop_copied")}
            choices |= {
                name: made.plan.get(name) for name in ("content_words", "keep_repeats", "ngram")
            }
        return choices

    def _relabelled_source(self, key: Key) -> Corpus:
        turns, speakers = relabelled(self.corpus.turns, key), relabelled(self.corpus.speakers, key)
        return replace(with_relabelled_columns(self.corpus, key), turns=turns, speakers=speakers)
