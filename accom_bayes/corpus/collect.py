"""Gathering batches: text goes to the store, and only a skeleton stays in memory."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from accom_bayes.corpus import draws, limits
from accom_bayes.corpus.cleaning import Cleaner
from accom_bayes.corpus.columns import label
from accom_bayes.corpus.context import FIELD, MESSENGERS, Batch
from accom_bayes.corpus.metadata import Metadata
from accom_bayes.corpus.store import TextStore, digests
from accom_bayes.errors import InputError


@dataclass(frozen=True)
class Origin:
    """Where messages came from. Files of one `family` are judged together for roles and people."""

    name: str
    short: str
    stem: str
    source: str
    unit: str
    family: int
    individuals: bool | None
    threads: bool
    messenger: bool

    def place(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"


def _trimmed(texts: pl.Series) -> pl.Series:
    return texts.fill_null("").str.replace_all("\r\n", "\n", literal=True).str.strip_chars()


@dataclass
class Collector:
    cleaner: Cleaner
    store: TextStore = field(default_factory=TextStore)
    metadata: Metadata = field(default_factory=Metadata)
    origins: list[Origin] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    origin_of: list[int] = field(default_factory=list)
    formats: dict[str, None] = field(default_factory=dict)
    has_text: bool = True
    draws: list[pl.DataFrame] = field(default_factory=list)
    verbatim: list[pl.Series] | None = None  # if wanted, each batch's texts before any cleaning
    _families: dict[tuple[str, ...], int] = field(default_factory=dict)
    _codes: dict[str, int] = field(default_factory=dict)
    _parts: list[pl.DataFrame] = field(default_factory=list)
    _fields: list[pl.DataFrame] = field(default_factory=list)

    def begin(self, name: str, short: str, stem: str, source: str, batch: Batch) -> None:
        """Start a file. Its conversations stay apart from those of others, whatever their ids."""
        shape = (
            batch.format,
            *sorted(
                n for n in batch.messages.columns if not n.startswith(FIELD) and n != draws.DRAWS
            ),
        )
        family = self._families.setdefault(shape, len(self._families))
        kind = batch.individuals, batch.threads, batch.format in MESSENGERS
        self.origins.append(Origin(name, short, stem, source, batch.unit, family, *kind))
        self._codes = {}

    def add(self, batch: Batch) -> None:
        if batch.messages.is_empty():
            return
        self.formats[batch.format] = None
        if draws.DRAWS in batch.messages.columns:
            self._add_draws(batch.messages)
        columns = batch.messages.drop(draws.DRAWS, strict=False).get_columns()
        messages = pl.DataFrame([each for each in columns if not each.name.startswith(FIELD)])
        fields = [each for each in columns if each.name.startswith(FIELD)]
        self._fields.append(pl.DataFrame([messages["line"], *fields]))
        if not (has_text := "text" in messages.columns):
            self.has_text, messages = False, messages.with_columns(text=pl.lit(""))
        if self.verbatim is not None:
            self.verbatim.append(messages["text"])
        texts = _trimmed(messages["text"])
        sizes = texts.str.len_bytes().to_numpy()
        if sizes.max() > limits.MESSAGE_BYTES:
            raise InputError(
                f"{self.origins[-1].place(messages['line'][int(sizes.argmax())])}: a message is "
                f"over the limit of {limits.MESSAGE_BYTES:,} bytes. Shorten or remove it."
            )
        keys = messages["conversation"].unique(maintain_order=True).to_list()
        for key in keys:
            if key not in self._codes:
                self._codes[key] = len(self.ids)
                self.ids.append(batch.ids.get(key, key))
                self.origin_of.append(len(self.origins) - 1)
        codes = [self._codes[key] for key in keys]
        code = pl.col("conversation").replace_strict(keys, codes, return_dtype=pl.Int32)
        if len(keys) == 1:  # quicker, for a folder of small files
            code = pl.repeat(codes[0], pl.len(), dtype=pl.Int32).alias("conversation")
        labels = label(pl.exclude("conversation", "text", "line"))
        texts, dropped = self.cleaner.without_phrases(texts)
        digest = digests(texts)  # with markup, so that our list of it cannot move a seeded draw
        if not has_text:  # equal scores make no duplicate, so each conversation is its own content
            digest = digests(f"{len(self.origins)} " + messages["conversation"])
        texts, unfinished = self.cleaner.without_reasoning(texts, messages)
        texts, marks = self.cleaner.without_markup(texts)
        self.store.add(texts)
        self._parts.append(
            messages.select(code, pl.col("line").cast(pl.Int32), labels).with_columns(
                digest=digest,
                blank=unfinished | pl.Series((sizes == 0) & has_text),
                dropped=dropped | marks,
            )
        )
        if batch.metadata is not None and batch.metadata.width > 1:
            self.metadata.add(batch.metadata.with_columns(code), batch.untyped)

    def _add_draws(self, messages: pl.DataFrame) -> None:
        """They are cleaned as any reply is, but are not counted as what was left out of one."""
        found = draws.unpacked(
            messages[draws.DRAWS],
            first=sum(len(part) for part in self._parts),
            place=lambda row: self.origins[-1].place(messages["line"][row]),
        )
        cleaner = self.cleaner.uncounted()
        texts, _ = cleaner.without_phrases(_trimmed(found["text"]))
        texts, _ = cleaner.without_reasoning(texts, found.with_columns(role=pl.lit("assistant")))
        texts, _ = cleaner.without_markup(texts)
        self.draws.append(found.with_columns(text=texts))

    def messages(self) -> pl.DataFrame:
        """Every message, with `stored`, its number in the store, and its `origin` and `family`."""
        table = pl.concat(self._parts, how="diagonal")
        self._parts = []
        origin = np.array(self.origin_of, np.int32)[table["conversation"].to_numpy()]
        family = np.array([each.family for each in self.origins], np.int32)[origin]
        absent = [name for name in ("speaker", "role", "person") if name not in table.columns]
        return table.with_row_index("stored").with_columns(
            *(pl.lit(None, pl.String).alias(name) for name in absent), origin=origin, family=family
        )

    def fields(self, stored: pl.Series, known: list[str]) -> list[pl.Series]:
        """What else is known of these messages, but for the `known` columns."""
        parts = [part.drop([FIELD + name for name in known], strict=False) for part in self._fields]
        table = pl.concat(parts, how="diagonal_relaxed").drop("line")
        return [column.gather(stored).alias(column.name.removeprefix(FIELD)) for column in table]

    def place(self, message: dict) -> str:
        return self.origins[message["origin"]].place(message["line"])
