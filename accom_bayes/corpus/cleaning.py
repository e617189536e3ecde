"""Leaving only a speaker's own words, whatever the format, and counting all that goes."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache, partial, reduce
from operator import or_
from typing import NamedTuple

import numpy as np
import polars as pl

from accom_bayes.corpus import quotations, unspoken
from accom_bayes.corpus.store import digests
from accom_bayes.errors import InputError

# Only known events, because other brackets hold speech or code. The list is model-written.
_EVENTS = (
    "(?:non)?vocal ?sound|disfmarker|gap|(?:long |short )?pause|silence|(?:background )?noise"
    "|laugh(?:s|ter|ing)?|chuckles?|giggles?|sigh(?:s|ing)?|cough(?:s|ing)?|clears throat|sniffs?"
    "|breath|inaudible|unintelligible|indistinct|cross-? ?talk|applause|foreign language"
    "|blank_audio"
)
_EVENT = rf" ?(?:{_EVENTS})(?: [\d:.]+)? ?"
_MARKUP = rf"(?i)(?:\[{_EVENT}\]|\{{{_EVENT}\}}|<{_EVENT}/?>|\({_EVENT}\)|\[music\])"
_SPEECH = r"[\w\p{So}]"
_USER = "(?i)^(user|human|prompter|you)$"
_MODEL = r"(?i)^(.*assistant|ai|model|llm|(chat)?bot|(chat)?gpt.*|(claude|gemini|llama).*\d.*)$"
_QUOTED_WITHIN = 200  # messages

type _Change = tuple[str, int]  # a text, and the number of things that were changed in it


class Cleaned(NamedTuple):
    texts: pl.Series
    digests: np.ndarray  # with markup, so that our lists of it cannot move a seeded draw
    blank: pl.Series  # nothing was said, but the message keeps its place
    dropped: pl.Series  # as if never sent


class _Setting:
    """Who wrote each of a batch's messages, to whom, and after what."""

    def __init__(self, messages: pl.DataFrame) -> None:
        self._messages = messages
        self._words = lru_cache(2 * _QUOTED_WITHIN)(
            lambda row: quotations.words(unspoken.unescaped(messages["text"][row] or "")[0])
        )

    @cached_property
    def _sides(self) -> pl.DataFrame:
        names = [name for name in ("role", "speaker") if name in self._messages]
        label = pl.coalesce(names).fill_null("")
        user, model = label.str.contains(_USER), label.str.contains(_MODEL)
        return self._messages.select(
            "conversation",
            who=pl.coalesce(reversed(names)),
            user=user,
            people=~(user | model).any().over("conversation"),
        )

    @cached_property
    def _order(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows as they were said, and each row's place among them."""
        keys = [pl.col("conversation")]
        for name in ("time", "order"):
            if name in self._messages:
                keys.append(pl.col(name).cast(pl.Float64, strict=False))
                keys.append(pl.when(pl.col(name).str.contains(r"^\d{4}-|^\d\d:")).then(name))
        ordered = self._messages.select(pl.arg_sort_by(keys, maintain_order=True))
        rows = ordered.to_series().to_numpy()
        return rows, np.argsort(rows)

    def by_user(self, row: int) -> bool:
        return self._sides["user"][row]

    def between_people(self, row: int) -> bool:
        return self._sides["people"][row]

    def earlier(self, row: int, prompt: str | None) -> Iterator[str]:
        """The words of others before this message, the latest first."""
        if prompt:
            yield quotations.words(prompt)
        rows, places = self._order
        conversation, who = self._sides["conversation"], self._sides["who"]
        for other in rows[max(0, places[row] - _QUOTED_WITHIN) : places[row]][::-1].tolist():
            if conversation[other] != conversation[row]:
                return
            if who[other] != who[row]:
                yield self._words(other)


class Cleaner:
    """It counts into `left_out`."""

    def __init__(self, phrases: Sequence[str], left_out: Counter[str]) -> None:
        # The longest first, so that one phrase inside another does not break it up.
        ordered = sorted(set(phrases), key=lambda phrase: (-len(phrase), phrase))
        self._patterns = {phrase: _pattern(phrase) for phrase in ordered}
        self._left_out, self.unmatched = left_out, set(ordered)

    def clean(self, messages: pl.DataFrame, draws: pl.DataFrame | None = None) -> Cleaned:
        """The `text` of a batch's messages, or else that of other `draws` of some of them.

        A draw is cleaned as if it stood in its `row` of the messages, after its own `prompt` if
        it has one. No one saw it, so what it loses is not counted.
        """
        if draws is None:
            return self._clean(messages["text"], _Setting(messages), range(len(messages)), {})
        uncounted = Cleaner(list(self._patterns), Counter())
        rows, prompts = draws["row"].to_list(), dict(enumerate(draws["prompt"]))
        return uncounted._clean(draws["text"], _Setting(messages), rows, prompts)

    def _clean(
        self, texts: pl.Series, setting: _Setting, rows: Sequence[int], prompts: dict[int, str]
    ) -> Cleaned:
        # Reasoning, tags and tokens in a message to an AI are what its user typed or pasted.
        def reasoning(at: int, text: str) -> _Change:
            return (text, 0) if setting.by_user(rows[at]) else unspoken.without_reasoning(text)

        def tokens(at: int, text: str) -> _Change:
            return (text, 0) if setting.by_user(rows[at]) else unspoken.without_tokens(text)

        def tags(at: int, text: str) -> _Change:
            is_markup = unspoken.is_page if setting.by_user(rows[at]) else unspoken.is_formatted
            return unspoken.without_html(text) if is_markup(text) else (text, 0)

        def escapes(at: int, text: str) -> _Change:
            return unspoken.unescaped(text)

        def emoji(at: int, text: str) -> _Change:
            return unspoken.with_emoji(text) if setting.between_people(rows[at]) else (text, 0)

        def quoted(at: int, text: str) -> _Change:
            earlier = partial(setting.earlier, rows[at], prompts.get(at))
            return quotations.without_quotations(text, setting.between_people(rows[at]), earlier)

        texts = texts.fill_null("").str.replace_all("\r\n", "\n", literal=True).str.strip_chars()
        texts, unwanted = self._without_phrases(texts)
        texts = self._changed(
            texts, "passages of a model's reasoning", reasoning, unspoken.MAY_REASON
        )
        content = digests(texts)
        for what, change, *quick in (
            ("control tokens of a model", tokens, unspoken.MAY_HAVE_TOKENS),
            ("HTML tags and blocks of code", tags, unspoken.MAY_BE_HTML),
            ("escapes such as &#39; (decoded)", escapes, unspoken.MAY_BE_ESCAPED),
            ("names of emoji (read as emoji)", emoji, unspoken.MAY_NAME_EMOJI),
            ("marked quotations", quoted, *quotations.MAY_QUOTE),
        ):
            texts = self._changed(texts, what, change, *quick)
        blank = (texts == "") & ~unwanted
        texts, only_marks, marks = _without(texts, _MARKUP, rf"\B{_MARKUP}", " ")
        self._left_out["transcribers' marks, such as [laughs]"] += marks
        self._left_out["messages that held only such marks"] += int(only_marks.sum())
        return Cleaned(texts, content, blank, unwanted | only_marks)

    def _changed(
        self, texts: pl.Series, what: str, change: Callable[[int, str], _Change], *quick: str
    ) -> pl.Series:
        """Few texts need a change, so Polars finds those, and Python sees only them."""
        rows = reduce(or_, map(texts.str.contains, quick)).arg_true()
        if rows.is_empty():
            return texts
        after = list(map(change, rows, texts.gather(rows)))
        self._left_out[what] += sum(count for _, count in after)
        return texts.clone().scatter(rows, [text.strip() for text, _ in after])

    def _without_phrases(self, texts: pl.Series) -> tuple[pl.Series, pl.Series]:
        gone = _none_of(texts)
        for phrase, pattern in self._patterns.items():
            texts, emptied, found = _without(texts, pattern, pattern, "${before}\n")
            self._left_out["messages dropped by --drop-text"] += int(emptied.sum())
            self._left_out["phrases dropped by --drop-text"] += found - int(emptied.sum())
            gone |= emptied
            if found:
                self.unmatched.discard(phrase)
        return texts, gone


def _none_of(texts: pl.Series) -> pl.Series:
    return pl.Series(np.zeros(len(texts), bool))


def _pattern(phrase: str) -> str:
    """Several words match anywhere. One word is everyday speech unless it is a whole sentence."""
    if not (bare := phrase.strip().rstrip(".!?,:;… ")):
        raise InputError(f"--drop-text {phrase!r} has no words. Give a message or a phrase.")
    words = [re.sub("['’‘]", "['’‘]", pl.escape_regex(word)) for word in bare.split()]
    if len(words) == 1:
        return rf"(?im)(?P<before>^|[.!?…] +){words[0]}(?:[.!?…]+(?:\s|$)|[ \t]*$)"
    start, end = (r"\b" if edge.isalnum() else "" for edge in (bare[0], bare[-1]))
    return rf"(?i){start}{r'\s+'.join(words)}{end}[.!?,:;…]*"


def _without(
    texts: pl.Series, quick: str, pattern: str, put: str
) -> tuple[pl.Series, pl.Series, int]:
    """The texts, which of them it emptied, and the number of matches."""
    rows, emptied = texts.str.contains(quick).arg_true(), _none_of(texts)
    if rows.is_empty():
        return texts, emptied, 0
    before = texts.gather(rows)
    found = before.str.count_matches(pattern)
    if not found.sum():
        return texts, emptied, 0
    after = before.str.replace_all(pattern, put).str.strip_chars()
    empty = ~after.str.contains(_SPEECH) & (found > 0)
    after = after.set(empty, "")
    return texts.clone().scatter(rows, after), emptied.scatter(rows, empty), int(found.sum())
