"""A plan applied to a corpus: features, table and fit, each computed once."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np
import pandas as pd

from accom_bayes import measures
from accom_bayes.bayes import Fit, Model
from accom_bayes.bayes.spec import Spec, chosen_spec
from accom_bayes.corpus import Corpus
from accom_bayes.corpus.labels import Key, check_formulas, key_for, relabelled
from accom_bayes.corpus.marks import Pseudonyms
from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.features import Features, FunctionWords, Syntax, topics
from accom_bayes.features.extraction import measured, reads_words
from accom_bayes.features.languages import ENGLISH
from accom_bayes.features.own_words import own_words
from accom_bayes.features.reader import Reader
from accom_bayes.features.screen import Screen
from accom_bayes.measures.measure import Measure
from accom_bayes.pairs import Turns
from accom_bayes.pairs.enough import needs_stretches
from accom_bayes.pairs.gaps import about
from accom_bayes.pairs.saved import narrowed, with_record
from accom_bayes.pairs.table import compared_turns, joined, long_table
from accom_bayes.pairs.turns import check_columns
from accom_bayes.plan import (
    DEFAULT_SEED,
    EXTRACTORS_OWN,
    MEASURING,
    PAPER_TURNS,
    Choices,
    ModelChoice,
    Plan,
)
from accom_bayes.sentences import constant_side

type Source = Corpus | Turns | pd.DataFrame | Fit | Analysis

_PAIRING = ("measure", "baseline", "turns", "within")


class Analysis:
    """It may start from any step: a corpus, measured turns, a long table or a fit.

    Asking for an earlier step than that raises `TooLittleData`, saying why.
    """

    def __init__(self, source: Corpus | Turns | pd.DataFrame | Fit, plan: Plan) -> None:
        self.source, self.plan = source, plan
        self._memo: dict[Hashable, Any] = {}
        self._default_seed = source.seed if isinstance(source, Fit) else DEFAULT_SEED
        if isinstance(source, Corpus):
            read = {option for measure in self.measures for option in measure.options}
            if plan.extractor is not None:
                plan.refuse((*EXTRACTORS_OWN, "tokeniser"), "your extractor has its own settings")
            names = " and ".join(measure.name for measure in self.measures)
            plan.refuse([o for o in EXTRACTORS_OWN if o not in read], f"{names} does not use it")
        elif isinstance(source, Turns | Fit) or "similarity" in getattr(source, "columns", ()):
            fixed = (*_PAIRING, "model") if isinstance(source, Fit) else ()
            cache = ("cache",) if plan.cache else ()
            plan.refuse((*MEASURING, *cache, *fixed), f"{self._start}, so give the conversations")
        else:
            raise InputError("Expected a corpus: pass your conversations to ab.read() first.")

    @classmethod
    def of(cls, source: Source, choices: Choices) -> "Analysis":
        """From a public function's arguments. Questions also hand each other an analysis."""
        if isinstance(source, Analysis):
            return source.vary(**choices)
        return cls(source, Plan.of(choices))

    def vary(self, **changes: Any) -> "Analysis":
        """A sibling that shares whatever the change leaves alone."""
        if not changes:
            return self
        sibling = Analysis(self.source, self.plan.but(**changes))
        sibling._memo, sibling._default_seed = self._memo, self._default_seed
        return sibling

    def for_measure(self, name: str) -> "Analysis":
        """A sibling of one measure, without the options that only the others use."""
        unused = set(EXTRACTORS_OWN) - set(measures.named(name).options)
        return self.vary(measure=name, **dict.fromkeys(unused))

    def on(self, source: Turns | pd.DataFrame) -> "Analysis":
        """The same choices applied to altered turns, or to part of the table."""
        done = dict.fromkeys(
            (*MEASURING, "cache", *(() if isinstance(source, Turns) else _PAIRING))
        )
        plan = self.plan.but(**done)
        if isinstance(source, Turns):
            plan = plan.but(measure=[measure.name for measure in self.measures])
        sibling = Analysis(source, plan)
        sibling._default_seed = self._default_seed
        return sibling

    def behind(self, fit: Fit) -> "Analysis":
        """The sibling whose table `fit` was made from. What the plan leaves open, the fit says."""
        if not isinstance(fit, Fit):
            raise InputError("`fit` must be what Model.fit() or ab.load() returns.")
        self.plan.refuse(["model"], "the fit is already made")
        about = fit.model.rows.about
        made = {"measure": about["measure"], "stranger_seed": about.get("baseline_seed")}
        if not isinstance(self.source, pd.DataFrame):
            made |= {"turns": about.get("plan", {}).get("turns", about.get("window"))}
            made["within"] = about.get("plan", about).get("within")
            made["baseline"] = about["baseline"]
        if isinstance(self.source, Corpus):
            made["any_language"] = about.get("plan", {}).get("any_language")
            if self.plan.extractor is None:
                made |= {k: about.get("features", {}).get(k) for k in ("tokeniser", "drop_copied")}
                made |= {
                    k: about.get("plan", {}).get(k)
                    for k in ("content_words", "keep_repeats", "ngram")
                }
        sibling = self.vary(**{name: v for name, v in made.items() if not self.plan.asks(name)})
        if not fit.is_of(sibling.table):
            raise InputError(
                f"That fit was made from other rows ({fit.extent}). Give the same input, lexicon "
                "and options, or leave the fit out."
            )
        return sibling

    def read_words(self) -> None:
        """If any measure needs every word, read them first: the rest then need not tokenise."""
        if isinstance(self.source, Corpus):
            for extractor in filter(reads_words, map(self._extractor, self.measures)):
                self.reader.words(extractor.tokeniser)

    def as_published(self) -> ModelChoice:
        """The plan's model; or if it names none and the baseline is the paper's, the paper's."""
        if self.plan.model.spec is None and "paper" in set(self.table.get("baseline", [""])[:1]):
            return self.plan.model.but(spec="paper")
        return self.plan.model

    @property
    def seed(self) -> int:
        return self._default_seed if self.plan.seed is None else self.plan.seed

    @cached_property
    def spec(self) -> Spec:
        return chosen_spec(self.plan.model)

    @cached_property
    def measures(self) -> list[Measure]:
        """As they were asked for: `categories` is still one."""
        own = self.source.features if isinstance(self.source, Turns) else self.plan.extractor
        usual = "jaccard" if getattr(own, "kind", None) == "set" else "cosine"
        asked = self.plan.measure or [getattr(own, "measure", usual)]
        every = (n for a in asked for n in (measures.LEVELS if a == measures.EVERY_LEVEL else [a]))
        return [measures.named(name) for name in dict.fromkeys(every)]

    def settled(self, measure: Measure | None = None) -> Plan:
        """The plan with what it leaves to the model, the measure and the size of the corpus."""
        plan = self._intended(measure := measure or self.measures[0])
        if self.plan.baseline or plan.baseline in ("paper", "drawn") or self.spec.published:
            return plan
        if not isinstance(self.source, Corpus | Turns) or "local" not in measure.baselines:
            return plan
        turns = self.layout
        if isinstance(self.source, Corpus):  # the language screen may leave too few
            turns = replace(turns, usable=turns.usable & self._screened(self._extractor(measure)))
        return plan.but(baseline="local") if needs_stretches(turns, plan.window) else plan

    def _intended(self, measure: Measure) -> Plan:
        plan, spec = self.plan, self.spec
        baseline = plan.baseline or spec.baseline_for(measure.baselines[0])
        if baseline not in measure.baselines:
            raise InputError(
                f"The `{baseline}` baseline would cancel the measure `{measure.name}`. Use "
                f"{' or '.join(measure.baselines)}."
            )
        tokeniser = (
            plan.tokeniser or spec.tokeniser or ("paper" if baseline == "paper" else "default")
        )
        plan = plan.but(baseline=baseline, tokeniser=tokeniser)
        return plan.but(turns=plan.turns or (PAPER_TURNS if spec.published else plan.window))

    @property
    def corpus(self) -> Corpus:
        if not isinstance(self.source, Corpus):
            raise TooLittleData(f"This needs the conversations, and {self._start}.")
        return self.source

    @property
    def reader(self) -> Reader:
        how = (self.plan.cache, self.plan.scheduler, self.plan.cache_vectors)
        reader = self._once(("reader", *how[:2]), lambda: Reader(self.corpus, *how))
        reader.cache_vectors = self.plan.cache_vectors
        return reader

    @property
    def layout(self) -> Turns:
        """The turns, whether or not they are measured yet."""
        return self.source if isinstance(self.source, Turns) else self._once("layout", self._layout)

    @property
    def extractor(self) -> Any:
        return self._extractor(self.measures[0])

    @property
    def turns(self) -> Turns:
        """Every turn, with the features of the first measure."""
        return self._turns(self.measures[0], whole=True)

    @cached_property
    def table(self) -> pd.DataFrame:
        if isinstance(self.source, Fit):
            raise TooLittleData(f"This needs the similarities, and {self._start}.")
        if isinstance(self.source, pd.DataFrame):
            return narrowed(self.source, self.plan)
        self.read_words()
        alike: dict[Hashable, list[Measure]] = {}
        for measure in self.measures:
            key = (measure.extractor, self.settled(measure).baseline, measure.by_length)
            alike.setdefault((*key, measure.answerable), []).append(measure)
        return joined([self._part(several) for several in alike.values()])

    @cached_property
    def model(self) -> Model:
        choice = self.plan.model
        return Model(self.table, self.spec, correlated=choice.correlated, engine=choice.engine)

    @cached_property
    def fit(self) -> Fit:
        if isinstance(self.source, Fit):
            return self.source
        return self.model.sample(self.seed, self.plan.effort, self.plan.uptake)

    @property
    def _start(self) -> str:
        kinds = {Fit: "a saved fit", Turns: "turns that are already measured"}
        return f"the input is {kinds.get(type(self.source), 'a similarity table')}"

    def _once[T](self, key: Any, make: Callable[[], T]) -> T:
        if key not in self._memo:
            self._memo[key] = make()
        return self._memo[key]

    def _layout(self) -> Turns:
        corpus, described = self.corpus, self.corpus.conversations
        if corpus.constant:
            raise InputError(constant_side(corpus.constant[0]))
        codes = self.reader.languages.codes
        if "topic" not in described and "topic" not in corpus.covariates.values:
            described = described.assign(topic=topics(corpus).where(codes == ENGLISH))
        if "language" not in described and "language" not in corpus.covariates.values:
            described = described.assign(language=codes)
        return replace(
            Turns.of(corpus.turns, described, corpus.teams),
            covariates=corpus.covariates,
            language=codes.codes,
            left_out=dict(corpus.left_out),
            notes=tuple(corpus.notes),
            private=corpus.private,
        )

    def _extractor(self, measure: Measure) -> Any:
        if self.plan.extractor is not None:
            return self.plan.extractor
        plan = self._intended(measure)
        # Siblings hold the same lexicon object, and the memo holds it too, so its id stands for it.
        own = (getattr(plan, name) for name in EXTRACTORS_OWN if name != "lexicon")
        key = (measure.extractor, id(plan.lexicon), plan.tokeniser, *own)
        return self._once(key, lambda: (measure.extractor(plan), plan.lexicon))[0]

    def _turns(self, measure: Measure, *, whole: bool) -> Turns:
        """Without `whole`, a slow extractor may skip the turns that the table does not compare."""
        if isinstance(self.source, Turns):
            return self.source
        extractor, plan = self._extractor(measure), self.plan
        key = (id(extractor), plan.any_language)
        if isinstance(extractor, Syntax) and not whole and key not in self._memo:
            counted_words = self.reader.counts(FunctionWords())
            usable = self.layout.usable & self._screened(extractor)
            values = counted_words["values"] * usable[:, None]
            words = Features(values, counted_words["tokens"], (), "counts", usable, {}, {})
            counted = self.layout.with_features(words)
            needed = compared_turns(counted, self.settled(measure))
            return replace(counted, measured=self._features(extractor, needed))
        if plan.uptake and measure.uptake and type(extractor) is FunctionWords:
            self.reader.count_both(extractor)
        turns = self._measured(extractor)
        if not (plan.uptake and measure.uptake and turns.features.kind != "set"):
            return turns
        own = self._once(("own", key), lambda: own_words(self.reader, extractor, turns.features))
        return replace(turns, own_words=own)

    def _screened(self, extractor: Any) -> np.ndarray:
        """The turns that it would measure, found without its slow work."""
        return Screen.of(self.reader, extractor, self.plan.any_language).kept

    def _measured(self, extractor: Any) -> Turns:
        key = (id(extractor), self.plan.any_language)
        return self._once(key, lambda: self.layout.with_features(self._features(extractor)))

    def _features(self, extractor: Any, needed: Any = None) -> Features:
        return measured(self.reader, extractor, needed, self.plan.any_language)

    def _part(self, asked: list[Measure]) -> pd.DataFrame:
        turns = self._turns(max(asked, key=lambda measure: measure.uptake), whole=False)
        each = {m.name: m for one in asked for m in measures.expanded(one, turns.features)}
        table = long_table(turns, list(each.values()), self.settled(asked[0]))
        generated = isinstance(self.source, Corpus) and self.source.generated_ids
        return with_record(table, generated_ids=generated, neutral_labels=[])


def marked(*analyses: Analysis, names: bool = False) -> tuple[list[Analysis], Pseudonyms]:
    """The same analyses with their private labels marked, and one key to hide them in files.

    With `names`, none is private. corpus/marks.py explains the marks.
    """
    if names:
        return list(analyses), Pseudonyms({})
    recorded, tables = zip(*(_labels_of(each.source) for each in analyses), strict=True)
    pseudonyms = Pseudonyms(key_for(recorded, tables))
    if not pseudonyms.key:
        return list(analyses), pseudonyms
    for each in analyses:
        check_formulas(each.spec.formulas, pseudonyms.key)
    marking = pseudonyms.marking
    return [Analysis(_relabelled(each.source, marking), each.plan) for each in analyses], pseudonyms


def _labels_of(source: Corpus | Turns | pd.DataFrame | Fit) -> tuple[Key | None, pd.DataFrame]:
    """The key that it came with, and a table that has its roles."""
    if isinstance(source, Fit):
        return source.model.rows.about.get("private"), source.model.rows.frame
    if isinstance(source, pd.DataFrame):
        return about(source).get("private"), source
    if isinstance(source, Turns):
        return source.private, pd.DataFrame({"direction": source.direction})
    return source.private, source.turns


def _relabelled(source: Any, key: Key) -> Any:
    if isinstance(source, Fit):
        return source.relabelled(key)
    if isinstance(source, pd.DataFrame):
        return with_record(relabelled(source, key), private={})
    if isinstance(source, Turns):
        parts = {"direction": source.direction.rename_categories(key.get("direction", {}))}
    else:
        parts = {name: relabelled(getattr(source, name), key) for name in ("turns", "speakers")}
    return replace(
        source,
        conversations=relabelled(source.conversations, key),
        covariates=replace(source.covariates, values=relabelled(source.covariates.values, key)),
        private={},
        **parts,
    )


def similarities(
    corpus: Source, *, keep: str | Sequence[str] = (), **choices: Unpack[Choices]
) -> pd.DataFrame:
    """Compare each reply with the turn it answers, and with strangers' turns.

    Parameters
    ----------
    measure : `cosine` (default), `words`, `meaning` or any other in docs/measures.md; or a list.
    baseline : `matched`, `turn`, `paper`, `drawn` (one matched stranger), or `local` (the partner's
        other turns nearby), which is the default where there are too few people for strangers.
    turns : the window, in each speaker's own turns, such as ``(1, 10)`` or ``"5-end"``. The
        default is ``"all"``, or 1-10 under the `paper` baseline or spec.
    within : columns that strangers must share, besides the corpus and the AI model.
    lexicon : a `.dic` or `.dicx` file, or a dict of lists, in place of the built-in function words.
    tokeniser : `default` or `paper`; `paper` under the `paper` baseline unless given.
    drop_copied : leave out runs of five or more words that a reply copies.
    content_words : for `words`, `lemmas` and `bigrams`, leave out function words.
    keep_repeats : for `pos` and `syntax`, count structures that return in the same words too.
    ngram : how many tags make one of `pos`'s runs; 2 by default.
    pipeline : the spaCy pipeline for `lemmas`, `pos` and `syntax`, in place of `en_core_web_sm`.
    embedding : the model for `meaning`, by its name on the Hugging Face hub or its folder.
    cache_vectors : cache parses and embeddings too, though they can give the text away.
    extractor : any feature extractor, in place of function words.
    any_language, cache, scheduler : as for `features.extract`.
    seed : for the baselines that draw, `paper` and `drawn`.
    keep : columns that `save_table` is to write, besides `model`, `topic` and `within`.

    Every other analysis takes all these but `keep`. They add `model` and `effort`: keywords for
    `Model` and for `Model.fit`.

    Examples
    --------
    >>> sims = ab.similarities(corpus, measure="lsm", turns="1-4")
    """
    analysis = Analysis.of(corpus, choices).vary(mirroring=True)
    analysis.plan.refuse(["model", "effort"], "a table is made before any model is fitted")
    kept = [keep] if isinstance(keep, str) else list(keep)
    check_columns(analysis.layout.columns, kept)
    about(analysis.table)["keep"] = kept
    return analysis.table
